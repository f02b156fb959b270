//! The latest samples, kept in memory as frames so that they can be saved after the fact.

use std::collections::VecDeque;
use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::encode::Encoder;
use super::frames;
use crate::model::{Origin, Sample, Time};

pub struct Recent {
    encoder: Encoder,
    /// Oldest first. Only whole chapters can be dropped.
    chapters: VecDeque<Chapter>,
    horizon: Duration,
    max_bytes: usize,
}

struct Chapter {
    first: Time,
    last: Time,
    frames: Vec<Arc<[u8]>>,
    bytes: usize,
}

/// What was held at one moment. It shares the frames, so taking it is quick and copies none.
pub struct Snapshot {
    frames: Vec<Arc<[u8]>>,
    pub first: Time,
    pub last: Time,
}

impl Recent {
    pub const MAX_BYTES: usize = 48 << 20;

    /// Holds at least `horizon` of samples, unless they outgrow `max_bytes`.
    pub fn new(horizon: Duration, max_bytes: usize) -> Self {
        Self { encoder: Encoder::default(), chapters: VecDeque::new(), horizon, max_bytes }
    }

    pub fn push(&mut self, sample: &Sample) -> Result<()> {
        if (self.chapters.back()).is_some_and(|open| open.bytes > self.max_bytes / 4) {
            self.encoder.close_chapter();
        }
        let encoded = self.encoder.encode(sample)?;
        if encoded.opens_chapter {
            self.chapters.push_back(Chapter {
                first: sample.at,
                last: sample.at,
                frames: Vec::new(),
                bytes: 0,
            });
        }
        let open = self.chapters.back_mut().expect("the first sample opens a chapter");
        open.last = sample.at;
        open.bytes += encoded.frame.len();
        open.frames.push(encoded.frame.into());

        while let Some(second) = self.chapters.get(1)
            && (sample.at.since(second.first) >= self.horizon || self.bytes() > self.max_bytes)
        {
            self.chapters.pop_front();
        }
        Ok(())
    }

    pub fn bytes(&self) -> usize {
        self.chapters.iter().map(|chapter| chapter.bytes).sum()
    }

    /// `None` before the first sample.
    pub fn snapshot(&self) -> Option<Snapshot> {
        let frames = self.chapters.iter().flat_map(|chapter| &chapter.frames);
        Some(Snapshot {
            first: self.chapters.front()?.first,
            last: self.chapters.back()?.last,
            frames: frames.cloned().collect(),
        })
    }
}

impl Snapshot {
    /// Writes a complete recording.
    pub fn write(&self, origin: &Origin, mut out: impl Write) -> Result<()> {
        out.write_all(&frames::opening(origin)?)?;
        for frame in &self.frames {
            out.write_all(frame)?;
        }
        out.write_all(&frames::closing()?)?;
        Ok(out.flush()?)
    }
}
