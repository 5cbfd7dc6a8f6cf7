//! Each way in works for both clients, from each form that people have it in.

use std::fs;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use sandbox::{STORE_PASSWORD, wait_until};
use serde_json::json;

use crate::html::Page;
use crate::rig::*;
use crate::support::Api;

pub fn unsecured_token(seconds: i64) -> String {
    let now = jiff::Timestamp::now().as_second();
    let parts = [json!({"alg": "none"}), json!({"sub": "admin", "iat": now, "exp": now + seconds})];
    parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()) + ".").concat()
}

#[test]
fn tls_works_from_every_kind_of_store() {
    let rig = &*RIG;
    let (authority, client, trust) = (&rig.authority, &rig.client, rig.trust());
    let store = |kind: &str, path: std::path::PathBuf| {
        format!("ssl.{kind}.location={}\nssl.{kind}.password={STORE_PASSWORD}\n", path.display())
    };
    let pasted = |path| text(path).trim().replace('\n', " \\\n  ");
    let (chain, key, roots) = (client.certificate_pem(), client.key_pem(), authority.pem());
    let identity = store("keystore", client.pkcs12());
    let mutual = |more: String| (rig.properties("MUTUAL", "SSL", &more), WORKS);
    expect(
        &rig.cmak,
        &[
            (rig.properties("TLS", "SSL", &trust), WORKS),
            (rig.properties("TLS", "SSL", &format!("ssl.truststore.location={}", authority.jks().display())), WORKS),
            (rig.properties("TLS", "SSL", "enable.ssl.certificate.verification=false"), "the certificate unchecked"),
            (rig.properties("MISNAMED", "SSL", &format!("{trust}ssl.endpoint.identification.algorithm=")), WORKS),
            (
                rig.properties(
                    "TWELVE",
                    "SSL",
                    &format!("{trust}{identity}ssl.cipher.suites=TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256"),
                ),
                WORKS,
            ),
            mutual(store("truststore", authority.pkcs12()) + &identity),
            mutual(
                store("truststore", authority.jks())
                    + &store("keystore", client.jks_with_key_password("apart", "planted-key-password"))
                    + "ssl.key.password=planted-key-password",
            ),
            mutual(format!("{trust}ssl.keystore.type=PEM\nssl.keystore.location={}", client.pem().display())),
            mutual(format!(
                "ssl.truststore.certificates={}\nssl.keystore.certificate.chain={}\nssl.keystore.key={}",
                pasted(roots.clone()),
                pasted(chain.clone()),
                pasted(key.clone())
            )),
            mutual(format!(
                "ssl.ca.location={}\nssl.certificate.location={}\nssl.key.location={}\nsocket.keepalive.enable=true",
                roots.display(),
                chain.display(),
                key.display()
            )),
        ],
    );
}

#[test]
fn sasl_works_with_and_without_tls() {
    let rig = &*RIG;
    let logins = [
        plain("admin"),
        format!("sasl.jaas.config={PLAIN} required username='admin' password='{PASSWORD}'"),
        format!(
            "sasl.mechanism=SCRAM-SHA-256\nsasl.jaas.config={SCRAM} required username=admin password=\"{SCRAM_PASSWORD}\";"
        ),
        format!("sasl.mechanisms=SCRAM-SHA-512\nsasl.username=admin\nsasl.password={SCRAM_PASSWORD}"),
        format!(
            "sasl.jaas.config={OAUTH} required unsecuredLoginStringClaim_sub=admin unsecuredLoginExtension_trace=1;"
        ),
        "sasl.mechanisms=OAUTHBEARER\nsasl.oauthbearer.config=principal=admin lifeSeconds=600".to_owned(),
    ];
    let both = |login: &String| {
        [rig.properties("SASL", "SASL_PLAINTEXT", login), rig.properties("BOTH", "SASL_SSL", &(rig.trust() + login))]
    };
    expect(&rig.cmak, &logins.iter().flat_map(both).map(|properties| (properties, WORKS)).collect::<Vec<_>>());
}

#[test]
fn tokens_come_from_a_real_provider() {
    let rig = &*RIG;
    let url = format!("{}/token", rig.provider.issuer());
    let librdkafka = format!(
        "sasl.mechanisms=OAUTHBEARER\nsasl.oauthbearer.method=oidc\nsasl.oauthbearer.token.endpoint.url={url}\n\
         sasl.oauthbearer.client.id=admin\nsasl.oauthbearer.client.secret=planted-secret\nsasl.oauthbearer.scope=kafka\n\
         sasl.oauthbearer.extensions=logicalCluster=a,pool=b"
    );
    let on_oidc = |login: &str| rig.properties("OIDC", "SASL_PLAINTEXT", login);
    expect(
        &rig.cmak,
        &[
            (on_oidc(&oauth(&url, "scope=kafka")), WORKS),
            (on_oidc(&librdkafka), WORKS),
            (on_oidc(&oauth(&url, "scope=another")), "refused the login: the token is not accepted"),
        ],
    );
}

#[test]
fn a_delegation_token_logs_in() {
    let rig = &*RIG;
    let arguments = ["--create", "--max-life-time-period", "-1", "--bootstrap-server", rig.kafka.address_on(1, "SASL")];
    let file = rig.cmak.dir().join("delegation.properties");
    fs::write(&file, rig.properties("SASL", "SASL_PLAINTEXT", &plain("admin"))).unwrap();
    let arguments = [&arguments[..], &["--command-config", file.to_str().unwrap()]].concat();
    let output = rig.kafka.tools().run_class("org.apache.kafka.tools.DelegationTokenCommand", &arguments);
    let row = output.stdout.lines().find(|line| line.contains("User:admin")).unwrap_or_else(|| panic!("{output:?}"));
    let [id, hmac] = [0, 1].map(|index| row.split_whitespace().nth(index).unwrap());
    let login = format!(
        "sasl.mechanism=SCRAM-SHA-512\nsasl.jaas.config={SCRAM} required username=\"{id}\" password=\"{hmac}\" tokenauth=true;"
    );
    let properties = rig.properties("SASL", "SASL_PLAINTEXT", &login);
    wait_until("the broker to learn of the token", || {
        let steps = steps(&rig.cmak, "/connection-test", json!({"clientProperties": properties}));
        if steps.last().unwrap().starts_with("librdkafka note: not tried") { Ok(()) } else { Err(steps) }
    });
}

