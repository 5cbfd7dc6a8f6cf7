//! A table whose search, filter, order, columns and page are all in the URL, and which can be downloaded.

use std::borrow::Cow;

use super::column_menu::ColumnMenu;
use super::template::{ColumnHeader, CsvLink, Table};
use super::view::TableView;
use crate::ui::download;
use crate::ui::download::CsvDownload;
use crate::ui::page::Page;
use crate::ui::parts::{Cell, Sheet, Span};
use crate::web::column::{Column, Columns};
use crate::web::list::{ListSelection, ListSlice, Row};
use crate::web::uploads::{CSV, file_name};
use crate::web::urls::encode;
use crate::web::zone;

/// More than any list has, and still a number that SQLite takes.
const ALL_ROWS: usize = i32::MAX as usize;

pub struct TableBuilder<'a, R> {
    page: &'a Page,
    table: Table,
    rows: Vec<R>,
    view: Option<TableView<'a>>,
    /// Before any filter.
    has_rows: bool,
    /// What names it in a request for a download. `None` if it offers none.
    key: Option<String>,
    /// Filled instead of the table if it is being downloaded, and beside it if its page cannot be loaded again.
    sheet: Option<Sheet>,
    /// Set within [`TableBuilder::optional`].
    adds_optional: bool,
    is_last_column_shown: bool,
}

impl Table {
    /// The page's main list, whose parameters have no prefix. `noun` names one row.
    pub fn main<'a, R: Row>(
        page: &'a Page,
        noun: &'static str,
        rows: impl IntoIterator<Item = R>,
    ) -> TableBuilder<'a, R> {
        TableBuilder::selected(page, String::new(), noun, rows)
    }

    /// As [`Table::main`], for a list of which the caller has fetched the part that [`Table::to_fetch`] names.
    pub fn fetched<'a, R: Row>(
        page: &'a Page,
        noun: &'static str,
        selection: ListSelection,
        slice: ListSlice<R>,
    ) -> TableBuilder<'a, R> {
        TableBuilder::sliced(page, String::new(), noun, selection, slice)
    }

    /// `selection`, or all of its pages if the list is being downloaded.
    pub fn to_fetch(page: &Page, noun: &str, selection: ListSelection) -> ListSelection {
        if download_of(page, &key(noun)).is_some() {
            ListSelection { page: 1, size: ALL_ROWS, ..selection }
        } else {
            selection
        }
    }

    /// One of several lists on a page, whose parameters start with `noun.`.
    pub fn section<'a, R: Row>(
        page: &'a Page,
        title: &'static str,
        noun: &'static str,
        rows: impl IntoIterator<Item = R>,
    ) -> TableBuilder<'a, R> {
        TableBuilder::selected(page, format!("{noun}."), noun, rows).title(title)
    }

    /// A few rows, shown whole.
    pub fn plain<'a, R>(page: &'a Page, title: &'static str, rows: impl IntoIterator<Item = R>) -> TableBuilder<'a, R> {
        let table = Self { title: Some(title), empty: "None.".to_owned(), ..Self::default() };
        TableBuilder::new(page, key(title), table, rows.into_iter().collect(), |index, _| index.to_string())
    }
}

impl<'a, R: Row> TableBuilder<'a, R> {
    fn selected(page: &'a Page, prefix: String, noun: &'static str, rows: impl IntoIterator<Item = R>) -> Self {
        // A link that has gone stale should still open, so only a download heeds the complaints.
        let mut selection = Table::to_fetch(page, noun, ListSelection::parse::<R>(&page.params, &prefix).0);
        let slice = selection.apply_nearest(rows);
        Self::sliced(page, prefix, noun, selection, slice)
    }

    fn sliced(
        page: &'a Page,
        prefix: String,
        noun: &'static str,
        selection: ListSelection,
        slice: ListSlice<R>,
    ) -> Self {
        if let Some(download) = download_of(page, &key(noun)) {
            download.complain(ListSelection::parse::<R>(&page.params, &prefix).1);
        }
        let view = TableView { params: &page.params, prefix, selection };
        let search = view.search(noun, &slice);
        let pager = view.pager(slice.matching);
        let empty = if (view.is_narrowed() || slice.matching == 0) && slice.all > 0 {
            format!("No {noun} matches.")
        } else {
            format!("There is no {noun}.")
        };
        let table = Table { id: noun, empty, search, pager, ..Table::default() };
        Self {
            view: Some(view),
            has_rows: slice.all > 0,
            ..Self::new(page, key(noun), table, slice.rows, |_, row| row.identity())
        }
    }
}

impl<R: Columns> TableBuilder<'_, R> {
    /// Adds one of the list's columns, which shows its value.
    pub fn column(self, column: Column<R::Source>) -> Self {
        self.styled(column, |span| span)
    }

    /// As [`TableBuilder::column`], with a look for the value.
    pub fn styled(self, column: Column<R::Source>, style: impl Fn(Span) -> Span) -> Self {
        let value = column.value;
        self.drawn(column, |row| style(value(row.source()).into()))
    }

    /// Adds one of the list's columns, with a cell that says more than the value: links, badges, bounds or remarks.
    pub fn drawn<C: Into<Cell>>(self, column: Column<R::Source>, cell: impl Fn(&R) -> C) -> Self {
        self.add(column.title.into(), Some(column.key), column.numeric, &|row| cell(row).into()).help(column.help)
    }
}

