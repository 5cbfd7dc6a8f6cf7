//! The titles of plans, and discarding a draft.

use serde_json::{Value, json};

use crate::fake_cluster::FakeCluster;
use crate::html::Page;
use crate::server::Server;

const PLANS: &str = "/api/v1/clusters/local/plans";

fn server() -> Server {
    Server::showing(FakeCluster::with_brokers(&[1, 2, 3]).topic("orders", "1:12:12 2:23:23 3:31:31").snapshot())
}

fn make_plan(server: &Server, request: &Value) -> Value {
    let reply = server.send_json("POST", PLANS, request);
    assert_eq!(reply.status, 201, "{reply:?}");
    reply.json()
}

#[test]
fn a_drain_is_named_after_the_brokers_that_it_empties() {
    let server = server();
    for (request, title) in [
        (json!({"goal": "drain-only", "brokers": [1, 2]}), "Drain broker 3"),
        (json!({"goal": "drain-only", "brokers": [2, 3], "topics": ["orders"]}), "Drain broker 1 of orders"),
        (json!({"goal": "drain-only"}), "Drain, with nothing to move"),
        (json!({"brokers": [1, 2]}), "Rebalance all topics on brokers 1, 2"),
    ] {
        assert_eq!(make_plan(&server, &request)["title"], title);
    }
}

#[test]
fn a_draft_is_discarded_by_its_form_or_the_api_and_that_is_audited() {
    let server = server();
    for _ in 0..2 {
        make_plan(&server, &json!({"brokers": [1, 2]}));
    }
    let page = "/clusters/local/plans/1";
    assert_eq!(server.page(page).attributes("#confirm-discard button", "value"), ["discard"]);
    assert_eq!(Page::from(server.post_form(page, &[("step", "discard")])).done(), "/clusters/local/assignment");

    let discard = || server.request("DELETE", &format!("{PLANS}/2")).send().status;
    assert_eq!([discard(), discard()], [204, 404]);
    assert_eq!(server.json(PLANS)["plans"], json!([]));
    assert!(server.json("/api/v1/audit").to_string().contains("plan.discard"));
}

#[test]
fn a_plan_that_is_no_draft_is_kept() {
    let server = server();
    make_plan(&server, &json!({"brokers": [1, 2]}));
    assert_eq!(server.send_json("POST", &format!("{PLANS}/1/cancel"), &json!({})).status, 200);

    assert_eq!(server.request("DELETE", &format!("{PLANS}/1")).send().status, 409);
    let page = Page::from(server.post_form("/clusters/local/plans/1", &[("step", "discard")]));
    assert!(page.text("main").contains("only a draft can be discarded"), "{}", page.text("main"));
    assert_eq!(page.texts("#confirm-discard"), [""; 0]);
    assert_eq!(server.json(&format!("{PLANS}/1"))["state"], "cancelled");
}
