//! The families for brokers and their log dirs.

use cmak_model::{Broker, BrokerMetrics, LogDir, LogDirs, MeterKind};

use super::scrape::{Scrape, ScrapedCluster};
use super::text::{MetricsWriteResult, SampleWriter};

/// A figure of a broker, where it is known.
type BrokerGauge = fn(&ScrapedCluster, &Broker) -> Option<i64>;
type JmxGauge = fn(&BrokerMetrics) -> Option<f64>;
/// A figure of a log dir that is online.
type LogDirGauge = fn(&LogDir) -> Option<i64>;

const BROKERS: [(&str, &str, BrokerGauge); 4] = [
    ("cmak_broker_up", "0 if the broker is down or does not answer.", |cluster, broker| {
        Some((broker.live && !cluster.snapshot.is_silent(broker)).into())
    }),
    ("cmak_broker_replicas", "How many replicas are assigned to it.", |_, broker| Some(broker.load.replicas as i64)),
    ("cmak_broker_leaders", "How many partitions it leads.", |_, broker| Some(broker.load.leaders as i64)),
    ("cmak_broker_disk_bytes", "The size of all its replicas.", |cluster, broker| {
        sizes(cluster).filter(|_| broker.live)?.broker_bytes(broker.id)
    }),
];

const JMX: [(&str, &str, JmxGauge); 5] = [
    ("cmak_broker_messages_in_per_second", "The broker's one-minute rate of messages in.", |metrics| {
        rate(metrics, MeterKind::MessagesIn)
    }),
    ("cmak_broker_bytes_in_per_second", "Its one-minute rate of bytes in.", |metrics| {
        rate(metrics, MeterKind::BytesIn)
    }),
    ("cmak_broker_bytes_out_per_second", "Its one-minute rate of bytes out.", |metrics| {
        rate(metrics, MeterKind::BytesOut)
    }),
    ("cmak_broker_process_cpu_ratio", "Its use of the CPU, where 1 is all cores.", |metrics| metrics.cpu.process),
    ("cmak_broker_system_cpu_ratio", "Its host's use of the CPU, where 1 is all cores.", |metrics| metrics.cpu.system),
];

const LOG_DIRS: [(&str, &str, LogDirGauge); 3] = [
    ("cmak_log_dir_replica_bytes", "The size of the replicas in the log dir.", |dir| Some(dir.bytes)),
    ("cmak_log_dir_total_bytes", "The size of its volume.", |dir| dir.total_bytes),
    ("cmak_log_dir_usable_bytes", "The free space on its volume.", |dir| dir.usable_bytes),
];

pub async fn write(scrape: &mut Scrape) -> MetricsWriteResult {
    for (name, help, figure) in BROKERS {
        scrape.brokers(name, help, |cluster, broker, mut lines| lines.put(figure(cluster, broker))).await?;
    }
    for (name, help, figure) in JMX {
        scrape
            .brokers(name, help, |cluster, broker, mut lines| lines.put(jmx(cluster, broker).and_then(figure)))
            .await?;
    }
    let up = |cluster: &ScrapedCluster, broker: &Broker, mut lines: SampleWriter| {
        for dir in log_dirs(cluster, broker) {
            lines.with("path", &dir.path).put(Some(u8::from(dir.error.is_none())));
        }
    };
    scrape.brokers("cmak_log_dir_up", "0 if the log dir is offline.", up).await?;
    for (name, help, figure) in LOG_DIRS {
        let write = |cluster: &ScrapedCluster, broker: &Broker, mut lines: SampleWriter| {
            for dir in log_dirs(cluster, broker).iter().filter(|dir| dir.error.is_none()) {
                lines.with("path", &dir.path).put(figure(dir));
            }
        };
        scrape.brokers(name, help, write).await?;
    }
    Ok(())
}

/// Only JMX tells the sizes on brokers that are too old to describe their log dirs.
fn sizes(cluster: &ScrapedCluster) -> Option<&LogDirs> {
    let snapshot = &cluster.snapshot;
    if snapshot.has_log_dirs() {
        cluster.fresh(&snapshot.log_dirs)
    } else {
        cluster.fresh(&snapshot.metrics)?.sizes.as_ref()
    }
}

/// The last poll of the log dirs may be from before the broker went down.
fn log_dirs<'a>(cluster: &'a ScrapedCluster, broker: &Broker) -> &'a [LogDir] {
    let all = cluster.fresh(&cluster.snapshot.log_dirs).filter(|_| broker.live);
    all.and_then(|all| all.brokers.get(&broker.id)).map_or(&[], Vec::as_slice)
}

fn jmx<'a>(cluster: &'a ScrapedCluster, broker: &Broker) -> Option<&'a BrokerMetrics> {
    cluster.fresh(&cluster.snapshot.metrics).filter(|_| broker.live)?.broker(broker.id).ok()
}

fn rate(metrics: &BrokerMetrics, kind: MeterKind) -> Option<f64> {
    Some(metrics.meters.get(kind)?.one_minute)
}
