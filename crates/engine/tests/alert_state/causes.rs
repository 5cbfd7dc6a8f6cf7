//! A dead broker as one alert, and standing risks as one digest, from built snapshots.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use cmak_engine::alerts::{
    AlertKey, ConditionEvaluator, DIGEST_KIND, MonitoredCluster, Notification, Outage, WebhookFormat,
};
use cmak_model::fixtures::{metadata, part, topic};
use cmak_model::{
    Acceptance, Acceptances, CheckInput, ClusterConfig, FindingKind, FindingSubject, FindingThresholds, Findings,
    PartitionReassignment, Reassignments, SeverityLevel, Snapshot,
};

use crate::{Fixture, webhook};

/// Its topics are `t0`, `t1` and so on. Each word of a layout is a partition, as `leader:replicas:isr`.
pub fn cluster(live: &[i32], layouts: &[&str]) -> Snapshot {
    let topics = layouts.iter().enumerate().map(|(number, layout)| topic(&format!("t{number}"), layout));
    Snapshot { metadata: part(metadata(live, topics.collect())), ..Snapshot::default() }
}

impl Fixture {
    /// Looks at a snapshot so many times, ten seconds apart.
    pub fn watch(&mut self, snapshot: &Snapshot, looks: usize) {
        self.watch_accepting(snapshot, &Acceptances::default(), looks);
    }

    fn watch_accepting(&mut self, snapshot: &Snapshot, acceptances: &Acceptances, looks: usize) {
        let input = CheckInput {
            config: &ClusterConfig::named("c"),
            snapshot,
            thresholds: &FindingThresholds::default(),
            plan_is_active: Some(false),
            has_demoted_broker: false,
            mirrors: None,
            shows_broker_config: true,
        };
        let findings = Some(Arc::new(Findings::of(&input).accepting(acceptances, self.now)));
        let monitored = MonitoredCluster { snapshot: Arc::new(snapshot.clone()), findings, polls_groups: false };
        let settings = self.settings.clone();
        let evaluator = ConditionEvaluator { cluster: "c", monitored: &monitored, settings: &settings };
        for _ in 0..looks {
            let found = evaluator.conditions(self.state.clusters.get("c"));
            self.observe(found, &|about| evaluator.absence(about));
        }
    }

    /// Delivers what waits, and gives a line for each alert in it.
    pub fn heard(&mut self, webhook: &str) -> Vec<String> {
        self.deliver(webhook).iter().flat_map(lines).collect()
    }
}

fn lines(message: &Notification) -> Vec<String> {
    let mut lines = Vec::new();
    for item in &message.items {
        let mut line = format!("{:?} {} {} {}", message.status, item.about.kind, item.about.subject, item.level.name());
        line.extend(item.inside.iter().map(|inner| format!(", {} {}", inner.count, inner.kind)));
        lines.push(line);
    }
    lines
}

fn causes(snapshot: &Snapshot, alerted: &[i32], kind: FindingKind) -> Vec<i32> {
    let outage = Outage::new(snapshot, &alerted.iter().copied().collect::<BTreeSet<_>>());
    outage.causes(&AlertKey::of(kind, &FindingSubject::Topic("t0".into()))).into_iter().flatten().collect()
}

#[test]
fn a_topic_is_explained_only_if_every_missing_replica_is() {
    use FindingKind::{Offline, SingleReplica, UnderReplicated};
    type Ids = &'static [i32];
    // The live brokers, those with an alert, the topic, its finding, and the brokers that explain that.
    let cases: [(Ids, Ids, &str, FindingKind, Ids); 12] = [
        (&[1, 2], &[], "1:123:12", UnderReplicated, &[3]),
        (&[1], &[], "1:12:1 1:13:1", UnderReplicated, &[2, 3]),
        (&[1, 2], &[], "1:123:1", UnderReplicated, &[]),
        (&[1, 2], &[], "1:13:1 1:12:1", UnderReplicated, &[]),
        (&[1, 2], &[], "1:12:12", UnderReplicated, &[]),
        (&[1, 2, 3], &[], "1:123:12", UnderReplicated, &[]),
        (&[1, 2, 3], &[3], "1:123:12", UnderReplicated, &[3]),
        (&[1, 2, 3], &[3], "1:123:13", UnderReplicated, &[]),
        (&[1, 3], &[3], "1:123:1", UnderReplicated, &[2, 3]),
        (&[1, 2], &[], "-:3:3 1:12:1", Offline, &[3]),
        (&[1, 2], &[], "-:32:3", Offline, &[]),
        (&[1, 2], &[], "-:3:3", SingleReplica, &[]),
    ];
    for (live, alerted, layout, kind, expected) in cases {
        assert_eq!(causes(&cluster(live, &[layout]), alerted, kind), expected, "{live:?} {alerted:?} {layout}");
    }
}

