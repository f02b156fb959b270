//! Whom to trust, and who we are. Stores are opened here and reach librdkafka in memory.

use anyhow::{Context, Result, bail, ensure};
use openssl::x509::X509;

use super::anchors;
use super::native::Native;
use super::settings::{Setting, Settings};
use super::stores::{self, Passwords, Store};

pub const TRUST: [&str; 3] = ["ssl.truststore.location", "ssl.ca.location", "ssl.ca.pem"];
pub const IDENTITY: [&str; 3] = ["ssl.keystore.location", "ssl.key.location", "ssl.key.pem"];

/// librdkafka cannot set a lowest version. With only pre-shared-key ciphers and no such key,
/// TLS 1.2 has nothing to offer, while TLS 1.3 has a list of its own.
const NO_TLS_1_2: &str = "kPSK";

pub fn is_key(key: &str) -> bool {
    key.starts_with("ssl.") || key.starts_with("enable.ssl.")
}

pub fn translate(settings: &mut Settings, native: &mut Native) -> Result<()> {
    let password = settings.take("ssl.truststore.password")?;
    match find_trust(settings.take_last(&TRUST)?, password.as_ref())? {
        Trust::System => native.set("ssl.ca.location", system_certificates()),
        Trust::Folder(path) => native.set("ssl.ca.location", path),
        Trust::Certificates(all) => match anchors::in_memory(&all)? {
            Some(path) => native.set("ssl.ca.location", path),
            None => native.set("ssl.ca.pem", stores::to_pem(&all)?),
        },
    }
    take_identity(settings, native)?;
    take_ciphers(settings, native)?;
    let key = "ssl.endpoint.identification.algorithm";
    let algorithm = match settings.take_even_empty(key)? {
        Some(setting) if setting.text().is_empty() => "none",
        Some(setting) => setting.one_of(&["https", "none"])?,
        None => "https",
    };
    native.set(key, algorithm);
    Ok(())
}

/// Our OpenSSL is built in, and does not know where this system keeps its CA certificates.
fn system_certificates() -> String {
    let system = openssl_probe::probe();
    let path = system.cert_file.or(system.cert_dir);
    path.map_or("probe".into(), |path| path.display().to_string())
}

pub enum Trust {
    System,
    Folder(String),
    Certificates(Vec<X509>),
}

pub fn find_trust(given: Option<(&str, Setting)>, password: Option<&Setting>) -> Result<Trust> {
    let Some((key, setting)) = given.filter(|(_, setting)| setting.text() != "probe") else {
        return Ok(Trust::System);
    };
    if key.ends_with("ca.location") && setting.path()?.is_dir() {
        return Ok(Trust::Folder(setting.path()?.display().to_string()));
    }
    let passwords = Passwords { store: password, key: None, wants_key: false };
    let certificates = open(key, &setting, &passwords)?.certificates;
    ensure!(!certificates.is_empty(), "{setting} holds no certificate");
    Ok(Trust::Certificates(certificates))
}

fn open(key: &str, setting: &Setting, passwords: &Passwords) -> Result<Store> {
    let store = if key.ends_with(".location") {
        stores::open(&super::file::bytes(&setting.path()?)?, passwords)
    } else {
        stores::open_pem(setting.text(), passwords)
    };
    store.with_context(|| format!("cannot open {setting}"))
}

fn take_identity(settings: &mut Settings, native: &mut Native) -> Result<()> {
    let store_password = settings.take("ssl.keystore.password")?;
    let key_password = settings.take("ssl.key.password")?;
    let chain = settings.take_last(&["ssl.certificate.location", "ssl.certificate.pem"])?;
    let Some((name, source)) = settings.take_last(&IDENTITY)? else {
        if let Some((_, chain)) = chain {
            bail!("{chain} needs its private key: set ssl.key.location or ssl.keystore.key");
        }
        return Ok(());
    };
    let mut passwords =
        Passwords { store: store_password.as_ref(), key: key_password.as_ref(), wants_key: true };
    let Store { key, mut certificates } = open(name, &source, &passwords)?;
    let Some(key) = key else {
        // Java lets a trust store stand in as a key store, and then shows no certificate.
        ensure!(name == "ssl.keystore.location", "{source} holds no private key");
        return Ok(());
    };
    if let Some((name, chain)) =
        chain.filter(|_| name != "ssl.keystore.location" || certificates.is_empty())
    {
        passwords.wants_key = false;
        certificates = open(name, &chain, &passwords)?.certificates;
    }
    let is_ours =
        |certificate: &X509| certificate.public_key().is_ok_and(|public| public.public_eq(&key));
    let Some(ours) = certificates.iter().position(is_ours) else {
        bail!(
            "no certificate matches the private key of {source}: give it in \
             ssl.certificate.location or ssl.keystore.certificate.chain"
        );
    };
    certificates[..=ours].rotate_right(1);
    native.set("ssl.certificate.pem", stores::to_pem(&certificates)?);
    native.set("ssl.key.pem", String::from_utf8(key.private_key_to_pem_pkcs8()?)?);
    Ok(())
}

fn take_ciphers(settings: &mut Settings, native: &mut Native) -> Result<()> {
    let key = "ssl.cipher.suites";
    if let Some(suites) = settings.take(key)? {
        let names = suites.text().split(',').map(str::trim);
        if suites.text().starts_with("TLS_") && !suites.text().contains(':') {
            // Java's names. Those of TLS 1.3 have no `WITH`.
            let old = names.filter(|name| name.contains("_WITH_"));
            let old = old.map(openssl::ssl::cipher_name).filter(|name| *name != "(NONE)");
            native.set(key, old.chain([NO_TLS_1_2]).collect::<Vec<_>>().join(":"));
        } else {
            native.set(key, suites.text());
        }
    }
    if let Some(versions) = settings.take("ssl.enabled.protocols")? {
        match (versions.text().contains("TLSv1.2"), versions.text().contains("TLSv1.3")) {
            (true, _) => {}
            (false, true) => native.set(key, NO_TLS_1_2),
            (false, false) => {
                bail!("{versions} allows neither TLSv1.2 nor TLSv1.3, and whylag speaks no other")
            }
        }
    }
    Ok(())
}
