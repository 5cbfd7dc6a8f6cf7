//! Findings about the cluster as a whole, its brokers and their disks.

use super::check::{CheckBuilder, CheckCompletion};
use crate::{
    BrokerConfigDifference, BrokerId, Cause, CheckInput, ControllerMode, FindingDetail, FindingSubject, LogDir,
    Metadata, Polled, SeverityLevel, THROTTLE_RATES,
};

/// Paths may differ from broker to broker.
const PATHS: [&str; 3] = ["log.dir", "log.dirs", "metadata.log.dir"];
/// How many of a key's values are quoted, and how many characters of each.
const VALUES_SHOWN: usize = 3;
const VALUE_LENGTH: usize = 60;

pub fn unreachable(input: &CheckInput, check: &mut CheckBuilder) -> CheckCompletion {
    let metadata = &input.snapshot.metadata;
    match &metadata.freshness.failure {
        Some(failure) => check.report(FindingSubject::Cluster, FindingDetail::Text(failure.cause.clone())),
        None => {
            input.metadata(check)?;
        }
    }
    Ok(())
}

pub fn no_controller(input: &CheckInput, check: &mut CheckBuilder) -> CheckCompletion {
    let snapshot = input.snapshot;
    input.metadata(check)?;
    let control = check.read(&snapshot.control, "the controller's state")?;
    let quorum_error = match &control.mode {
        ControllerMode::Kraft { quorum: Err(cause), .. } => Some(cause.clone()),
        _ => None,
    };
    if snapshot.lacks_controller() {
        let cause = quorum_error.unwrap_or_else(|| "the brokers name none".into());
        check.report(FindingSubject::Cluster, FindingDetail::Text(cause));
    } else if snapshot.controller().is_none() {
        return Err(quorum_error.unwrap_or_else(|| "only ZooKeeper names this controller".into()));
    }
    Ok(())
}

pub fn down(input: &CheckInput, check: &mut CheckBuilder) -> CheckCompletion {
    input.metadata(check)?;
    for broker in input.snapshot.brokers().into_iter().filter(|broker| !broker.live) {
        check.report(FindingSubject::Broker(broker.id), FindingDetail::Replicas(broker.load.replicas));
    }
    Ok(())
}

pub fn silent(input: &CheckInput, check: &mut CheckBuilder) -> CheckCompletion {
    let metadata = input.metadata(check)?;
    check.read(&input.snapshot.offsets, "offsets")?;
    for broker in metadata.brokers.values().filter(|broker| input.snapshot.is_silent(broker)) {
        check.report(FindingSubject::Broker(broker.id), FindingDetail::Replicas(broker.load.replicas));
    }
    Ok(())
}

pub fn log_dirs_offline(input: &CheckInput, check: &mut CheckBuilder) -> CheckCompletion {
    for (broker, dir) in log_dirs(input, check)? {
        if let Some(cause) = &dir.error {
            check.report(subject(broker, dir), FindingDetail::Text(cause.clone()));
        }
    }
    Ok(())
}

pub fn disks_filling(input: &CheckInput, check: &mut CheckBuilder) -> CheckCompletion {
    let dirs = log_dirs(input, check)?;
    let limits = input.thresholds;
    if dirs.iter().all(|(_, dir)| dir.total_bytes.is_none()) {
        return Err("brokers report the size of their disks only from Kafka 3.3".into());
    }
    for (broker, dir) in dirs {
        match dir.used_percent().zip(dir.usable_bytes) {
            None => check.mark_unknown(subject(broker, dir), || "the broker does not report how full it is"),
            Some((used_percent, usable_bytes)) => {
                let detail = FindingDetail::Disk { used_percent, usable_bytes };
                if used_percent >= limits.disk_critical_percent {
                    check.report_at(SeverityLevel::Critical, subject(broker, dir), detail);
                } else if used_percent >= limits.disk_warning_percent {
                    check.report(subject(broker, dir), detail);
                }
            }
        }
    }
    Ok(())
}

