//! The three kinds of load, and how much of each a broker should carry.

use std::fmt;
use std::num::NonZeroU64;

use serde::{Deserialize, Serialize};

use crate::BrokerId;

/// What a partition's clients write and read, in bytes a second.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Traffic {
    pub bytes_in: u64,
    pub bytes_out: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum LoadKind {
    /// The bytes of a broker's replicas.
    Disk,
    /// What its replicas are written, as leader or follower.
    BytesIn,
    /// What it sends as leader, to consumers and to followers.
    BytesOut,
}

/// What a broker can take: bytes on its disks, and bytes a second.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Capacity {
    pub disk: Option<NonZeroU64>,
    pub bytes_in: Option<NonZeroU64>,
    pub bytes_out: Option<NonZeroU64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LoadShare {
    pub broker: BrokerId,
    pub load: u64,
    /// 1 for a broker that carries exactly its share.
    pub of_share: f64,
}

impl Traffic {
    /// What the leader sends to consumers and to its followers.
    pub fn sent_by_leader(self, replicas: usize) -> u64 {
        self.bytes_in.saturating_mul(replicas.saturating_sub(1) as u64).saturating_add(self.bytes_out)
    }
}

impl LoadKind {
    pub const ALL: [Self; 3] = [Self::Disk, Self::BytesIn, Self::BytesOut];
    pub const TRAFFIC: [Self; 2] = [Self::BytesIn, Self::BytesOut];
}

impl fmt::Display for LoadKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Disk => "disk use",
            Self::BytesIn => "bytes in",
            Self::BytesOut => "bytes out",
        })
    }
}

impl Capacity {
    pub fn of(self, kind: LoadKind) -> Option<NonZeroU64> {
        match kind {
            LoadKind::Disk => self.disk,
            LoadKind::BytesIn => self.bytes_in,
            LoadKind::BytesOut => self.bytes_out,
        }
    }
}

impl LoadShare {
    pub fn percent(self) -> u64 {
        (100.0 * self.of_share).round() as u64
    }
}

/// Each broker's part of 1. It goes by capacity if every broker's is known, and is equal otherwise.
pub fn shares(capacities: &[Capacity], kind: LoadKind) -> Vec<f64> {
    let known: Option<Vec<f64>> = capacities.iter().map(|capacity| Some(capacity.of(kind)?.get() as f64)).collect();
    let weights = known.unwrap_or_else(|| vec![1.0; capacities.len()]);
    let total: f64 = weights.iter().sum();
    weights.into_iter().map(|weight| weight / total).collect()
}

/// Each broker's load against its share. It is empty if there is no load.
pub(super) fn load_shares(brokers: &[(BrokerId, Capacity, u64)], kind: LoadKind) -> Vec<LoadShare> {
    let total: f64 = brokers.iter().map(|&(_, _, load)| load as f64).sum();
    let capacities: Vec<_> = brokers.iter().map(|&(_, capacity, _)| capacity).collect();
    let all = brokers.iter().zip(shares(&capacities, kind)).filter(|_| total > 0.0);
    all.map(|(&(broker, _, load), share)| LoadShare { broker, load, of_share: load as f64 / (total * share) }).collect()
}

/// The broker that is furthest over its share, of brokers given with their load. `None` if there is no load.
pub fn busiest_broker(brokers: &[(BrokerId, Capacity, u64)], kind: LoadKind) -> Option<LoadShare> {
    load_shares(brokers, kind).into_iter().max_by(|a, b| a.of_share.total_cmp(&b.of_share))
}
