//! Everything that can be read about a cluster.

use crate::view::View;

const PAGES: &[&str] = &[
    "/",
    "/addCluster",
    "/alerts",
    "/clusters/{cluster}/silences/new",
    "/updateCluster?c={cluster}",
    "/clusters/{cluster}",
    "/findings",
    "/clusters/{cluster}/findings",
    "/clusters/{cluster}/findings/offline",
    "/clusters/{cluster}/brokers",
    "/clusters/{cluster}/brokers?view=metrics",
    "/clusters/{cluster}/brokers/{id}",
    "/clusters/{cluster}/brokers/1?view=topics",
    "/clusters/{cluster}/brokers/1?view=log-dirs",
    "/clusters/{cluster}/brokers/1?view=metrics",
    "/clusters/{cluster}/brokers/1?view=maintenance",
    "/clusters/{cluster}/history?range=24h",
    "/clusters/{cluster}/history/event?event=1",
    "/clusters/{cluster}/brokers/{id}/history",
    "/clusters/{cluster}/topics/{topic}/history",
    "/clusters/{cluster}/consumer/history?id={group}",
    "/clusters/{cluster}/topics",
    "/clusters/{cluster}/topic?name={topic}",
    "/clusters/{cluster}/topics/{topic}",
    "/clusters/{cluster}/topics/{topic}?view=partitions",
    "/clusters/{cluster}/topics/{topic}?view=groups",
    "/clusters/{cluster}/topics/{topic}?view=config",
    "/clusters/{cluster}/topics/{topic}/flow",
    "/clusters/{cluster}/createTopic",
    "/clusters/{cluster}/topics/addPartitions",
    "/clusters/{cluster}/topics/{topic}/addPartitions",
    "/clusters/{cluster}/topics/{topic}/updateConfig",
    "/clusters/{cluster}/topics/{topic}/confirm_delete",
    "/clusters/{cluster}/consumers",
    "/clusters/{cluster}/consumer?id={group}&topic={topic}",
    "/clusters/{cluster}/consumers/{group}/type/KF",
    "/clusters/{cluster}/consumers/{group}/type/KF?view=topics",
    "/clusters/{cluster}/consumers/{group}/type/KF?view=partitions",
    "/clusters/{cluster}/consumers/{group}/type/KF?view=members",
    "/clusters/{cluster}/consumers/{group}/topic/{topic}/type/KF",
    "/clusters/{cluster}/consumer/reset?id={group}",
    "/clusters/{cluster}/consumer/import?id={group}",
    "/clusters/{cluster}/consumer/export?id={group}",
    "/clusters/{cluster}/consumer/delete?id={group}",
    "/clusters/{cluster}/offsetChanges",
    "/clusters/{cluster}/transactions",
    "/clusters/{cluster}/topics/{topic}/messages",
    "/clusters/{cluster}/acls",
    "/clusters/{cluster}/connect",
    "/clusters/{cluster}/mirrors",
    "/clusters/{cluster}/topics/{topic}/purge",
    "/clusters/{cluster}/topics/{topic}/assignments/manual",
    "/clusters/{cluster}/assignment",
    "/clusters/{cluster}/assignment/confirm?t={topic}",
    "/clusters/{cluster}/assignment/cancel",
    "/clusters/{cluster}/assignments/run",
    "/clusters/{cluster}/plans/import",
    "/clusters/{cluster}/plans/{plan}",
    "/clusters/{cluster}/leader",
    "/clusters/{cluster}/leader/elect",
    "/clusters/{cluster}/leader/unclean",
    "/clusters/{cluster}/leader/schedule",
    "/clusters/{cluster}/brokerConfig",
    "/clusters/{cluster}/brokers/{id}/config",
    "/clusters/{cluster}/brokers/{id}/updateConfig",
    "/clusters/{cluster}/brokers/{id}/loggers",
    "/clusters/{cluster}/brokers/{id}/logDirs",
];

const STATUS_ROUTES: &[&str] = &[
    "/api/health",
    "/api/ready",
    "/metrics",
    "/api/status/clusters",
    "/api/status/{cluster}/brokers",
    "/api/status/{cluster}/brokers/extended",
    "/api/status/{cluster}/topics",
    "/api/status/{cluster}/topicIdentities",
    "/api/status/{cluster}/{topic}/underReplicatedPartitions",
    "/api/status/{cluster}/{topic}/unavailablePartitions",
    "/api/status/{cluster}/consumersSummary",
    "/api/status/{cluster}/{group}/KF/groupSummary",
    "/api/status/{cluster}/{group}/{topic}/KF/topicSummary",
];

impl View<'_> {
    /// Loads every page, all of `/api/status` and every GET route that `/api/v1` describes, and gives each one's status.
    pub fn load_everything(&self, topic: &str, group: &str) -> Vec<(String, u16)> {
        let description = self.cmak.get("/api/v1/openapi.json").json();
        let described = description["paths"].as_object().expect("the API has paths");
        let api = described.iter().filter(|(_, methods)| methods["get"].is_object()).map(|(path, _)| {
            let query = if path.ends_with("/group") || path.ends_with("/group/history") {
                "?id={group}&topic={topic}"
            } else if path.ends_with("/group/offsets") {
                "?id={group}"
            } else if path.ends_with("{cluster}/stop-check") {
                "?brokers=1"
            } else {
                ""
            };
            format!("/api/v1{path}{query}")
        });
        let load = |route: String| {
            let values = [("{cluster}", self.name), ("{kind}", "offline"), ("{topic}", topic), ("{group}", group)];
            let path = values.iter().fold(route, |path, (name, value)| path.replace(name, value));
            let path = path.split('/').map(|part| if part.starts_with('{') { "1" } else { part });
            let path = path.collect::<Vec<_>>().join("/");
            let status = self.cmak.get(&path).status;
            (path, status)
        };
        PAGES.iter().chain(STATUS_ROUTES).map(|&route| route.to_owned()).chain(api).map(load).collect()
    }

    /// As [`View::load_everything`], where any reply will do that is not a crash.
    #[track_caller]
    pub fn assert_everything_answers(&self, topic: &str, group: &str) {
        let mut crashed = self.load_everything(topic, group);
        crashed.retain(|&(_, status)| status == 500);
        assert_eq!(crashed, []);
    }
}
