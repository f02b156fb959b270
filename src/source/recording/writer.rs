//! Writes a recording as its samples arrive.

use std::io::Write;

use anyhow::Result;

use super::encode::Encoder;
use super::frames;
use crate::model::{Origin, Sample};

/// Each sample is passed on whole and at once, so a killed process loses none that it wrote.
pub struct Writer<W> {
    out: W,
    encoder: Encoder,
    bytes: u64,
}

impl<W: Write> Writer<W> {
    pub fn new(out: W, origin: &Origin) -> Result<Self> {
        let mut writer = Self { out, encoder: Encoder::default(), bytes: 0 };
        writer.send(&frames::opening(origin)?)?;
        Ok(writer)
    }

    pub fn write(&mut self, sample: &Sample) -> Result<()> {
        let encoded = self.encoder.encode(sample)?;
        self.send(&encoded.frame)
    }

    /// Marks the recording as complete.
    pub fn finish(&mut self) -> Result<()> {
        self.send(&frames::closing()?)
    }

    pub fn bytes_written(&self) -> u64 {
        self.bytes
    }

    fn send(&mut self, bytes: &[u8]) -> Result<()> {
        self.out.write_all(bytes)?;
        self.out.flush()?;
        self.bytes += bytes.len() as u64;
        Ok(())
    }
}
