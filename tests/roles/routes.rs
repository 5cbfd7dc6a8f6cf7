//! Every route of the router, for each role and for no login. A new route is held to the defaults until it is listed.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::RegexSet;
use sandbox::{Directory, Response};
use serde_json::json;

use crate::rig::{RIG, ask, builder};
use crate::route_list::{fill, routes};
use crate::writes::{api_writes, request};

/// From least to most. `team` is not among them, since its role is limited rather than less.
const USERS: [&str; 4] = ["nobody", "viewer", "operator", "admin"];

/// The least user who is let through, by the first pattern that a method and a route match.
const RULES: [(&str, &str); 18] = [
    (
        "nobody",
        "^GET /(api/(health|ready|status/clusters|v1/clusters|v1/openapi.json)|(api/v1/)?(findings|search)|metrics)?$",
    ),
    ("nobody", " (/api/v1)?/(account|tokens|login|logout|assets|vassets|help|api-docs)"),
    ("nobody", "^GET (/api/v1)?/alerts"),
    ("admin", "/alerts/webhooks/"),
    ("admin", "/sessions/end"),
    ("operator", " /clusters/.*/silences/"),
    (
        "admin",
        "/(addCluster|updateCluster|connection-test|audit|services|mirrors/new|unregister|transactions/abort|throttles)",
    ),
    // Only the admin is given `read-records`.
    ("admin", "^GET .*/messages"),
    ("admin", "^[^G].*/clusters(/[^/]+(/enable|/disable)?)?$"),
    ("admin", "^[^G].*/(acls|scram-users|scramUsers|quotas|broker-config|brokers/[^/]+/(config|loggers))"),
    ("admin", "^POST /api/.*/(mirrors|mirrors/preview|logkafkas)$|^PATCH .*/logkafka$"),
    ("admin", " /clusters/.*/(brokers/[^/]+/update|brokerConfig/edit|acls/create|scramUsers/|quotas/)"),
    ("admin", " /clusters/.*/(createLogkafka|logkafkas/create|logkafkas/.*/updateConfig)$"),
    ("admin", "/mirrors/edit$|^PATCH .*/mirrors/flow$"),
    ("operator", "^[^G]|/(acls|access|scram-users|scramUsers|quotas)"),
    ("operator", " /clusters/.*/(createTopic|addPartitions|confirm_delete|updateConfig|purge|produce|reset|import)$"),
    (
        "operator",
        " /clusters/.*/(acceptances/(new|withdraw)|confirm|run|assignment/cancel|manual|elect|unclean|logDirs|consumer/delete)$",
    ),
    ("operator", "/connect/[^/]+/(new|connectors/[^/]+/(edit|delete))$|/mirrors/delete$"),
];

/// A place in [`USERS`]. What no rule matches is a read, which needs a viewer.
fn least(line: &str) -> usize {
    static PATTERNS: LazyLock<RegexSet> = LazyLock::new(|| RegexSet::new(RULES.map(|rule| rule.1)).unwrap());
    let user = PATTERNS.matches(line).iter().next().map_or("viewer", |index| RULES[index].0);
    USERS.iter().position(|&known| known == user).unwrap()
}

fn lacks_role(reply: &Response) -> bool {
    reply.status == 403 && reply.text().contains("This needs the")
}

#[test]
fn every_route_lets_through_only_the_roles_that_it_should() {
    let cmak = builder(&RIG.kafka, &RIG.directory).start();
    let mut wrong = Vec::new();
    for route in routes() {
        for method in ["GET", "POST", "PUT", "PATCH", "DELETE"] {
            let call = |user: &str, cluster: &str| {
                let line = format!("{method} {}", fill(&route, cluster, "absent", "absent"));
                let request = ask(&cmak, user, &line);
                if method == "GET" { request } else { request.json(&json!({})) }.send()
            };
            let stranger = call("", "main").status;
            if stranger != 401 && route != "/api/ready" {
                wrong.push(format!("{method} {route} answers {stranger} without a login"));
            }
            // Only an admin is sure to be told that there is no such route.
            let said = call("admin", "other");
            if said.status == 405
                || said.text().contains("unknown-route")
                || said.text().contains("There is no such page")
            {
                continue;
            }
            let least = least(&format!("{method} {route}"));
            for (rank, user) in USERS.into_iter().enumerate() {
                // A write that is allowed would go through, so it is aimed at no cluster.
                let reply = call(user, if rank >= least && method != "GET" { "other" } else { "main" });
                // These are sent again below, with a body that is well formed.
                let malformed = reply.status == 400 && method != "GET" && route.starts_with("/api/v1");
                if lacks_role(&reply) != (rank < least) && !malformed {
                    wrong.push(format!("{method} {route} answers {} to {user}", reply.status));
                }
            }
            if route.contains("{cluster}") && call("viewer", "hidden-cluster").status != 403 {
                wrong.push(format!("{method} {route} is open on a cluster beyond the role"));
            }
        }
    }
    for write in api_writes(&RIG.kafka.bootstrap_servers()) {
        let line = write.0.split('?').next().unwrap().replacen(" C", " /clusters/main", 1).replacen(' ', " /api/v1", 1);
        for user in &USERS[..least(&line)] {
            let reply = request(&cmak, &write).basic(user, &Directory::password(user)).send();
            if !lacks_role(&reply) {
                wrong.push(format!("{line} answers {} to {user}", reply.status));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    for user in ["nobody", "viewer"] {
        let records =
            ask(&cmak, "admin", &format!("GET /api/v1/audit?user={user}&cluster=main&size=1000")).send().json();
        let outcomes: BTreeSet<_> =
            records["records"].as_array().unwrap().iter().map(|it| it["outcome"].as_str()).collect();
        assert_eq!(outcomes, [Some("refused")].into());
    }
}
