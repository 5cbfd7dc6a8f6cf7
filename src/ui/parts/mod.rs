//! The pieces that pages are made of. They hold text, never markup, so the templates escape all of it.

mod cell;
mod chart;
pub mod format;
mod name;
mod sheet;
pub mod strip;
pub mod values;

pub use cell::{Cell, Exact, LabeledValue, Span, class};
pub use chart::{AxisMinimum, ChartData, ChartEvent, ChartSample, ChartSeries, ChartUnit, Charts, TimeWindow};
pub use name::MarkedName;
pub use sheet::Sheet;
