//! Changes one partition at a time, to whatever lowers the sum of the plan's cost and the brokers' penalties.

use smallvec::SmallVec;

use super::problem::{BYTES_IN, BYTES_OUT, DISK, Load, Problem};
use crate::flow::BrokerSet;
use crate::normalized_input::ReplicaPlacement;

/// What a round of the search may change.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Changes {
    LeadersOnly,
    ReplicasToo,
}

/// A replica is offered this many brokers each time, beside those that hold the partition today.
const OFFERS: usize = 16;

#[derive(Clone)]
pub struct Search<'a, const W: usize> {
    problem: &'a Problem<'a, W>,
    /// Where the replicas are today. A replica on one of these brokers costs nothing.
    home: &'a ReplicaPlacement,
    pub placement: ReplicaPlacement,
    /// For each broker: its load less its limit.
    pub excess: Vec<Load>,
    /// For each broker: what a unit of load costs at the limit.
    pub prices: Vec<Load>,
    /// How fast that price rises above the limit, and falls below it.
    pub stiffness: f64,
}

/// A replica that goes from one broker to another, and who leads after that.
struct Change {
    replica: Option<(usize, usize)>,
    leader: usize,
    gain: f64,
}

impl<'a, const W: usize> Search<'a, W> {
    pub fn new(problem: &'a Problem<'a, W>, home: &'a ReplicaPlacement, placement: ReplicaPlacement) -> Self {
        let over = |(used, limit): (Load, &Load)| std::array::from_fn(|kind| used[kind] - limit[kind]);
        let excess: Vec<Load> = problem.used(&placement).into_iter().zip(&problem.limits).map(over).collect();
        Self { problem, home, placement, prices: vec![[0.0; 3]; excess.len()], excess, stiffness: 1.0 }
    }

    /// Raises the prices of brokers that are over their limit or within `margin` of it, and lowers the others'.
    pub fn update_prices(&mut self, highest: f64, margin: f64) {
        for (price, excess) in self.prices.as_flattened_mut().iter_mut().zip(self.excess.as_flattened()) {
            *price = (*price + self.stiffness * (excess + margin)).clamp(0.0, highest);
        }
    }

    /// How much a broker's penalty rises with `amount` more of one kind of load. `carried` says that it has it already.
    fn penalty(&self, broker: usize, kind: usize, amount: f64, carried: bool) -> f64 {
        let step = self.stiffness * amount;
        let price = self.prices[broker][kind] + self.stiffness * self.excess[broker][kind];
        let low = if carried { price - step } else { price };
        let high = low + step;
        if low >= 0.0 {
            amount * (low + high) / 2.0
        } else if high > 0.0 {
            high * high / (2.0 * self.stiffness)
        } else {
            0.0
        }
    }

    fn cost_to_hold(&self, partition: usize, broker: usize, holds: bool) -> f64 {
        let load = &self.problem.loads[partition];
        let copy = if self.home.holds(partition, broker) { 0.0 } else { self.problem.cost_of_copy(partition) };
        copy + self.penalty(broker, DISK, load[DISK], holds) + self.penalty(broker, BYTES_IN, load[BYTES_IN], holds)
    }

    fn cost_to_lead(&self, partition: usize, broker: usize) -> f64 {
        let change = if self.home.leader(partition) == broker { 0.0 } else { self.problem.cost_of_new_leader() };
        let leads = self.placement.leader(partition) == broker;
        change + self.penalty(broker, BYTES_OUT, self.problem.loads[partition][BYTES_OUT], leads)
    }

    /// Makes the best change of one partition, and says if there was one. `turn` picks the brokers that are offered.
    pub fn improve(&mut self, partition: usize, changes: Changes, turn: usize) -> bool {
        let change = self.best_change(partition, changes, turn);
        // Rounding must not pass for a gain, or two equal choices would take turns for ever.
        let is_gain = change.gain > self.problem.cost_of_new_leader() * 1e-3;
        if is_gain {
            self.apply(partition, &change);
        }
        is_gain
    }

