//! A topic's bytes as the brokers count them, which its partitions' rates are scaled to.

use std::time::SystemTime;

use super::partition::LogChange;
use super::{ByteRates, LoadInput, seconds_between};
use crate::{BrokerId, KafkaVersion, MeterKind, Topic};

#[derive(Debug, Default)]
pub struct JmxCounts {
    /// Empty unless every live broker of the topic has been read.
    brokers: Vec<BrokerCounts>,
    /// Bytes in and bytes out a second, between the last two readings.
    rates: Option<[f64; 2]>,
}

#[derive(Debug, PartialEq)]
struct BrokerCounts {
    broker: BrokerId,
    read_at: SystemTime,
    counts: [i64; 2],
    /// Between this reading and the one before.
    rates: Option<[f64; 2]>,
}

impl JmxCounts {
    pub fn read(before: Option<&Self>, topic: &Topic, input: &LoadInput) -> Self {
        let Some(metrics) = input.snapshot.metrics.get() else { return Self::default() };
        let of_broker = |broker: BrokerId| {
            let count = |kind| Some(metrics.of_topic_on(topic, broker, kind).meter()?.count);
            let counts = [count(MeterKind::BytesIn)?, count(MeterKind::BytesOut)?];
            let read_at = metrics.broker(broker).ok()?.topics.as_ref().ok()?.read_at;
            let earlier = before.and_then(|before| before.brokers.iter().find(|counts| counts.broker == broker));
            Some(BrokerCounts {
                broker,
                read_at,
                counts,
                rates: earlier.and_then(|it| it.rates_until(read_at, counts)),
            })
        };
        let brokers: Vec<_> =
            metrics.hosts(topic).into_iter().map(of_broker).collect::<Option<_>>().unwrap_or_default();
        let add =
            |sum: [f64; 2], counts: &BrokerCounts| counts.rates.map(|rates| [sum[0] + rates[0], sum[1] + rates[1]]);
        let mut rates = brokers.iter().try_fold([0.0; 2], add).filter(|_| !brokers.is_empty());
        if let Some([bytes_in, bytes_out]) = &mut rates
            && input.metadata.broker_versions.newest < KafkaVersion::V0_11
        {
            // These brokers count what followers fetch as bytes out.
            let followers = topic.figures.replication_factor.saturating_sub(1);
            *bytes_out = (*bytes_out - *bytes_in * followers as f64).max(0.0);
        }
        Self { brokers, rates }
    }

    /// Makes the partitions' rates add up to the topic's, and says whether it could.
    pub fn correct(&self, rates: &mut [ByteRates], changes: &[LogChange]) -> bool {
        let offsets: Option<Vec<f64>> = changes.iter().map(|change| change.offsets).collect();
        let Some(([total_in, total_out], offsets)) = self.rates.zip(offsets) else { return false };

        // The growth of a log is as exact as JMX, and is of one partition.
        if changes.iter().any(|change| change.bytes.is_none()) {
            let estimates: Option<Vec<f64>> = rates.iter().map(|rates| rates.bytes_in.map(f64::from)).collect();
            let weights = estimates.unwrap_or(offsets);
            let parts = divide(total_in, &weights);
            rates.iter_mut().zip(parts).for_each(|(rates, part)| rates.bytes_in = Some(part as f32));
        }

        let written: Vec<f64> = rates.iter().map(|rates| rates.bytes_in.map_or(0.0, f64::from)).collect();
        let committed: Vec<f64> = rates.iter().map(|rates| rates.bytes_out.map_or(0.0, f64::from)).collect();
        let by_groups = committed.iter().sum::<f64>().min(total_out);
        // Consumers that commit nothing are taken to read what is written.
        let parts = divide(by_groups, &committed).zip(divide(total_out - by_groups, &written));
        for (rates, (of_groups, of_others)) in rates.iter_mut().zip(parts) {
            rates.bytes_out = Some((of_groups + of_others) as f32);
        }
        true
    }
}

impl BrokerCounts {
    /// A count starts again when its broker does, or stops leading the topic. That leaves the rates unknown.
    fn rates_until(&self, read_at: SystemTime, counts: [i64; 2]) -> Option<[f64; 2]> {
        if read_at == self.read_at {
            return self.rates;
        }
        let seconds = seconds_between(Some(self.read_at), Some(read_at))?;
        let rate = |index: usize| {
            counts[index]
                .checked_sub(self.counts[index])
                .filter(|&bytes| bytes >= 0)
                .map(|bytes| bytes as f64 / seconds)
        };
        Some([rate(0)?, rate(1)?])
    }
}

/// Parts of `total` in proportion to `weights`, or equal ones if all weights are 0.
fn divide(total: f64, weights: &[f64]) -> impl Iterator<Item = f64> {
    let sum: f64 = weights.iter().sum();
    weights.iter().map(move |weight| if sum > 0.0 { total * weight / sum } else { total / weights.len() as f64 })
}
