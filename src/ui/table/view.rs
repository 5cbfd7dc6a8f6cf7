//! A table's part of the URL, and the controls that change it.

use crate::ui::parts::format;
use crate::ui::shell::Link;
use crate::web::extract::QueryParams;
use crate::web::list::{DEFAULT_SIZE, ListSelection, ListSlice, Row};

/// A table that shares its page with others has a search box only above this many rows.
const SEARCH_FROM: usize = 10;
const PAGE_SIZES: [usize; 3] = [DEFAULT_SIZE, 200, 1000];
/// The parameters that choose which rows match, and the one that they make obsolete.
const NARROWING: [&str; 3] = ["q", "show", "page"];
pub const COLUMNS: &str = "columns";

pub struct TableView<'a> {
    pub params: &'a QueryParams,
    /// What its parameters start with.
    pub prefix: String,
    pub selection: ListSelection,
}

pub struct TableSearch {
    pub prefix: String,
    pub text: String,
    /// Each with its label and whether it is chosen.
    pub filters: Vec<(&'static str, &'static str, bool)>,
    /// The parameters that a search leaves as they are.
    pub kept: Vec<(String, String)>,
    pub clear_href: Option<String>,
    pub summary: String,
}

pub struct Pager {
    pub position: String,
    pub previous: Option<String>,
    pub next: Option<String>,
    pub sizes: Vec<(Link, bool)>,
}

impl TableView<'_> {
    pub fn is_narrowed(&self) -> bool {
        !self.selection.search.is_empty() || self.selection.show.is_some()
    }

    pub fn search<R: Row>(&self, noun: &str, slice: &ListSlice<R>) -> Option<TableSearch> {
        let narrowed = self.is_narrowed();
        let all = format::count(slice.all, noun);
        let chosen = |(key, label)| (key, label, self.selection.show == Some(key));
        (narrowed || slice.all > SEARCH_FROM || (self.prefix.is_empty() && slice.all > 0)).then(|| TableSearch {
            prefix: self.prefix.clone(),
            text: self.selection.search.clone(),
            filters: R::filters().into_iter().map(chosen).collect(),
            kept: self.without(&NARROWING),
            clear_href: narrowed.then(|| self.href(&NARROWING, &[])),
            summary: if narrowed || slice.matching < slice.all {
                format!("{} of {all}", format::integer(slice.matching))
            } else {
                all
            },
        })
    }

    pub fn pager(&self, matching: usize) -> Option<Pager> {
        let ListSelection { page, size, .. } = self.selection;
        let pages = matching.div_ceil(size);
        let to_page = |page: usize| self.href(&["page"], &[("page", &page.to_string())]);
        let to_size =
            |size: usize| Link::new(size.to_string(), self.href(&["page", "size"], &[("size", &size.to_string())]));
        (matching > DEFAULT_SIZE.min(size)).then(|| Pager {
            position: format!("Page {} of {}", format::integer(page), format::integer(pages)),
            previous: (page > 1).then(|| to_page(page - 1)),
            next: (page < pages).then(|| to_page(page + 1)),
            sizes: PAGE_SIZES.map(|choice| (to_size(choice), choice == size)).into(),
        })
    }

    pub fn href(&self, dropped: &[&str], set: &[(&str, &str)]) -> String {
        let mut query = form_urlencoded::Serializer::for_suffix("?".to_owned(), 1);
        query.extend_pairs(self.without(dropped));
        query.extend_pairs(set.iter().map(|(name, value)| (format!("{}{name}", self.prefix), value)));
        query.finish()
    }

    /// Leaves out what does not choose or order the rows, since a download refuses a wrong value that the page ignores.
    pub fn download_params(&self) -> QueryParams {
        let mut unused = vec!["page", "size", COLUMNS];
        unused.extend(self.selection.show.is_none().then_some("show"));
        unused.extend(self.selection.sort.is_none().then_some("sort"));
        unused.extend((!self.selection.descending).then_some("order"));
        QueryParams(self.without(&unused))
    }

    pub fn without(&self, names: &[&str]) -> Vec<(String, String)> {
        let dropped = |key: &str| key.strip_prefix(&self.prefix).is_some_and(|name| names.contains(&name));
        self.params.0.iter().filter(|(key, _)| !dropped(key)).cloned().collect()
    }
}