    fn best_change(&self, partition: usize, changes: Changes, turn: usize) -> Change {
        let constraints = self.problem.constraints;
        let replicas = self.placement.of(partition);
        let leader = self.placement.leader(partition);
        let leader_cost = self.cost_to_lead(partition, leader);
        let leader_stays = constraints.fixed.contains(leader) && !constraints.demoted.contains(leader);
        let can_lead =
            |broker: usize| !leader_stays && constraints.open.contains(broker) && !constraints.demoted.contains(broker);

        // The two cheapest leaders, so that one is known whichever replica leaves.
        let mut leaders = [(leader_cost, leader), (f64::INFINITY, leader)];
        let mut have_leaders = false;
        let find_leaders = |leaders: &mut [(f64, usize); 2]| {
            for broker in replicas.clone().skip(1).filter(|&broker| can_lead(broker)) {
                let candidate = (self.cost_to_lead(partition, broker), broker);
                if candidate.0 < leaders[0].0 {
                    *leaders = [candidate, leaders[0]];
                } else if candidate.0 < leaders[1].0 {
                    leaders[1] = candidate;
                }
            }
        };
        if leader_cost > 0.0 {
            find_leaders(&mut leaders);
            have_leaders = true;
        }
        let mut best = Change { replica: None, leader: leaders[0].1, gain: leader_cost - leaders[0].0 };
        if changes == Changes::LeadersOnly {
            return best;
        }

        let left: SmallVec<[usize; 8]> =
            self.home.chosen(partition).filter(|&broker| !self.placement.holds(partition, broker)).collect();
        let copy = self.problem.cost_of_copy(partition);
        for from in replicas.clone().filter(|&broker| constraints.open.contains(broker)) {
            let saved = self.cost_to_hold(partition, from, true) + leader_cost;
            let pays_for_a_copy = saved - copy > best.gain;
            if !pays_for_a_copy && (left.is_empty() || saved <= best.gain) {
                continue;
            }
            if !have_leaders {
                find_leaders(&mut leaders);
                have_leaders = true;
            }
            let other_leader = leaders[usize::from(leaders[0].1 == from)];
            let targets = self.targets(partition, from);
            let mut consider = |to: usize| {
                let gain = saved - self.cost_to_hold(partition, to, false);
                if gain <= best.gain {
                    return;
                }
                let as_leader = if can_lead(to) { self.cost_to_lead(partition, to) } else { f64::INFINITY };
                // A demoted broker leads only while no other replica can.
                let must_lead = can_lead(to) && constraints.demoted.contains(leader);
                let (cost, leader) =
                    if must_lead || as_leader < other_leader.0 { (as_leader, to) } else { other_leader };
                if gain - cost > best.gain {
                    best = Change { replica: Some((from, to)), leader, gain: gain - cost };
                }
            };
            left.iter().copied().filter(|&to| targets.contains(to)).for_each(&mut consider);
            if pays_for_a_copy {
                targets.iter_from(turn % self.excess.len()).take(OFFERS).for_each(consider);
            }
        }
        best
    }

    fn targets(&self, partition: usize, from: usize) -> BrokerSet<W> {
        let replicas = self.placement.of(partition);
        let allowed = self.problem.constraints.allowed(self.home.chosen(partition), replicas.len());
        self.problem.racks.targets(replicas, from) & allowed
    }

    fn apply(&mut self, partition: usize, change: &Change) {
        let load = self.problem.loads[partition];
        self.excess[self.placement.leader(partition)][BYTES_OUT] -= load[BYTES_OUT];
        self.excess[change.leader][BYTES_OUT] += load[BYTES_OUT];
        if let Some((from, to)) = change.replica {
            for kind in [DISK, BYTES_IN] {
                self.excess[from][kind] -= load[kind];
                self.excess[to][kind] += load[kind];
            }
            self.placement.replace(partition, from, to);
        }
        self.placement.promote(partition, change.leader);
    }
}
