//! How to log in.

use anyhow::{Result, bail};

use super::native::Native;
use super::settings::{Setting, Settings};
use super::{jaas, msk, oauth};

const MECHANISMS: [&str; 6] =
    ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "GSSAPI", "AWS_MSK_IAM"];

const MODULES: [&str; 5] = [
    "PlainLoginModule",
    "ScramLoginModule",
    "OAuthBearerLoginModule",
    "Krb5LoginModule",
    "IAMLoginModule",
];

/// Java classes whose work we do ourselves.
const HANDLERS: [&str; 8] = [
    "DefaultLogin",
    "KerberosLogin",
    "SaslClientCallbackHandler",
    "OAuthBearerLoginCallbackHandler",
    "OAuthBearerSaslClientCallbackHandler",
    "JaasClientOauthLoginCallbackHandler",
    "IAMClientCallbackHandler",
    "IAMOAuthBearerLoginCallbackHandler",
];

pub fn is_key(key: &str) -> bool {
    key.starts_with("sasl.") || key.starts_with("enable.sasl.") || key.starts_with("https.")
}

pub fn translate(settings: &mut Settings, native: &mut Native) -> Result<()> {
    let mut is_aws = false;
    if let Some(module) = jaas::expand(settings)? {
        is_aws |= is_aws_class(&module, &MODULES)?;
    }
    for key in [
        "sasl.login.class",
        "sasl.login.callback.handler.class",
        "sasl.client.callback.handler.class",
    ] {
        if let Some(handler) = settings.take(key)? {
            is_aws |= is_aws_class(&handler, &HANDLERS)?;
        }
    }
    let mechanism = match settings.take("sasl.mechanism")? {
        Some(mechanism) => mechanism.one_of(&MECHANISMS)?,
        None if settings.peek("sasl.kerberos.service.name").is_some() => "GSSAPI",
        None if settings.peek("sasl.kerberos.keytab").is_some() => "GSSAPI",
        None => bail!("sasl.mechanism is missing: set it to one of {}", MECHANISMS.join(", ")),
    };
    native.set("sasl.mechanism", mechanism);
    match mechanism {
        "AWS_MSK_IAM" => msk::translate(settings, native)?,
        "OAUTHBEARER" if is_aws => msk::translate(settings, native)?,
        "OAUTHBEARER" => native.tokens = Some(oauth::Tokens::take(settings)?),
        #[cfg(feature = "kerberos")]
        "GSSAPI" => super::kerberos::translate(settings, native)?,
        #[cfg(not(feature = "kerberos"))]
        "GSSAPI" => bail!(
            "sasl.mechanism is GSSAPI, and this build has no Kerberos: install Cyrus SASL \
             (libsasl2-dev and libsasl2-modules-gssapi-mit on Debian), then build whylag with \
             `--features kerberos`"
        ),
        _ => take_password(mechanism, settings, native)?,
    }
    // What is left under these names tunes the JVM or a broker, or served another mechanism.
    let spent = ["jaas.", "https.", "sasl.kerberos.", "sasl.oauthbearer."];
    settings.discard(|key| spent.iter().any(|start| key.starts_with(start)));
    Ok(())
}

fn is_aws_class(class: &Setting, known: &[&str]) -> Result<bool> {
    if !known.contains(&class.class()) {
        bail!(
            "{class} is Java code that whylag cannot run; it stands in only for {}",
            known.join(", ")
        );
    }
    Ok(class.class().starts_with("IAM"))
}

fn take_password(mechanism: &str, settings: &mut Settings, native: &mut Native) -> Result<()> {
    if let Some(option) = settings.take("jaas.tokenauth")?.filter(Setting::is_true) {
        bail!("{option} asks for a delegation token, which librdkafka cannot send");
    }
    for option in ["username", "password"] {
        let key = format!("sasl.{option}");
        let Some(setting) = settings.take(&key)? else {
            bail!(
                "{mechanism} needs a {option}: set {key}, or {option}=\"...\" in \
                 sasl.jaas.config, where each line that goes on must end in a backslash"
            );
        };
        native.set(&key, setting.text());
    }
    Ok(())
}
