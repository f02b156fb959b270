//! Who holds which partitions, how heavy they are, and who falls behind.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::rc::Rc;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::group::Captions;
use super::{Scene, cells, descending, next};
use crate::diagnose::Health;
use crate::history::{Capacity, Flow, GroupView, MemberView, Pace, PartitionView};
use crate::model::{Name, Roster, figures};
use crate::tui::filter::Filter;
use crate::tui::group::Group;
use crate::tui::keys::Action;
use crate::tui::memo::Memo;
use crate::tui::paint::table::{self, Column, Table};
use crate::tui::paint::{self, bars, take_bottom, text, theme};
use crate::tui::picker::Picker;
use crate::tui::store::Store;

/// A blank row, who the selected one is, and what it holds.
const DETAIL_ROWS: usize = 3;
/// With more rows than this, those that a finding names come first.
const AT_A_GLANCE: usize = 8;

#[derive(Clone, Copy, Default, PartialEq)]
enum Order {
    #[default]
    Natural,
    Lag,
    Traffic,
}

#[derive(Default)]
pub struct Consumers {
    picker: Picker<Name>,
    order: Order,
    by_host: bool,
    rows: Memo<(u64, Filter, Order, bool), Rows>,
}

/// A consumer, a host, or the partitions that nobody holds.
struct Row {
    name: Name,
    /// Indexes into the view's members.
    members: Vec<usize>,
    /// `None` where the assignment is not visible.
    partitions: Option<Vec<usize>>,
    flow: Flow,
    blame: Option<Health>,
}

struct Rows {
    rows: Vec<Row>,
    widest_name: usize,
    most_held: usize,
    load_scale: f64,
    lag_scale: f64,
    /// An average partition is drawn at half height, unless a heavier one needs the room.
    weight_scale: f64,
}

fn name(row: &Row) -> Name {
    row.name.clone()
}

impl Consumers {
    fn rows(&self, Scene { store, filter }: Scene, group: &Group) -> Rc<Rows> {
        let view = &group.view;
        let key = (store.version(), filter.clone(), self.order, self.by_host);
        self.rows.get(key, || {
            let mut rows = all_rows(store, group, self.by_host);
            let load_scale = cells::load_scale(rows.iter().map(|row| &row.flow));
            let lag_scale = rows
                .iter()
                .filter_map(|row| row.flow.lag)
                .max()
                .unwrap_or(0);
            rows.retain(|row| {
                let hosts = row.members.iter().take(1).map(|&m| &view.members[m].host);
                filter.admits(|| format!("{} {}", row.name, figures::list(hosts)))
            });
            match self.order {
                Order::Natural if rows.len() <= AT_A_GLANCE => {}
                Order::Natural => {
                    rows.sort_by_key(|row| (!row.members.is_empty(), Reverse(row.blame)))
                }
                Order::Lag => rows.sort_by_key(|row| Reverse(row.flow.lag)),
                Order::Traffic => rows.sort_by(|a, b| descending(a.flow.in_rate, b.flow.in_rate)),
            }
            let weights = view.partitions.iter().filter_map(|p| p.flow.in_rate);
            let average = view.flow.in_rate.unwrap_or(0.0) / view.partitions.len().max(1) as f64;
            Rows {
                widest_name: table::widest(rows.iter().map(|row| &row.name)),
                most_held: rows
                    .iter()
                    .flat_map(|row| &row.partitions)
                    .map(Vec::len)
                    .max()
                    .unwrap_or(0),
                load_scale,
                lag_scale: lag_scale as f64,
                weight_scale: weights.fold(average * 1.75, f64::max),
                rows,
            }
        })
    }

    /// The rows that it could use.
    pub fn height(&self, scene: Scene, group: &Group) -> usize {
        1 + self.rows(scene, group).rows.len() + DETAIL_ROWS
    }

    pub fn act(&mut self, action: Action, scene: Scene, group: &Group) {
        match action {
            Action::Move(motion) => self
                .picker
                .step(motion, &self.rows(scene, group).rows, name),
            Action::Sort => {
                self.order = next(&[Order::Natural, Order::Lag, Order::Traffic], self.order)
            }
            Action::ByHost => self.by_host ^= true,
            _ => {}
        }
    }

