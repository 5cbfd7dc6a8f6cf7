//! How a feature gives its routes to the server, and says what each needs besides a role.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use axum::extract::MatchedPath;
use axum::http::request::Parts;
use axum::routing::MethodRouter;
use cmak_model::Feature;
use utoipa_axum::router::UtoipaMethodRouter;

use crate::app::App;

pub const API_PREFIX: &str = "/api/v1";

/// By route pattern, without the context path.
static RULES: LazyLock<BTreeMap<String, RouteRules>> = LazyLock::new(|| {
    let mut all = BTreeMap::<_, RouteRules>::new();
    // Two features may serve different methods of one pattern.
    for (pattern, rules) in Routes::of_all_features().rules {
        let merged = all.entry(pattern).or_default();
        merged.to_read = merged.to_read.or(rules.to_read);
        merged.to_write = merged.to_write.or(rules.to_write);
        merged.is_in_cmak |= rules.is_in_cmak;
        merged.is_page |= rules.is_page;
    }
    all
});

/// A feature's routes. Its `mod.rs` submits this, and [`Routes::of_all_features`] collects it.
pub struct Mount(pub &'static [fn() -> Routes]);

inventory::collect!(Mount);

#[derive(Default)]
pub struct Routes {
    /// Each with its path.
    pub pages: Vec<(String, MethodRouter<Arc<App>>)>,
    /// As the pages, but without CSV downloads and the guard against a form that is sent twice.
    pub endpoints: Vec<(String, MethodRouter<Arc<App>>)>,
    /// Under [`API_PREFIX`]. Each makes both its route and its part of the OpenAPI document.
    pub api: Vec<UtoipaMethodRouter<Arc<App>>>,
    /// Each with its pattern, in the order in which the routes were added.
    rules: Vec<(String, RouteRules)>,
}

/// What holds for all methods of one route pattern.
#[derive(Clone, Copy, Default)]
pub struct RouteRules {
    to_read: Option<Feature>,
    to_write: Option<Feature>,
    /// Whether it serves no more than CMAK does. Without roles, no other route can be excluded from the login.
    pub is_in_cmak: bool,
    pub is_page: bool,
}

impl Routes {
    pub fn of_all_features() -> Self {
        let mut all = Self::default();
        for make_routes in inventory::iter::<Mount>.into_iter().flat_map(|mount| mount.0) {
            let routes = make_routes();
            all.pages.extend(routes.pages);
            all.endpoints.extend(routes.endpoints);
            all.api.extend(routes.api);
            all.rules.extend(routes.rules);
        }
        all
    }

    /// The patterns of all features' routes, without the context path.
    pub fn patterns() -> impl Iterator<Item = &'static str> {
        RULES.keys().map(String::as_str)
    }

    pub fn page_patterns() -> impl Iterator<Item = &'static str> {
        RULES.iter().filter(|(_, rules)| rules.is_page).map(|(pattern, _)| pattern.as_str())
    }

    pub fn page(mut self, path: &str, handlers: MethodRouter<Arc<App>>) -> Self {
        self.rules.push((path.to_owned(), RouteRules { is_page: true, ..RouteRules::default() }));
        self.pages.push((path.to_owned(), handlers));
        self
    }

    /// A page under `/clusters/{cluster}`.
    pub fn cluster_page(self, path: &str, handlers: MethodRouter<Arc<App>>) -> Self {
        self.page(&format!("/clusters/{{cluster}}{}", path.trim_end_matches('/')), handlers)
    }

    /// A route that is neither a page nor in the OpenAPI document.
    pub fn endpoint(mut self, path: &str, handlers: MethodRouter<Arc<App>>) -> Self {
        self.rules.push((path.to_owned(), RouteRules::default()));
        self.endpoints.push((path.to_owned(), handlers));
        self
    }

    pub fn api(mut self, handlers: UtoipaMethodRouter<Arc<App>>) -> Self {
        let (_, document, _) = &handlers;
        let paths: Vec<_> = document.paths.keys().collect();
        let [path] = paths[..] else { panic!("the handlers of one route must share a path, but have {paths:?}") };
        self.rules.push((format!("{API_PREFIX}{path}"), RouteRules::default()));
        self.api.push(handlers);
        self
    }

    /// The route added last is refused without this feature. A write on a route that names none is held to its
    /// command's feature alone.
    pub fn needs(self, feature: Feature) -> Self {
        self.needs_to_read_and_write(feature, feature)
    }

    /// As [`Routes::needs`], with one feature for safe methods such as GET and another for the rest.
    pub fn needs_to_read_and_write(mut self, to_read: Feature, to_write: Feature) -> Self {
        let rules = self.last_rules();
        rules.to_read = Some(to_read);
        rules.to_write = Some(to_write);
        self
    }

    /// CMAK has the route added last. See [`RouteRules::is_in_cmak`].
    pub fn in_cmak(mut self) -> Self {
        self.last_rules().is_in_cmak = true;
        self
    }

    fn last_rules(&mut self) -> &mut RouteRules {
        let (_, rules) = self.rules.last_mut().expect("a rule follows its route");
        rules
    }
}

impl RouteRules {
    /// `None` for a path that has no route.
    pub fn of(parts: &Parts, context: &str) -> Option<Self> {
        Some(RULES.get(matched_pattern(parts, context)?).copied().unwrap_or_default())
    }

    pub fn feature(self, writes: bool) -> Option<Feature> {
        if writes { self.to_write } else { self.to_read }
    }
}

/// The pattern of the request's route, without the context path.
pub fn matched_pattern<'a>(parts: &'a Parts, context: &str) -> Option<&'a str> {
    let matched = parts.extensions.get::<MatchedPath>()?.as_str();
    Some(match matched.strip_prefix(context).unwrap_or(matched) {
        "" => "/",
        pattern => pattern,
    })
}
