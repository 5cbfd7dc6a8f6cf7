//! A table whose search, filter, order and page are all in the URL.

use askama::Template;

use super::{Cell, Link, format};
use crate::web::extract::Params;
use crate::web::list::{DEFAULT_SIZE, Row, Selection, Slice};
use crate::web::pages::context::Page;

/// A table that shares its page with others has a search box only above this many rows.
const SEARCH_FROM: usize = 10;
const PAGE_SIZES: [usize; 3] = [DEFAULT_SIZE, 200, 1000];

#[derive(Default, Template)]
#[template(path = "parts/table.html")]
pub struct Table {
    id: &'static str,
    title: Option<&'static str>,
    note: String,
    headers: Vec<Header>,
    /// Each with a key that lets a refresh tell which row is which.
    rows: Vec<(String, Vec<Cell>)>,
    empty: String,
    search: Option<Search>,
    pager: Option<Pager>,
}

struct Header {
    title: &'static str,
    help: &'static str,
    numeric: bool,
    sort_href: Option<String>,
    /// The value of `aria-sort`.
    sorted: Option<&'static str>,
}

struct Search {
    prefix: String,
    text: String,
    /// Each with its label and whether it is chosen.
    filters: Vec<(&'static str, &'static str, bool)>,
    /// The parameters that a search leaves as they are.
    kept: Vec<(String, String)>,
    clear_href: Option<String>,
    summary: String,
}

struct Pager {
    position: String,
    previous: Option<String>,
    next: Option<String>,
    sizes: Vec<(Link, bool)>,
}

pub struct Builder<'a, R> {
    table: Table,
    rows: Vec<R>,
    view: Option<View<'a>>,
}

/// A table's part of the URL.
struct View<'a> {
    params: &'a Params,
    prefix: String,
    selection: Selection,
}

impl Table {
    /// The page's main list, whose parameters have no prefix. `noun` names one row.
    pub fn main<'a, R: Row>(page: &'a Page, noun: &'static str, rows: impl IntoIterator<Item = R>) -> Builder<'a, R> {
        Builder::selected(page, String::new(), noun, rows)
    }

    /// As [`Table::main`], for a list that is too long to hold, of which the caller has fetched one page.
    pub fn fetched<'a, R: Row>(
        page: &'a Page,
        noun: &'static str,
        selection: Selection,
        slice: Slice<R>,
    ) -> Builder<'a, R> {
        Builder::sliced(page, String::new(), noun, selection, slice)
    }

    /// One of several lists on a page, whose parameters start with `noun.`.
    pub fn section<'a, R: Row>(
        page: &'a Page,
        title: &'static str,
        noun: &'static str,
        rows: impl IntoIterator<Item = R>,
    ) -> Builder<'a, R> {
        Builder::selected(page, format!("{noun}."), noun, rows).title(title)
    }

    /// A few rows, shown whole.
    pub fn plain<'a, R>(title: &'static str, rows: impl IntoIterator<Item = R>) -> Builder<'a, R> {
        let rows: Vec<_> = rows.into_iter().collect();
        let cells = (0..rows.len()).map(|index| (index.to_string(), Vec::new())).collect();
        Builder {
            table: Self { title: Some(title), rows: cells, empty: "None.".to_owned(), ..Self::default() },
            rows,
            view: None,
        }
    }
}

impl<'a, R: Row> Builder<'a, R> {
    fn selected(page: &'a Page, prefix: String, noun: &'static str, rows: impl IntoIterator<Item = R>) -> Self {
        // A link that has gone stale should still open, so complaints are dropped and a page past the end is the last.
        let (mut selection, _) = Selection::parse::<R>(&page.params, &prefix);
        let arranged = selection.arrange(rows);
        selection.page = selection.page.min(arranged.matching.div_ceil(selection.size).max(1));
        let slice = selection.cut(arranged);
        Self::sliced(page, prefix, noun, selection, slice)
    }