    pub fn draw(
        &mut self,
        scene: Scene,
        group: &Group,
        mut area: Rect,
        buf: &mut Buffer,
    ) -> Captions {
        let (view, shown) = (&group.view, self.rows(scene, group));
        let rows = &shown.rows;
        let Some(selected) = self.picker.locate(rows, name) else {
            let message = match scene.filter.is_empty() {
                true => "No consumers and no partitions.",
                false => "No consumer matches the filter. Esc clears it.",
            };
            paint::placeholder(message, area, buf);
            return Captions::default();
        };
        let spare = usize::from(area.height).saturating_sub(rows.len() + 1);
        let detail_rows = match area.height {
            14.. => spare.max(DETAIL_ROWS),
            _ => spare,
        };
        let mut room = take_bottom(&mut area, detail_rows);
        paint::take_top(&mut room, usize::from(detail_rows >= DETAIL_ROWS));
        paint::put_lines(detail(view, &rows[selected], room), room, buf);

        let window = self.picker.window(rows, name, area.height);
        let title = match (self.by_host, self.order) {
            (true, _) => "HOST",
            (false, Order::Natural) => "CONSUMER",
            (false, Order::Lag) => "BY LAG",
            (false, Order::Traffic) => "BY TRAFFIC",
        };
        let table = Table {
            title,
            name: &name,
            mark: &|row| row.blame.map_or(" ".into(), theme::mark),
            widest_name: shown.widest_name,
            columns: columns(scene.store, group, &shown),
        };
        table.draw(rows, &window, area, buf);
        Captions {
            legend: legend(view, rows),
            position: window.position(),
        }
    }
}

fn all_rows(store: &Store, group: &Group, by_host: bool) -> Vec<Row> {
    let view = &group.view;
    let single = |(index, member): (usize, &MemberView)| Row {
        name: member.label.clone(),
        members: vec![index],
        partitions: member.partitions.clone(),
        flow: member.flow,
        blame: group.member_blame.get(&member.id).copied(),
    };
    let mut rows: Vec<Row> = view.members.iter().enumerate().map(single).collect();
    if by_host {
        let mut hosts = BTreeMap::<&Name, Vec<usize>>::new();
        for (index, member) in view.members.iter().enumerate() {
            hosts.entry(&member.host).or_default().push(index);
        }
        let host = |(host, members): (&Name, Vec<usize>)| {
            let held: Option<Vec<_>> = members
                .iter()
                .map(|&m| rows[m].partitions.clone())
                .collect();
            let mut partitions = held.map(|held| held.concat());
            partitions.iter_mut().for_each(|held| held.sort_unstable());
            Row {
                name: host.clone(),
                flow: partitions
                    .as_ref()
                    .map(|held| store.history().flow(view, held))
                    .unwrap_or_default(),
                blame: members.iter().filter_map(|&m| rows[m].blame).max(),
                partitions,
                members,
            }
        };
        rows = hosts.into_iter().map(host).collect();
    }
    let unowned = (0..view.partitions.len()).filter(|&p| view.partitions[p].owner.is_none());
    let unowned: Vec<usize> = unowned.collect();
    if !unowned.is_empty() {
        let hidden =
            view.roster == Roster::Hidden || view.members.iter().any(|m| m.partitions.is_none());
        rows.push(Row {
            name: if hidden {
                "(owner unknown)"
            } else {
                "(no owner)"
            }
            .into(),
            members: Vec::new(),
            flow: store.history().flow(view, &unowned),
            blame: unowned
                .iter()
                .filter_map(|&p| group.partition_blame[p])
                .max(),
            partitions: Some(unowned),
        });
    }
    rows
}

fn is_idle(row: &Row) -> bool {
    row.partitions.as_ref().is_some_and(Vec::is_empty)
}

fn columns<'a>(store: &Store, group: &'a Group, rows: &'a Rows) -> Vec<Column<'a, Row>> {
    let view = &group.view;
    let stale = store.is_stale(&view.problem);
    let figure = |title, width, cell: fn(&Flow) -> Line<'static>| {
        Column::figure(title, width, move |row: &Row| match is_idle(row) {
            true => Line::default(),
            false => cells::fade(cell(&row.flow), stale),
        })
    };
    let holdings = move |row: &Row, width| cells::fade(holdings(group, rows, row, width), stale);
    let measured = rows.load_scale > 0.0 || view.flow.in_rate.is_some();
    let bar = move |row: &Row, width| match (is_idle(row), measured, row.flow.lag) {
        (true, ..) | (_, false, None) => Line::default(),
        (_, true, _) => cells::fade(cells::load(&row.flow, rows.load_scale, width), stale),
        (_, false, Some(lag)) => bars::bar(lag as f64, rows.lag_scale, width, theme::MUTED).into(),
    };
    let mut columns = vec![
        Column::wide(
            "PARTITIONS",
            (10, (rows.most_held * 2 + 3).min(44)),
            holdings,
        ),
        Column::wide(
            if measured { "LOAD" } else { "SHARE OF LAG" },
            (12, 60),
            bar,
        ),
    ];
    if store.has_clock() {
        columns.push(figure("IN/S", 5, |flow| cells::speed(flow.in_rate).into()).spare(1));
        columns.push(figure("OUT/S", 5, |flow| cells::speed(flow.out_rate).into()).spare(2));
    }
    columns.push(figure("LAG  ", 8, cells::lag));
    columns
}

