//! Runs the search in rounds, and keeps the best placement that it passes through.

use super::problem::{BYTES_IN, DISK, Problem};
use super::search::{Changes, Search};
use crate::normalized_input::ReplicaPlacement;

/// A broker that is over its limit by less than this is at its limit.
pub const ROUNDING: f64 = 1e-9;
/// How many times in all a partition is looked at. A small cluster gets more rounds, since it is harder to even out.
const VISITS: usize = 2_000_000;
const MOST_ROUNDS: usize = 5000;
/// No copy is made that costs more than this for each unit of load that it takes off a broker.
const HIGHEST_PRICE: f64 = 1000.0;
/// Where load stays uneven, this many units of disk may be copied for each unit of load that is over a limit.
const COST_OF_UNEVENNESS: f64 = 10.0;
/// Where load stays uneven, a plan must take at least this much of a broker's share off those that are over.
const LEAST_GAIN: f64 = 0.02;

pub struct Outcome {
    pub placement: ReplicaPlacement,
    unevenness: f64,
    cost: f64,
}

impl Outcome {
    pub fn is_even(&self) -> bool {
        self.unevenness == 0.0
    }

    /// Lower is better.
    fn rank(&self) -> (bool, f64) {
        (!self.is_even(), self.cost + COST_OF_UNEVENNESS * self.unevenness)
    }
}

/// The load that is over the limits. One broker that is far over counts for more than several that are a little over.
fn unevenness<const W: usize>(search: &Search<W>) -> f64 {
    let over = search.excess.as_flattened().iter().filter(|&&excess| excess > ROUNDING);
    over.map(|excess| excess * (1.0 + excess)).sum()
}

/// Searches from `start`. The replicas in `home` need no copy.
pub fn search_from<const W: usize>(problem: &Problem<W>, home: &ReplicaPlacement, start: ReplicaPlacement) -> Outcome {
    let search = Search::new(problem, home, start);
    let mut rounds = Rounds::new(problem, home, &search);
    if rounds.best.is_even() && rounds.best.cost == 0.0 {
        return rounds.best;
    }
    let only_out_is_uneven = search.excess.iter().all(|excess| excess[DISK].max(excess[BYTES_IN]) <= ROUNDING);
    if only_out_is_uneven {
        rounds.move_leaders(search.clone());
    }
    if !rounds.best.is_even() || rounds.best.placement.moves_from(home) > 0 {
        rounds.move_replicas(search);
    }
    rounds.best
}

struct Rounds<'a, const W: usize> {
    problem: &'a Problem<'a, W>,
    home: &'a ReplicaPlacement,
    best: Outcome,
    /// An outcome that is more uneven than this is not worth a plan.
    most_unevenness: f64,
    /// Its seed is fixed, so the same input gives the same plan.
    random: fastrand::Rng,
    /// Partitions are visited in blocks, in a new order in each round. A block keeps the memory reads together.
    blocks: Vec<std::ops::Range<usize>>,
    done: usize,
    budget: usize,
}

impl<'a, const W: usize> Rounds<'a, W> {
    fn new(problem: &'a Problem<'a, W>, home: &'a ReplicaPlacement, start: &Search<W>) -> Self {
        let count = home.partitions().len();
        let block = (count / 2000).max(1);
        let placement = start.placement.clone();
        let best = Outcome { cost: problem.cost(home, &placement), unevenness: unevenness(start), placement };
        Self {
            problem,
            home,
            most_unevenness: if best.cost > 0.0 { f64::INFINITY } else { (best.unevenness - LEAST_GAIN).max(0.0) },
            best,
            random: fastrand::Rng::with_seed(1),
            blocks: (0..count).step_by(block).map(|first| first..count.min(first + block)).collect(),
            done: 0,
            budget: (VISITS / count.max(1)).min(MOST_ROUNDS),
        }
    }

    /// Lets every partition make its best change, and says if any did.
    fn round(&mut self, search: &mut Search<W>, changes: Changes) -> bool {
        self.done += 1;
        self.random.shuffle(&mut self.blocks);
        let mut changed = false;
        for partition in self.blocks.iter().cloned().flatten() {
            changed |= search.improve(partition, changes, self.random.u32(..) as usize);
        }
        changed
    }

    /// Takes back the changes that the limits do not need, and keeps the result if it is the best so far.
    fn consider(&mut self, search: &Search<W>, changes: Changes) {
        let mut trimmed = search.clone();
        trimmed.prices.fill([0.0; 3]);
        trimmed.stiffness = 1e18;
        for _ in 0..3 {
            if !self.round(&mut trimmed, changes) {
                break;
            }
        }
        for search in [search, &trimmed] {
            let placement = search.placement.clone();
            let outcome =
                Outcome { cost: self.problem.cost(self.home, &placement), unevenness: unevenness(search), placement };
            if outcome.unevenness <= self.most_unevenness && outcome.rank() < self.best.rank() {
                self.best = outcome;
            }
        }
    }

    /// Tries to do without any copy. It starts over while it has rounds left, since each try takes another way.
    fn move_leaders(&mut self, mut search: Search<W>) {
        let end = self.done + self.budget / 2;
        loop {
            search.stiffness = 0.01;
            for _ in 0..20 {
                self.round(&mut search, Changes::LeadersOnly);
                if unevenness(&search) == 0.0 {
                    break;
                }
                search.update_prices(HIGHEST_PRICE, 1e-4);
                search.stiffness = (search.stiffness * 2.0).min(100.0);
            }
            self.consider(&search, Changes::LeadersOnly);
            if self.best.is_even() || self.done >= end {
                return;
            }
        }
    }

    fn move_replicas(&mut self, mut search: Search<'a, W>) {
        let changes = Changes::ReplicasToo;
        let end = self.done + self.budget;
        // At this stiffness, a typical partition shifts a price so little that the prices can settle.
        let settled = (0.05 / self.problem.typical_load).min(50.0);
        let settling_rounds = (self.budget / 10).clamp(15, 100);
        search.stiffness = 0.1;
        let growth = (settled / search.stiffness).powf(1.0 / settling_rounds as f64);
        for _ in 0..settling_rounds {
            self.round(&mut search, changes);
            search.update_prices(HIGHEST_PRICE, 0.0);
            search.stiffness *= growth;
        }
        // Settled prices leave brokers a little over or under their limits. Each try forces them under, and then eases off.
        loop {
            let prices = search.prices.clone();
            self.force_under_limits(&mut search);
            self.consider(&search, changes);
            if self.done >= end {
                return;
            }
            search.prices = prices;
            search.stiffness = settled * 4f64.powf(self.random.f64() * 2.0 - 1.0);
            for _ in 0..5 {
                self.round(&mut search, changes);
                search.update_prices(HIGHEST_PRICE, 0.0);
            }
        }
    }

    fn force_under_limits(&mut self, search: &mut Search<W>) {
        for _ in 0..40 {
            self.round(search, Changes::ReplicasToo);
            if unevenness(search) == 0.0 {
                return;
            }
            search.update_prices(HIGHEST_PRICE, 0.1 * self.problem.typical_load);
            search.stiffness *= 1.4;
        }
    }
}
