//! Passwords and TLS.

use sandbox::{Authority, CmakBuilder, JMX_PASSWORD, JMX_USER, Port, STORE_PASSWORD};
use serde_json::{Value, json};

use crate::scene::{self, SCENE, fails, metrics};
use crate::support::{Api, items};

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
    let cases: [(_, _, &[_], _); 11] = [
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
        ("tls-registry", &scene.tls_registry, &[TLS, LOGIN[0], LOGIN[1]], Some("does not offer it")),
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
        let tabs = ["/brokers", "/brokers/1", "/topics/idle"].map(|it| format!("/clusters/{name}{it}?view=metrics"));
        for path in paths.chain(others).chain(tabs).chain(["/api/status/clusters".to_owned()]) {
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
    for (builder, cause) in
        [(trusting(&stranger), "is not trusted"), (trusting(&scene.authority), "it may want a client certificate")]
    {
        fails(&scene.declare(builder, "c", scene.mutual.number(), &[TLS]).start(), "c", 1, cause);
    }
}

/// Runs the connection test, and gives whether its JMX step passed and what it says.
fn jmx_step(api: &Api, path: &str, settings: Value) -> (bool, String) {
    let reply = api.send("POST", path, settings);
    let step = items(&reply["checks"]).iter().find(|step| step["subject"] == "JMX of broker 1");
    let step = step.unwrap_or_else(|| panic!("{reply}"));
    (step["passed"] == true, step["detail"].as_str().unwrap().to_owned())
}

#[test]
fn the_certificate_must_name_the_brokers_host() {
    let scene = &*SCENE;
    let unchecked = |builder: CmakBuilder| builder.flag("cmak.jmx.verify-host-name", false);
    let system = scene::cmak().env("SSL_CERT_FILE", &scene.authority.pem().display().to_string());
    for (builder, passes) in
        [(trusting(&scene.authority), false), (unchecked(trusting(&scene.authority)), true), (unchecked(system), false)]
    {
        let cmak = builder.start();
        // The plain registry names 127.0.0.1, which the certificate has and the broker's address has not.
        for port in [&scene.tls, &scene.plain_registry] {
            let settings = json!({
                "bootstrapServers": scene.kafka.address_on(1, "MISNAMED"), "jmxEnabled": true, "jmxSsl": true,
                "jmxPort": port.number(), "jmxUser": JMX_USER, "jmxPass": JMX_PASSWORD,
            });
            let (passed, detail) = jmx_step(&Api::root(&cmak), "/connection-test", settings);
            assert_eq!((passed, detail.contains("does not name the broker's host")), (passes, !passes), "{detail}");
        }
    }
}

#[test]
fn the_connection_test_tries_jmx_and_sends_the_password_to_no_new_port() {
    let (scene, closed) = (&*SCENE, Port::reserve());
    let cmak = scene.declare(scene::cmak(), "c", scene.password.number(), &LOGIN).start();
    let step = |change| jmx_step(&Api::cluster(&cmak, "c"), "/connection-test", change);
    assert!(step(json!({})).0);
    for (change, words) in [
        (json!({"jmxPort": closed.number()}), "cannot connect to"),
        (json!({"jmxPort": null}), "no JMX port is given"),
        (json!({"jmxPorts": {"1": scene.password.number()}}), "wants a JMX user and password"),
    ] {
        let (passed, detail) = step(change);
        assert!(!passed && detail.contains(words), "{detail}");
    }
}
