//! What is charted: subjects, their metrics, and the values of each minute.

use std::time::{Duration, SystemTime};

use cmak_model::{BrokerId, OffsetStorage};
use strum::{IntoStaticStr, VariantArray};

pub const MINUTE: Duration = Duration::from_secs(60);
/// No subject has more metrics.
pub(super) const MAX_METRICS: usize = 5;

/// Minutes since 1970.
pub(super) type Minute = i64;

/// What a series is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SeriesSubject<'a> {
    Cluster,
    Broker(BrokerId),
    Topic(&'a str),
    /// A group as a whole, or on one topic.
    Group {
        store: OffsetStorage,
        id: &'a str,
        topic: Option<&'a str>,
    },
}

/// A minute holds the mean of [`SeriesMetric::Rate`], and the highest reading of any other.
#[derive(Debug, Clone, Copy, PartialEq, Eq, IntoStaticStr)]
#[strum(serialize_all = "camelCase")]
pub enum SeriesMetric {
    #[strum(serialize = "messagesPerSecond")]
    Rate,
    #[strum(serialize = "sizeBytes")]
    Size,
    /// Records.
    Lag,
    /// Partitions; of a broker, its replicas that are out of sync.
    UnderReplicated,
    Offline,
    Leaders,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct SeriesValue {
    pub amount: f64,
    /// False for a sum that lacks a part, which makes it a lower bound.
    pub exact: bool,
}

/// How far back a chart goes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, IntoStaticStr, VariantArray)]
pub enum HistoryRange {
    #[default]
    #[strum(serialize = "1h")]
    Hour,
    #[strum(serialize = "6h")]
    SixHours,
    #[strum(serialize = "24h")]
    Day,
}

/// One subject's metrics, each with a value or a gap for every minute of a range. The last minute is still open.
#[derive(Debug, Clone, PartialEq)]
pub struct TimeSeries {
    /// When the first minute began.
    pub start: SystemTime,
    pub measures: Vec<(SeriesMetric, Vec<Option<SeriesValue>>)>,
    /// What single polls read in the last minutes, oldest first. Not every subject of a large cluster has any.
    pub polls: Vec<PollReading>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct PollReading {
    pub at: SystemTime,
    pub metric: SeriesMetric,
    pub value: SeriesValue,
}

/// A value as it is stored. Zero is a gap, and of two codes the greater is the higher value, or else the exact one.
pub(super) type EncodedValue = u64;

impl SeriesSubject<'_> {
    /// Values are stored in this order, so a new metric goes last.
    pub fn measures(self) -> &'static [SeriesMetric] {
        use super::SeriesMetric::*;
        match self {
            Self::Cluster => &[Rate, Size, Lag, UnderReplicated, Offline],
            Self::Broker(_) => &[Rate, Size, UnderReplicated, Leaders],
            Self::Topic(_) => &[Rate, Size, Lag, UnderReplicated],
            Self::Group { .. } => &[Lag],
        }
    }

    /// Stands for the subject in memory and on disk, so that no list of names is kept. It is stored, and must not change.
    pub(super) fn key(self) -> i64 {
        let fields: [&[u8]; 3] = match self {
            Self::Cluster => [b"cluster", b"", b""],
            Self::Broker(id) => [b"broker", &id.to_be_bytes(), b""],
            Self::Topic(name) => [b"topic", name.as_bytes(), b""],
            Self::Group { store, id, topic } => {
                [store.code().as_bytes(), id.as_bytes(), topic.unwrap_or("").as_bytes()]
            }
        };
        // FNV-1a, with the high half folded in, since a hash table looks at the low bits.
        let step = |hash: u64, &byte: &u8| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
        let hash = fields.iter().fold(0xcbf2_9ce4_8422_2325, |hash, field| step(field.iter().fold(hash, step), &0xff));
        (hash ^ hash >> 32).cast_signed()
    }
}

impl SeriesMetric {
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// "At least nothing" says nothing, and would read as zero, so it is a gap.
    pub(super) fn encode(self, SeriesValue { amount, exact }: SeriesValue) -> EncodedValue {
        let units = ((amount * self.units()).round() as u64).min(1 << 61);
        if amount.is_nan() || units == 0 && !exact {
            return 0;
        }
        if exact { 2 * units + 2 } else { 2 * units + 1 }
    }

    pub(super) fn decode(self, code: EncodedValue) -> Option<SeriesValue> {
        code.checked_sub(1).map(|code| SeriesValue { amount: (code / 2) as f64 / self.units(), exact: code % 2 == 1 })
    }

    fn units(self) -> f64 {
        if self == Self::Rate { 1000.0 } else { 1.0 }
    }
}

impl SeriesValue {
    pub fn exact(amount: f64) -> Self {
        Self { amount, exact: true }
    }
}

impl HistoryRange {
    /// Reads a [`HistoryRange::name`]. None at all means the hour.
    pub fn parse(name: Option<&str>) -> Result<Self, String> {
        let Some(name) = name.filter(|name| !name.is_empty()) else { return Ok(Self::default()) };
        let found = Self::VARIANTS.iter().copied().find(|range| range.name() == name);
        found.ok_or_else(|| format!("it cannot be {name:?}; the choices are: 1h, 6h, 24h"))
    }

    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn minutes(self) -> usize {
        match self {
            Self::Hour => 60,
            Self::SixHours => 360,
            Self::Day => 1440,
        }
    }
}

impl TimeSeries {
    /// Empty if the subject has no such metric.
    pub fn of(&self, metric: SeriesMetric) -> &[Option<SeriesValue>] {
        self.measures.iter().find(|(own, _)| *own == metric).map_or(&[], |(_, values)| values)
    }

    pub fn remove(&mut self, metric: SeriesMetric) {
        self.measures.retain(|(own, _)| *own != metric);
        self.polls.retain(|reading| reading.metric != metric);
    }
}

pub(super) fn minute_of(at: SystemTime) -> Minute {
    (at.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs() / 60).cast_signed()
}

pub(super) fn start_of(minute: Minute) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(60 * minute.max(0).unsigned_abs())
}
