//! What passes between the dashboard and whoever feeds it.

use std::sync::Arc;

use tokio::sync::mpsc::{Receiver, UnboundedSender};

use super::Companion;
use crate::diagnose::Monitor;
use crate::model::{Name, Origin, Sample};

pub struct Session {
    /// It may hold history already, or nothing yet.
    pub monitor: Monitor,
    pub origin: Origin,
    /// Closed at once for a file.
    pub updates: Receiver<Update>,
    pub requests: UnboundedSender<Request>,
    pub companion: Option<Box<dyn Companion>>,
}

#[derive(Debug)]
pub enum Update {
    Sample(Arc<Sample>),
    /// One line for the user, such as where a recording was saved.
    Notice(String),
    /// Closes the dashboard, which returns this error.
    Failed(anyhow::Error),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Request {
    /// The groups to poll first. Sent whenever they change.
    Focus { on_screen: Option<Name>, troubled: Vec<Name> },
    /// To be answered with a notice.
    SaveRecording,
}
