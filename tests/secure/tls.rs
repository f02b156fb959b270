//! Encryption, trust and client certificates.

use openssl::symm::Cipher;

use crate::certificates::{Identity, Role};
use crate::site::site;
use crate::support::guarded::{assert_hides, fails_saying, scratch, sees_the_group};

const TRUSTING: &str = "security.protocol=SSL\nssl.ca.location=root.pem\n";

#[test]
fn trust_comes_from_a_file_inline_text_or_the_system() {
    let site = site();
    sees_the_group(&mut site.check("TLS", TRUSTING));
    let joined = site.root.certificate_pem().replace('\n', " ");
    sees_the_group(
        &mut site
            .check("TLS", &format!("security.protocol=SSL\nssl.truststore.certificates={joined}")),
    );
    sees_the_group(
        site.check("TLS", "security.protocol=SSL")
            .env("SSL_CERT_FILE", site.folder.join("root.pem")),
    );
}

#[test]
fn an_intermediate_ca_is_trusted_without_its_root() {
    let site = site();
    site.write("middle.pem", site.intermediate.certificate_pem());
    sees_the_group(
        &mut site.check("TLS", "security.protocol=SSL\nssl.truststore.location=middle.pem"),
    );
    // Another certificate from the same CA is no reason to trust the broker's.
    site.write("sibling.pem", site.client.certificate_pem());
    fails_saying(
        &mut site.check("TLS", "security.protocol=SSL\nssl.ca.location=sibling.pem"),
        &["unknown CA"],
    );
}

#[test]
fn mutual_tls_from_pem() {
    let site = site();
    let locked =
        site.client.key.private_key_to_pem_pkcs8_passphrase(Cipher::aes_128_cbc(), b"Kz8qW3xv");
    let locked = String::from_utf8(locked.unwrap()).unwrap();
    let chain = site.client.certificate_pem() + &site.intermediate.certificate_pem();
    site.write("client.key", &locked);
    site.write("client.crt", &chain);
    let kcat = format!(
        "{TRUSTING}ssl.key.location=client.key\nssl.certificate.location=client.crt\nssl.key.password=Kz8qW3xv"
    );
    sees_the_group(&mut site.check("MUTUAL", &kcat));
    sees_the_group(
        &mut site.check("MUTUAL", &format!("{TRUSTING}ssl.keystore.location=client.pem")),
    );

    let [key, chain] = [locked, chain].map(|pem| pem.trim().replace('\n', " \\\n  "));
    let inline = format!(
        "{TRUSTING}ssl.keystore.type=PEM\nssl.keystore.key={key}\nssl.keystore.certificate.chain={chain}\nssl.key.password=Kz8qW3xv"
    );
    sees_the_group(&mut site.check("MUTUAL", &inline));
    let wrong = fails_saying(
        site.check("MUTUAL", &inline).args(["-X", "ssl.key.password=Vb5nY2pk"]),
        &["ssl.key.password is wrong"],
    );
    for secret in ["Vb5nY2pk", "Kz8qW3xv", &key[60..120]] {
        assert_hides(wrong.stderr.as_bytes(), secret);
    }
}

