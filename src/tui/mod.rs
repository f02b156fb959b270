//! The dashboard. [`Dashboard`] owns all state and knows no terminal; [`run`] gives it one.

mod companion;
mod cursor;
mod dashboard;
mod filter;
mod frame;
mod freshness;
mod group;
mod handover;
mod keys;
mod link;
mod memo;
mod paint;
mod picker;
mod popup;
mod screens;
mod store;
mod terminal;
mod travel;

pub use companion::{Companion, CompanionKey, Panel, Popup};
pub use dashboard::{Dashboard, Effect};
pub use handover::create_unused;
pub use link::{Request, Session, Update};
pub use paint::look::Look;
pub use terminal::run;
