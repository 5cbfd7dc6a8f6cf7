//! What the planner is given, and why it may refuse.

use cmak_model::{BrokerId, Capacity, LoadKind, Traffic};
use serde::{Deserialize, Serialize};

/// The most brokers that a plan can place replicas on.
pub const MAX_BROKERS: usize = 2048;
/// The most partitions in a plan or a file.
pub const MAX_PARTITIONS: usize = 2_000_000;
/// The most replicas of one partition.
pub const MAX_REPLICATION_FACTOR: usize = 128;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PartitionAssignment {
    pub topic: String,
    pub partition: i32,
    /// The first is the preferred leader.
    pub replicas: Vec<BrokerId>,
    /// The size of one replica, if it is known.
    pub bytes: Option<u64>,
    pub traffic: Option<Traffic>,
}

impl PartitionAssignment {
    /// The name that Kafka gives it, such as `orders-3`.
    pub fn name(&self) -> String {
        format!("{}-{}", self.topic, self.partition)
    }

    /// Checks that Kafka would accept the list of replicas.
    pub(super) fn check(&self) -> Result<(), PlannerError> {
        let replicas = &self.replicas;
        if replicas.is_empty() {
            return Err(PlannerError::NoReplicas(self.name()));
        }
        if replicas.len() > MAX_REPLICATION_FACTOR {
            return Err(PlannerError::TooManyReplicas(self.name()));
        }
        match (1..replicas.len()).find(|&index| replicas[..index].contains(&replicas[index])) {
            Some(index) => Err(PlannerError::RepeatedReplica { partition: self.name(), broker: replicas[index] }),
            None => Ok(()),
        }
    }
}

/// A broker chosen to hold replicas. Brokers that are not chosen are drained.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TargetBroker {
    pub id: BrokerId,
    /// Brokers without a rack count as one rack together, as they do in a KRaft controller.
    pub rack: Option<String>,
    /// What it holds of the partitions that are not in the plan.
    pub outside: PlannedLoad,
    /// It keeps its replicas and its leaderships, and gets no others. That suits a broker that is down or cordoned.
    pub fixed: bool,
    /// It leads nothing, and comes last among the replicas of each partition that changes.
    pub demoted: bool,
    /// Load is shared out by it, for each kind in which every broker's is known. Otherwise brokers count as equal.
    pub capacity: Capacity,
}

impl TargetBroker {
    pub fn new(id: BrokerId, rack: Option<&str>) -> Self {
        Self {
            id,
            rack: rack.map(str::to_owned),
            outside: PlannedLoad::default(),
            fixed: false,
            demoted: false,
            capacity: Capacity::default(),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PlannedLoad {
    pub replicas: u64,
    /// Preferred leaders.
    pub leaders: u64,
    /// The bytes of the replicas whose size is known.
    pub bytes: u64,
    /// Bytes a second that its replicas are written, where the traffic is known.
    #[serde(default)]
    pub bytes_in: u64,
    /// Bytes a second that it sends as preferred leader, to consumers and to followers.
    #[serde(default)]
    pub bytes_out: u64,
}

impl PlannedLoad {
    pub fn of(self, kind: LoadKind) -> u64 {
        match kind {
            LoadKind::Disk => self.bytes,
            LoadKind::BytesIn => self.bytes_in,
            LoadKind::BytesOut => self.bytes_out,
        }
    }

    /// Applies `operation` to each pair of figures.
    pub fn combine(self, other: Self, operation: fn(u64, u64) -> u64) -> Self {
        Self {
            replicas: operation(self.replicas, other.replicas),
            leaders: operation(self.leaders, other.leaders),
            bytes: operation(self.bytes, other.bytes),
            bytes_in: operation(self.bytes_in, other.bytes_in),
            bytes_out: operation(self.bytes_out, other.bytes_out),
        }
    }

    /// Counts one replica of a partition that has `replicas` in all.
    pub fn add(&mut self, bytes: Option<u64>, traffic: Option<Traffic>, replicas: usize, leads: bool) {
        let traffic = traffic.unwrap_or_default();
        self.replicas += 1;
        self.bytes = self.bytes.saturating_add(bytes.unwrap_or(0));
        self.bytes_in = self.bytes_in.saturating_add(traffic.bytes_in);
        if leads {
            self.leaders += 1;
            self.bytes_out = self.bytes_out.saturating_add(traffic.sent_by_leader(replicas));
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum PlanGoal {
    /// Repairs racks and evens out replicas and leaders over the chosen brokers, with the fewest moves. Without a
    /// replication factor, each partition keeps its own.
    Rebalance { replication_factor: Option<usize> },
    /// Moves the replicas that are on brokers not chosen, and nothing else.
    DrainOnly,
    /// Evens out preferred leaders over the chosen brokers by reordering replicas. No data moves.
    LeadersOnly,
    /// Repairs racks and evens out bytes, until the gaps between brokers are within this share of the mean.
    BalanceDisk { tolerance_percent: u8 },
    /// Repairs racks, and brings every broker's disk, bytes in and bytes out to at most this much over its share.
    BalanceLoad { tolerance_percent: u8 },
}

impl PlanGoal {
    pub const REBALANCE: Self = Self::Rebalance { replication_factor: None };
    pub const BALANCE_DISK: Self = Self::BalanceDisk { tolerance_percent: 5 };
    pub const BALANCE_LOAD: Self = Self::BalanceLoad { tolerance_percent: 5 };
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PlannerError {
    #[error("no brokers are chosen")]
    NoBrokers,
    #[error("{0} brokers are chosen, and the limit is {MAX_BROKERS}")]
    TooManyBrokers(usize),
    #[error("broker {0} is listed twice")]
    RepeatedBroker(BrokerId),
    #[error("there are {0} partitions, and the limit is {MAX_PARTITIONS}")]
    TooManyPartitions(usize),
    #[error("partition {0} is listed twice")]
    RepeatedPartition(String),
    #[error("partition {0} has no replicas")]
    NoReplicas(String),
    #[error("partition {0} has more than {MAX_REPLICATION_FACTOR} replicas")]
    TooManyReplicas(String),
    #[error("partition {partition} lists broker {broker} twice")]
    RepeatedReplica { partition: String, broker: BrokerId },
    #[error("the replication factor must be from 1 to {MAX_REPLICATION_FACTOR}, not {0}")]
    ReplicationFactorOutOfRange(usize),
    #[error("a replication factor of {factor} needs {factor} brokers, but the plan has only {brokers}")]
    ReplicationFactorTooHigh { factor: usize, brokers: usize },
    #[error(
        "partition {partition} has {replicas} replicas, which need {replicas} brokers, but the plan has only {brokers}: \
         choose more brokers or lower the replication factor"
    )]
    TooFewBrokers { partition: String, replicas: usize, brokers: usize },
    #[error("balancing disks needs the size of every partition, and that of {0} is not known")]
    UnknownSize(String),
    #[error("balancing load needs the size and the traffic of every partition, and those of {0} are not known")]
    UnknownLoad(String),
    #[error("partition {0} does not exist")]
    UnknownPartition(String),
    #[error("partition {partition} would get a replica on broker {broker}, which is not available")]
    UnknownBroker { partition: String, broker: BrokerId },
}
