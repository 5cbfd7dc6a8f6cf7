//! What a page's handler is given: the request, and for a cluster's pages the cluster and one snapshot of it.

use std::convert::Infallible;
use std::ops::Deref;
use std::sync::Arc;
use std::time::SystemTime;

use askama::Template;
use axum::RequestPartsExt;
use axum::extract::{FromRequestParts, RawPathParams};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::Response;
use cmak_engine::cluster::Error as ClusterError;
use cmak_model::{BrokerId, Capability, Freshness, Metadata, ResourceScope, SeverityLevel, Snapshot, Topic, shorten};

use super::download::CsvDownload;
use super::outcome::OutcomePage;
use super::parts::{Cell, Span, values};
use super::render::{mark_if_unavailable, render};
use super::shell::{ClusterBar, Link, Navigation, Place, Shell, old_kafka, status};
use super::tab::Tab;
use crate::access::{Access, Command, Need};
use crate::app::{App, ClusterHandle, Error, NOT_ANSWERED};
use crate::web::cookies;
use crate::web::extract::QueryParams;
use crate::web::routes::matched_pattern;
use crate::web::urls::{ClusterUrls, Urls};

pub struct Page {
    pub app: Access,
    pub urls: Urls,
    pub params: QueryParams,
    pub now: SystemTime,
    /// Whether the page answers a GET, and so can be loaded again.
    pub repeatable: bool,
    /// Set if the request is for one of the page's tables as CSV.
    pub download: Option<CsvDownload>,
    /// The route's pattern, without the context path. It is empty for a path that has no route.
    pub(super) route: String,
    path: Vec<(String, String)>,
    cookies: Vec<(String, String)>,
}

/// A page of an enabled cluster.
pub struct ClusterPage {
    page: Page,
    pub handle: Arc<ClusterHandle>,
    pub snapshot: Arc<Snapshot>,
    pub links: ClusterUrls,
}

/// The broker that the path names, which may be unknown.
pub struct BrokerInPath(pub BrokerId);

impl Page {
    /// For a warning that the page shows in its own way, and not by [`Shell::doubt`].
    pub fn warn_download(&self, warning: &str) {
        if let Some(download) = &self.download {
            download.warn(warning.to_owned());
        }
    }

