//! One chart: its axes, lines, marks and legend.

use std::fmt::Write;

use askama::Template;

use super::data::{ChartData, ChartSeries};
use super::events::ChartEvent;
use super::line::{self, Layout, Line};
use super::time_axis::{TimeAxis, TimeTick, WIDTH, second_of};
use super::value_axis::{AxisMinimum, HEIGHT, ValueAxis};

/// These keep a page of charts small.
const MAX_POINTS_OF_A_LINE: usize = 120;
const MAX_POINTS_OF_A_CHART: usize = 300;

#[derive(Template)]
#[template(path = "parts/chart.html")]
pub struct Chart {
    title: &'static str,
    note: String,
    /// Empty if there is no reading.
    lines: Vec<Line>,
    has_legend: bool,
    /// Whether a point stands for several samples.
    pub is_merged: bool,
    /// The seconds from the start of the axis to the first point, and from each point to the next.
    steps: String,
    value_ticks: Vec<(u32, String)>,
    time_ticks: Vec<TimeTick>,
    /// The paths that lie behind the lines, each with its class.
    backdrop: Vec<(&'static str, String)>,
}

impl Chart {
    pub fn new(mut data: ChartData, times: &TimeAxis, marks: &[ChartEvent]) -> Self {
        data.fit(times.window);
        let note = data.keep_extremes().unwrap_or_else(|| data.note.to_owned());
        if data.first_known().is_none() {
            data.series.clear();
        }
        let known = || data.series.iter().flat_map(ChartSeries::values);
        let least = known().reduce(f64::min).filter(|_| data.minimum == AxisMinimum::Least).unwrap_or(0.0);
        let values = ValueAxis::new(least, known().fold(least, f64::max), data.unit);

        let samples = data.series.first().map_or(&[][..], |series| series.samples.as_slice());
        let most_points = MAX_POINTS_OF_A_LINE.min(MAX_POINTS_OF_A_CHART / data.series.len().max(1));
        let points = line::points(samples.len(), most_points);
        let layout = Layout { times, values: &values, points: &points };
        let steps = points.iter().scan(times.first_second(), |before, indexes| {
            let second = second_of(samples[indexes.start].at);
            Some((second - std::mem::replace(before, second)).to_string())
        });

        let value_ticks = values.ticks();
        let time_ticks = times.ticks();
        let marks_of = |is_fault: bool| {
            upright_lines(marks.iter().filter(|mark| mark.is_fault == is_fault).map(|mark| times.x(mark.at)))
        };
        let mut backdrop = vec![
            ("gap", line::gaps(&data.series, &layout)),
            ("grid", grid(&value_ticks, &time_ticks)),
            ("event", marks_of(false)),
            ("event fault", marks_of(true)),
        ];
        backdrop.retain(|(_, path)| !path.is_empty());
        Self {
            title: data.title,
            note,
            lines: data.series.iter().map(|series| Line::new(series, data.unit, &layout)).collect(),
            has_legend: data.series.iter().any(|series| !series.name.is_empty()),
            is_merged: points.len() < samples.len(),
            steps: line::packed(steps),
            value_ticks,
            time_ticks,
            backdrop,
        }
    }

    pub fn has_gaps(&self) -> bool {
        self.backdrop.iter().any(|(class, _)| *class == "gap")
    }

    pub fn has_lower_bounds(&self) -> bool {
        self.lines.iter().any(|line| !line.at_least.is_empty())
    }
}

fn grid(value_ticks: &[(u32, String)], time_ticks: &[TimeTick]) -> String {
    value_ticks.iter().fold(upright_lines(time_ticks.iter().map(|tick| tick.x)), |mut path, (y, _)| {
        let _ = write!(path, "M0 {y}H{WIDTH}");
        path
    })
}

fn upright_lines(places: impl Iterator<Item = u32>) -> String {
    places.fold(String::new(), |mut path, x| {
        let _ = write!(path, "M{x} 0V{HEIGHT}");
        path
    })
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, SystemTime};

    use super::*;
    use crate::ui::parts::chart::{ChartSample, ChartUnit};

    /// Each sample is a minute, a value, and whether that is whole.
    fn draw(samples: impl IntoIterator<Item = (u32, Option<i32>, bool)>, last_minute: u32) -> Chart {
        let period = Duration::from_secs(60);
        let at = |minute: u32| SystemTime::UNIX_EPOCH + period * minute;
        let samples = samples.into_iter().map(|(minute, value, complete)| ChartSample {
            at: at(minute),
            value: value.map(f64::from),
            complete,
        });
        let series = vec![ChartSeries { name: String::new(), samples: samples.collect() }];
        let data =
            ChartData { title: "", note: "", unit: ChartUnit::Count, minimum: AxisMinimum::Zero, period, series };
        Chart::new(data, &TimeAxis::new(at(0), at(last_minute)), &[])
    }

    #[test]
    fn the_line_breaks_at_failures_pauses_and_partial_sums() {
        let before_pause = [(0, Some(0), true), (1, Some(4), true), (2, None, true), (3, Some(2), true)];
        let after_pause = [(7, Some(2), true), (8, Some(1), false), (9, Some(1), false)];
        let chart = draw(before_pause.into_iter().chain(after_pause), 10);
        assert_eq!(chart.lines[0].exact, "M0 200h.1L100 0M300 100h.1M700 100h.1");
        assert_eq!(chart.lines[0].at_least, "M800 150h.1H900H1000");
        assert_eq!(chart.lines[0].values, "0|4|unknown|2|unknown||2|≥ 1|");
        assert_eq!(chart.steps, "0|60||||120|60||");
        assert_eq!(chart.backdrop[0].1, "M200 0v200H300V0zM400 0v200H700V0z");
    }

    #[test]
    fn an_old_reading_is_not_carried_to_the_end() {
        let chart = draw([(0, Some(4), true)], 10);
        assert_eq!((&*chart.lines[0].exact, &*chart.lines[0].latest), ("M0 0h.1", "unknown"));
    }

    #[test]
    fn a_spike_and_a_gap_of_one_minute_show_wherever_they_lie_in_a_day() {
        for odd in (12..1428).step_by(7) {
            let day =
                |value| draw((0..1440).map(|minute| (minute, if minute == odd { value } else { Some(1) }, true)), 1440);
            let spike = day(Some(40));
            assert_eq!(
                (spike.lines[0].exact.matches(" 0").count(), spike.lines[0].values.matches("40").count()),
                (1, 1)
            );
            let gap = day(None);
            assert_eq!(
                (gap.lines[0].exact.matches('M').count(), gap.backdrop[0].1.matches('M').count()),
                (2, 1),
                "{odd}"
            );
        }
    }
}
