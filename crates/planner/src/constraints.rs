//! What fixed and demoted brokers rule out.

use smallvec::SmallVec;

use crate::flow::{BrokerSet, Racks};
use crate::normalized_input::{ELSEWHERE, NormalizedInput};

pub struct PlacementConstraints<const W: usize> {
    pub fixed: BrokerSet<W>,
    pub demoted: BrokerSet<W>,
    /// The brokers that may get new replicas.
    pub open: BrokerSet<W>,
}

/// Where the placing of one partition begins.
pub struct PartitionConstraints<const W: usize> {
    /// The replicas that can stay. Those on fixed brokers must.
    pub kept: SmallVec<[usize; 8]>,
    /// Where all others may be.
    pub allowed: BrokerSet<W>,
}

impl<const W: usize> PlacementConstraints<W> {
    pub fn new(input: &NormalizedInput) -> Self {
        let all: BrokerSet<W> = (0..input.brokers.len()).collect();
        let fixed = all.filter(|broker| input.brokers[broker].fixed);
        Self { fixed, demoted: all.filter(|broker| input.brokers[broker].demoted), open: all - fixed }
    }

    pub fn is_empty(&self) -> bool {
        (self.fixed | self.demoted).is_empty()
    }

    /// Keeps as many of `current` as the racks allow. Where the replication factor is lowered, the replicas on fixed
    /// brokers are the first to go.
    pub fn start(
        &self,
        racks: &Racks<W>,
        current: impl Iterator<Item = usize> + Clone,
        factor: usize,
    ) -> PartitionConstraints<W> {
        if self.is_empty() {
            return PartitionConstraints { kept: racks.keep(current, factor), allowed: self.open };
        }
        let surplus = current.clone().count().saturating_sub(factor);
        let mut pinned: SmallVec<[usize; 8]> = current.clone().filter(|&broker| self.fixed.contains(broker)).collect();
        pinned.truncate(pinned.len().saturating_sub(surplus));
        let mut movable: SmallVec<[usize; 8]> = current.filter(|&broker| self.open.contains(broker)).collect();
        movable.sort_by_key(|&broker| self.demoted.contains(broker));
        let hosts = self.allowed(pinned.iter().chain(&movable).copied(), factor);
        let kept = racks.keep_among(hosts, &pinned, &movable, factor);
        PartitionConstraints { allowed: self.allowed(kept.iter().copied(), factor), kept }
    }

    /// Which of a partition's replicas may lead it, given who does today. With none, it keeps the order that it has.
    pub fn possible_leaders(&self, replicas: BrokerSet<W>, leader: usize) -> BrokerSet<W> {
        let undemoted = replicas - self.demoted;
        if leader != ELSEWHERE && (undemoted & self.fixed).contains(leader) {
            return BrokerSet::of(leader);
        }
        if undemoted.intersects(self.open) { undemoted & self.open } else { undemoted }
    }

    /// Where a partition that keeps these replicas may have its others. One that could end up on demoted brokers alone
    /// gets no new replica on them, unless it cannot do without.
    pub fn allowed(&self, kept: impl Iterator<Item = usize>, factor: usize) -> BrokerSet<W> {
        if factor > self.demoted.len() {
            return self.open;
        }
        let hosts = (self.open - self.demoted) | kept.collect();
        if hosts.len() < factor { self.open } else { hosts & self.open }
    }
}
