//! Workers that rebalance, leak or are gone, which a fake plays on demand.

use std::io::{BufRead, BufReader, Read, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use sandbox::{Cmak, CmakBuilder, Port, Server};
use serde_json::{Value, json};

use crate::html::Page;
use crate::rig::CONNECTORS;
use crate::support::{Api, cmak, problem};

/// Its one connector has a password that only its type marks as one, and a trace that repeats it.
fn fake_worker(rebalancing: Arc<AtomicBool>) -> Server {
    Server::start(move |mut stream| {
        let mut reader = BufReader::new(stream.try_clone()?);
        let head: Vec<_> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        reader.read_exact(&mut vec![0; length.unwrap_or(0)])?;
        let config = json!({"name": "db", "connector.class": "Db", "db.host": "one", "db.pin": "planted-pin"});
        let task =
            json!({"id": 0, "state": "FAILED", "worker_id": "w", "trace": "Boom\nCaused by: <b>bad planted-pin"});
        let status = json!({"connector": {"state": "RUNNING", "worker_id": "w"}, "tasks": [task]});
        let (code, body) = match head.first().and_then(|line| line.split(' ').nth(1)).unwrap_or_default() {
            "/connectors/db/config" if rebalancing.load(Ordering::SeqCst) => {
                (500, json!({"message": "Request cannot be completed because a rebalance is expected"}))
            }
            _ if rebalancing.load(Ordering::SeqCst) => (409, json!({"message": "Cannot complete request momentarily"})),
            "/connectors?expand=info&expand=status" => {
                (200, json!({"db": {"info": {"config": config}, "status": status}}))
            }
            "/connectors/db/config" => (200, config),
            "/connector-plugins/Db/config" => (200, json!([{"name": "db.pin", "type": "PASSWORD"}])),
            _ => (200, json!({})),
        };
        let body = Value::to_string(&body);
        write!(stream, "HTTP/1.1 {code} X\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len())
    })
}

fn with_worker(kafka: &Port, worker: &Server) -> CmakBuilder {
    let builder = cmak().flag("cmak.clusters.c.bootstrap-servers", kafka.address());
    builder.flag("cmak.clusters.c.connect.main.url", format!("http://{}", worker.address()))
}

#[test]
fn a_rebalance_and_a_dead_worker_are_explained_over_the_last_data() {
    let rebalancing = Arc::new(AtomicBool::new(false));
    let (kafka, worker) = (Port::reserve(), fake_worker(rebalancing.clone()));
    let cmak = with_worker(&kafka, &worker).start();
    let (api, own) = (Api::cluster(&cmak, "c"), format!("{CONNECTORS}/db"));
    assert_eq!(api.wait_for(&own, |_| true)["config"]["db.pin"], "(hidden)");
    assert_eq!(Page::get(&cmak, &format!("/clusters/c{own}")).text(".trace p"), "Task 0 failed: <b>bad (hidden)");

    rebalancing.store(true, Ordering::SeqCst);
    assert!(
        problem(&api.try_send("POST", &format!("{own}/pause"), json!({})), 409, "conflict").contains("rebalancing")
    );
    Page::get(&cmak, &format!("/clusters/c{own}/edit")).failed(200, "workers are rebalancing");
    Page::wait_for(&cmak, "/clusters/c/connect", |page| page.text("#notices").contains("workers are rebalancing"));
    drop(worker);
    let page = Page::wait_for(&cmak, "/clusters/c/connect", |page| page.text("#notices").contains("cannot connect"));
    assert_eq!(page.column("#connector-list", "State"), ["was running"]);
    assert_eq!(api.get(CONNECTORS)["freshness"]["stale"], true);
    assert!(
        problem(&api.try_send("POST", &format!("{own}/pause"), json!({})), 503, "unavailable")
            .contains("nothing was written")
    );
}

#[test]
fn roles_limit_connectors_and_where_their_secrets_go() {
    let (kafka, worker) = (Port::reserve(), fake_worker(Arc::default()));
    let start = |grant: &[(&str, &str)]| {
        let login = [("enabled", "true"), ("username", "ops"), ("password", "planted-login")];
        let builder = login
            .iter()
            .fold(with_worker(&kafka, &worker), |all, (key, it)| all.flag(&format!("basicAuthentication.{key}"), it));
        grant
            .iter()
            .chain(&[("users.0", "ops")])
            .fold(builder, |all, (key, it)| all.flag(&format!("cmak.roles.r.{key}"), it))
            .start()
    };
    let send = |cmak: &Cmak, method, path: &str, body: Value| {
        cmak.request(method, &format!("/api/v1/clusters/c{path}")).basic("ops", "planted-login").json(&body).send()
    };
    let own = format!("{CONNECTORS}/db");
    let limited = start(&[("role", "operator"), ("topics.0", "orders")]);
    for (method, path) in [("GET", CONNECTORS), ("GET", "/mirrors"), ("POST", &format!("{own}/pause"))] {
        problem(&send(&limited, method, path, json!({})), 403, "forbidden");
    }
    let operator = start(&[("role", "operator")]);
    let moved = send(&operator, "PATCH", &own, json!({"config": {"db.host": "two"}}));
    assert!(problem(&moved, 400, "invalid").contains("type these again, or ask an admin: db.pin"));
    problem(
        &send(&operator, "POST", "/mirrors", json!({"source": "d", "connect": "main", "topics": "t"})),
        403,
        "forbidden",
    );
    problem(&send(&operator, "GET", "/services", json!({})), 403, "forbidden");
}
