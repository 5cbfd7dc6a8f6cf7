//! What pages are made of: the shell, tables, forms and charts.

mod download;
pub mod forms;
mod jobs;
mod once;
mod outcome;
mod page;
pub mod parts;
mod render;
pub mod shell;
mod subject_findings;
mod submission;
mod tab;
mod table;

pub use download::serve_csv;
pub use forms::baseline::describe_change;
pub use forms::{BaselineValues, Form, PICK, chosen_brokers, chosen_topics, new_preview_notice, number};
pub use jobs::{JobSource, RunningJob};
pub use once::{IdempotencyState, act_once};
pub use outcome::{OutcomePage, applied, done};
pub use page::{BrokerInPath, ClusterPage, Page, not_found};
pub use parts::{
    AxisMinimum, Cell, ChartData, ChartEvent, ChartSample, ChartSeries, ChartUnit, Charts, Exact, LabeledValue, Span,
    TimeWindow, class,
};
pub use render::render;
pub use shell::{Link, Notice, Shell, View};
pub use subject_findings::findings_about;
pub use tab::{Tab, TabGroup};
pub use table::{Table, TableBuilder, TablesPage};
