//! The files of `static/`, compiled in.

use std::sync::LazyLock;

use axum::extract::{Path, RawQuery};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use rust_embed::Embed;

use crate::web::routes::{Mount, Routes};

#[derive(Embed)]
#[folder = "static/"]
struct StaticFiles;

/// Changes with any file. Pages put it in each asset's URL, so that browsers may keep assets for good.
pub static VERSION: LazyLock<String> = LazyLock::new(|| {
    let hashes =
        StaticFiles::iter().filter_map(|name| StaticFiles::get(&name)?.metadata.sha256_hash().first_chunk().copied());
    format!("{:08x}", hashes.fold(0, |all, hash| all ^ u32::from_be_bytes(hash)))
});

inventory::submit!(Mount(&[routes]));

fn routes() -> Routes {
    Routes::default().endpoint("/assets/{*file}", get(file)).in_cmak().endpoint("/vassets/{*file}", get(file)).in_cmak()
}

/// A script imports another without the version, so the browser asks each time whether its copy is current.
async fn file(Path(name): Path<String>, RawQuery(version): RawQuery, headers: HeaderMap) -> Response {
    let Some(file) = StaticFiles::get(&name) else { return StatusCode::NOT_FOUND.into_response() };
    let cache = if version.as_ref() == Some(&*VERSION) { "public, max-age=31536000, immutable" } else { "no-cache" };
    let tag = format!("W/\"{}\"", *VERSION);
    let caching = [(header::CACHE_CONTROL, cache), (header::ETAG, tag.as_str())];
    if headers.get(header::IF_NONE_MATCH).is_some_and(|sent| sent.as_bytes() == tag.as_bytes()) {
        return (StatusCode::NOT_MODIFIED, caching).into_response();
    }
    (caching, [(header::CONTENT_TYPE, file.metadata.mimetype())], file.data.clone()).into_response()
}
