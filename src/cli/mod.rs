//! Flags, the config file and the wiring between modules.
