//! Times the planner on large clusters. `cargo bench --bench planner [-- WORD]` runs the shapes whose
//! name has the word, and fails if one misses a target. `docs/performance.md` has the method and the figures.

use std::hint::black_box;
use std::process::ExitCode;
use std::time::Instant;

use cmak_model::Traffic;
use cmak_planner::formats::{read_current, write_json};
use cmak_planner::{PartitionAssignment, PlanGoal, ReassignmentPlan, TargetBroker, plan};
use fastrand::Rng;
use serde::{Deserialize, Serialize};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const RUNS: usize = 3;
const MOST_OVER_JSON: f64 = 10.0;
const MOST_OVER_TENTH: f64 = 15.0;

#[derive(Clone, Copy)]
struct Shape {
    name: &'static str,
    goal: PlanGoal,
    /// The partitions start on brokers 0 to `hosts - 1`. The first `brokers` are chosen.
    hosts: usize,
    /// A broker's rack is the entry for its id, counting round.
    racks: &'static [&'static str],
    topics: Topics,
    /// A topic's replication factor is one of these.
    factors: &'static [usize],
    /// Whether replicas start on random brokers. If not, they start as Kafka deals them, round robin.
    scattered: bool,
    partitions: usize,
    brokers: usize,
}

#[derive(Clone, Copy)]
enum Topics {
    /// Each has from 1 to this many partitions.
    UpTo(usize),
    Count(usize),
}

const UNEVEN: &[&str] = &["a", "b", "c", "b", "c", "a", "c", "b", "c", "c"];
const ADD: Shape = Shape {
    name: "add 10 brokers",
    goal: PlanGoal::REBALANCE,
    hosts: 90,
    racks: &["a", "b", "c", "d", "e"],
    topics: Topics::UpTo(100),
    factors: &[3],
    scattered: false,
    partitions: 200_000,
    brokers: 100,
};
/// A million replicas.
const LOAD: Shape =
    Shape { goal: PlanGoal::BALANCE_LOAD, partitions: 333_334, brokers: 200, hosts: 200, scattered: true, ..ADD };
const SHAPES: &[Shape] = &[
    ADD,
    Shape { name: "add 10 brokers, no racks", racks: &[], ..ADD },
    Shape { name: "add 50 brokers", hosts: 50, ..ADD },
    Shape { name: "drain 10 brokers", hosts: 110, ..ADD },
    Shape { name: "drain only", hosts: 110, goal: PlanGoal::DrainOnly, ..ADD },
    Shape { name: "three racks", racks: &["a", "b", "c"], ..ADD },
    Shape { name: "uneven racks, scattered", racks: UNEVEN, scattered: true, ..ADD },
    Shape { name: "uneven racks, factors 2 to 4", racks: UNEVEN, factors: &[2, 3, 3, 4], ..ADD },
    Shape { name: "factors 1 to 3", factors: &[1, 2, 3, 3], ..ADD },
    Shape { name: "raise the factor", factors: &[2], goal: PlanGoal::Rebalance { replication_factor: Some(3) }, ..ADD },
    Shape { name: "lower the factor", goal: PlanGoal::Rebalance { replication_factor: Some(2) }, ..ADD },
    Shape { name: "topics of 1 partition", topics: Topics::UpTo(1), ..ADD },
    Shape { name: "topics of 1 to 8, factors 1 to 3", topics: Topics::UpTo(8), factors: &[1, 2, 3, 3], ..ADD },
    Shape { name: "topics of 1 to 1,000", topics: Topics::UpTo(1000), ..ADD },
    Shape { name: "4 huge topics, scattered", topics: Topics::Count(4), scattered: true, ..ADD },
    Shape { name: "1 huge topic, uneven racks", topics: Topics::Count(1), racks: UNEVEN, ..ADD },
    Shape { name: "leaders only, scattered", hosts: 100, goal: PlanGoal::LeadersOnly, scattered: true, ..ADD },
    Shape { name: "balance disk", goal: PlanGoal::BALANCE_DISK, ..ADD },
    Shape { name: "balance load", ..LOAD },
    Shape { name: "balance load, add 20 brokers", hosts: 180, ..LOAD },
    Shape { name: "balance load, drain 20 brokers", hosts: 220, ..LOAD },
];

fn main() -> ExitCode {
    let word = std::env::args().skip(1).find(|argument| !argument.starts_with('-')).unwrap_or_default();
    println!("| Shape | Moves | JSON, ms | Planner, ms | Over JSON | Over a tenth |\n|---|--:|--:|--:|--:|--:|");
    let mut missed = false;
    for shape in SHAPES.iter().filter(|shape| shape.name.contains(&word)) {
        let (full, tenth) = (Input::new(shape, shape.partitions), Input::new(shape, shape.partitions / 10));
        // The three are timed in turn, so that a busy spell on the machine slows them alike.
        let runs: Vec<[f64; 3]> = (0..RUNS)
            .map(|_| [time(2, || full.parse_and_print()), time(1, || full.plan()), time(4, || tenth.plan())])
            .collect();
        let [json, planner, small] = [0, 1, 2].map(|column| median(runs.iter().map(|run| run[column]).collect()));
        let (over_json, over_tenth, moves) = (planner / json, planner / small, full.plan().0.moves);
        println!("| {} | {moves} | {json:.0} | {planner:.0} | {over_json:.1} | {over_tenth:.1} |", shape.name);
        let most_over_json = if shape.goal == PlanGoal::BALANCE_LOAD { 2.0 * MOST_OVER_JSON } else { MOST_OVER_JSON };
        missed |= over_json > most_over_json || over_tenth > MOST_OVER_TENTH;
    }
    if missed {
        eprintln!(
            "Missed a target: at most {MOST_OVER_JSON} over JSON (twice that for load), and {MOST_OVER_TENTH} over a tenth."
        );
    }
    ExitCode::from(u8::from(missed))
}

