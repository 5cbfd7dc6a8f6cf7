//! Every route of the router, for each role and for no login. A new route is held to the defaults until it is listed.

use std::collections::BTreeSet;

use cmak::app::App;
use cmak::settings::Settings;
use serde_json::json;

use crate::rig::{RIG, ask, builder};

/// From least to most. `team` is not among them, since its role is limited rather than less.
const USERS: [&str; 4] = ["nobody", "viewer", "operator", "admin"];

/// The least user who is let through. By default a read needs a viewer and a write needs an operator.
fn least(method: &str, route: &str) -> &'static str {
    let has =
        |parts: &str| parts.split_whitespace().any(|part| route.ends_with(part) || route.contains(&format!("{part}/")));
    let (is_read, is_api) = (method == "GET", route.starts_with("/api/"));
    let own = ["/", "/api/health", "/api/status/clusters", "/api/v1/clusters", "/api/v1/openapi.json"];
    let settings = "/addCluster /updateCluster /connection-test /endpoints /audit /mirrors/new";
    let admins_change =
        "/acls /scram-users /users /quotas /{broker}/config /{id}/config /broker-config /loggers /unregister";
    let admins_forms = "/{broker}/updateConfig /brokerConfig/edit /loggers/edit /unregister /acls/new /acls/delete \
                        /users/edit /users/delete /quotas/edit /quotas/delete";
    let operators_forms = "/createTopic /addPartitions /confirm_delete /updateConfig /purge /produce /reset /import /consumer/delete \
                           /confirm /run /assignment/cancel /manual /elect /unclean /logDirs /createLogkafka";
    match () {
        () if is_read && own.contains(&route) || has("/account /tokens /login /logout /assets /vassets") => "nobody",
        () if has(settings) || is_read && has("/messages") || !is_api && has(admins_forms) => "admin",
        () if !is_read
            && (has(admins_change)
                || ["/clusters", "/{cluster}", "/{cluster}/enable", "/{cluster}/disable"]
                    .iter()
                    .any(|end| route.ends_with(end))) =>
        {
            "admin"
        }
        () if !is_read || has("/acls /scram-users /users /quotas /readers") || !is_api && has(operators_forms) => {
            "operator"
        }
        () => "viewer",
    }
}

/// A router does not list its routes, but it does print them.
pub fn routes() -> BTreeSet<String> {
    let dir = tempfile::tempdir().unwrap();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let app = runtime.block_on(App::start(Settings { data_dir: dir.path().into(), ..Settings::default() })).unwrap();
    let printed = runtime.block_on(async { format!("{:?}", cmak::web::router(app)) });
    let quoted = printed.split('"').filter(|text| text.starts_with('/') && !text.contains("__private__"));
    let routes: BTreeSet<_> = quoted.map(str::to_owned).collect();
    assert!(routes.contains("/clusters/{cluster}/topics/{topic}") && routes.contains("/api/v1/clusters"), "{printed}");
    routes
}

/// Each parameter is 1 unless it is given here.
pub fn fill(route: &str, cluster: &str, topic: &str, group: &str) -> String {
    let value = |segment| match segment {
        "{cluster}" => cluster,
        "{topic}" => topic,
        "{group}" => group,
        "{type}" => "KF",
        other if other.starts_with('{') => "1",
        other => other,
    };
    let path = route.split('/').map(value).collect::<Vec<_>>().join("/");
    let topic_query = if route.ends_with("/topic") { "name" } else { "topic" };
    format!("{path}?c={cluster}&id={group}&t={topic}&{topic_query}={topic}")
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
            if stranger != 401 {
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
            let least = USERS.iter().position(|&user| user == least(method, &route));
            for (rank, user) in USERS.into_iter().enumerate() {
                // The admin's writes would go through, so they are aimed at no cluster.
                let reply = call(user, if Some(rank) >= least && method != "GET" { "other" } else { "main" });
                if (reply.status == 403 && reply.text().contains("This needs the")) != (Some(rank) < least) {
                    wrong.push(format!("{method} {route} answers {} to {user}", reply.status));
                }
            }
            if route.contains("{cluster}") && call("viewer", "hidden-cluster").status != 403 {
                wrong.push(format!("{method} {route} is open on a cluster beyond the role"));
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