/// CMAK let each cluster write into the one set of shared properties, so that one's login became another's.
#[test]
fn the_files_of_a_cmak_serve_each_cluster_apart() {
    let rig = &*RIG;
    let shared = format!(
        "\u{feff}security.protocol=PLAINTEXT\r\nkey.deserializer=org.apache.kafka.common.serialization.ByteArrayDeserializer\r\n\
         group.id=shared\r\nbootstrap.servers={}\r\nsasl.mechanism=PLAIN\r\nssl.keystore.location={}\r\n",
        rig.nowhere.address(),
        rig.client.pem().display()
    );
    let login_file = format!(
        "/* ZooKeeper */ Client {{ other.Module required; }};\nKafkaClient {{\n  {PLAIN} required // the default\n  \
         username=\"${{who}}\"\n  password=\"{PASSWORD}\";\n}};"
    );
    let [both, mutual, sasl] = ["BOTH", "MUTUAL", "SASL"].map(|listener| rig.kafka.address_on(1, listener));
    let config = format!(
        r#"include classpath("application.conf")
        cmak.clusters {{
          a-stranger {{ bootstrap-servers = "{both}", security-protocol = SASL_SSL, properties-file = stranger.properties }}
          login-file {{ bootstrap-servers = "{both}", security-protocol = SASL_SSL }}
          mutual {{ bootstrap-servers = "{mutual}", security-protocol = SSL }}
          token-file {{
            bootstrap-servers = "{sasl}", security-protocol = SASL_PLAINTEXT, sasl-mechanism = OAUTHBEARER
            properties {{ "sasl.oauthbearer.token.endpoint.url" = "file:token", debug = "security,conf" }}
          }}
          custom {{
            bootstrap-servers = "{sasl}", security-protocol = SASL_PLAINTEXT
            jaas-config = """com.example.OwnLoginModule required username=admin password="{PASSWORD}";"""
          }}
        }}"#
    );
    let cmak = (cmak().all_features().file("app.conf", config).flag("config.file", "app.conf"))
        .file("consumer.properties", shared)
        .env("CONSUMER_PROPERTIES_FILE", "consumer.properties")
        .file("jaas.conf", login_file)
        .flag("java.security.auth.login.config", "jaas.conf")
        .flag("who", "admin")
        .flag("javax.net.ssl.trustStore", rig.authority.jks().display())
        .flag("javax.net.ssl.trustStorePassword", STORE_PASSWORD)
        .file("stranger.properties", plain("stranger"))
        .file("token", unsecured_token(3600) + "\n")
        .start();
    wait_for_topic(&cmak, "a-stranger", false);
    for name in ["login-file", "mutual", "token-file", "custom"] {
        wait_for_topic(&cmak, name, true);
        let steps = steps(&cmak, &format!("/clusters/{name}/connection-test"), json!({}));
        assert_eq!(steps.last().map(String::as_str), Some(WORKS), "{name}: {steps:?}");
    }
    assert!(!rig.kafka.log(1).contains("group shared"));

    // Changed in any way, a declared cluster is no longer the config file's word.
    let changed = steps(&cmak, "/clusters/token-file/connection-test", json!({"readOnly": true}));
    assert!(changed[0].contains("only the config file may set it"), "{changed:?}");
    let moved = json!({"bootstrapServers": both, "keepSecrets": true});
    assert_eq!(Api::cluster(&cmak, "custom").try_send("POST", "/connection-test", moved).status, 400);
    for path in ["/", "/api/v1/clusters", "/api/status/clusters", "/api/status/login-file/topicIdentities"] {
        assert_no_secret(cmak.get(path).text());
    }
    assert_no_secret(&cmak.log());
}

#[test]
fn describe_rights_alone_give_useful_pages() {
    let (rig, cmak) = (&*RIG, &RIG.cmak);
    let as_user = |user| rig.properties("SASL", "SASL_PLAINTEXT", &plain(user));
    expect(
        cmak,
        &[
            (as_user("viewer"), "Rights note: an ACL is missing: DescribeConfigs on the cluster"),
            (as_user("stranger"), "Rights failed: an ACL is missing: Describe on the cluster"),
        ],
    );
    add(cmak, "viewer", &as_user("viewer"));
    let api = Api::cluster(cmak, "viewer");
    api.wait_for("/groups/billing", |group| group["lag"] == 6);
    for (path, words) in [
        ("", "Live brokers"),
        ("/brokers", "127.0.0.1"),
        ("/brokers/1?view=topics", TOPIC),
        ("/topics", TOPIC),
        ("/topics/orders", "billing"),
        ("/topics/orders", "an ACL is missing"),
        ("/consumers", "billing"),
    ] {
        Page::wait_for(cmak, &format!("/clusters/viewer{path}"), |page| {
            page.status == 200 && page.text("main").contains(words)
        });
    }
    let refused =
        api.try_send("POST", "/topics", json!({"name": "not-allowed", "partitions": 1, "replicationFactor": 1}));
    assert!(refused.text().contains("TopicAuthorizationFailed"), "{refused:?}");
}
