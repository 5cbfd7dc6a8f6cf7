//! `/api/ready`, against addresses at which no Kafka answers.

use std::net::TcpListener;

use sandbox::{Port, wait_for_equal};

use crate::support::cmak;

#[test]
fn it_is_ready_once_each_first_poll_has_ended_however_badly() {
    // It takes connections and says nothing, so a poll lasts until it is closed.
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let closed = Port::reserve();
    let cmak = (cmak().flag("play.http.context", "/kafka"))
        .flags([("basicAuthentication.enabled", "true"), ("basicAuthentication.password", "a password")])
        .flags([("cmak.timeouts.connect", "1h"), ("cmak.timeouts.request", "1h")])
        .flag("cmak.clusters.silent.bootstrap-servers", silent.local_addr().unwrap())
        .flag("cmak.clusters.closed.bootstrap-servers", closed.address())
        .start();
    let ready = || {
        let reply = cmak.get("/api/ready");
        (reply.status, reply.text().to_owned())
    };
    assert_eq!(ready(), (503, "not ready: the first poll of a cluster has not ended".to_owned()));
    drop(silent);
    wait_for_equal("readiness", (200, "ready".to_owned()), ready);
    for path in ["/api/ready/", "/metrics", "/findings"] {
        assert_eq!(cmak.get(path).status, 401, "{path}");
    }
}

#[test]
fn it_is_not_ready_without_its_shared_state() {
    let closed = Port::reserve();
    let cmak = cmak().flag("cmak.zkhosts", closed.address()).flag("cmak.timeouts.connect", "200ms").start();
    let reply = cmak.get("/api/ready");
    assert_eq!((reply.status, reply.text()), (503, "not ready: the shared state cannot be read"));
}
