//! A chart for each of a subject's measures.

use crate::app::Charted;
use crate::monitor::history::{MINUTE, Measure, Range, Series, Value};
use crate::web::pages::parts::{Chart, Floor, Sample, format};

/// `in_full` adds the strips that tell each value, which take most of a chart's bytes.
pub fn draw(of: &Charted, series: &Series, in_full: bool) -> Vec<Chart> {
    let chart = |(measure, values): &(Measure, Vec<Option<Value>>)| {
        // The minute under way may not have had its poll yet, which is no gap.
        let values = values.strip_suffix(&[None]).unwrap_or(values);
        let sample = |(value, minute): (&Option<Value>, u32)| Sample {
            at: series.start + MINUTE * minute,
            value: value.map(|value| value.amount),
            complete: value.is_none_or(|value| value.exact),
        };
        let samples: Vec<_> = values.iter().zip(0..).map(sample).collect();
        let (title, note) = names(of, *measure);
        let words = |amount| words(*measure, amount);
        let draw = if in_full { Chart::new } else { Chart::outline };
        draw(title, &samples, MINUTE, Floor::Zero, &words).noted(note)
    };
    series.measures.iter().map(chart).collect()
}

pub fn note(range: Range) -> String {
    match Chart::samples_in_a_point(range.minutes()) {
        1 => "A point is a minute's mean rate, or its highest reading. Grey is unknown.".to_owned(),
        minutes => format!("A point is the highest of {minutes} minutes. Grey is unknown."),
    }
}

fn names(of: &Charted, measure: Measure) -> (&'static str, &'static str) {
    match (measure, of) {
        (Measure::Rate, Charted::Broker(_)) => ("Messages in", "to the partitions that it leads"),
        (Measure::Rate, _) => ("Messages in", ""),
        (Measure::Size, Charted::Topic(_)) => ("Size", "the leaders' replicas"),
        (Measure::Size, _) => ("On disk", "all replicas"),
        (Measure::Lag, Charted::Cluster) => ("Lag", "all groups together"),
        (Measure::Lag, Charted::Topic(_)) => ("Lag", "of the group furthest behind"),
        (Measure::Lag, _) => ("Lag", "records"),
        (Measure::UnderReplicated, Charted::Broker(_)) => ("Out of sync", "replicas"),
        (Measure::UnderReplicated, _) => ("Under-replicated", "partitions"),
        (Measure::Offline, _) => ("Offline", "partitions"),
        (Measure::Leaders, _) => ("Leaders", "partitions"),
    }
}

fn words(measure: Measure, amount: f64) -> String {
    match measure {
        Measure::Rate => format!("{}/s", format::rate(amount)),
        Measure::Size => format::bytes(amount as u64),
        _ => format::integer(amount as u64),
    }
}