#[test]
fn a_failed_log_dir_is_no_catching_up_and_a_new_replica_is_not_missing() {
    let mut failed = topic("t0", "1:12:1");
    failed.partitions[0].offline.push(2);
    let snapshot = Snapshot { metadata: part(metadata(&[1, 2], vec![failed])), ..Snapshot::default() };
    assert_eq!(causes(&snapshot, &[2], FindingKind::UnderReplicated), [0; 0]);

    let mut snapshot = cluster(&[1, 2], &["1:132:1"]);
    let [replicas, adding, removing] = [&[1, 3, 2][..], &[2], &[]].map(|ids| ids.iter().copied().collect());
    let moved = PartitionReassignment { partition: 0, replicas, adding, removing };
    snapshot.reassignments = part(Reassignments { topics: [("t0".into(), vec![moved])].into() });
    assert_eq!(causes(&snapshot, &[], FindingKind::UnderReplicated), [3]);
}

#[test]
fn a_restart_is_one_firing_and_one_recovery() {
    let mut fixture = Fixture::new();
    let behind = ["1:123:12"; 400];
    // A broker leaves the ISRs before it goes, and comes back into them after it has returned.
    fixture.watch(&cluster(&[1, 2, 3], &behind), 1);
    fixture.watch(&cluster(&[1, 2], &behind), 20);
    assert!(serde_json::to_string(&fixture.state).unwrap().len() < 20_000);
    fixture.watch(&cluster(&[1, 2, 3], &behind), 20);
    assert_eq!(fixture.heard("all"), ["Firing broker-down broker:3 warning, 400 under-replicated"]);
    fixture.watch(&cluster(&[1, 2, 3], &["1:123:123"; 400]), 20);
    assert_eq!(fixture.heard("all"), ["Resolved broker-down broker:3 warning"]);
    assert_eq!(fixture.heard("pager"), [""; 0]);

    fixture.watch(&cluster(&[1, 2, 3], &behind[..1]), 5);
    assert_eq!(fixture.heard("all"), ["Firing under-replicated topic:t0 warning"]);
}

#[test]
fn what_a_broker_does_not_explain_or_was_sent_before_alerts_by_itself() {
    let mut fixture = Fixture::prompt();
    fixture.watch(&cluster(&[1, 2, 3], &["1:13:1", "1:13:13", "1:12:12"]), 1);
    assert_eq!(fixture.heard("all"), ["Firing under-replicated topic:t0 warning"]);
    fixture.watch(&cluster(&[1, 2], &["1:13:1", "1:13:1", "1:12:1"]), 3);
    assert_eq!(
        fixture.heard("all"),
        ["Firing broker-down broker:3 warning, 1 under-replicated", "Firing under-replicated topic:t2 warning"]
    );
}

