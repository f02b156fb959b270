//! The dashboard, fed by the simulator. `INSTA_UPDATE=always` rewrites the snapshots.

mod any_input;
mod behaviour;
mod companion;
mod rig;
mod screens;
mod terminal;
