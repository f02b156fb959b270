//! Raw samples, delta-coded and compressed. `docs/recordings.md` describes the format.
//!
//! A file is a row of frames, one a sample. Within a chapter of frames, whatever rarely changes
//! is written once into a table, and every number as its change since the sample before.

mod cells;
mod decode;
mod encode;
mod frames;
mod reader;
mod recent;
#[cfg(test)]
mod tests;
mod to_model;
mod to_wire;
mod wire;
mod writer;

pub use frames::MAGIC;
pub use reader::Reader;
pub use recent::{Recent, Snapshot};
pub use writer::Writer;
