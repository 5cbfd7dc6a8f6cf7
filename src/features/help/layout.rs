//! The frame of every help page: the search and the contents, beside an article.

use askama::Template;
use axum::http::StatusCode;
use axum::response::Response;

use super::files::INDEX_URL;
use crate::ui::{Link, OutcomePage, Page, Shell, render};

#[derive(Template)]
#[template(path = "help/page.html")]
pub struct HelpPage {
    pub shell: Shell,
    /// What the search box holds.
    pub query: String,
    pub contents: Vec<ContentsEntry>,
    /// The anchor of the title, or empty.
    pub anchor: String,
    /// HTML.
    pub article: String,
}

pub struct ContentsEntry {
    pub text: String,
    pub anchor: String,
    pub is_nested: bool,
}

impl HelpPage {
    pub fn new(shell: Shell, article: String) -> Self {
        Self { shell, query: String::new(), contents: Vec::new(), anchor: String::new(), article }
    }

    pub fn respond(&self) -> Response {
        render(StatusCode::OK, self)
    }
}

/// The shell of a page below the manual's index.
pub fn shell_under_index(page: &Page, title: &str) -> Shell {
    page.shell(title).under("Manual", page.urls.path(INDEX_URL))
}

/// Leads on to the two indexes.
pub fn not_found(page: &Page, message: &str) -> Response {
    let links =
        vec![Link::new("Manual", page.urls.path(INDEX_URL)), Link::new("API reference", page.urls.path("/api-docs"))];
    render(StatusCode::NOT_FOUND, &OutcomePage::failure(page.shell("Not Found"), vec![message.to_owned()], links))
}
