//! What Linux says of the machine and of cmak's process.

use std::fs;
use std::time::Duration;

use sandbox::Cmak;

/// The unit of CPU time in `/proc`, which Linux fixes at a hundredth of a second.
const TICK: Duration = Duration::from_millis(10);

pub fn hardware() -> String {
    let cores = std::thread::available_parallelism().map_or(0, usize::from);
    let model = field("cpuinfo", "model name").unwrap_or_else(|| std::env::consts::ARCH.to_owned());
    format!("{cores} cores of {model}, {:.0} GB of memory", bytes("meminfo", "MemTotal") as f64 / 1e9)
}

pub fn load_average() -> String {
    read("loadavg").split(' ').next().unwrap_or_default().to_owned()
}

/// The peak of resident memory, and how much is now the program's own files rather than data.
pub fn peak_megabytes(cmak: &Cmak) -> (f64, String) {
    let [peak, files] =
        ["VmHWM", "RssFile"].map(|name| super::megabytes(bytes(&format!("{}/status", cmak.pid()), name)));
    (peak, format!("{peak:.1} MB, of which {files:.1} MB is code"))
}

/// User and system time together.
pub fn cpu_time(cmak: &Cmak) -> Duration {
    let stat = read(&format!("{}/stat", cmak.pid()));
    let ticks = stat.split(' ').skip(13).take(2).map(|ticks| ticks.parse::<u32>().expect("a number of ticks"));
    TICK * ticks.sum()
}

fn bytes(file: &str, name: &str) -> usize {
    let kibibytes = field(file, name).and_then(|value| value.strip_suffix(" kB")?.parse::<usize>().ok());
    1024 * kibibytes.unwrap_or_else(|| panic!("/proc/{file} has no {name}"))
}

fn field(file: &str, name: &str) -> Option<String> {
    read(file).lines().find_map(|line| Some(line.strip_prefix(name)?.split_once(':')?.1.trim().to_owned()))
}

fn read(file: &str) -> String {
    fs::read_to_string(format!("/proc/{file}")).unwrap_or_else(|error| panic!("cannot read /proc/{file}: {error}"))
}
