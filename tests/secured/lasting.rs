//! What must hold while a cluster is polled for a long time.

use std::fs;
use std::time::Instant;

use sandbox::wait_until;
use serde_json::json;

use crate::mechanisms::unsecured_token;
use crate::rig::*;
use crate::support::Api;

/// The lines of the broker's log that hold these words, about connections to one listener.
fn broker_lines(listener: &str, words: &str) -> usize {
    let address = RIG.kafka.address_on(1, listener);
    RIG.kafka.log(1).lines().filter(|line| line.contains(words) && line.contains(address)).count()
}

#[test]
fn logins_are_renewed_in_time_and_a_wrong_password_is_rarely_tried() {
    let (rig, cmak, began) = (&*RIG, cmak().start(), Instant::now());
    let tokens = endpoint(|| ("200 OK", json!({"access_token": unsecured_token(9)}).to_string()));
    let scram = format!("sasl.mechanism=SCRAM-SHA-512\nsasl.username=admin\nsasl.password={SCRAM_PASSWORD}");
    add(&cmak, "scram", &rig.properties("BRIEF", "SASL_PLAINTEXT", &scram));
    add(
        &cmak,
        "token",
        &rig.properties("BRIEF", "SASL_PLAINTEXT", &oauth(&format!("http://{}", tokens.address()), "")),
    );
    add(&cmak, "guess", &rig.properties("GUESSED", "SASL_PLAINTEXT", &plain("nobody")));

    let renewals = || rig.kafka.log(1).matches("Successfully re-authenticated").count();
    wait_until("a second token and some renewed logins", || {
        let counts = (tokens.connections(), renewals());
        if counts.0 >= 2 && counts.1 >= 6 { Ok(()) } else { Err(counts) }
    });
    for name in ["scram", "token"] {
        Api::cluster(&cmak, name).wait_until_read();
    }
    let (asked, guesses) = (tokens.connections(), broker_lines("GUESSED", "Failed authentication"));
    // A token is renewed after two thirds of its life, and a refused login is not tried again for ten seconds.
    let seconds = began.elapsed().as_secs() as usize;
    assert!(asked <= 1 + seconds / 4, "{asked} tokens in {seconds} s");
    assert!((1..=1 + seconds / 10).contains(&guesses), "{guesses} guesses in {seconds} s");
    assert!(Api::cluster(&cmak, "guess").get("").to_string().contains("the user name or password is wrong"));
    let log = cmak.log();
    assert_eq!(
        log.lines().find(|line| line.contains("the poll failed") && line.contains("closed the connection")),
        None
    );
    assert_no_secret(&log);
}

#[test]
fn tls_connections_are_kept_and_a_renewed_certificate_is_picked_up() {
    let (rig, cmak, relay) = (&*RIG, cmak().start(), &RIG.relay);
    let file = cmak.dir().join("client.pem");
    fs::copy(rig.authority.issue("stranger", &[]).pem(), &file).unwrap();
    add(
        &cmak,
        "c",
        &rig.properties("RELAYED", "SSL", &format!("{}ssl.keystore.location={}", rig.trust(), file.display())),
    );
    wait_for_topic(&cmak, "c", false);
    let more_requests = |count| {
        let enough = relay.writes() + count;
        wait_until("more requests", || if relay.writes() >= enough { Ok(()) } else { Err(relay.writes()) });
    };
    more_requests(30);
    let before = relay.server.connections();
    more_requests(30);
    assert!(relay.server.connections() <= before + 3, "{before}, then {}", relay.server.connections());

    // Half a file must not cut the cluster off.
    fs::write(&file, &text(rig.client.pem())[..500]).unwrap();
    relay.hang_up();
    more_requests(10);
    assert!(cmak.log().contains("the changed TLS files cannot be used"));
    fs::copy(rig.client.pem(), &file).unwrap();
    relay.hang_up();
    wait_for_topic(&cmak, "c", true);
    assert_no_secret(&cmak.log());
}
