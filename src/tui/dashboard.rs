//! The one owner of state: keys and samples come in, and frames and effects go out.

use std::sync::Arc;
use std::time::Duration;

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use tui_input::backend::crossterm::EventHandler;
use tui_input::{Input, InputRequest};

use super::filter::Filter;
use super::keys::{self, Action, Key, Place, Situation};
use super::popup::{self, OpenPopup};
use super::screens::{Destination, Trail};
use super::store::Store;
use super::{Companion, Look, Request, handover, travel};
use crate::diagnose::{Health, Monitor};
use crate::model::{Name, Origin, OriginKind, Sample, Time};

const NOTICE_LIFE: Duration = Duration::from_secs(10);

/// What the dashboard wants done outside itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Effect {
    Quit,
    Repaint,
    Copy(String),
    /// `name` is a file name with no extension.
    Report {
        name: String,
        markdown: String,
    },
    Request(Request),
}

pub(super) enum Mode {
    Browsing,
    Filtering(Input),
    Help { top: usize },
}

pub struct Dashboard {
    pub(super) store: Store,
    pub(super) trail: Trail,
    pub(super) mode: Mode,
    pub(super) look: Look,
    /// With how long it has been shown.
    pub(super) notice: Option<(Name, Duration)>,
    pub(super) companion: Option<Box<dyn Companion>>,
    pub(super) popup: Option<OpenPopup>,
    pub(super) dirty: bool,
    /// Neither a group has arrived nor the user gone anywhere.
    untouched: bool,
    /// The sample being taken in, and how many of its groups are done.
    intake: Option<(Arc<Sample>, usize)>,
    focus: Option<Request>,
    troubled: Vec<Name>,
    effects: Vec<Effect>,
}

impl Dashboard {
    pub fn new(monitor: Monitor, origin: Origin, companion: Option<Box<dyn Companion>>) -> Self {
        let mut dashboard = Self {
            store: Store::new(monitor, origin),
            trail: Trail::default(),
            mode: Mode::Browsing,
            look: Look::default(),
            notice: None,
            companion,
            popup: None,
            dirty: true,
            untouched: true,
            intake: None,
            focus: None,
            troubled: Vec::new(),
            effects: Vec::new(),
        };
        dashboard.data_changed();
        dashboard
    }

    pub fn set_look(&mut self, look: Look) {
        self.look = look;
    }

    pub fn monitor(&self) -> &Monitor {
        self.store.monitor()
    }

    pub fn needs_drawing(&self) -> bool {
        self.dirty
    }

    pub fn take_effects(&mut self) -> Vec<Effect> {
        std::mem::take(&mut self.effects)
    }

    pub fn resized(&mut self) {
        self.dirty = true;
    }

    /// Takes in a whole sample.
    pub fn ingest(&mut self, sample: &Sample) {
        self.receive(Arc::new(sample.clone()));
        while self.is_digesting() {
            self.digest();
        }
    }

    /// Starts on a sample, which [`Self::digest`] finishes bit by bit. Keys may come in between.
    pub fn receive(&mut self, sample: Arc<Sample>) {
        debug_assert!(!self.is_digesting());
        self.intake = self.store.begin(&sample).then_some((sample, 0));
    }

    pub fn is_digesting(&self) -> bool {
        self.intake.is_some()
    }

    pub fn digest(&mut self) {
        let Some((sample, done)) = self.intake.take() else {
            return;
        };
        let monitor = self.store.monitor_mut();
        match sample.groups.get(done..=done) {
            Some(group) => {
                monitor.judge(group);
                self.intake = Some((sample, done + 1));
            }
            None => {
                monitor.finish();
                self.store.monitor_changed();
                self.data_changed();
            }
        }
    }

    pub fn notify(&mut self, text: &str) {
        self.notice = Some((text.into(), Duration::ZERO));
        self.dirty = true;
    }

    pub fn set_clock(&mut self, now: Time) {
        self.dirty |= self.store.set_clock(now);
    }

    /// `now` is the wall clock, and `elapsed` the time since the last tick.
    pub fn tick(&mut self, now: Time, elapsed: Duration) {
        self.set_clock(now);
        if let Some((_, shown)) = &mut self.notice {
            *shown += elapsed;
        }
        self.dirty |= self.notice.take_if(|n| n.1 > NOTICE_LIFE).is_some();
        self.with_companion(|companion, monitor| companion.tick(elapsed, monitor));
    }

    /// Pasted text goes into the filter or nowhere. It never acts as keys.
    pub fn paste(&mut self, text: &str) {
        if let Mode::Filtering(input) = &mut self.mode {
            for c in text.chars().filter(|c| !c.is_control()).take(250) {
                input.handle(InputRequest::InsertChar(c));
            }
            self.trail.retype(input.value(), &self.store);
            self.dirty = true;
        }
    }

