//! From flags and the config file to a connection.

use anyhow::{Context as _, Result};

use super::args::ClusterArgs;
use super::config::{Config, Context};
use crate::source::kafka::connect::Connection;

impl ClusterArgs {
    /// `None` if no flag names a cluster.
    pub fn connection(&self) -> Result<Option<Connection>> {
        if !self.is_given() {
            return Ok(None);
        }
        let config = Config::load(self.config.as_deref())?;
        self.connection_over(self.named_context(&config)?).map(Some)
    }

    /// Empty without `--context`.
    pub(super) fn named_context(&self, config: &Config) -> Result<Context> {
        (self.context.as_ref()).map_or(Ok(Context::default()), |name| config.context(name))
    }

    /// Flags win over the context.
    pub(super) fn connection_over(&self, context: Context) -> Result<Connection> {
        let mut properties = context.properties;
        // As a property, so that `-X bootstrap.servers` can override it too.
        properties
            .extend((context.bootstrap_server).map(|hosts| ("bootstrap.servers".into(), hosts)));
        for pair in &self.properties {
            let (key, value) =
                pair.split_once('=').context("-X takes key=value, and one has no =")?;
            properties.push((key.to_owned(), value.to_owned()));
        }
        let file = self.command_config.as_ref().or(context.command_config.as_ref());
        Connection::load(self.bootstrap_server.as_deref(), file.map(AsRef::as_ref), &properties)
    }
}
