//! Units, errors and times in forms.

use serde_json::json;

use crate::fake_cluster::FakeCluster;
use crate::html::Page;
use crate::server::Server;

const CREATE: &str = "/clusters/local/topics/create";

fn server() -> Server {
    let kafka = FakeCluster::with_brokers(&[1]).topic("orders", "1:1:1").group("billing", "orders", &[40]);
    Server::showing(kafka.snapshot())
}

fn create_with(server: &Server, key: &str, value: &str) -> Page {
    let topic = [("topic", "refunds"), ("partitions", "1"), ("replication", "1")];
    let config = [("configs[7].name", key), ("configs[7].value", value)];
    server.post_form(CREATE, &[&topic[..], &config].concat()).into()
}

#[test]
fn the_topic_form_leads_with_retention_and_offers_choices() {
    let page = server().page("/clusters/local/createTopic");
    assert_eq!(page.attributes(".editor input[type=text]", "aria-label")[..2], ["retention.ms", "retention.bytes"]);
    assert_eq!(page.attributes(".editor input[type=text]", "placeholder")[..2], ["duration", "size"]);
    assert_eq!(page.attributes(".editor datalist option", "value"), ["delete", "compact", "compact,delete"]);
}

#[test]
fn a_value_with_a_unit_is_sent_as_a_number() {
    let server = server();
    create_with(&server, "retention.ms", "3d").failed(200, "nothing was written");
    assert_eq!(server.json("/api/v1/audit")["records"][0]["after"]["configs"], json!({"retention.ms": "259200000"}));
}

#[test]
fn an_ambiguous_unit_is_refused_at_its_key_by_the_form_and_the_api() {
    let server = server();
    let page = create_with(&server, "retention.ms", "3M");
    page.failed(200, "Yikes! retention.ms cannot be 3M. M could mean minutes or months");
    assert_eq!(page.attributes("[aria-invalid]", "aria-label"), ["retention.ms"]);
    assert_eq!(page.attributes("[aria-invalid]", "value"), ["3M"]);

    let patch = json!({"configs": {"retention.bytes": "10G"}});
    let reply = server.send_json("PATCH", "/api/v1/clusters/local/topics/orders/config", &patch);
    assert!(reply.status == 400 && reply.text().contains("Write GB for powers of 1000"), "{reply:?}");
}

#[test]
fn an_error_names_its_field_by_the_label_and_stands_beside_it() {
    let fields = [("topic", "refunds"), ("partitions", "1"), ("replication", "0"), ("configs[0].value", "1")];
    let page = Page::from(server().post_form(CREATE, &fields));
    let expected = [
        "Yikes! This field is required (field configs[0].name)",
        "Yikes! Replication factor: Must be a whole number from 1 to 1000",
    ];
    assert_eq!(page.texts(".alert-danger"), expected);
    assert_eq!(page.attributes(".alert-danger a", "href"), ["#replication-error"]);
    assert_eq!(page.text("#replication-hint #replication-error"), "Must be a whole number from 1 to 1000.");
}

#[test]
fn a_link_keeps_the_zone_of_its_picked_time() {
    let server = server();
    let page = server.page("/audit?since=&sinceLocal=2026-01-31T15:00&sinceZone=Europe/Berlin");
    assert_eq!(page.text("label[for=sinceLocal]"), "Since Europe/Berlin");
    assert_eq!(page.text("#sinceLocal-hint"), "That is 2026-01-31 14:00:00 UTC.");
    let downloads = page.attributes("a[href*='/audit/export']", "href");
    assert!(downloads[0].ends_with("&since=2026-01-31T14%3A00%3A00Z"), "{downloads:?}");
    server.page("/audit?until=soon").failed(400, "Until: It must be a time");
}

#[test]
fn a_time_that_the_clocks_skip_or_repeat_is_refused() {
    let server = server();
    for (local, cause) in [("2026-03-29T02:30", "does not exist in"), ("2026-10-25T02:30", "comes twice in")] {
        let fields = [("to", "time"), ("valueLocal", local), ("valueZone", "Europe/Berlin")];
        let reset = Page::from(server.post_form("/clusters/local/consumer/reset?id=billing", &fields));
        reset.failed(400, &format!("Time: That time {cause} Europe/Berlin"));
        assert_eq!(reset.attributes("[aria-invalid]", "value"), [local]);

        let messages = format!("/clusters/local/topics/orders/messages?timeLocal={local}&timeZone=Europe/Berlin");
        server.page(&messages).failed(400, &format!("From the time: That time {cause} Europe/Berlin"));
    }
}
