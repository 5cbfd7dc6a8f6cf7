//! Builds the snapshot that the pollers would publish of a small KRaft cluster.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant, SystemTime};

use cmak_model::{fixtures, *};
use sandbox::Port;

/// Every broker's port. Nothing listens on it, so whatever needs a live broker fails at once.
pub static CLOSED_PORT: LazyLock<Port> = LazyLock::new(Port::reserve);

/// The end offset of every partition that has a leader.
pub const END_OFFSET: i64 = 100;
/// The size of every replica on a live broker.
pub const REPLICA_BYTES: i64 = 1_000_000;

const TOPIC_DEFAULTS: [(&str, &str); 3] =
    [("cleanup.policy", "delete"), ("min.insync.replicas", "1"), ("retention.ms", "604800000")];

/// The parts of its snapshot are public, so a test can change what no method here sets.
#[derive(Clone, Default)]
pub struct FakeCluster {
    id: String,
    live_brokers: Vec<BrokerId>,
    topics: Vec<Topic>,
    topic_overrides: BTreeMap<Name, Vec<(String, String)>>,
    broker_config: Vec<(String, String)>,
    groups: BTreeMap<Name, CommittedOffsets>,
    write_rates: BTreeMap<Name, i64>,
    racks: BTreeMap<BrokerId, String>,
}

impl FakeCluster {
    /// These brokers are live. Any other that a topic names is down.
    pub fn with_brokers(live: &[BrokerId]) -> Self {
        Self { id: "fake-cluster".to_owned(), live_brokers: live.to_vec(), ..Self::default() }
    }

    pub fn id(self, id: &str) -> Self {
        Self { id: id.to_owned(), ..self }
    }

    /// Adds or replaces a topic. Each word of `layout` is a partition, as `leader:replicas:isr` with one digit a broker.
    pub fn topic(mut self, name: &str, layout: &str) -> Self {
        self.topics.retain(|topic| *topic.name != *name);
        self.topics.push(fixtures::topic(name, layout));
        self
    }

    pub fn topic_config(mut self, topic: &str, key: &str, value: &str) -> Self {
        self.topic_overrides.entry(topic.into()).or_default().push((key.to_owned(), value.to_owned()));
        self
    }

    /// Each of the topic's partitions is written so many bytes a second.
    pub fn written(mut self, topic: &str, bytes_per_second: i64) -> Self {
        self.write_rates.insert(topic.into(), bytes_per_second);
        self
    }

    /// One for each live broker, in their order.
    pub fn racks(self, racks: &[&str]) -> Self {
        Self { racks: self.live_brokers.iter().copied().zip(racks.iter().map(ToString::to_string)).collect(), ..self }
    }

    /// Sets a key on every broker, as a dynamic config.
    pub fn broker_config(mut self, key: &str, value: &str) -> Self {
        self.broker_config.push((key.to_owned(), value.to_owned()));
        self
    }

    /// Gives a group its commits on one topic, from partition 0 on. It has one member, which owns those partitions.
    pub fn group(mut self, id: &str, topic: &str, commits: &[i64]) -> Self {
        let commits = (0..).zip(commits.iter().copied()).collect();
        self.groups.entry(id.into()).or_default().push((topic.into(), commits));
        self
    }

    /// Every source was read just now, in full.
    pub fn snapshot(&self) -> Snapshot {
        let metadata = self.metadata();
        let broker_config = ResourceConfig::new(entries(&self.broker_config, ConfigSource::Broker));
        let snapshot = Snapshot {
            offsets: just_read(self.offsets(&metadata)),
            logs: just_read(LogDetails::default()),
            configs: just_read(self.topic_configs()),
            broker_configs: just_read(self.live_brokers.iter().map(|&id| (id, broker_config.clone())).collect()),
            log_dirs: just_read(self.log_dirs(&metadata)),
            control: just_read(self.control()),
            reassignments: just_read(Reassignments::default()),
            transactions: just_read(Transactions::default()),
            metadata: just_read(metadata),
            ..Snapshot::default()
        };
        Snapshot { load: just_read(self.load(&snapshot)), ..snapshot }
    }

    /// What two polls measure, a second apart, between which each log grew by its topic's rate.
    fn load(&self, now: &Snapshot) -> ClusterLoad {
        let mut before = now.clone();
        for freshness in [&mut before.offsets.freshness, &mut before.log_dirs.freshness] {
            freshness.read_at = freshness.read_at.map(|at| at - Duration::from_secs(1));
        }
        for (name, sizes) in &mut Arc::make_mut(before.log_dirs.data.as_mut().unwrap()).topics {
            let written = self.write_rates.get(name).copied().unwrap_or(0);
            sizes.replicas.iter_mut().for_each(|replica| replica.bytes -= written);
        }
        [&before, now].into_iter().fold(ClusterLoad::default(), |load, snapshot| {
            let (metadata, offsets) = snapshot.metadata.get().zip(snapshot.offsets.get()).unwrap();
            let (capacities, record_sizes) = (&BTreeMap::new(), &RecordSizes::new());
            load.next(&LoadInput { snapshot, metadata, offsets, polls_groups: true, capacities, record_sizes }).0
        })
    }

    fn metadata(&self) -> Metadata {
        let address = Address { host: "127.0.0.1".to_owned(), port: CLOSED_PORT.number() };
        let broker = |&id: &BrokerId| Broker {
            id,
            live: true,
            address: Some(address.clone()),
            rack: self.racks.get(&id).cloned(),
            ..Broker::default()
        };
        let brokers = self.live_brokers.iter().map(broker).collect();
        Metadata::new(Some(self.id.clone()), self.live_brokers.first().copied(), brokers, self.topics.clone())
    }

