//! Giving secrets in the form and the API: what is taken, what is refused, and where they may go afterwards.

use cmak::settings::Settings;
use cmak_model::{ClusterConfig, Secret, SecurityProtocol};
use cmak_security::ClientSecurity;
use serde_json::{Value, json};

use crate::html::Page;
use crate::rig::*;
use crate::support::{Api, pick, problem};

const FILE_ONLY: [(&str, &str); 14] = [
    ("plugin.library.paths", "planted"),
    ("PLUGIN.LIBRARY.PATHS", "planted"),
    ("sasl.kerberos.kinit.cmd", "planted"),
    ("ssl.engine.location", "planted"),
    ("ssl.engine.factory.class", "planted"),
    ("ssl.providers", "planted"),
    ("interceptor.classes", "planted"),
    ("metric.reporters", "planted"),
    ("config.providers", "planted"),
    ("value.deserializer", "planted"),
    ("sasl.client.callback.handler.class", "planted"),
    ("sasl.kerberos.principal", "planted; true"),
    ("sasl.kerberos.keytab", "$(planted)"),
    ("sasl.oauthbearer.token.endpoint.url", "file:planted"),
];

#[test]
fn what_loads_code_is_refused_from_forms_and_the_api() {
    let (cmak, closed) = (cmak().start(), sandbox::Port::reserve());
    let (root, servers) = (Api::root(&cmak), closed.address());
    let refused_in_form = |field: &str, text: &str| {
        let response = cmak.post_form("/clusters", &[("name", "c"), ("bootstrapServers", &servers), (field, text)]);
        assert_no_secret(response.text());
        assert_eq!(response.status, 400, "{text}");
    };
    let refused_in_api = |field: &str, value: Value| {
        for path in ["/clusters", "/connection-test"] {
            let response = root.try_send("POST", path, json!({"name": "c", "bootstrapServers": servers, field: value}));
            assert_no_secret(&problem(&response, 400, "invalid"));
        }
    };
    for (name, value) in FILE_ONLY {
        refused_in_api("properties", json!({name: value}));
        refused_in_api("clientProperties", format!("{name}={value}").into());
        refused_in_form("properties", &format!("{name} = {value}"));
        refused_in_form(&format!("property.{name}"), value);
    }
    for entry in [
        "com.example.OwnLoginModule required key=planted;".to_owned(),
        format!("{KRB5} required principal=\"`planted`\";"),
    ] {
        refused_in_api("jaasConfig", entry.clone().into());
        refused_in_form("jaasConfig", &entry);
        refused_in_form("properties", &format!("sasl.jaas.config={entry}"));
    }
    // A stray line may be a password, and would be shown as a property's name.
    refused_in_form("properties", "sasl.password=\nplanted");
    refused_in_form("keyPem", "planted");
    assert_eq!(root.get("/clusters")["page"]["all"], 0);
    assert_no_secret(&cmak.log());
}

#[test]
fn stored_state_cannot_load_code_either() {
    for (name, value) in FILE_ONLY {
        let mut stored =
            ClusterConfig { security_protocol: SecurityProtocol::SaslPlaintext, ..ClusterConfig::named("c") };
        stored.properties.insert(name.to_owned(), Secret::new(value));
        match ClientSecurity::resolve(&stored, &Settings::default().client_options()) {
            Ok(security) => assert_eq!((security.passed_on.len(), security.unused), (0, vec![name.to_owned()])),
            Err(cause) => assert!(cause.contains("only the config file"), "{cause}"),
        }
        let declaring = Settings { clusters: vec![stored.clone()], ..Settings::default() };
        assert_eq!(
            ClientSecurity::resolve(&stored, &declaring.client_options()).map(|security| security.unused),
            Ok(vec![]),
            "{name}"
        );
    }

    // The shared file's command would have this cluster's values pasted into it.
    let mut settings = Settings::default();
    settings.java.consumer_properties.insert("sasl.kerberos.kinit.cmd".to_owned(), Secret::new("true"));
    assert!(
        ClientSecurity::resolve(&ClusterConfig::named("c"), &settings.client_options()).unwrap().passed_on.is_empty()
    );
}