pub fn config_drift(input: &CheckInput, check: &mut CheckBuilder) -> CheckCompletion {
    let metadata = input.metadata(check)?;
    let part = &input.snapshot.broker_configs;
    let configs = check.read(part, "broker configs")?;
    // The broker that is away may be the one that differs.
    let is_unread = |id: &BrokerId| !configs.contains_key(id) || why_unread(metadata, part, *id).is_some();
    if let Some(id) = metadata.brokers.keys().copied().find(is_unread) {
        check.mark_incomplete(why_unread(metadata, part, id).unwrap_or_else(|| not_asked_yet(id)));
    }
    let is_drift = |difference: &BrokerConfigDifference| {
        !difference.expected && !THROTTLE_RATES.contains(&&*difference.name) && !PATHS.contains(&&*difference.name)
    };
    for difference in BrokerConfigDifference::among_live(input.snapshot).into_iter().filter(is_drift) {
        let text = if input.shows_broker_config {
            values(&difference)
        } else {
            format!("{} different values", difference.values.len())
        };
        check.report(FindingSubject::ConfigKey(difference.name.clone()), FindingDetail::Text(text.into()));
    }
    Ok(())
}

/// The rarest first, since that is the likely mistake.
fn values(difference: &BrokerConfigDifference) -> String {
    let mut values: Vec<_> = difference.values.iter().collect();
    values.sort_by_key(|(_, brokers)| brokers.len());
    let phrases = values.iter().take(VALUES_SHOWN).map(|(value, brokers)| {
        let value = value.as_deref().map_or("unset", |value| if value.is_empty() { "empty" } else { value });
        let (cut, rest) = value.char_indices().nth(VALUE_LENGTH).map_or((value, ""), |(at, _)| (&value[..at], "…"));
        match &brokers[..] {
            [id] => format!("{cut}{rest} on broker {id}"),
            _ => format!("{cut}{rest} on {} brokers", brokers.len()),
        }
    });
    phrases.chain((values.len() > VALUES_SHOWN).then(|| "…".to_owned())).collect::<Vec<_>>().join("; ")
}

/// The dirs of the brokers that answered. The others are marked unknown.
fn log_dirs<'a>(input: &CheckInput<'a>, check: &mut CheckBuilder) -> Result<Vec<(BrokerId, &'a LogDir)>, Cause> {
    let metadata = input.metadata(check)?;
    let part = &input.snapshot.log_dirs;
    let dirs = check.read(part, "log dirs")?;
    for &id in metadata.brokers.keys().filter(|id| !dirs.brokers.contains_key(id)) {
        check.mark_unknown(FindingSubject::Broker(id), || {
            why_unread(metadata, part, id).unwrap_or_else(|| not_asked_yet(id))
        });
    }
    Ok(dirs.brokers.iter().flat_map(|(&id, dirs)| dirs.iter().map(move |dir| (id, dir))).collect())
}

/// Why a part has nothing fresh from a broker.
pub fn why_unread<T>(metadata: &Metadata, part: &Polled<T>, id: BrokerId) -> Option<Cause> {
    let problem = part.freshness.problems.iter().find(|problem| problem.broker == Some(id));
    let down = metadata.live_address(id).is_none().then(|| format!("broker {id} is down"));
    down.or(problem.map(ToString::to_string)).map(Cause::from)
}

pub fn not_asked_yet(id: BrokerId) -> Cause {
    format!("broker {id} has not been asked yet").into()
}

fn subject(broker: BrokerId, dir: &LogDir) -> FindingSubject {
    FindingSubject::LogDir { broker, path: dir.path.as_str().into() }
}

impl<'a> CheckInput<'a> {
    pub(super) fn metadata(&self, check: &mut CheckBuilder) -> Result<&'a Metadata, Cause> {
        check.read(&self.snapshot.metadata, "the metadata")
    }
}
