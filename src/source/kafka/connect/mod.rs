//! Turns what users have (a Java or kcat client file, `-X` pairs) into a librdkafka connection,
//! and says why a connection fails.
//!
//! Any value in a client file may be a secret, or may have one glued to it by a stray backslash.
//! So messages name keys and lines, and never quote what failed to parse.

mod anchors;
mod bootstrap;
mod context;
mod extensions;
mod failure;
mod file;
mod issuer;
mod jaas;
#[cfg(feature = "kerberos")]
mod kerberos;
mod msk;
mod native;
mod oauth;
mod probe;
mod providers;
mod sasl;
mod settings;
mod stores;
#[cfg(test)]
mod tests;
mod tls;
mod web;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail};
use rdkafka::ClientConfig;
use rdkafka::config::RDKafkaLogLevel;

pub use context::ConnectContext;
pub use failure::{Failure, missing_rights};
use native::Native;
use settings::Settings;

/// Where a cluster is and how to log in to it.
#[derive(Clone)]
pub struct Connection(Arc<Native>);

impl Connection {
    /// No encryption and no login.
    pub fn plain(bootstrap: &str) -> Self {
        let mut native = Native::new();
        native.set("bootstrap.servers", bootstrap);
        Self(Arc::new(native))
    }

    /// Reads `file`, then `overrides` in order, then `bootstrap`; the last word on a key wins.
    /// Keys may have Java's names or librdkafka's.
    pub fn load(
        bootstrap: Option<&str>,
        file: Option<&Path>,
        overrides: &[(String, String)],
    ) -> Result<Self> {
        let mut settings = Settings::default();
        if let Some(file) = file {
            file::read(file, &mut settings)?;
            providers::fill_in(&mut settings);
        }
        for (key, value) in overrides {
            settings.add_override(key, value);
        }
        if let Some(bootstrap) = bootstrap {
            settings.add_override("bootstrap.servers", bootstrap);
        }

        let mut native = Native::new();
        native.set("bootstrap.servers", bootstrap::take(&mut settings)?);
        let protocol = take_protocol(&mut settings)?;
        native.set("security.protocol", protocol);
        if native.uses_sasl() {
            sasl::translate(&mut settings, &mut native)?;
        } else {
            settings.discard(sasl::is_key);
        }
        if native.uses_tls() {
            tls::translate(&mut settings, &mut native)?;
        } else {
            settings.discard(tls::is_key);
        }
        native.take_rest(settings)?;
        Ok(Self(Arc::new(native)))
    }

    /// `host:port`, separated by commas.
    pub fn bootstrap(&self) -> &str {
        self.0.get("bootstrap.servers").unwrap_or_default()
    }

    /// The keys that are about connecting, and no others. It holds secrets: never print it.
    pub fn client_config(&self) -> ClientConfig {
        let mut config = ClientConfig::new();
        for (key, value) in self.0.pairs() {
            config.set(key, value);
        }
        // A broker that hangs up, as on the wrong protocol, is logged at this level only.
        config.set_log_level(RDKafkaLogLevel::Info);
        config
    }

    /// A context for one client. It works only while that client is polled.
    pub fn context(&self) -> ConnectContext {
        ConnectContext::new(Arc::clone(&self.0))
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Connection").field(&self.bootstrap()).finish()
    }
}

fn take_protocol(settings: &mut Settings) -> Result<&'static str> {
    if let Some(protocol) = settings.take("security.protocol")? {
        return protocol.one_of(&["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"]);
    }
    // Both Java and librdkafka would quietly go on in the clear.
    let unused = ["sasl.jaas.config", "sasl.password", "sasl.oauthbearer.token.endpoint.url"];
    let mut unused = unused.iter().chain(&tls::TRUST).chain(&tls::IDENTITY);
    if let Some(setting) = unused.find_map(|key| settings.peek(key)) {
        bail!(
            "{setting} has no effect without security.protocol: set that to SSL, SASL_SSL or \
             SASL_PLAINTEXT, or to PLAINTEXT to connect with no security"
        );
    }
    Ok("PLAINTEXT")
}