#[test]
fn the_form_takes_pasted_properties_and_pem_and_shows_none_of_them() {
    let (rig, mut cmak) = (&*RIG, cmak().start());
    let pasted =
        format!("\u{feff}# ours\n{}", rig.properties("BOTH", "SASL_SSL", &plain("admin"))).replace('\n', "\r\n");
    let [roots, chain, key] = [rig.authority.pem(), rig.client.certificate_pem(), rig.client.key_pem()].map(text);
    let typed = [
        ("properties", &*pasted),
        ("trustedPem", &roots),
        ("certificatePem", &chain),
        ("keyPem", &key),
        ("operation", "Test"),
    ];
    let response = cmak.post_form("/clusters", &typed);
    assert_no_secret(response.text());
    let tested = Page::from(response);
    assert_eq!(tested.column("main", "Result"), ["passed"; 3], "{}", tested.text("main"));

    // Neither the test nor a refusal loses what was typed.
    let refused = tested.submit(&cmak, "/clusters", &[]);
    refused.failed(400, "Name: This field is required").submit(&cmak, "/clusters", &[("name", "c")]).done();
    cmak.restart();
    wait_for_topic(&cmak, "c", true);
    tested.submit(&cmak, "/clusters", &[("name", "d")]).failed(400, "no longer held");

    let secrets = || Api::cluster(&cmak, "c").get("")["settings"]["secrets"].clone();
    let update = |typed: &[(&str, &str)]| {
        assert_no_secret(cmak.get("/updateCluster?c=c").text());
        Page::get(&cmak, "/updateCluster?c=c").submit(&cmak, "/clusters/c", typed)
    };
    let save = ("operation", "Update");
    update(&[save, ("remove.ssl.keystore.key", "true"), ("remove.ssl.keystore.certificate.chain", "true")]).done();
    let both = json!(["jaasConfig", "properties.ssl.truststore.certificates"]);
    assert_eq!(secrets(), both);

    let elsewhere = ("bootstrapServers", rig.kafka.address_on(1, "SASL"));
    for operation in ["Update", "Test"] {
        update(&[("operation", operation), elsewhere]).failed(400, "An address is new");
    }
    update(&[save, elsewhere, ("securityProtocol", "SASL_PLAINTEXT"), ("onNewAddress", "keep")]).done();
    assert_eq!(secrets(), both);
    wait_for_topic(&cmak, "c", true);
    let script = [save, ("name", "c"), ("bootstrapServers", &rig.nowhere.address()), ("keepJaasConfig", "true")];
    assert!(Page::post(&cmak, "/clusters/c", &script).text("main").contains("these were dropped: jaasConfig"));
    assert_eq!(secrets(), json!([]));
    assert_no_secret(&cmak.log());
}

#[test]
fn a_new_token_endpoint_is_sent_the_secret_only_when_asked() {
    let rig = &*RIG;
    let (api, collector) = (Api::cluster(&rig.cmak, "moving"), endpoint(|| ("401 Unauthorized", String::new())));
    let login = oauth(&format!("{}/token", rig.provider.issuer()), "scope=kafka");
    add(&rig.cmak, "moving", &rig.properties("OIDC", "SASL_PLAINTEXT", &login));
    wait_for_topic(&rig.cmak, "moving", true);

    let mut change =
        json!({"properties": {"sasl.oauthbearer.token.endpoint.url": format!("http://{}", collector.address())}});
    let others = ["jaasConfig", "properties.sasl.login.callback.handler.class"];
    let outcome = |reply| pick(&reply, &["secretsKept", "secretsDropped"]);
    assert_eq!(outcome(api.send("POST", "/connection-test", change.clone())), json!([[], others]));
    assert_eq!(collector.connections(), 0);
    change["keepSecrets"] = true.into();
    assert_eq!(outcome(api.send("POST", "/connection-test", change.clone())), json!([others, []]));
    assert_eq!(collector.connections(), 1);
    change["keepSecrets"] = false.into();
    assert_eq!(outcome(api.send("PATCH", "", change)), json!([[], others]));
    assert_eq!(collector.connections(), 1);
}