struct Input {
    json: String,
    loads: Vec<(u64, Option<Traffic>)>,
    brokers: Vec<TargetBroker>,
    goal: PlanGoal,
}

impl Input {
    fn new(shape: &Shape, count: usize) -> Self {
        let mut rng = Rng::with_seed(1);
        let (mut partitions, mut loads) = (Vec::<PartitionAssignment>::new(), Vec::new());
        while partitions.len() < count {
            let length = match shape.topics {
                Topics::UpTo(most) => rng.usize(1..=most).min(count - partitions.len()),
                Topics::Count(topics) => count / topics,
            };
            let topic = format!("topic-{:06}", partitions.len());
            let factor = shape.factors[rng.usize(..shape.factors.len())];
            let (start, shift, scale) = (rng.usize(..shape.hosts), rng.usize(..shape.hosts), 1 << rng.u32(10..32));
            // A topic's retention in seconds, and its number of readers.
            let usage = (shape.goal == PlanGoal::BALANCE_LOAD).then(|| (100 << rng.u32(..6), rng.u64(..5)));
            for number in 0..length {
                let mut replicas = Vec::new();
                while replicas.len() < factor {
                    let offset = match replicas.len() {
                        0 => 0,
                        follower => 1 + (shift + number / shape.hosts + follower) % (shape.hosts - 1),
                    };
                    let host = if shape.scattered { rng.usize(..shape.hosts) } else { start + number + offset };
                    let id = (host % shape.hosts) as i32;
                    if !replicas.contains(&id) {
                        replicas.push(id);
                    }
                }
                partitions.push(PartitionAssignment {
                    topic: topic.clone(),
                    partition: number as i32,
                    replicas,
                    bytes: None,
                    traffic: None,
                });
                let bytes = rng.u64(scale..2 * scale);
                let traffic = |(retention, readers): (u64, u64)| Traffic {
                    bytes_in: bytes / retention,
                    bytes_out: bytes / retention * readers,
                };
                loads.push((bytes, usage.map(traffic)));
            }
        }
        let rack = |id: usize| id.checked_rem(shape.racks.len()).map(|index| shape.racks[index]);
        Self {
            json: write_json(partitions.iter().map(|p| (&*p.topic, p.partition, &*p.replicas))),
            loads,
            brokers: (0..shape.brokers).map(|id| TargetBroker::new(id as i32, rack(id))).collect(),
            goal: shape.goal,
        }
    }

    /// All that `cmak plan` does: reads the JSON, plans, and writes the plan's JSON.
    fn plan(&self) -> (ReassignmentPlan, String) {
        let mut partitions = read_current(self.json.as_bytes()).expect("the JSON is valid").partitions;
        for (partition, &(bytes, traffic)) in partitions.iter_mut().zip(&self.loads) {
            partition.bytes = Some(bytes);
            partition.traffic = traffic;
        }
        let plan = plan(&partitions, &self.brokers, self.goal).expect("the request is possible");
        let json = plan.reassignment_json();
        (plan, json)
    }

    /// The yardstick: the JSON into plain structs and out again, with none of our code.
    fn parse_and_print(&self) -> String {
        #[derive(Serialize, Deserialize)]
        struct Document {
            version: u32,
            partitions: Vec<Entry>,
        }
        #[derive(Serialize, Deserialize)]
        struct Entry {
            topic: String,
            partition: i32,
            replicas: Vec<i32>,
        }
        let document: Document = serde_json::from_str(&self.json).expect("the JSON is valid");
        serde_json::to_string(&document).expect("names and numbers serialise")
    }
}

/// The milliseconds that `work` takes, as the mean of `repeats`. This is CPU time where Linux reports it, so that other
/// programs count for little, and time on the clock elsewhere.
fn time<T>(repeats: u32, work: impl Fn() -> T) -> f64 {
    let (clock, cpu) = (Instant::now(), cpu_nanoseconds());
    for _ in 0..repeats {
        black_box(work());
    }
    let elapsed = cpu_nanoseconds().zip(cpu).map_or(clock.elapsed().as_nanos() as f64, |(end, start)| end - start);
    elapsed / 1e6 / f64::from(repeats)
}

fn cpu_nanoseconds() -> Option<f64> {
    // The kernel brings the figure up to date when the thread yields.
    std::thread::yield_now();
    std::fs::read_to_string("/proc/thread-self/schedstat").ok()?.split(' ').next()?.parse().ok().filter(|&n| n > 0.0)
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