impl<'a, R> TableBuilder<'a, R> {
    fn new(
        page: &'a Page,
        key: String,
        mut table: Table,
        rows: Vec<R>,
        identity: impl Fn(usize, &R) -> String,
    ) -> Self {
        let is_downloaded = download_of(page, &key).is_some();
        if !is_downloaded {
            table.rows = rows.iter().enumerate().map(|(index, row)| (identity(index, row), Vec::new())).collect();
        }
        let sheet = (is_downloaded || !page.repeatable && table.pager.is_none()).then(|| Sheet::new(rows.len()));
        Self {
            page,
            table,
            has_rows: !rows.is_empty(),
            rows,
            view: None,
            key: Some(key),
            sheet,
            adds_optional: false,
            is_last_column_shown: false,
        }
    }

    /// Adds a column that only the page has, and by which the list cannot be sorted.
    pub fn text<C: Into<Cell>>(self, title: impl Into<Cow<'static, str>>, cell: impl Fn(&R) -> C) -> Self {
        self.add(title.into(), None, false, &|row| cell(row).into())
    }

    /// As [`TableBuilder::text`], but aligned right.
    pub fn number<C: Into<Cell>>(self, title: &'static str, cell: impl Fn(&R) -> C) -> Self {
        self.add(title.into(), None, true, &|row| cell(row).into())
    }

    /// The columns that `add` adds are hidden until the reader chooses them, and their cells are not made meanwhile.
    /// A table that cannot be loaded again with another choice shows them all.
    pub fn optional(mut self, add: impl FnOnce(Self) -> Self) -> Self {
        if self.table.column_menu.is_none() && self.page.repeatable {
            self.table.column_menu = self.view.as_ref().map(|view| ColumnMenu::new(self.page, view, self.table.id));
        }
        Self { adds_optional: false, ..add(Self { adds_optional: true, ..self }) }
    }

    /// On a phone each row becomes a block of labelled values, in place of scrolling sideways.
    pub fn stacked(mut self) -> Self {
        self.table.is_stacked = true;
        self
    }

    /// Explains the last column.
    pub fn help(mut self, help: &'static str) -> Self {
        if let Some(header) = self.last_header() {
            header.help = help;
        }
        self
    }

    /// Heads the last column with more than its title.
    pub fn headed(mut self, heading: Cell) -> Self {
        if let Some(header) = self.last_header() {
            header.heading = Some(heading);
        }
        self
    }

    pub fn title(mut self, title: &'static str) -> Self {
        self.table.title = Some(title);
        self
    }

    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.table.note = note.into();
        self
    }

    /// What to say when there are no rows at all, as opposed to none that match.
    pub fn empty(mut self, text: impl Into<String>) -> Self {
        if !self.has_rows {
            self.table.empty = text.into();
        }
        self
    }

    /// For a list whose page has a fuller download.
    pub fn without_download(self) -> Self {
        Self { key: None, ..self }
    }

    pub fn build(self) -> Table {
        let Self { page, mut table, key, sheet, has_rows, view, .. } = self;
        let Some(key) = key else { return table };
        table.csv = match (download_of(page, &key), sheet) {
            (Some(download), Some(sheet)) => {
                // The same words tell of a list that is empty and of one that could not be read.
                download.fill(if has_rows { Ok(sheet) } else { Err(table.empty.clone()) });
                None
            }
            _ if table.rows.is_empty() => None,
            (_, Some(sheet)) => sheet.to_csv(&[]).ok().map(|csv| CsvLink {
                href: format!("data:{},{}", CSV.replace(' ', ""), encode(&csv)),
                saved_as: Some(format!("{key}.csv")),
            }),
            _ => page.repeatable.then(|| {
                let params = view.map_or_else(|| page.params.clone(), |view| view.download_params());
                CsvLink { href: download::href(&params, &key), saved_as: None }
            }),
        };
        table
    }

    fn add(
        mut self,
        title: Cow<'static, str>,
        sort: Option<&'static str>,
        numeric: bool,
        cell: &dyn Fn(&R) -> Cell,
    ) -> Self {
        if let Some(sheet) = self.sheet.as_mut().filter(|_| !title.is_empty()) {
            zone::in_utc(|| sheet.add(&title, numeric, &mut self.rows.iter().map(cell)));
        }
        let is_sorted = sort.is_some() && self.view.as_ref().is_some_and(|view| view.selection.sort == sort);
        self.is_last_column_shown = match &mut self.table.column_menu {
            Some(menu) if self.adds_optional => {
                menu.offer(sort.map_or_else(|| key(&title), str::to_owned), &title, is_sorted)
            }
            _ => true,
        };
        if !self.is_last_column_shown {
            return self;
        }
        let mut sort_href = None;
        let mut sorted = None;
        if let (Some(view), Some(sort)) = (&self.view, sort) {
            let next_descends = if is_sorted { !view.selection.descending } else { numeric };
            let order = if next_descends { "desc" } else { "asc" };
            sort_href = Some(view.href(&["sort", "order", "page"], &[("sort", sort), ("order", order)]));
            sorted = is_sorted.then_some(if view.selection.descending { "descending" } else { "ascending" });
        }
        self.table.headers.push(ColumnHeader { title, heading: None, help: "", numeric, sort_href, sorted });
        for (row, (_, cells)) in self.rows.iter().zip(&mut self.table.rows) {
            cells.push(cell(row));
        }
        self
    }

    fn last_header(&mut self) -> Option<&mut ColumnHeader> {
        if self.is_last_column_shown { self.table.headers.last_mut() } else { None }
    }
}

fn key(name: &str) -> String {
    file_name(&name.to_lowercase().replace(' ', "-"))
}

fn download_of<'a>(page: &'a Page, key: &str) -> Option<&'a CsvDownload> {
    page.download.as_ref().filter(|download| download.is_of(key))
}
