//! The screens, a file for each panel.

mod cells;
mod comparison;
mod consumer_cells;
mod consumer_rows;
mod consumers;
mod finding;
mod group;
mod heat_map;
mod outcome;
mod overview;
mod partitions;
mod timeline;
mod timeline_chart;
mod topic;
mod topics;
mod trail;
mod verdict;
mod what_if;

use std::time::Duration;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

pub use trail::Trail;

use super::Look;
use super::filter::Filter;
use super::keys::{Action, Place};
use super::store::Store;
use crate::model::Name;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Destination {
    Groups,
    Group(Name),
    /// Of this group.
    Findings(Name),
    Topics,
    Topic(Name),
}

/// What a screen may look at.
#[derive(Clone, Copy)]
struct Scene<'a> {
    store: &'a Store,
    filter: &'a Filter,
}

trait Screen {
    fn place(&self) -> Place;

    fn draw(&mut self, scene: Scene, look: Look, area: Rect, buf: &mut Buffer);

    /// Returns where to go next, if anywhere.
    fn act(&mut self, action: Action, scene: Scene) -> Option<Destination>;

    /// The group whose steps `y` copies, and the place of the finding among its open ones.
    fn finding(&mut self, _scene: Scene) -> Option<(Name, usize)> {
        None
    }

    /// How much time its chart is zoomed to.
    fn charted(&self) -> Option<Duration> {
        None
    }
}

/// The next of a list of choices, in a ring.
fn next<T: Copy + PartialEq>(all: &[T], current: T) -> T {
    let index = all.iter().position(|choice| *choice == current);
    all[index.map_or(0, |index| (index + 1) % all.len())]
}

/// Puts the highest first, and the unknown last.
fn descending(a: Option<f64>, b: Option<f64>) -> std::cmp::Ordering {
    (b.unwrap_or(f64::MIN)).total_cmp(&a.unwrap_or(f64::MIN))
}