    /// A parameter of the route, decoded.
    pub fn path(&self, name: &str) -> Option<&str> {
        self.path.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub(super) fn cookie(&self, name: &str) -> Option<&str> {
        self.cookies.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// The cluster in the path, which may be unknown.
    pub fn cluster_name(&self) -> &str {
        self.path("cluster").unwrap_or("")
    }

    /// How many items of a list one cell names. A download has room for all.
    pub fn at_most(&self, items: usize) -> usize {
        if self.download.is_some() { usize::MAX } else { items }
    }

    pub fn shell(&self, title: &str) -> Shell {
        self.shell_at(Place::Outside(&self.route), title)
    }

    fn shell_at(&self, place: Place<'_>, title: &str) -> Shell {
        Shell {
            urls: self.urls.clone(),
            title: title.to_owned(),
            marks: Cell::default(),
            crumbs: Vec::new(),
            actions: Vec::new(),
            views: Vec::new(),
            cluster: None,
            navigation: Navigation::new(&self.app, &self.urls, place),
            help: place.help(),
            age: None,
            notices: Vec::new(),
            live: false,
            repeatable: self.repeatable,
            now: self.now,
            download: self.download.clone(),
        }
    }

    pub async fn execute<C: Command>(&self, command: C) -> Result<C::Output, Error> {
        self.app.execute(command).await
    }

    /// As in CMAK, a failure is a page like any other, with status 200.
    pub fn fail(&self, error: &Error) -> Response {
        let mut links = vec![Link::new("All clusters", self.urls.home())];
        if let Error::Disabled(name) | Error::StillEnabled(name) = error {
            links.push(Link::new("Its settings", self.urls.update_cluster(name)));
        }
        let view = OutcomePage::failure(self.shell("That did not work"), error.messages(), links);
        mark_if_unavailable(render(StatusCode::OK, &view), error)
    }

    pub fn bad_request(&self, message: impl Into<String>) -> Response {
        self.refuse(StatusCode::BAD_REQUEST, message)
    }

    pub fn refuse(&self, status: StatusCode, message: impl Into<String>) -> Response {
        let shell = self.shell(status.canonical_reason().unwrap_or("Refused"));
        let links = vec![Link::new("All clusters", self.urls.home())];
        render(status, &OutcomePage::failure(shell, vec![shorten(&message.into())], links))
    }
}

impl ClusterPage {
    pub fn name(&self) -> &str {
        self.handle.name()
    }

    /// The topic in the path.
    pub fn topic_name(&self) -> &str {
        self.path("topic").unwrap_or("")
    }

    pub fn metadata(&self) -> Result<&Metadata, Error> {
        Ok(self.handle.require(&self.snapshot.metadata)?)
    }

    pub fn topic(&self, name: &str) -> Result<&Topic, Error> {
        self.metadata()?.topics.get(name).ok_or_else(|| Error::unknown_topic(self.name(), name))
    }

    pub fn has_tab(&self, tab: Tab) -> bool {
        (tab.is_visible)(&self.app, &self.handle)
    }

    fn tab_link(&self, tab: Tab) -> Link {
        Link::new(tab.label, tab.url(&self.links))
    }

    pub fn can(&self, capability: Capability) -> bool {
        self.snapshot.lacks(capability).is_none()
    }

    /// The page that says why this Kafka cannot do something, if it cannot.
    pub fn lacking(&self, capability: Capability, tab: Tab) -> Option<Response> {
        self.snapshot.lacks(capability).map(|why| self.fail(tab, &Error::Unsupported(why)))
    }

    /// Takes a new snapshot, as after a write.
    pub fn refresh(&mut self) {
        self.snapshot = self.handle.snapshot();
        self.page.now = SystemTime::now();
    }

    /// Whether a command would be let through, so that its button is worth showing.
    pub fn offers<C: Command>(&self) -> bool {
        let topic = self.path("topic");
        let scope =
            self.path("group").map_or_else(|| ResourceScope::topics(topic), |id| ResourceScope::group(id, topic));
        self.app.allows(Need::command_on::<C>(self.name(), &scope))
    }

    /// The page that says why a command would not be let through, if it would not.
    pub fn refusal<C: Command>(&self, tab: Tab) -> Option<Response> {
        self.app.require(Need::command::<C>(self.name())).err().map(|error| self.fail(tab, &error))
    }

    pub fn shell(&self, tab: Tab, title: &str) -> Shell {
        let versions = self.snapshot.broker_versions();
        let read_only = self.handle.config.read_only.then(|| Span::badge("read-only", SeverityLevel::Notice));
        let mut status = status::of(&self.app, &self.handle, &self.links);
        status.0.extend(read_only.into_iter().chain(old_kafka::badge(versions)));
        if self.handle.is_limited() {
            status.0.push(values::partial_view());
            self.warn_download(values::PARTIAL_VIEW);
        }

        let mut shell = self.page.shell_at(Place::Tab(&self.handle, tab), title);
        shell.cluster = Some(ClusterBar { link: Link::new(self.name(), self.links.overview()), status });
        if tab.is_home() {
            shell.notices = old_kafka::summary(versions);
        } else if title != tab.label {
            shell.crumbs.push(self.tab_link(tab));
        }
        shell
    }

    pub fn respond(&self, tab: Tab, view: Result<impl Template, Error>) -> Response {
        match view {
            Ok(view) => render(StatusCode::OK, &view),
            Err(error) => self.fail(tab, &error),
        }
    }

    /// The page keeps loading itself, so that it turns into the real one when the cluster or topic appears. A refusal
    /// does not, since each load would be refused and recorded again.
    pub fn fail(&self, tab: Tab, error: &Error) -> Response {
        if self.repeatable && matches!(error, Error::Unsupported(_) | Error::Cluster(ClusterError::Unsupported(_))) {
            let links = vec![self.tab_link(tab)];
            let view = OutcomePage::remark(self.shell(tab, "Not offered here"), error.to_string(), links);
            return render(StatusCode::OK, &view);
        }
        let failed = |(_, freshness): &(_, &Freshness)| freshness.failure.is_some() || !freshness.problems.is_empty();
        let loading = matches!(error, Error::Unavailable { cause, .. } if **cause == *NOT_ANSWERED)
            && !self.snapshot.sources().iter().any(failed);
        let shell = self.shell(tab, if loading { "Loading" } else { "Nothing to show" });
        let shell = Shell { live: self.repeatable && !error.is_refusal(), ..shell };
        let back = if self.has_tab(tab) { Some(tab) } else { Tab::all().find(|other| other.is_home()) };
        let links = Vec::from_iter(back.map(|back| self.tab_link(back)));
        let view = if loading {
            OutcomePage::loading(shell, links)
        } else {
            OutcomePage::failure(shell, error.messages(), links)
        };
        mark_if_unavailable(render(StatusCode::OK, &view), error)
    }
}

pub async fn not_found(page: Page) -> Response {
    page.refuse(StatusCode::NOT_FOUND, "There is no such page.")
}

impl FromRequestParts<Arc<App>> for Page {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Infallible> {
        // A path that is not UTF-8 names nothing, which the lookups then say.
        let path = parts.extract::<RawPathParams>().await.ok();
        Ok(Self {
            app: parts.extract_with_state(app).await?,
            urls: Urls::new(&app.settings().http.context),
            params: parts.extract().await?,
            now: SystemTime::now(),
            repeatable: parts.method.is_safe(),
            download: parts.extensions.get().cloned(),
            route: matched_pattern(parts, &app.settings().http.context).unwrap_or("").to_owned(),
            cookies: cookies::copied(&parts.headers),
            path: path.iter().flatten().map(|(key, value)| (key.to_owned(), value.to_owned())).collect(),
        })
    }
}

impl FromRequestParts<Arc<App>> for ClusterPage {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Response> {
        let Ok(page) = Page::from_request_parts(parts, app).await;
        let handle = page.app.enabled_cluster(page.cluster_name()).map_err(|error| page.fail(&error))?;
        Ok(Self { snapshot: handle.snapshot(), links: page.urls.cluster(handle.name()), handle, page })
    }
}

impl FromRequestParts<Arc<App>> for BrokerInPath {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Response> {
        let Ok(page) = Page::from_request_parts(parts, app).await;
        let id = page.path("broker").and_then(|id| id.parse().ok());
        id.map(Self).ok_or_else(|| page.bad_request("A broker's id is a whole number."))
    }
}

impl Deref for ClusterPage {
    type Target = Page;

    fn deref(&self) -> &Page {
        &self.page
    }
}
