//! Which of a list's optional columns are shown.

use super::view::{COLUMNS, TableView};
use crate::ui::page::Page;

pub struct ColumnMenu {
    pub parameter: String,
    /// Where `static/console.js` remembers the choice. It is the same for this list on every cluster.
    pub cookie: String,
    /// The parameters that a choice leaves as they are.
    pub kept: Vec<(String, String)>,
    pub options: Vec<ColumnOption>,
    chosen: Vec<String>,
}

pub struct ColumnOption {
    pub key: String,
    pub title: String,
    pub is_chosen: bool,
    /// The column that orders the list is shown, chosen or not.
    pub is_sorted: bool,
}

impl ColumnMenu {
    /// The URL overrules the cookie, even if it names no column.
    pub fn new(page: &Page, view: &TableView<'_>, noun: &str) -> Self {
        let parameter = format!("{}{COLUMNS}", view.prefix);
        let cookie = cookie_name(&page.route, noun);
        let in_url = page.params.0.iter().filter(|(name, _)| *name == parameter);
        let mut lists: Vec<&str> = in_url.map(|(_, list)| list.as_str()).collect();
        if lists.is_empty() {
            lists.extend(page.cookie(&cookie));
        }
        // A cookie may hold no comma.
        let chosen = lists.into_iter().flat_map(|list| list.split([',', ':'])).map(str::to_owned).collect();
        Self { parameter, cookie, kept: view.without(&[COLUMNS]), options: Vec::new(), chosen }
    }

    /// Adds a column to the menu, and says whether it is shown.
    pub fn offer(&mut self, key: String, title: &str, is_sorted: bool) -> bool {
        let is_chosen = self.chosen.contains(&key);
        self.options.push(ColumnOption { key, title: title.to_owned(), is_chosen, is_sorted });
        is_chosen || is_sorted
    }
}

fn cookie_name(route: &str, noun: &str) -> String {
    let fixed = route.split('/').filter(|part| !["", "clusters"].contains(part) && !part.starts_with('{'));
    let words: Vec<_> = fixed.chain(noun.split(' ')).collect();
    format!("cmak-columns-{}", words.join("-"))
}
