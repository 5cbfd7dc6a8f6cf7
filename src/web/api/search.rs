//! The search over all clusters.

use axum::Json;
use serde::Serialize;
use utoipa::ToSchema;

use super::Reply;
use super::paging::{ListQuery, Page, selection};
use crate::app::Access;
use crate::web::extract::Params;
use crate::web::rows::search::{Haystack, Hit};
use crate::web::urls::Urls;

#[derive(Serialize, ToSchema)]
pub struct SearchResults {
    /// The closest first, unless a sort is asked for.
    results: Vec<SearchResult>,
    page: Page,
    /// Where a name may be missing, in words.
    gaps: Vec<String>,
}

#[derive(Serialize, ToSchema)]
struct SearchResult {
    /// `cluster`, `topic`, `group`, `broker` or `connector`.
    kind: &'static str,
    cluster: String,
    /// For a broker, its id.
    name: String,
    /// A group's type, a broker's address, or a connector's Connect cluster.
    detail: Option<String>,
    /// The path of its page.
    page: String,
}

/// Search the names of clusters, topics, groups, brokers and connectors
#[utoipa::path(get, path = "/search", tag = "clusters",
    params(("near" = Option<String>, Query, description = "The cluster whose names come first among equals"), ListQuery<Hit>),
    responses((status = OK, body = SearchResults)))]
pub async fn search(app: Access, params: Params) -> Reply<SearchResults> {
    let (haystack, selection, urls) =
        (Haystack::of(&app), selection::<Hit<'_>>(&params)?, Urls::new(&app.settings().http.context));
    let hits = haystack.search(&selection, params.get("near"));
    let result = |hit: &Hit<'_>| SearchResult {
        kind: hit.thing.kind(),
        cluster: hit.cluster().to_owned(),
        name: hit.name().to_owned(),
        detail: hit.detail().map(str::to_owned),
        page: hit.url(&urls),
    };
    let results = hits.rows.iter().map(result).collect();
    Ok(Json(SearchResults { results, page: Page::new(&selection, &hits), gaps: haystack.gaps() }))
}
