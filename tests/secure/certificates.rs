//! A small certificate authority.

use std::time::{SystemTime, UNIX_EPOCH};

use openssl::asn1::Asn1Time;
use openssl::bn::BigNum;
use openssl::hash::MessageDigest;
use openssl::pkey::{PKey, Private};
use openssl::rsa::Rsa;
use openssl::x509::extension::{BasicConstraints, SubjectAlternativeName};
use openssl::x509::{X509, X509Name};

#[derive(Clone)]
pub struct Identity {
    pub key: PKey<Private>,
    pub certificate: X509,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Authority,
    Peer,
    ExpiredPeer,
}

impl Identity {
    /// `name` is also its host name. With no `issuer` it signs itself.
    pub fn new(name: &str, role: Role, issuer: Option<&Self>) -> Self {
        let key = PKey::from_rsa(Rsa::generate(2048).unwrap()).unwrap();
        let mut subject = X509Name::builder().unwrap();
        subject.append_entry_by_text("CN", name).unwrap();
        let subject = subject.build();
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs() as i64;
        let in_days = |days: i64| Asn1Time::from_unix(now + days * 86_400).unwrap();

        let mut builder = X509::builder().unwrap();
        let serial = BigNum::from_u32(fastrand::u32(1..)).unwrap();
        builder.set_version(2).unwrap();
        builder.set_serial_number(&serial.to_asn1_integer().unwrap()).unwrap();
        builder.set_subject_name(&subject).unwrap();
        builder
            .set_issuer_name(issuer.map_or(&subject, |by| by.certificate.subject_name()))
            .unwrap();
        builder.set_pubkey(&key).unwrap();
        builder.set_not_before(&in_days(-2)).unwrap();
        builder.set_not_after(&in_days(if role == Role::ExpiredPeer { -1 } else { 1 })).unwrap();
        let extension = match role {
            Role::Authority => BasicConstraints::new().critical().ca().build(),
            _ => SubjectAlternativeName::new().dns(name).build(&builder.x509v3_context(None, None)),
        };
        builder.append_extension(extension.unwrap()).unwrap();
        builder.sign(issuer.map_or(&key, |by| &by.key), MessageDigest::sha256()).unwrap();
        Self { key, certificate: builder.build() }
    }

    pub fn certificate_pem(&self) -> String {
        String::from_utf8(self.certificate.to_pem().unwrap()).unwrap()
    }

    pub fn key_pem(&self) -> String {
        String::from_utf8(self.key.private_key_to_pem_pkcs8().unwrap()).unwrap()
    }
}