    pub fn press(&mut self, key: KeyEvent) {
        self.dirty = true;
        self.notice = None;
        let control = key.modifiers.contains(KeyModifiers::CONTROL);
        match (&mut self.mode, key.code) {
            (_, KeyCode::Char('c')) if control => self.effects.push(Effect::Quit),
            (_, KeyCode::Char('l')) if control => self.effects.push(Effect::Repaint),
            _ if self.popup.is_some() => self.press_in_popup(key.code),
            (Mode::Filtering(_), KeyCode::Enter) => self.mode = Mode::Browsing,
            (Mode::Filtering(_), KeyCode::Esc) => {
                self.trail.set_filter(Filter::default());
                self.mode = Mode::Browsing;
            }
            (Mode::Filtering(input), code) if !matches!(code, KeyCode::Up | KeyCode::Down) => {
                input.handle_event(&Event::Key(key));
                self.trail.retype(input.value(), &self.store);
            }
            _ if control => {}
            (_, code) => match (keys::action(&self.keys(), code), &mut self.mode) {
                (Some(Action::Move(motion)), Mode::Help { top }) => {
                    *top = motion.from(*top, popup::PAGE);
                }
                (_, Mode::Help { .. }) => self.mode = Mode::Browsing,
                (Some(action), _) => self.perform(action),
                (None, _) => {}
            },
        }
        self.request_focus();
    }

    pub(super) fn keys(&mut self) -> Vec<Key> {
        let in_view =
            (self.trail.place() == Place::Finding).then(|| self.trail.finding(&self.store));
        let has_clients = in_view.flatten().is_some_and(|(id, index)| {
            let group = self.store.group(&id);
            group.iter().any(|group| self.store.advice(group, index).depends_on_client)
        });
        let findings = |id: &Name| self.store.diagnosis(id).findings.len();
        let from_file = matches!(self.store.origin.kind, OriginKind::Recording | OriginKind::Paste);
        let situation = Situation {
            place: self.trail.place(),
            has_clock: self.store.has_clock(),
            paused: self.store.cursor().is_paused(),
            shows_findings: !self.store.hides_findings(),
            findings: self.trail.group().map_or(0, findings),
            has_clients,
            can_record: !from_file && self.companion.is_none(),
        };
        let theirs = self.companion.as_ref().map(|companion| companion.keys());
        let mut keys = keys::available(situation, theirs.unwrap_or_default());
        if self.look.ascii {
            // Their stand-ins would read as other keys.
            for key in &mut keys {
                key.name = key.name.replace("←→", "left/right").replace("↑↓", "up/down");
            }
        }
        keys
    }

    fn perform(&mut self, action: Action) {
        let store = &mut self.store;
        match action {
            Action::Quit => self.effects.push(Effect::Quit),
            Action::Help => self.mode = Mode::Help { top: 0 },
            Action::Filter => self.mode = Mode::Filtering(self.trail.filter().typed().into()),
            Action::Pause => travel::toggle_pause(store),
            Action::Scrub(way) => travel::step(store, way, self.trail.charted()),
            Action::Leap(way) => travel::leap(store, way),
            Action::Event(way) => {
                if !travel::to_event(store, way, self.trail.group()) {
                    self.notify("No more events that way");
                }
            }
            Action::Record => {
                self.effects.push(Effect::Request(Request::SaveRecording));
                self.notify("Saving the recording…");
            }
            Action::Report => self.effects.extend(handover::report(store, self.trail.group())),
            Action::Copy => match self
                .trail
                .finding(store)
                .and_then(|(id, index)| handover::steps(store, &id, index))
            {
                Some(text) => {
                    self.effects.push(Effect::Copy(text));
                    self.notify("Sent the steps to your terminal's clipboard (OSC 52)");
                }
                None => self.notify("There are no steps to copy"),
            },
            Action::Client => self.trail.group().into_iter().for_each(|id| store.switch_client(id)),
            Action::Companion(key) => self.with_companion(|companion, monitor| {
                companion.press(key, monitor);
                true
            }),
            action => self.trail.act(action, store),
        }
        self.untouched &= self.trail.is_at_start();
    }

    fn press_in_popup(&mut self, code: KeyCode) {
        let action = keys::action(&self.keys(), code);
        let open = self.popup.as_mut();
        if let Some(choice) = open.and_then(|open| open.press(code, action).break_value()) {
            self.popup = None;
            self.with_companion(|companion, monitor| {
                companion.answer(choice, monitor);
                true
            });
        }
    }

    /// `call` returns whether it changed anything.
    fn with_companion(&mut self, call: impl FnOnce(&mut dyn Companion, &mut Monitor) -> bool) {
        if let Some(companion) = &mut self.companion
            && call(companion.as_mut(), self.store.monitor_mut())
        {
            self.store.monitor_changed();
            self.data_changed();
        }
    }

    fn data_changed(&mut self) {
        self.dirty = true;
        if let Some(companion) = &self.companion {
            self.store.hide_findings(companion.hides_findings());
            let popup = companion.popup();
            if popup.as_ref() != self.popup.as_ref().map(|open| &open.popup) {
                self.popup = popup.map(OpenPopup::new);
            }
        }
        if self.untouched && !self.store.overview().is_empty() {
            self.untouched = false;
            if let [only] = &self.store.overview()[..] {
                self.trail.go(Destination::Group(only.id.clone()));
            }
        }
        // Polling follows the present, even while the view is paused.
        let groups = match self.store.cursor().is_paused() {
            true => self.monitor().overview(Time::LATEST).into(),
            false => self.store.overview(),
        };
        let troubled = (groups.iter()).filter(|group| group.diagnosis.health >= Health::Warning);
        self.troubled = troubled.map(|group| group.id.clone()).collect();
        self.troubled.sort();
        self.request_focus();
    }

    fn request_focus(&mut self) {
        let focus = Request::Focus {
            on_screen: self.trail.group().cloned(),
            troubled: self.troubled.clone(),
        };
        if self.focus.as_ref() != Some(&focus) {
            self.effects.push(Effect::Request(focus.clone()));
            self.focus = Some(focus);
        }
    }
}
