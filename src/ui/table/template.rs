//! A table as it is drawn.

use std::borrow::Cow;

use askama::Template;

use super::column_menu::ColumnMenu;
use super::view::{Pager, TableSearch};
use crate::ui::parts::Cell;

#[derive(Default, Template)]
#[template(path = "parts/table.html")]
pub struct Table {
    pub(super) id: &'static str,
    pub(super) title: Option<&'static str>,
    pub(super) note: String,
    pub(super) headers: Vec<ColumnHeader>,
    /// Each with a key that lets a refresh tell which row is which.
    pub(super) rows: Vec<(String, Vec<Cell>)>,
    pub(super) empty: String,
    pub(super) search: Option<TableSearch>,
    pub(super) column_menu: Option<ColumnMenu>,
    pub(super) pager: Option<Pager>,
    pub(super) csv: Option<CsvLink>,
    pub(super) is_stacked: bool,
}

pub struct ColumnHeader {
    /// Empty for a column of actions, which a download leaves out.
    pub title: Cow<'static, str>,
    /// What is drawn in place of the title.
    pub heading: Option<Cell>,
    pub help: &'static str,
    pub numeric: bool,
    pub sort_href: Option<String>,
    /// The value of `aria-sort`.
    pub sorted: Option<&'static str>,
}

pub struct CsvLink {
    pub href: String,
    /// The file's name, if the link holds the file itself.
    pub saved_as: Option<String>,
}
