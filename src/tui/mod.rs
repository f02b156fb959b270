//! The dashboard. It computes no figure and never waits on the network.
