//! Where samples come from. Views show it; rules never see it.

use serde::{Deserialize, Serialize};

use super::Name;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    pub kind: OriginKind,
    /// The context, address, scenario or file name.
    pub label: Name,
    /// What a reader must know of this source, such as that a recording was cut short.
    pub notes: Vec<Name>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum OriginKind {
    Live,
    Simulated,
    Recording,
    /// Pasted text has no clock. Its runs are a millisecond apart, too close to give a rate.
    Paste,
}
