//! What the cells of one row mean.

use super::cells::Cells;
use super::header::{Column, Header};
use crate::model::{BrokerId, GroupState};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Owner<'a> {
    pub id: &'a str,
    pub instance: Option<&'a str>,
    pub client: &'a str,
    pub host: &'a str,
}

#[derive(Clone, Copy, Debug)]
pub struct OffsetRow<'a> {
    pub committed: Option<i64>,
    pub start: Option<i64>,
    pub end: Option<i64>,
    /// As the row states it.
    pub lag: Option<i64>,
    pub owner: Option<Owner<'a>>,
}

#[derive(Clone, Debug)]
pub struct MemberRow<'a> {
    pub owner: Owner<'a>,
    pub partition_count: Option<usize>,
    /// `None` where it is not shown, or not by topic, as in Kafka 3.9.
    pub assignment: Option<Vec<(&'a str, i32)>>,
    pub has_epoch: bool,
}

/// A `--state` row, or the block that rpk prints first.
#[derive(Clone, Copy, Debug, Default)]
pub struct Summary<'a> {
    pub coordinator: Option<BrokerId>,
    pub assignor: Option<&'a str>,
    pub state: GroupState,
    pub member_count: Option<usize>,
    pub has_epoch: bool,
    /// With its line.
    pub total_lag: Option<(i64, usize)>,
}

pub fn given(cell: &str) -> Option<&str> {
    Some(cell).filter(|cell| !matches!(*cell, "" | "-" | "–" | "—"))
}

/// A whole number, or `Some(None)` for a cell that says there is none.
pub fn figure(cell: &str) -> Option<Option<i64>> {
    if let Ok(number) = cell.parse() {
        return Some(Some(number));
    }
    if given(cell).is_none() || cell == "unknown" {
        return Some(None);
    }
    // A spreadsheet's thousands. No column holds a fraction, so `1.234` can mean only one thing.
    let mut parts = cell.split([',', '.', '\'']);
    let is_grouped = matches!(parts.next()?.trim_start_matches('-').len(), 1..=3)
        && parts.all(|part| part.len() == 3);
    let number = is_grouped.then(|| cell.replace([',', '.', '\''], "").parse().ok());
    number.flatten().map(Some)
}

pub fn index(cell: &str) -> Option<i32> {
    i32::try_from(figure(cell)??).ok().filter(|index| *index >= 0)
}

pub fn count(cell: &str) -> Option<usize> {
    index(cell).map(|count| count as usize)
}

pub fn state(cell: &str) -> Option<GroupState> {
    Some(match cell.to_ascii_lowercase().replace('_', "").as_str() {
        "stable" => GroupState::Stable,
        "empty" => GroupState::Empty,
        "preparingrebalance" => GroupState::PreparingRebalance,
        "completingrebalance" | "awaitingsync" => GroupState::CompletingRebalance,
        "assigning" => GroupState::Assigning,
        "reconciling" => GroupState::Reconciling,
        "dead" => GroupState::Dead,
        "unknown" | "notready" => GroupState::Unknown,
        _ => return None,
    })
}

/// A classic member's id ends in a UUID of 36 characters; a KIP-848 member's is one in 22.
pub fn is_kip_848_id(id: &str) -> bool {
    id.len() == 22
        && id.ends_with(['A', 'Q', 'g', 'w'])
        && id.bytes().filter(u8::is_ascii_uppercase).count() >= 2
}

impl<'a> Owner<'a> {
    fn of(cells: &Cells<'a>) -> Option<Self> {
        if let Some(id) = given(cells[Column::Owner]).filter(|id| *id != "none") {
            let (client, host) = id.rsplit_once("_/").unwrap_or((id, ""));
            return Some(Self { id, instance: None, client, host });
        }
        Some(Self {
            id: given(cells[Column::Member])?,
            instance: given(cells[Column::Instance]),
            client: given(cells[Column::Client]).unwrap_or_default(),
            host: given(cells[Column::Host]).unwrap_or_default().trim_start_matches('/'),
        })
    }
}

impl<'a> OffsetRow<'a> {
    pub fn of(cells: &Cells<'a>, header: &Header) -> Self {
        let number = |column| figure(cells[column]).flatten();
        let offset = |column| number(column).filter(|offset| *offset >= 0);
        let (mut committed, mut end, lag) =
            (offset(Column::Committed), offset(Column::End), number(Column::Lag));
        if !header.has(Column::End) {
            end = committed.zip(lag).and_then(|(committed, lag)| committed.checked_add(lag));
        } else if !header.has(Column::Committed) {
            committed = end.zip(lag).and_then(|(end, lag)| end.checked_sub(lag));
        }
        Self {
            committed: committed.filter(|offset| *offset >= 0),
            start: offset(Column::Start),
            end: end.filter(|offset| *offset >= 0),
            lag,
            owner: Owner::of(cells),
        }
    }

    /// rpk writes 0 where Kafka's tool writes a negative lag, and leaves out what has expired.
    pub fn adds_up(&self, header: &Header) -> bool {
        let (Some(committed), Some(end), Some(lag)) = (self.committed, self.end, self.lag) else {
            return true;
        };
        let readable = (end - committed.max(self.start.unwrap_or(0))).max(0);
        lag == end - committed || header.is_rpk && lag == readable
    }
}

impl<'a> MemberRow<'a> {
    pub fn of(cells: &Cells<'a>) -> Option<Self> {
        Some(Self {
            owner: Owner::of(cells)?,
            partition_count: count(cells[Column::PartitionCount]),
            assignment: assignment(cells[Column::Assignment]),
            has_epoch: index(cells[Column::Epoch]).is_some(),
        })
    }
}

/// `a:0,1;b:2`, or the older `a(0,1), b(2)`.
fn assignment(cell: &str) -> Option<Vec<(&str, i32)>> {
    let mut held = Vec::new();
    let topics = cell.split([';', ')']).map(|part| part.trim_matches([',', ' ']));
    for part in topics.filter(|part| given(part).is_some()) {
        let (topic, partitions) = part.split_once([':', '('])?;
        for partition in partitions.split(',') {
            held.push((given(topic)?, index(partition.trim())?));
        }
    }
    (!cell.is_empty()).then_some(held)
}

impl<'a> Summary<'a> {
    pub fn of(cells: &Cells<'a>) -> Self {
        let coordinator = cells[Column::Coordinator].rsplit_once('(');
        Self {
            coordinator: coordinator.and_then(|(_, id)| index(id.trim_end_matches(')'))),
            assignor: given(cells[Column::Assignor]),
            state: state(cells[Column::State]).unwrap_or_default(),
            member_count: count(cells[Column::MemberCount]),
            has_epoch: index(cells[Column::Epoch]).is_some(),
            total_lag: None,
        }
    }
}
