//! What answers a path that has no route. A page's URL with a slash at its end leads to the page.

use std::sync::Arc;

use axum::extract::{OriginalUri, State};
use axum::response::{IntoResponse, Redirect, Response};

use crate::app::App;
use crate::ui::{Page, not_found};
use crate::web::routes::Routes;
use crate::web::urls::Urls;

pub async fn redirect_or_refuse(State(app): State<Arc<App>>, OriginalUri(uri): OriginalUri, page: Page) -> Response {
    let target = page_without_slash(uri.path(), &app.settings().http.context).filter(|_| page.repeatable);
    match (target, uri.query()) {
        (Some(path), Some(query)) => Redirect::permanent(&format!("{path}?{query}")).into_response(),
        (Some(path), None) => Redirect::permanent(&path).into_response(),
        (None, _) => not_found(page).await,
    }
}

/// Every page's pattern starts with a fixed word, so no path that fits one can name another host.
fn page_without_slash(path: &str, context: &str) -> Option<String> {
    let within = path.strip_prefix(context)?.strip_suffix('/')?.trim_end_matches('/');
    if within.is_empty() {
        return Some(Urls::new(context).home());
    }
    Routes::page_patterns().any(|pattern| fits(within, pattern)).then(|| format!("{context}{within}"))
}

fn fits(path: &str, pattern: &str) -> bool {
    let segment_fits =
        |(given, wanted): (&str, &str)| given == wanted || (wanted.starts_with('{') && !given.is_empty());
    path.split('/').count() == pattern.split('/').count() && path.split('/').zip(pattern.split('/')).all(segment_fits)
}

#[cfg(test)]
mod tests {
    use cmak_fuzz::Fuzzer;

    use super::*;

    #[test]
    fn only_pages_lose_their_slash() {
        for (path, context, expected) in [
            ("/clusters/c/topics/", "", Some("/clusters/c/topics")),
            ("/clusters/c/topics/a%2Fb//", "", Some("/clusters/c/topics/a%2Fb")),
            ("//", "", Some("/")),
            ("/k/", "/k", Some("/k")),
            ("/k/alerts/", "/k", Some("/k/alerts")),
            ("/alerts/", "/k", None),
            ("/kalerts/", "/k", None),
            ("/alerts", "", None),
            ("/clusters//topics/", "", None),
            ("/api/status/clusters/", "", None),
            ("/metrics/", "", None),
            ("//other.example/", "", None),
            ("/\\other.example/", "", None),
        ] {
            assert_eq!(page_without_slash(path, context).as_deref(), expected, "{path}");
        }
    }

    #[test]
    fn fuzz_paths() {
        Fuzzer::new(&["/clusters/c/topics/"]).tokens(&["/", "//", "\\", "..", "%2F", "@", ":"]).text(|path| {
            let Some(target) = page_without_slash(path, "") else { return false };
            let rest = target.strip_prefix('/').expect("a path on this host");
            assert!(rest.is_empty() || rest.starts_with(|first: char| first.is_ascii_alphabetic()));
            true
        });
    }
}
