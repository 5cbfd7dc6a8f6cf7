//! cmak's memory, file descriptors and threads, as Linux counts them.

use std::time::Duration;
use std::{fmt, fs, thread};

use crate::scene::Scene;

/// How far the last third of a run may lie above the third before it. Pools of connections and the allocator's spare
/// pages come and go by about this much.
const MORE_KILOBYTES: usize = 6144;
const MORE_DESCRIPTORS: usize = 8;
const MORE_THREADS: usize = 4;

#[derive(Clone, Copy)]
pub struct Sample {
    /// Resident memory less the program's own file, which is paged in as each feature is first used.
    kilobytes: usize,
    descriptors: usize,
    threads: usize,
}

impl Sample {
    pub fn of(scene: &Scene) -> Self {
        let process = format!("/proc/{}", scene.cmak.pid());
        let status = fs::read_to_string(format!("{process}/status")).expect("cmak runs");
        let field = |name: &str| {
            let line = status.lines().find_map(|line| line.strip_prefix(name)).expect("cmak runs");
            line.trim_end_matches("kB").trim().parse().expect("a number")
        };
        let descriptors = fs::read_dir(format!("{process}/fd")).expect("cmak runs").count();
        Self { kilobytes: field("RssAnon:"), descriptors, threads: field("Threads:") }
    }

    /// Each figure at this percentile of its own.
    fn percentile(samples: &[Self], percent: usize) -> Self {
        let of = |figure: fn(&Self) -> usize| {
            let mut all: Vec<_> = samples.iter().map(figure).collect();
            all.sort_unstable();
            all[(all.len() - 1) * percent / 100]
        };
        Self { kilobytes: of(|it| it.kilobytes), descriptors: of(|it| it.descriptors), threads: of(|it| it.threads) }
    }
}

pub fn keep_sampling(scene: &Scene) -> Vec<Sample> {
    let mut samples = Vec::new();
    while !scene.is_over() {
        samples.push(Sample::of(scene));
        thread::sleep(Duration::from_millis(250));
    }
    samples
}

/// Prints the figures, and returns what has grown.
pub fn judge(samples: &[Sample]) -> Vec<String> {
    let thirds: Vec<_> = samples.chunks(samples.len().div_ceil(3)).collect();
    for (name, third) in ["first", "second", "last"].into_iter().zip(&thirds) {
        println!("{name:6} third: median {}; peak {}", Sample::percentile(third, 50), Sample::percentile(third, 100));
    }
    let [before, after] = [thirds[1], thirds[2]].map(|third| Sample::percentile(third, 50));
    let figures = [
        ("memory in kB", before.kilobytes, after.kilobytes, MORE_KILOBYTES),
        ("descriptors", before.descriptors, after.descriptors, MORE_DESCRIPTORS),
        ("threads", before.threads, after.threads, MORE_THREADS),
    ];
    let grown = figures.into_iter().filter(|&(_, before, after, slack)| after > before + slack);
    grown.map(|(name, before, after, _)| format!("{name} grew from {before} to {after}")).collect()
}

impl fmt::Display for Sample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kilobytes, descriptors, threads } = *self;
        write!(f, "{:5.1} MB, {descriptors:3} descriptors, {threads:2} threads", kilobytes as f64 * 1.024e-3)
    }
}
