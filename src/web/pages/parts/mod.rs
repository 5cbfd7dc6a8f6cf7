//! The pieces that pages are made of. They hold text, never markup, so the templates escape all of it.

mod cell;
mod chart;
pub mod format;
mod shell;
pub mod standing;
mod table;
mod tables_page;
pub mod values;

pub use cell::{Cell, Fact, Span};
pub use chart::{Chart, Floor, Sample};
pub use shell::{Link, Notice, Shell, Tab};
pub use table::{Builder, Table};
pub use tables_page::TablesPage;

use crate::model::Level;

/// The CSS class that gives a level its colour and its shape.
fn class(level: Level) -> &'static str {
    match level {
        Level::Fine => "fine",
        Level::Notice => "notice",
        Level::Warning => "warning",
        Level::Critical => "critical",
    }
}
