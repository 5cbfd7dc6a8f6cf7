//! Passwords and TLS.

use sandbox::{Authority, CmakBuilder, JMX_PASSWORD, JMX_USER, STORE_PASSWORD};

use crate::scene::{self, SCENE, fails, metrics};

const LOGIN: [(&str, &str); 2] = [("user", JMX_USER), ("password", JMX_PASSWORD)];
const TLS: (&str, &str) = ("ssl", "true");

fn trusting(authority: &Authority) -> CmakBuilder {
    scene::cmak()
        .flag("javax.net.ssl.trustStore", authority.jks().display())
        .flag("javax.net.ssl.trustStorePassword", STORE_PASSWORD)
}

#[test]
fn each_kind_of_port_is_read_or_says_why_not_and_no_password_shows() {
    let scene = &*SCENE;
    let cases: [(_, _, &[_], _); 10] = [
        ("password", &scene.password, &LOGIN, None),
        ("tls", &scene.tls, &[TLS, LOGIN[0], LOGIN[1]], None),
        ("mutual", &scene.mutual, &[TLS], None),
        ("plain-registry", &scene.plain_registry, &[TLS], None),
        ("told-by-the-stub", &scene.plain_registry, &[], None),
        ("needless-login", &scene.plain, &LOGIN, None),
        ("wrong", &scene.password, &[LOGIN[0], ("password", "planted-wrong")], Some("refused the JMX login")),
        ("no-login", &scene.password, &[], Some("wants a JMX user and password")),
        ("no-tls", &scene.tls, &LOGIN, Some("expects TLS")),
        ("downgrade", &scene.password, &[TLS, LOGIN[0], LOGIN[1]], Some("does not offer it")),
    ];
    let certificate = scene.authority.issue("cmak", &["localhost"]);
    let mut builder = trusting(&scene.authority)
        .flag("javax.net.ssl.keyStore", certificate.jks().display())
        .flag("javax.net.ssl.keyStorePassword", STORE_PASSWORD)
        .flag("cmak.poll.metadata", "5s")
        .flag("cmak.poll.lag", "5s")
        .flag("cmak.poll.metrics", "5s")
        .flag("cmak.log.level", "info,cmak=trace");
    for (name, port, keys, _) in cases {
        builder = scene.declare(builder, name, port.number(), keys);
    }
    let cmak = builder.start();

    for (name, _, _, cause) in cases {
        match cause {
            Some(words) => fails(&cmak, name, 1, words),
            None => assert!(metrics(&cmak, name, 1)["bytesIn"]["count"].is_i64(), "{name}"),
        }
        let within = ["", "/brokers", "/brokers/1", "/topics", "/topics/idle"];
        let paths = within.iter().flat_map(|path| ["", "/api/v1"].map(|api| format!("{api}/clusters/{name}{path}")));
        let others = [format!("/api/v1/clusters/{name}/metrics"), format!("/updateCluster?c={name}")];
        for path in paths.chain(others).chain(["/api/status/clusters".to_owned()]) {
            let response = cmak.get(&path);
            assert!(response.status == 200 && !response.text().contains("planted"), "{path}: {response:?}");
        }
    }
    let log = cmak.log();
    assert!(log.contains("refused the JMX login") && !log.contains("planted"), "{log}");
}

#[test]
fn certificates_that_do_not_pass() {
    let (scene, stranger) = (&*SCENE, Authority::new("stranger"));
    let system = scene::cmak().env("SSL_CERT_FILE", &scene.authority.pem().display().to_string());
    for (builder, cause) in [
        (trusting(&stranger), "is not trusted"),
        (trusting(&scene.authority), "it may want a client certificate"),
        // With the system's authorities the name has to match.
        (system, "address mismatch"),
    ] {
        fails(&scene.declare(builder, "c", scene.mutual.number(), &[TLS]).start(), "c", 1, cause);
    }
}