#[test]
fn mutual_tls_from_java_stores_whatever_they_are_called() {
    let site = site();
    site.run(
        "openssl pkcs12 -export -in client.pem -name me -out pkcs12.jks -passout pass:Hj4tR9sd",
    );
    site.run("openssl pkcs12 -export -legacy -in client.pem -out rc2.p12 -passout pass:Hj4tR9sd");
    site.run(
        "keytool -importkeystore -srckeystore pkcs12.jks -srcstorepass Hj4tR9sd -srcalias me \
         -destkeystore jks.p12 -deststoretype JKS -deststorepass Hj4tR9sd -destkeypass Schlüssel€",
    );
    for kind in ["JKS", "PKCS12"] {
        site.run(&format!("keytool -importcert -noprompt -file root.pem -keystore trust.{kind} -storetype {kind} -storepass Pw6cN1mf"));
    }
    let file = |trust: &str, keys: &str| {
        format!(
            "security.protocol=SSL\nssl.truststore.location={trust}\nssl.keystore.password=Hj4tR9sd\nssl.keystore.location={keys}\n"
        )
    };
    let jks = file("trust.JKS", "jks.p12\nssl.key.password=Schl\\u00fcssel\\u20ac");
    site.assert_kafka_accepts("MUTUAL", &jks);
    let pkcs12 = file("trust.PKCS12\nssl.truststore.password=Pw6cN1mf", "pkcs12.jks");
    let legacy = file("trust.JKS\nssl.truststore.password=Pw6cN1mf", "rc2.p12");

    let temporary = scratch("secure-temporary");
    for file in [&jks, &pkcs12, &legacy] {
        sees_the_group(site.check("MUTUAL", file).env("TMPDIR", &temporary));
        for key in ["ssl.keystore.password", "ssl.truststore.password"] {
            let mut wrong = site.check("MUTUAL", file);
            let wrong = fails_saying(
                wrong.args(["-X", &format!("{key}=Vb5nY2pk")]),
                &[&format!("{key} is wrong")],
            );
            assert_hides(wrong.stderr.as_bytes(), "Vb5nY2pk");
        }
    }
    assert_eq!(temporary.read_dir().unwrap().count(), 0);
    fails_saying(
        &mut site.check("MUTUAL", &file("trust.JKS", "jks.p12")),
        &["set ssl.key.password"],
    );
}

#[test]
fn an_unknown_ca_is_named() {
    let phrases = ["unknown CA, \"Test Root\"", "ssl.truststore.location"];
    fails_saying(&mut site().check("TLS", "security.protocol=SSL"), &phrases);
}

#[test]
fn a_wrong_host_name_is_named_unless_the_check_is_off() {
    let address = site().cluster.address("TLS").replace("localhost", "127.0.0.1");
    fails_saying(
        &mut site().check_at(&address, TRUSTING),
        &["is for another host name: localhost"],
    );
    let unchecked = format!("{TRUSTING}ssl.endpoint.identification.algorithm=");
    sees_the_group(&mut site().check_at(&address, &unchecked));
}

#[test]
fn an_expired_certificate_is_named() {
    fails_saying(&mut site().check("EXPIRED", TRUSTING), &["has expired", "Renew it"]);
}

#[test]
fn a_missing_or_foreign_client_certificate_is_named() {
    let site = site();
    fails_saying(
        &mut site.check("MUTUAL", TRUSTING),
        &["requires a client certificate", "ssl.keystore.location"],
    );
    let stranger = Identity::new("ops", Role::Peer, None);
    site.write("stranger.pem", stranger.key_pem() + &stranger.certificate_pem());
    let file = format!("{TRUSTING}ssl.keystore.location=stranger.pem");
    fails_saying(&mut site.check("MUTUAL", &file), &["does not accept our client certificate"]);
}

#[test]
fn plaintext_to_a_tls_port_and_the_reverse_are_named() {
    fails_saying(&mut site().check("TLS", ""), &["speaks TLS", "security.protocol=SSL"]);
    fails_saying(
        &mut site().check("PLAINTEXT", TRUSTING),
        &["as a plaintext listener does", "security.protocol=PLAINTEXT"],
    );
}

#[test]
fn limits_on_versions_and_ciphers_are_kept() {
    let site = site();
    let newest = format!("{TRUSTING}ssl.enabled.protocols=TLSv1.3");
    sees_the_group(&mut site.check("TLS", &newest));
    fails_saying(&mut site.check("OLD", &newest), &["refused the TLS handshake"]);
    let with = |suite: &str| site.check("OLD", &format!("{TRUSTING}ssl.cipher.suites={suite}"));
    sees_the_group(&mut with("TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384"));
    fails_saying(
        &mut with("TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384"),
        &["refused the TLS handshake"],
    );
}
