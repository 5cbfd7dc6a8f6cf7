//! The manual's pages, pictures and downloads.

use askama::Template;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use pulldown_cmark::HeadingLevel;

use super::files::{File, INDEX_URL};
use super::layout::{ContentsEntry, HelpPage, not_found, shell_under_index};
use super::markdown;
use super::outline::{self, Section};
use super::search::{Hit, Query};
use crate::ui::Page;
use crate::web::uploads::download;
use crate::web::urls::Urls;

const MAX_HITS: usize = 30;

#[derive(Template)]
#[template(path = "help/hits.html")]
struct Hits<'a> {
    urls: &'a Urls,
    /// Those that are not shown too.
    count: usize,
    hits: Vec<Hit>,
}

pub async fn index(page: Page) -> Response {
    match page.params.get("q").and_then(Query::new) {
        Some(query) => search(&page, &query),
        None => serve(&page, INDEX_URL),
    }
}

pub async fn show(page: Page) -> Response {
    let name = page.path("page").unwrap_or("");
    serve(&page, &format!("{INDEX_URL}/{}", name.strip_suffix(".md").unwrap_or(name)))
}

fn serve(page: &Page, url: &str) -> Response {
    let Some(file) = File::at(url) else { return not_found(page, "The manual has no such page.") };
    let data: &'static [u8] = &file.data;
    match file.markdown() {
        Some(text) => draw(page, file, text),
        None if file.media_type.starts_with("image/") => {
            ([(header::CONTENT_TYPE, file.media_type.as_str())], data).into_response()
        }
        None => download(&file.media_type, file.name(), data),
    }
}

fn draw(page: &Page, file: &File, text: &str) -> Response {
    let sections = outline::sections(text);
    let title = outline::title(&sections);
    let heading = title.map_or(file.name(), |title| title.heading.as_str());
    let shell = if file.url == INDEX_URL { page.shell(heading) } else { shell_under_index(page, heading) };
    let article = markdown::to_html(text, &|link| file.url_of_link(link).map(|url| page.urls.path(&url)));
    let mut view = HelpPage::new(shell, article);
    view.anchor = title.map(|title| title.anchor.clone()).unwrap_or_default();
    view.contents = sections.iter().filter_map(contents_entry).collect();
    view.respond()
}

fn contents_entry(section: &Section) -> Option<ContentsEntry> {
    matches!(section.level, HeadingLevel::H2 | HeadingLevel::H3).then(|| ContentsEntry {
        text: section.heading.clone(),
        anchor: section.anchor.clone(),
        is_nested: section.level == HeadingLevel::H3,
    })
}

fn search(page: &Page, query: &Query) -> Response {
    let mut hits = query.search_manual();
    let count = hits.len();
    hits.truncate(MAX_HITS);
    let article = Hits { urls: &page.urls, count, hits }.to_string();
    let mut view = HelpPage::new(shell_under_index(page, "Search"), article);
    view.query = query.text.clone();
    view.respond()
}
