//! SASL on the brokers that had it in other forms.

use sandbox::*;
use serde_json::json;

use crate::rig::{self, *};

fn check(release: Release) {
    let kdc = Kdc::start();
    let (kerberos, keytab) = (broker_kerberos(&kdc), kdc.add_principal("admin"));
    let has_plain = release.at_least("0.10");
    let users = if has_plain { format!("{PLAIN} required user_admin=\"{PASSWORD}\";") } else { String::new() };
    let login_file = keytab.with_file_name("broker.conf");
    std::fs::write(&login_file, format!("KafkaServer {{ {kerberos} {users} }};")).unwrap();
    let kafka = (Cluster::zookeeper(release).in_realm(&kdc).secured_listener("SASL_PLAINTEXT", "SASL_PLAINTEXT"))
        .property("sasl.enabled.mechanisms", "GSSAPI,PLAIN")
        .jvm_flag(format!("-Djava.security.auth.login.config={}", login_file.display()))
        .start();
    kafka.create_topic(NewTopic::new(TOPIC, 1, 1));
    let cmak = rig::cmak().flag("java.security.krb5.conf", kdc.config().display()).start();

    let by_keytab = format!("sasl.kerberos.keytab={}", keytab.display());
    let cases = match has_plain {
        true => vec![(plain("admin"), WORKS), (plain("nobody"), "the user name or password is wrong")],
        false => Vec::new(),
    };
    for (login, words) in cases.into_iter().chain(cfg!(feature = "kerberos").then_some((by_keytab, WORKS))) {
        let settings =
            json!({"zkHosts": kafka.zk_hosts(), "securityProtocol": "SASL_PLAINTEXT", "clientProperties": login});
        let steps = steps(&cmak, "/connection-test", settings);
        assert!(steps.iter().any(|step| step.contains(words)), "{login}: {steps:#?}");
    }
    assert_no_secret(&cmak.log());
}

#[test]
#[ignore = "slow"]
fn bare_kerberos_tokens_on_0_9() {
    check(KAFKA_0_9);
}

#[test]
#[ignore = "slow"]
fn bare_tokens_after_a_handshake_on_0_10_and_0_11() {
    check(KAFKA_0_10_0);
    check(KAFKA_0_11);
}

#[test]
#[ignore = "slow"]
fn tokens_in_requests_on_1_1() {
    check(KAFKA_1_1);
}
