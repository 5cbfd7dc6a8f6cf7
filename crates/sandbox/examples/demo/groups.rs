//! The consumer groups that have members.

use std::sync::Mutex;
use std::time::Duration;
use std::{mem, thread};

use sandbox::{Cluster, Member, MemberBuilder, locked, wait_until};

use crate::command::GroupAction;
use crate::outcome::{Outcome, row};

/// The group that MirrorMaker writes checkpoints for.
pub const MIRRORED_GROUP: &str = "order-fulfilment";
/// librdkafka's highest, so that a stalled member keeps its partitions for a day.
const MAX_POLL_INTERVAL_MS: &str = "86400000";

type Names = &'static [&'static str];

pub struct Group {
    name: &'static str,
    topics: Names,
    client_ids: Names,
    adjust: fn(MemberBuilder) -> MemberBuilder,
    members: Mutex<Vec<Member>>,
}

/// Healthy groups, and one that is too slow.
pub fn start_on_shop(shop: &Cluster) -> Vec<Group> {
    // With a backlog it would read one partition after another, and seem stalled on the rest.
    let slow = |member: MemberBuilder| member.slow(Duration::from_millis(40)).property("auto.offset.reset", "latest");
    let groups = vec![
        Group::new(MIRRORED_GROUP, &["orders"], &["fulfilment-1", "fulfilment-2"]),
        Group::new("fraud-detection", &["orders", "payments"], &["fraud-scorer"]).adjusted(MemberBuilder::kip_848),
        Group::new("mailer", &["notifications.email"], &["mailer-1"]),
        Group::new("accounting", &["invoices"], &["accounting-1"]),
        Group::new("analytics-loader", &["page-views"], &["loader-1"]).adjusted(slow),
    ];
    groups.iter().for_each(|group| group.launch(shop));
    groups
}

/// A healthy group, and the mirrored one, which waits to be started after a fail-over.
pub fn start_on_warehouse(warehouse: &Cluster) -> Vec<Group> {
    let own = Group::new("stock-sync", &["stock-levels", "shipments"], &["sync-1"]);
    own.launch(warehouse);
    vec![own, Group::new(MIRRORED_GROUP, &["shop.orders"], &["fulfilment-1", "fulfilment-2"])]
}

pub fn find<'a>(groups: &'a [Group], name: &str) -> Result<&'a Group, String> {
    groups.iter().find(|group| group.name == name).ok_or_else(|| {
        let names: Vec<_> = groups.iter().map(|group| group.name).collect();
        format!("the demo runs no consumers of `{name}` on that cluster, only of {}", names.join(", "))
    })
}

impl Group {
    fn new(name: &'static str, topics: Names, client_ids: Names) -> Self {
        Self { name, topics, client_ids, adjust: |member| member, members: Mutex::default() }
    }

    fn adjusted(self, adjust: fn(MemberBuilder) -> MemberBuilder) -> Self {
        Self { adjust, ..self }
    }

    pub fn change(&self, cluster: &Cluster, action: GroupAction) -> Outcome {
        let name = self.name;
        let is_stopped = locked(&self.members).is_empty();
        match action {
            GroupAction::Start if is_stopped => {
                self.start(cluster)?;
                Ok(format!("The consumers of {name} are reading {}.", self.topics.join(" and ")))
            }
            GroupAction::Start => Err(format!("the consumers of {name} are started already")),
            _ if is_stopped => Err(format!("the consumers of {name} are stopped")),
            GroupAction::Stall => {
                self.set_stalled(true);
                Ok(format!("The consumers of {name} hang. They keep their partitions, and read nothing."))
            }
            GroupAction::Resume => {
                self.set_stalled(false);
                Ok(format!("The consumers of {name} are reading again."))
            }
            GroupAction::Stop => {
                self.stop(cluster);
                Ok(format!("The consumers of {name} have stopped."))
            }
        }
    }

    pub fn status(&self) -> String {
        let state = match locked(&self.members).first().map(Member::is_stalled) {
            None => "stopped",
            Some(true) => "stalled",
            Some(false) => "running",
        };
        row(&format!("group {}", self.name), state, &self.topics.join(", "))
    }

    fn start(&self, cluster: &Cluster) -> Result<(), String> {
        if cluster.live_broker_ids().is_empty() {
            return Err("no broker of that cluster is running".to_owned());
        }
        let existing = cluster.topic_names();
        if let Some(missing) = self.topics.iter().find(|topic| !existing.iter().any(|name| name == **topic)) {
            return Err(format!("{} reads the topic {missing}, which does not exist", self.name));
        }
        self.launch(cluster);
        wait_until("each consumer to be given a partition", || {
            let idle = locked(&self.members).iter().filter(|member| member.partitions().is_empty()).count();
            if idle == 0 { Ok(()) } else { Err(format!("{idle} without one")) }
        });
        Ok(())
    }

    fn launch(&self, cluster: &Cluster) {
        let launch_one = |client_id: &str| {
            let member = cluster
                .member(self.name, self.topics)
                .client_id(client_id)
                .property("auto.commit.interval.ms", "1000")
                .property("max.poll.interval.ms", MAX_POLL_INTERVAL_MS);
            (self.adjust)(member).start()
        };
        *locked(&self.members) = self.client_ids.iter().copied().map(launch_one).collect();
    }

    fn stop(&self, cluster: &Cluster) {
        self.set_stalled(true);
        let members = mem::take(&mut *locked(&self.members));
        if cluster.live_broker_ids().is_empty() {
            // Without a coordinator to tell, leaving lasts a whole session timeout.
            thread::spawn(move || drop(members));
        } else {
            drop(members);
        }
    }

    fn set_stalled(&self, stalled: bool) {
        locked(&self.members).iter().for_each(|member| member.set_stalled(stalled));
    }
}