    fn sliced(page: &'a Page, prefix: String, noun: &'static str, selection: Selection, slice: Slice<R>) -> Self {
        let pages = slice.matching.div_ceil(selection.size).max(1);
        let narrowed = !selection.search.is_empty() || selection.show.is_some();
        let view = View { params: &page.params, prefix, selection };

        let all = format::count(slice.all, noun);
        let search =
            (narrowed || slice.all > SEARCH_FROM || (view.prefix.is_empty() && slice.all > 0)).then(|| Search {
                prefix: view.prefix.clone(),
                text: view.selection.search.clone(),
                filters: R::filters()
                    .into_iter()
                    .map(|(key, label)| (key, label, view.selection.show == Some(key)))
                    .collect(),
                kept: view.without(&["q", "show", "page"]),
                clear_href: narrowed.then(|| view.href(&["q", "show", "page"], &[])),
                summary: if narrowed { format!("{} of {all}", format::integer(slice.matching)) } else { all },
            });
        let pager = (slice.matching > DEFAULT_SIZE.min(view.selection.size)).then(|| view.pager(pages));
        let empty =
            if narrowed && slice.all > 0 { format!("No {noun} matches.") } else { format!("There is no {noun}.") };
        let rows = slice.rows.iter().map(|row| (row.identity(), Vec::new())).collect();
        Self {
            table: Table { id: noun, rows, empty, search, pager, ..Table::default() },
            rows: slice.rows,
            view: Some(view),
        }
    }
}

impl<R> Builder<'_, R> {
    /// Adds a column. `sort` is one of the row's sorts, or empty.
    pub fn text<C: Into<Cell>>(self, title: &'static str, sort: &'static str, cell: impl Fn(&R) -> C) -> Self {
        self.column(title, sort, false, cell)
    }

    /// As [`Builder::text`], but aligned right, and sorted from the largest first.
    pub fn number<C: Into<Cell>>(self, title: &'static str, sort: &'static str, cell: impl Fn(&R) -> C) -> Self {
        self.column(title, sort, true, cell)
    }

    /// Explains the last column.
    pub fn help(mut self, help: &'static str) -> Self {
        if let Some(header) = self.table.headers.last_mut() {
            header.help = help;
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
        if self.table.search.is_none() {
            self.table.empty = text.into();
        }
        self
    }

    pub fn build(self) -> Table {
        self.table
    }

    fn column<C: Into<Cell>>(
        mut self,
        title: &'static str,
        sort: &'static str,
        numeric: bool,
        cell: impl Fn(&R) -> C,
    ) -> Self {
        let view = self.view.as_ref().filter(|_| !sort.is_empty());
        let descending = view.filter(|view| view.selection.sort == Some(sort)).map(|view| view.selection.descending);
        let order = if descending.map_or(numeric, |now| !now) { "desc" } else { "asc" };
        let sort_href = view.map(|view| view.href(&["sort", "order", "page"], &[("sort", sort), ("order", order)]));
        let sorted = descending.map(|descending| if descending { "descending" } else { "ascending" });
        self.table.headers.push(Header { title, help: "", numeric, sort_href, sorted });
        for (row, (_, cells)) in self.rows.iter().zip(&mut self.table.rows) {
            cells.push(cell(row).into());
        }
        self
    }
}

impl View<'_> {
    fn without(&self, names: &[&str]) -> Vec<(String, String)> {
        let dropped = |key: &str| key.strip_prefix(&self.prefix).is_some_and(|name| names.contains(&name));
        self.params.0.iter().filter(|(key, _)| !dropped(key)).cloned().collect()
    }

    fn href(&self, dropped: &[&str], set: &[(&str, &str)]) -> String {
        let mut query = form_urlencoded::Serializer::for_suffix("?".to_owned(), 1);
        query.extend_pairs(self.without(dropped));
        query.extend_pairs(set.iter().map(|(name, value)| (format!("{}{name}", self.prefix), value)));
        query.finish()
    }

    fn pager(&self, pages: usize) -> Pager {
        let Selection { page, size, .. } = self.selection;
        let to_page = |page: usize| self.href(&["page"], &[("page", &page.to_string())]);
        let to_size =
            |size: usize| Link::new(size.to_string(), self.href(&["page", "size"], &[("size", &size.to_string())]));
        Pager {
            position: format!("Page {} of {}", format::integer(page), format::integer(pages)),
            previous: (page > 1).then(|| to_page(page - 1)),
            next: (page < pages).then(|| to_page(page + 1)),
            sizes: PAGE_SIZES.map(|choice| (to_size(choice), choice == size)).into(),
        }
    }
}
