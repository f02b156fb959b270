//! A live cluster, asked in short turns so that the caller stays free to answer Ctrl-C.

use std::time::Duration;

use anyhow::Result;
use futures_util::future::BoxFuture;
use tokio::runtime::{Builder, Runtime};
use tokio::time::timeout;

use super::source::{Next, Unreadable};
use crate::model::{Name, Selection};
use crate::source::kafka::Collector;
use crate::source::kafka::connect::Connection;

pub const TURN: Duration = Duration::from_millis(100);

pub struct Live {
    pub label: Name,
    link: Link,
    runtime: Runtime,
}

enum Link {
    Connecting(BoxFuture<'static, Result<Collector>>),
    Connected(Collector),
}

impl Live {
    pub fn new(
        label: Name,
        connection: Connection,
        selection: Selection,
        interval: Duration,
    ) -> Result<Self> {
        Ok(Self {
            label,
            link: Link::Connecting(Box::pin(Collector::connect(connection, selection, interval))),
            runtime: Builder::new_current_thread().enable_time().build()?,
        })
    }

    /// Not to be called again after an error.
    pub fn next(&mut self) -> Result<Next> {
        let turn = async {
            loop {
                match &mut self.link {
                    Link::Connecting(connecting) => {
                        let collector =
                            connecting.await.map_err(|why| Unreadable(format!("{why:#}")))?;
                        self.link = Link::Connected(collector);
                    }
                    Link::Connected(collector) => return Ok(Next::Sample(collector.next().await)),
                }
            }
        };
        (self.runtime.block_on(async { timeout(TURN, turn).await })).unwrap_or(Ok(Next::Waiting))
    }

    pub fn collector(&self) -> Option<&Collector> {
        match &self.link {
            Link::Connecting(_) => None,
            Link::Connected(collector) => Some(collector),
        }
    }
}
