//! Serving HTTPS.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use openssl::ssl::{SslConnector, SslMethod};
use sandbox::{Cmak, CmakBuilder, Port, Request, STORE_PASSWORD, wait_for_equal};

use crate::{AUTHORITY, CERTIFICATE, PASSWORD, assert_hidden, with_account};

fn only_https() -> CmakBuilder {
    with_account().flag("http.port", "disabled").flag("https.port", 0)
}

fn address(cmak: &Cmak) -> &str {
    cmak.origin().strip_prefix("https://").unwrap()
}

/// Logs in while trusting only `authority`, and returns the name on the certificate and the reply.
#[track_caller]
fn fetch(address: &str, authority: &Path) -> (String, String) {
    let mut connector = SslConnector::builder(SslMethod::tls_client()).unwrap();
    connector.set_ca_file(authority).unwrap();
    let mut stream = connector.build().connect("127.0.0.1", TcpStream::connect(address).unwrap()).unwrap();
    let credentials = openssl::base64::encode_block(format!("ops:{PASSWORD}").as_bytes());
    write!(stream, "GET / HTTP/1.1\r\nHost: a\r\nConnection: close\r\nAuthorization: Basic {credentials}\r\n\r\n")
        .unwrap();
    let mut reply = String::new();
    stream.read_to_string(&mut reply).unwrap();
    let certificate = stream.ssl().peer_certificate().unwrap();
    (
        String::from_utf8_lossy(certificate.subject_name().entries().next().unwrap().data().as_slice()).into_owned(),
        reply,
    )
}

fn pkcs12_by_keytool() -> PathBuf {
    let (from, to) = (CERTIFICATE.jks(), CERTIFICATE.jks().with_extension("pfx"));
    let mut keytool = Command::new("keytool");
    keytool.args([
        "-importkeystore",
        "-deststoretype",
        "PKCS12",
        "-srcstorepass",
        STORE_PASSWORD,
        "-storepass",
        STORE_PASSWORD,
    ]);
    assert!(keytool.arg("-srckeystore").arg(from).arg("-destkeystore").arg(&to).output().unwrap().status.success());
    to
}

#[test]
fn each_kind_of_store_serves() {
    let text = |path: PathBuf| path.display().to_string();
    let (password, own_key_password) = (STORE_PASSWORD.to_owned(), "planted-key-password");
    for flags in [
        vec![("https.keyStore", text(CERTIFICATE.jks())), ("https.keyStorePassword", password.clone())],
        vec![
            ("https.keyStore", text(CERTIFICATE.jks_with_key_password("other", own_key_password))),
            ("https.keyStorePassword", password.clone()),
            ("https.keyPassword", own_key_password.to_owned()),
        ],
        vec![
            ("play.server.https.keyStore.path", text(pkcs12_by_keytool())),
            ("play.server.https.keyStore.type", "PKCS12".to_owned()),
            ("play.server.https.keyStore.password", password),
        ],
        vec![("https.keyStore", text(CERTIFICATE.pem()))],
        vec![("https.keyStore", text(CERTIFICATE.certificate_pem())), ("https.keyFile", text(CERTIFICATE.key_pem()))],
    ] {
        let cmak = only_https().flags(flags.clone()).start();
        let (name, reply) = fetch(address(&cmak), &AUTHORITY.pem());
        assert!(name == "loopback" && reply.starts_with("HTTP/1.1 200"), "{flags:?}: {reply}");
        assert!(reply.contains("SameSite=Lax; Secure\r\n"), "{reply}");
        assert!(Request::new("GET", &format!("http://{}/api/health", address(&cmak))).try_send().is_err());
        assert!(cmak.terminate().success() && cmak.log().matches("\"listening\"").count() == 1);
        assert_hidden(&cmak, &[], &[]);
    }
}

#[test]
fn without_a_store_both_ports_serve_and_the_own_certificate_is_kept() {
    let port = Port::reserve();
    let mut cmak = with_account().flag("https.port", &port).start();
    let file = cmak.dir().join("data/self-signed.pem");
    let first = fs::read(&file).unwrap();
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
    cmak.restart();
    assert!(fs::read(&file).unwrap() == first && cmak.log().contains("self-signed"));
    assert!(fetch(&port.address(), &file).1.starts_with("HTTP/1.1 200"));
    assert!(!cmak.request("GET", "/").basic("ops", PASSWORD).send().header("set-cookie").unwrap().contains("Secure"));

    let (status, output) = with_account().flag("https.port", &port).run();
    assert!(!status.success() && output.contains("check http.address and https.port"), "{output}");
}

#[test]
fn a_renewed_certificate_is_taken_up_and_a_broken_one_is_not() {
    let cmak =
        only_https().file("tls.pem", fs::read(CERTIFICATE.pem()).unwrap()).flag("https.keyStore", "tls.pem").start();
    let served = || fetch(address(&cmak), &AUTHORITY.pem()).0;
    fs::write(cmak.dir().join("tls.pem"), "half").unwrap();
    wait_for_equal("the warning", true, || cmak.log().contains("keeping the earlier certificate"));
    assert_eq!(served(), "loopback");
    fs::copy(AUTHORITY.issue("renewed", &["127.0.0.1"]).pem(), cmak.dir().join("tls.pem")).unwrap();
    wait_for_equal("the name on the certificate", "renewed", served);
}