#[test]
fn a_brokers_alert_takes_the_worst_level_inside_and_passes_filters_by_it() {
    let mut fixture = Fixture::prompt();
    fixture.settings.webhooks = vec![
        webhook("brokers", WebhookFormat::Json, SeverityLevel::Warning, &["broker-down"]),
        webhook("pager", WebhookFormat::PagerDuty, SeverityLevel::Critical, &["*"]),
        webhook("offline", WebhookFormat::Json, SeverityLevel::Warning, &["offline"]),
        webhook("disks", WebhookFormat::Json, SeverityLevel::Warning, &["disk-filling"]),
    ];
    let heard = |fixture: &mut Fixture| ["brokers", "pager", "offline", "disks"].map(|it| fixture.heard(it).join("; "));
    fixture.watch(&cluster(&[1, 2], &["1:13:1"]), 2);
    assert_eq!(heard(&mut fixture), ["Firing broker-down broker:3 warning, 1 under-replicated", "", "", ""]);
    fixture.watch(&cluster(&[1, 2], &["1:13:1", "-:3:3"]), 2);
    let all = "Firing broker-down broker:3 critical, 1 offline, 2 under-replicated";
    assert_eq!(heard(&mut fixture), [all, all, "Firing broker-down broker:3 critical, 1 offline", ""]);
    fixture.watch(&cluster(&[1, 2, 3], &["1:13:1", "3:3:3"]), 2);
    let resolved = "Resolved broker-down broker:3 critical";
    assert_eq!(heard(&mut fixture), ["", resolved, resolved, ""]);
    fixture.watch(&cluster(&[1, 2, 3], &["1:13:13", "3:3:3"]), 2);
    assert_eq!(heard(&mut fixture), [resolved, "", "", ""]);
}

#[test]
fn standing_risks_are_one_digest_unless_a_webhook_names_their_kind() {
    let digest = &["Firing standing-risks cluster warning, 2 single-replica"][..];
    let each = &["Firing single-replica topic:t0 warning", "Firing single-replica topic:t1 warning"][..];
    let none: &[&str] = &[];
    for (format, kinds, expected) in [
        (WebhookFormat::Json, "*", digest),
        (WebhookFormat::Slack, "single-*", digest),
        (WebhookFormat::Teams, DIGEST_KIND, digest),
        (WebhookFormat::Json, "offline", none),
        (WebhookFormat::PagerDuty, "*", none),
        (WebhookFormat::Alertmanager, "*", none),
        (WebhookFormat::Json, "single-replica", each),
        (WebhookFormat::PagerDuty, "single-replica", each),
    ] {
        let mut fixture = Fixture::new();
        fixture.settings.webhooks.push(webhook("it", format, SeverityLevel::Warning, &[kinds]));
        fixture.watch(&cluster(&[1, 2], &["1:1:1", "2:2:2"]), 10);
        assert_eq!(fixture.heard("it"), expected, "{format:?} {kinds}");
        assert_eq!(fixture.heard("all"), digest);
        assert_eq!(fixture.heard("pager"), none);
    }
}

#[test]
fn the_digest_comes_again_only_with_more_risks_and_only_when_it_is_due() {
    let mut fixture = Fixture::prompt();
    fixture.settings.digest = Duration::from_secs(100);
    let risks = |topics| cluster(&[1, 2], &vec!["1:1:1"; topics]);
    fixture.watch(&risks(2), 1);
    assert_eq!(fixture.heard("all").len(), 1);
    fixture.watch(&risks(3), 9);
    assert_eq!(fixture.heard("all"), [""; 0]);
    fixture.watch(&risks(3), 30);
    assert_eq!(fixture.heard("all"), ["Firing standing-risks cluster warning, 3 single-replica"]);
    fixture.watch(&risks(1), 30);
    fixture.watch(&Snapshot::default(), 3);
    assert_eq!(fixture.heard("all"), [""; 0]);
    fixture.watch(&risks(0), 1);
    assert_eq!(fixture.heard("all"), ["Resolved standing-risks cluster warning"]);
}

#[test]
fn an_accepted_finding_raises_no_alert() {
    let mut fixture = Fixture::prompt();
    fixture.settings.webhooks.push(webhook("it", WebhookFormat::Json, SeverityLevel::Warning, &["single-replica"]));
    let mut acceptances = Acceptances::default();
    let acceptance = Acceptance {
        kind: "single-replica".to_owned(),
        subjects: [("topic:t0".to_owned(), SeverityLevel::Warning)].into(),
        reason: "scratch data".to_owned(),
        author: None,
        created: fixture.now,
        expires: None,
    };
    acceptances.add(acceptance).unwrap();
    fixture.watch_accepting(&cluster(&[1, 2], &["1:1:1", "2:2:2"]), &acceptances, 2);
    assert_eq!(fixture.heard("all"), ["Firing standing-risks cluster warning, 1 single-replica"]);
    assert_eq!(fixture.heard("it"), ["Firing single-replica topic:t1 warning"]);
}
