//! The pieces that pages are made of. They hold text, never markup, so the templates escape all of it.

mod cell;
mod chart;
pub mod format;
mod sheet;
mod shell;
pub mod standing;
pub mod strip;
mod table;
mod table_view;
mod tables_page;
pub mod values;

pub use cell::{Cell, Exact, Fact, Span};
pub use chart::{Chart, Floor, Sample};
pub use sheet::Sheet;
pub use shell::{Link, Notice, Shell, Tab};
pub use table::{Builder, Table};
pub use tables_page::TablesPage;

use crate::model::Level;

/// The CSS class that gives a level its colour and its shape.
pub fn class(level: Level) -> &'static str {
    match level {
        Level::Fine => "fine",
        Level::Notice => "notice",
        Level::Warning => "warning",
        Level::Critical => "critical",
    }
}
