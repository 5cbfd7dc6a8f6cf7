//! LDAPS and StartTLS against OpenLDAP.

use std::path::PathBuf;

use sandbox::{Authority, Directory, STORE_PASSWORD};

use crate::{AUTHORITY, CERTIFICATE, assert_hidden, audited, cmak, log_in};

const CA_FILE: &str = "basicAuthentication.ldap.ca-file";
const TRUST_STORE: &str = "javax.net.ssl.trustStore";
const TRUST_ALL: &str = "basicAuthentication.ldap.ssl-trust-all";

/// Logs in by LDAPS and by StartTLS. Both must pass, or both fail with this cause before any password is sent.
#[track_caller]
fn check(directory: &Directory, key: &str, value: PathBuf, failure: Option<&str>) {
    let ldaps = vec![("ssl", "true".to_owned()), ("port", directory.tls_port().to_string())];
    for mode in [ldaps, vec![("starttls", "true".to_owned())]] {
        let builder = cmak().flags(directory.flags()).flag(key, value.display());
        let builder =
            mode.iter().fold(builder, |all, (key, value)| all.flag(&format!("basicAuthentication.ldap.{key}"), value));
        let cmak = builder.flag("javax.net.ssl.trustStorePassword", STORE_PASSWORD).start();
        let before = directory.log().len();
        let (status, said) = (log_in(&cmak, "user-a").status, audited(&cmak, "login").concat());
        let seen = directory.log().split_off(before);
        match failure {
            None => assert!(status == 200 && seen.contains("TLS established"), "{mode:?} {key}: {said}\n{seen}"),
            Some(cause) => {
                assert!(status == 503 && said.contains(cause) && !seen.contains("BIND"), "{mode:?} {key}: {said}")
            }
        }
        assert_hidden(&cmak, &[], &[]);
    }
}

#[test]
fn trust_comes_from_a_file_or_the_trust_store_of_java() {
    let (directory, other) = (Directory::with_tls(&CERTIFICATE), Authority::new("other"));
    check(&directory, CA_FILE, AUTHORITY.pem(), None);
    check(&directory, TRUST_STORE, AUTHORITY.jks(), None);
    check(&directory, TRUST_STORE, CERTIFICATE.certificate_pem(), None);
    check(&directory, TRUST_ALL, "true".into(), None);
    check(&directory, TRUST_ALL, "false".into(), Some("certificate verify failed"));
    check(&directory, CA_FILE, other.pem(), Some("certificate verify failed"));
    check(
        &directory,
        CA_FILE,
        other.issue("loopback", &["127.0.0.1"]).certificate_pem(),
        Some("certificate verify failed"),
    );
    check(&directory, TRUST_STORE, "gone".into(), Some("gone cannot be read"));
}

#[test]
fn a_certificate_for_another_host_passes_only_with_trust_all() {
    let certificate = AUTHORITY.issue("elsewhere", &["ldap.example"]);
    let directory = Directory::with_tls(&certificate);
    check(&directory, CA_FILE, AUTHORITY.pem(), Some("mismatch"));
    check(&directory, CA_FILE, certificate.certificate_pem(), Some("certificate verify failed"));
    check(&directory, TRUST_ALL, "true".into(), None);
}

#[test]
fn an_expired_certificate_never_passes() {
    let directory = Directory::with_tls(&AUTHORITY.issue_expired("loopback", &["127.0.0.1"]));
    check(&directory, CA_FILE, AUTHORITY.pem(), Some("expired"));
    check(&directory, TRUST_ALL, "true".into(), Some("expired"));
}
