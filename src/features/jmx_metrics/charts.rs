//! Charts of the JMX readings that are still in memory.

use cmak_model::{CpuLoad, MetricsHistory, MetricsPoint, MetricsScope};

use crate::ui::{AxisMinimum, ChartData, ChartSample, ChartSeries, ChartUnit, Charts, ClusterPage, TimeWindow};

/// In the order of [`MetricsPoint::rates`]. History has a chart of messages too, which it works out from offsets.
const RATES: [(&str, ChartUnit); 3] = [
    ("Messages in, from JMX", ChartUnit::PerSecond),
    ("Bytes in", ChartUnit::BytesPerSecond),
    ("Bytes out", ChartUnit::BytesPerSecond),
];

pub struct MetricsCharts {
    pub charts: Charts,
    /// Set if the URL asks for a range.
    pub zoom_out_href: Option<String>,
}

impl MetricsCharts {
    /// `None` while there is no reading.
    pub fn new(page: &ClusterPage, history: &MetricsHistory, scope: MetricsScope<'_>) -> Option<Self> {
        let entries = history.of(scope);
        let first = entries.iter().find(|(_, point, _)| point.is_some())?.0;
        let chart = |title, note, unit, pick: &dyn Fn(MetricsPoint, CpuLoad) -> Option<f64>| {
            let samples = entries.iter().map(|&(at, point, cpu)| ChartSample {
                at,
                value: point.and_then(|point| pick(point, cpu)),
                complete: point.is_none_or(|point| point.complete),
            });
            let series = vec![ChartSeries { name: String::new(), samples: samples.collect() }];
            ChartData { title, note, unit, minimum: AxisMinimum::Zero, period: history.period, series }
        };
        let mut data = Vec::new();
        for (index, (title, unit)) in RATES.into_iter().enumerate() {
            data.push(chart(title, "one-minute rate", unit, &|point, _| Some(point.rates[index])));
        }
        if let MetricsScope::Broker(_) = scope {
            let count = chart("Message count", "", ChartUnit::Count, &|point, _| Some(point.messages as f64));
            data.extend([
                ChartData { minimum: AxisMinimum::Least, ..count },
                chart("Process CPU", "", ChartUnit::Load, &|_, cpu| cpu.process),
                chart("System CPU", "", ChartUnit::Load, &|_, cpu| cpu.system),
            ]);
        }
        // The page is about more than its charts, so it opens even if the range is wrong.
        let asked = TimeWindow::parse(&page.params, page.now).ok().flatten();
        let window = asked.unwrap_or(TimeWindow { from: first, to: page.now });
        let href = href_without_range(page);
        let zoom_out_href = asked.map(|_| href.clone());
        Some(Self { charts: Charts::new(window, data, &[], href), zoom_out_href })
    }
}

fn href_without_range(page: &ClusterPage) -> String {
    let kept = page.params.0.iter().filter(|(name, _)| !TimeWindow::PARAMETERS.contains(&name.as_str()));
    form_urlencoded::Serializer::for_suffix("?".to_owned(), 1).extend_pairs(kept).finish()
}
