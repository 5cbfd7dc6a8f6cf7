//! The reader's time zone. It holds while a page's request is handled, and everything else is in UTC.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::HeaderMap;
use axum::middleware::Next;
use axum::response::Response;
use jiff::tz::TimeZone;

use super::cookies;
use super::routes::RouteRules;
use crate::app::App;

/// Set by `static/zone.js`.
const COOKIE: &str = "cmak-zone";

tokio::task_local! {
    static ZONE: TimeZone;
}

/// A spawned task does not inherit it.
pub fn current() -> TimeZone {
    ZONE.try_with(TimeZone::clone).unwrap_or(TimeZone::UTC)
}

/// The zone with this IANA name.
pub fn named(name: &str) -> Option<TimeZone> {
    TimeZone::get(name).ok().filter(|zone| !zone.is_unknown())
}

pub fn scope<F: Future>(zone: TimeZone, work: F) -> impl Future<Output = F::Output> {
    ZONE.scope(zone, work)
}

pub fn in_utc<T>(work: impl FnOnce() -> T) -> T {
    ZONE.sync_scope(TimeZone::UTC, work)
}

pub async fn apply_to_pages(State(app): State<Arc<App>>, request: Request, next: Next) -> Response {
    let (parts, body) = request.into_parts();
    // A path without a route is answered by a page too.
    let is_page = RouteRules::of(&parts, &app.settings().http.context).is_none_or(|rules| rules.is_page);
    let zone = if is_page { of_reader(&parts.headers) } else { TimeZone::UTC };
    scope(zone, next.run(Request::from_parts(parts, body))).await
}

fn of_reader(headers: &HeaderMap) -> TimeZone {
    let cookie = cookies::sent(headers).find(|(name, _)| *name == COOKIE);
    cookie.and_then(|(_, name)| named(name)).unwrap_or(TimeZone::UTC)
}

#[cfg(test)]
mod tests {
    use axum::http::{HeaderValue, header};
    use cmak_fuzz::Fuzzer;

    use super::*;

    fn zone_of(cookies: &str) -> Option<TimeZone> {
        let line = HeaderValue::from_bytes(cookies.as_bytes()).ok()?;
        Some(of_reader(&HeaderMap::from_iter([(header::COOKIE, line)])))
    }

    #[test]
    fn a_bad_cookie_means_utc() {
        for (cookies, expected) in [
            ("a=b; cmak-zone=Europe/Berlin", "Europe/Berlin"),
            ("cmak-zone=Etc/GMT+5; cmak-zone=Asia/Tokyo", "Etc/GMT+5"),
            ("other-cmak-zone=Asia/Tokyo", "UTC"),
            ("cmak-zone=", "UTC"),
            ("cmak-zone=Europe/Nowhere", "UTC"),
            ("cmak-zone=Etc/Unknown", "UTC"),
        ] {
            assert_eq!(zone_of(cookies).unwrap().iana_name(), Some(expected), "{cookies}");
        }
    }

    #[tokio::test]
    async fn the_zone_ends_with_its_request_and_stays_out_of_other_tasks() {
        let name = || current().iana_name().unwrap().to_owned();
        let request = async { [in_utc(name), name(), tokio::spawn(async move { name() }).await.unwrap()] };
        assert_eq!(scope(named("Asia/Tokyo").unwrap(), request).await, ["UTC", "Asia/Tokyo", "UTC"]);
        assert_eq!(name(), "UTC");
    }

    #[test]
    fn fuzz_zone_cookies() {
        Fuzzer::new(&["a=b; cmak-zone=Europe/Berlin"]).tokens(&[";", "=", "/", "..", "; cmak-zone="]).text(|text| {
            let Some(zone) = zone_of(text) else { return false };
            let name = zone.iana_name().expect("a zone has a name");
            assert!(name == "UTC" || text.to_ascii_lowercase().contains(&name.to_ascii_lowercase()));
            name != "UTC"
        });
    }
}