/// The count, then a cell for each partition, as high as its traffic.
fn holdings(group: &Group, rows: &Rows, row: &Row, width: usize) -> Line<'static> {
    let held = match row.partitions.as_deref() {
        None => return cells::unknown().into(),
        Some([]) => {
            let troubled = group.diagnosis.health >= Health::Warning;
            let style = if troubled {
                theme::WARNING.bold()
            } else {
                theme::MUTED
            };
            return Span::styled("idle", style).into();
        }
        Some(held) => held,
    };
    let digits = rows.most_held.to_string().len();
    let mut line = Line::from(format!("{:>digits$} ", held.len()));
    let room = width.saturating_sub(digits + 1).max(1);
    let gap = if rows.most_held * 2 <= room + 1 {
        " "
    } else {
        ""
    };
    // Where they outnumber the cells, a cell shows the worst of several.
    for chunk in held.chunks(rows.most_held.div_ceil(room).max(1)) {
        let weight = |p: usize| group.view.partitions[p].flow.in_rate.unwrap_or(0.0);
        let still = |p: usize| matches!(group.view.partitions[p].flow.pace, Pace::Still(_));
        let worst = chunk.iter().copied().max_by(|&a, &b| {
            still(a)
                .cmp(&still(b))
                .then(weight(a).total_cmp(&weight(b)))
        });
        line.extend(worst.map(|p| partition_cell(group, p, rows.weight_scale)));
        line.push_span(gap);
    }
    line.spans.pop();
    line
}

fn partition_cell(group: &Group, index: usize, scale: f64) -> Span<'static> {
    let partition = &group.view.partitions[index];
    let style = theme::topic(group.topic_numbers[index]);
    match (partition.flow.pace, partition.flow.in_rate) {
        _ if partition.problem.is_some() => cells::unknown(),
        (Pace::Still(_), _) => Span::styled("!", theme::CRITICAL.bold()),
        (_, Some(rate)) => Span::styled(bars::level(rate, scale), style),
        (_, None) => Span::styled("■", style),
    }
}

fn detail(view: &GroupView, row: &Row, room: Rect) -> Vec<Line<'static>> {
    let mut facts = Vec::new();
    match row.members[..] {
        [] => {}
        [only] if view.members[only].label == row.name => {
            let member = &view.members[only];
            facts.extend((!member.host.raw().is_empty()).then(|| format!("on {}", member.host)));
            facts.extend(
                member
                    .instance_id
                    .as_ref()
                    .map(|_| "static member".to_string()),
            );
            facts.extend(match member.capacity {
                Capacity::Measured(rate) => Some(format!("top speed {}", figures::rate(rate))),
                Capacity::AtLeast(_) | Capacity::Unknown => None,
            });
        }
        ref members => facts.push(format!(
            "runs {}",
            figures::list(members.iter().map(|&m| &view.members[m].label))
        )),
    }
    let facts = theme::muted(format!(" {}", facts.join(" · ")));
    let mut lines = vec![Line::from(vec![theme::strong(row.name.to_string()), facts])];
    let entry = |partition: &PartitionView| {
        let rate = partition
            .flow
            .in_rate
            .map(|rate| format!(" {}", figures::rate(rate)));
        Line::from(vec![
            partition.id().to_string().into(),
            theme::muted(rate.unwrap_or_default()),
        ])
    };
    let held = row.partitions.iter().flatten();
    let entries = held.map(|&index| entry(&view.partitions[index]));
    let height = usize::from(room.height).saturating_sub(1);
    lines.extend(text::flow(entries, 3, room.width.into(), height));
    lines
}

/// Only the shapes that are on the screen.
fn legend(view: &GroupView, rows: &[Row]) -> Line<'static> {
    let any = |test: fn(Pace) -> bool| rows.iter().any(|row| test(row.flow.pace));
    let still = |pace| matches!(pace, Pace::Still(_));
    let entries = [
        (
            view.flow.in_rate.is_some() && any(|p| p != Pace::Unknown),
            bars::SOLID,
            theme::ACCENT,
            "consumed",
        ),
        (
            any(|p| matches!(p, Pace::Growing(_) | Pace::Still(_))),
            bars::SHORTFALL,
            theme::WARNING,
            "piling up",
        ),
        (
            any(|p| p == Pace::Draining),
            bars::SURPLUS,
            theme::GOOD,
            "catching up",
        ),
        (
            view.partitions.iter().any(|p| still(p.flow.pace)),
            "!",
            theme::CRITICAL,
            "no commits",
        ),
    ];
    let shown = entries.into_iter().filter(|entry| entry.0);
    text::join(
        shown.map(|(_, shape, style, meaning)| bars::legend(shape, style, meaning)),
        2,
        usize::MAX,
    )
}