    fn offsets(&self, metadata: &Metadata) -> OffsetsSnapshot {
        let poll = LagPoll {
            at: Instant::now(),
            clock: SystemTime::now(),
            period: Duration::from_secs(5),
            rules: LagSettings::default(),
        };
        let end = |partition: &Partition| match partition.leader {
            Some(_) => Ok(EndOffsetSample { offset: END_OFFSET, at: poll.at }),
            None => Err("the partition has no leader".into()),
        };
        let mut offsets = OffsetsSnapshot::default();
        for (name, topic) in &metadata.topics {
            offsets
                .ends
                .topics
                .insert(name.clone(), TopicEndOffsets::new(topic, topic.partitions.iter().map(end), None));
        }
        offsets.ends.follow(None, None, &poll);
        for (id, commits) in &self.groups {
            let report = self.group_report(id, commits);
            offsets.add(Group::polled(report, Ok(commits.clone()), &offsets.ends, None, None, Some(&poll)));
        }
        offsets
    }

    fn group_report(&self, id: &Name, commits: &CommittedOffsets) -> GroupReport {
        let partitions = |commits: &[(i32, i64)]| commits.iter().map(|&(partition, _)| partition).collect();
        let member = Member {
            id: format!("{id}-member"),
            instance_id: None,
            client_id: format!("{id}-client"),
            host: "/127.0.0.1".to_owned(),
            assignment: Some(commits.iter().map(|(topic, commits)| (topic.clone(), partitions(commits))).collect()),
        };
        GroupReport {
            id: id.clone(),
            kind: GroupKind::Classic,
            state: Some("Stable".into()),
            assignor: Some("range".to_owned()),
            coordinator: self.live_brokers.first().copied(),
            members: Ok(vec![member]),
            details: None,
        }
    }

    fn topic_configs(&self) -> PolledTopicConfigs {
        let mut configs = PolledTopicConfigs::default();
        for topic in &self.topics {
            let overrides = self.topic_overrides.get(&topic.name).map_or(&[][..], Vec::as_slice);
            let inherited = entries(&TOPIC_DEFAULTS, ConfigSource::Default)
                .filter(|default| overrides.iter().all(|(key, _)| *key != *default.name));
            let config = ResourceConfig::new(entries(overrides, ConfigSource::Topic).chain(inherited));
            let reading =
                PolledTopicConfig { config, topic_id: topic.id, read_at: SystemTime::now(), asked: Instant::now() };
            configs.topics.insert(topic.name.clone(), reading);
        }
        configs
    }

    fn log_dirs(&self, metadata: &Metadata) -> LogDirs {
        let mut replicas = BTreeMap::<Name, Vec<ReplicaSize>>::new();
        for (name, topic) in &metadata.topics {
            for partition in &topic.partitions {
                for &broker in partition.replicas.iter().filter(|broker| self.live_brokers.contains(broker)) {
                    let size =
                        ReplicaSize { partition: partition.id, broker, dir: 0, bytes: REPLICA_BYTES, future: false };
                    replicas.entry(name.clone()).or_default().push(size);
                }
            }
        }
        let dirs = self.live_brokers.iter().map(|&id| {
            let replicas = metadata.brokers[&id].load.replicas;
            let dir = LogDir {
                path: "/var/lib/kafka".to_owned(),
                replicas,
                bytes: REPLICA_BYTES * replicas as i64,
                total_bytes: Some(1000 * REPLICA_BYTES),
                usable_bytes: Some(900 * REPLICA_BYTES),
                ..LogDir::default()
            };
            (id, vec![dir])
        });
        LogDirs::new(dirs.collect(), replicas, metadata)
    }

    fn control(&self) -> ControllerInfo {
        let voter = |&id: &BrokerId| QuorumMember { id, voter: true, log_end: Some(500), lag: Some(0) };
        let quorum = Quorum {
            leader: self.live_brokers.first().copied(),
            epoch: 1,
            high_watermark: 500,
            members: self.live_brokers.iter().map(voter).collect(),
        };
        let mode = ControllerMode::Kraft { metadata_version: Some(30), quorum: Ok(quorum) };
        ControllerInfo { mode, fenced: Vec::new(), quorum_forbidden: false }
    }
}

/// The snapshot after every poll has begun to fail. It keeps its data, which is then stale.
pub fn failing(mut snapshot: Snapshot, cause: &str) -> Snapshot {
    for freshness in [
        &mut snapshot.metadata.freshness,
        &mut snapshot.offsets.freshness,
        &mut snapshot.logs.freshness,
        &mut snapshot.load.freshness,
        &mut snapshot.configs.freshness,
        &mut snapshot.broker_configs.freshness,
        &mut snapshot.log_dirs.freshness,
        &mut snapshot.control.freshness,
        &mut snapshot.reassignments.freshness,
        &mut snapshot.transactions.freshness,
    ] {
        freshness.fail(cause.into(), SystemTime::now());
    }
    snapshot
}

pub fn just_read<T>(data: T) -> Polled<T> {
    Polled::read(PartialResult::complete(data), SystemTime::now(), Duration::from_millis(1))
}

fn entries<S: AsRef<str>>(pairs: &[(S, S)], source: ConfigSource) -> impl Iterator<Item = ConfigEntry> {
    pairs.iter().map(move |(key, value)| ConfigEntry {
        name: key.as_ref().into(),
        value: Some(value.as_ref().into()),
        source,
        sensitive: false,
        read_only: false,
    })
}
