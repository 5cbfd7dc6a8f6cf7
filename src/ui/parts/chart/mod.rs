//! Line charts over time, drawn on the server. Where nothing is known the line breaks; it never drops to zero.

mod data;
mod events;
mod line;
mod plot;
mod time_axis;
mod value_axis;
mod window;

use std::time::Duration;

use askama::Template;
pub use data::{ChartData, ChartSample, ChartSeries};
pub use events::ChartEvent;
use plot::Chart;
use time_axis::TimeAxis;
pub use value_axis::{AxisMinimum, ChartUnit};
pub use window::TimeWindow;

use super::format;

/// Readings that begin this much later than was asked for get a remark.
const LATE_START: Duration = Duration::from_secs(120);

/// Charts that share a time axis, which begins with their first reading.
#[derive(Template)]
#[template(path = "parts/charts.html")]
pub struct Charts {
    charts: Vec<Chart>,
    axis: TimeAxis,
    /// Where a dragged range leads, once `static/charts.js` has added `from` and `to`.
    zoom_url: String,
    /// Each with its second since 1970.
    events: Vec<(i64, String)>,
    note: String,
}

impl Charts {
    pub fn new(window: TimeWindow, mut data: Vec<ChartData>, events: &[ChartEvent], zoom_url: String) -> Self {
        for chart in &mut data {
            chart.keep_within(window);
        }
        let first = data.iter().filter_map(ChartData::first_known).min().unwrap_or(window.from);
        let axis = TimeAxis::new(first, window.to);
        let marks = events::marks(events, &axis);
        let charts: Vec<_> = data.into_iter().map(|chart| Chart::new(chart, &axis, &marks)).collect();

        let late_start = format!("Nothing is known before {}.", format::time(first));
        let remarks = [
            (first > window.from + LATE_START, late_start.as_str()),
            (charts.iter().any(|chart| chart.is_merged), "A point is the highest of several readings."),
            (charts.iter().any(Chart::has_gaps), "Grey is unknown."),
            (charts.iter().any(Chart::has_lower_bounds), "A dotted line means at least this much."),
            (!marks.is_empty(), "Upright lines are the timeline's events."),
        ];
        let mut note = format!("Times are in {}.", format::zone(window.to));
        for (_, remark) in remarks.iter().filter(|(applies, _)| *applies) {
            note.push(' ');
            note.push_str(remark);
        }
        let events = marks.into_iter().map(|mark| (time_axis::second_of(mark.at), mark.text)).collect();
        Self { charts, axis, zoom_url, events, note }
    }
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    fn at(minute: u32) -> SystemTime {
        SystemTime::UNIX_EPOCH + MINUTE * minute
    }

    fn draw(minutes: u32, series: usize, value: impl Fn(u32, usize) -> Option<f64>) -> String {
        let series = (0..series).map(|index| {
            let sample = |minute| ChartSample { at: at(minute), value: value(minute, index), complete: true };
            ChartSeries { name: format!("broker {index}"), samples: (0..minutes).map(sample).collect() }
        });
        let data = ChartData {
            title: "Lag",
            note: "",
            unit: ChartUnit::Count,
            minimum: AxisMinimum::Zero,
            period: MINUTE,
            series: series.collect(),
        };
        let window = TimeWindow { from: at(0), to: at(minutes) };
        Charts::new(window, vec![data], &[], String::new()).render().unwrap()
    }

    #[test]
    fn one_reading_fills_the_chart_and_none_says_so() {
        let young = draw(60, 1, |minute, _| (minute == 59).then_some(4.0));
        assert!(young.contains(r#"d="M0 0h.1H1000""#) && !young.contains("Grey"), "{young}");
        assert!(young.contains("Nothing is known before 1970-01-01 00:59:00 UTC."), "{young}");
        assert!(draw(60, 1, |_, _| None).contains("No readings."));
    }

    #[test]
    fn a_broker_without_readings_is_not_among_the_lowest() {
        let html = draw(60, 12, |minute, index| match index {
            0 => None,
            5 => (minute == 59).then_some(50.0),
            _ => Some(index as f64),
        });
        assert!(html.contains("the 6 highest and 2 lowest of 11; no readings for 1 of 12"), "{html}");
        let is_drawn = [0, 1, 2, 5, 6].map(|id| html.contains(&format!("\"broker {id}\"")));
        assert_eq!(is_drawn, [false, true, true, true, false]);
    }

    #[test]
    fn a_day_of_many_brokers_stays_small_and_keeps_the_extremes() {
        let html = draw(1440, 60, |minute, index| Some((index * 10_000 + minute as usize) as f64));
        assert!(html.len() < 9000, "{}", html.len());
        assert!(html.contains("the 6 highest and 2 lowest of 60"), "{html}");
        assert_eq!([0, 30, 59].map(|id| html.contains(&format!("\"broker {id}\""))), [true, false, true]);
    }
}
