//! Charts of the last day and the timeline: as a page for each subject, and in brief on the subject's own page.

mod charts;
mod timeline;

use std::sync::Arc;

use askama::Template;
use axum::Router;
use axum::response::Response;
use axum::routing::get;

use super::context::{BrokerInPath, ClusterPage};
use super::parts::{Chart, Link, Notice, Shell, Tab, Table, values};
use crate::app::{App, Charted, Error, EventQuery};
use crate::model::{GroupStore, Level, Source};
use crate::monitor::history::Range;
use crate::monitor::timeline::Entry;
use crate::web::list::Selection;
use crate::web::rows::{event_query, find_events};
use crate::web::urls::ClusterUrls;

/// How many events a subject's own page shows.
const RECENT: usize = 5;
/// Events are tall, and share their page with the charts.
const EVENTS_ON_A_PAGE: usize = 25;

#[derive(Template)]
#[template(path = "history/page.html")]
struct HistoryPage {
    shell: Shell,
    panel: Panel,
}

#[derive(Default, Template)]
#[template(path = "history/panel.html")]
pub struct Panel {
    title: &'static str,
    /// Each with whether it is the one shown.
    ranges: Vec<(Link, bool)>,
    note: String,
    notices: Vec<Notice>,
    charts: Vec<Chart>,
    is_wide: bool,
    events: Option<Table>,
}

pub fn routes() -> Router<Arc<App>> {
    let topic = |page: ClusterPage| async move { show(&page, Charted::Topic(page.topic_name().to_owned())).await };
    let broker = |page: ClusterPage, BrokerInPath(id)| async move { show(&page, Charted::Broker(id)).await };
    Router::new()
        .route("/history", get(|page: ClusterPage| async move { show(&page, Charted::Cluster).await }))
        .route("/brokers/{broker}/history", get(broker))
        .route("/topics/{topic}/history", get(topic))
        .route("/consumer/history", get(group))
        .route("/history/event", get(event))
}

async fn group(page: ClusterPage) -> Response {
    let topic = page.params.get("topic").filter(|topic| !topic.is_empty()).map(str::to_owned);
    match (page.params.get("id"), GroupStore::parse(page.params.get("type"))) {
        (Some(id), Ok(store)) => show(&page, Charted::Group { store, id: id.to_owned(), topic }).await,
        (None, _) => page.bad_request("Missing parameter: id"),
        (_, Err(cause)) => page.bad_request(cause),
    }
}

async fn show(page: &ClusterPage, of: Charted) -> Response {
    let range = match Range::parse(page.params.get("range")) {
        Ok(range) => range,
        Err(cause) => return page.bad_request(format!("range: {cause}")),
    };
    let mut panel = Panel::new(page, "Charts", &of, Some(range));
    panel.note = charts::note(range);
    let is_hidden = |error: &Error| matches!(error, Error::UnknownGroup { .. } | Error::Cluster(_));
    match page.app.series(&page.managed, of.clone(), range).await {
        Err(error) if is_hidden(&error) => return page.fail(Tab::History, &error),
        read => panel.charts = panel.checked(read).map(|it| charts::draw(&of, &it, true)).unwrap_or_default(),
    }
    if let Some(query) = events_of(&of) {
        let (mut selection, _) = Selection::parse::<Entry>(&page.params, "");
        selection.size = if page.params.get("size").is_some() { selection.size } else { EVENTS_ON_A_PAGE };
        let selection = Table::to_fetch(page, "event", selection);
        let slice = panel.checked(find_events(&page.app, &page.managed, query, &selection).await);
        let table = |slice| Table::fetched(page, "event", selection, slice).title("Timeline");
        panel.events = slice.map(|slice| timeline::table(page, table(slice)));
    }
    let shell = shell(page, &of).showing(&page.snapshot, &[Source::Metadata, Source::Offsets], &[]);
    page.respond(Tab::History, Ok(HistoryPage { shell, panel }))
}

async fn event(page: ClusterPage) -> Response {
    let view = async {
        let query = event_query(&page.params)?;
        let id = query.event.ok_or_else(|| Error::Invalid("Missing parameter: event".to_owned()))?;
        let entry = page.app.events(&page.managed, EventQuery { take: 1, ..query }).await?.entries.pop();
        let entry =
            entry.ok_or_else(|| Error::NotFound(format!("There is no event {id}. Only the latest are kept.")))?;
        Ok(timeline::one(&page, &entry))
    };
    page.respond(Tab::History, view.await)
}

impl Panel {
    /// The last hour and the latest events, for the subject's own page. A cluster's charts have a tab of their own.
    pub async fn brief(page: &ClusterPage, of: Charted) -> Self {
        let mut panel = Self::new(page, "The last hour", &of, None);
        if of != Charted::Cluster {
            let series = panel.checked(page.app.series(&page.managed, of.clone(), Range::Hour).await);
            panel.charts = series.map(|series| charts::draw(&of, &series, false)).unwrap_or_default();
        }
        if let Some(query) = events_of(&of) {
            let found = panel.checked(page.app.events(&page.managed, EventQuery { take: RECENT, ..query }).await);
            panel.events = found.map(|found| timeline::table(page, Table::plain(page, "Recent events", found.entries)));
        }
        panel
    }

    fn new(page: &ClusterPage, title: &'static str, of: &Charted, shown: Option<Range>) -> Self {
        let base = url(&page.links, of);
        let link = |range: Range| {
            let href = format!("{base}{}range={}", if base.contains('?') { '&' } else { '?' }, range.name());
            (Link::new(range.name().replace('h', " h"), href), Some(range) == shown)
        };
        let warning = |cause| Notice::new(Level::Warning, "History is not being stored:", format!("{cause}."));
        let notices: Vec<_> = page.app.history_trouble().map(warning).into_iter().collect();
        notices.iter().for_each(|notice| page.warn_download(&format!("{} {}", notice.headline, notice.detail)));
        Self { title, ranges: Range::ALL.map(link).into(), notices, is_wide: shown.is_some(), ..Self::default() }
    }

    /// Turns a failure into a notice, since the rest of the page is still worth showing.
    fn checked<T>(&mut self, read: Result<T, Error>) -> Option<T> {
        let notice = match read {
            Ok(read) => return Some(read),
            Err(Error::History(cause)) => Notice::new(Level::Warning, "History cannot be read:", format!("{cause}.")),
            Err(error) => Notice::new(Level::Notice, "No charts:", error.to_string()),
        };
        if !self.notices.iter().any(|told| told.detail == notice.detail) {
            self.notices.push(notice);
        }
        None
    }
}

/// Groups have no events.
fn events_of(of: &Charted) -> Option<EventQuery> {
    match of {
        Charted::Cluster => Some(EventQuery::default()),
        Charted::Broker(id) => Some(EventQuery { broker: Some(*id), ..EventQuery::default() }),
        Charted::Topic(name) => Some(EventQuery { topic: Some(name.clone()), ..EventQuery::default() }),
        Charted::Group { .. } => None,
    }
}

fn url(links: &ClusterUrls, of: &Charted) -> String {
    match of {
        Charted::Cluster => Tab::History.url(links),
        Charted::Broker(id) => links.broker_form(*id, "history"),
        Charted::Topic(name) => links.topic_form(name, "history"),
        Charted::Group { store, id, topic } => links.group_form(*store, id, "history", topic.as_deref()),
    }
}

fn shell(page: &ClusterPage, of: &Charted) -> Shell {
    let (tab, name, href) = match of {
        Charted::Cluster => return page.shell(Tab::History, Tab::History.label()),
        Charted::Broker(id) => (Tab::Brokers, format!("broker {id}"), page.links.broker(*id)),
        Charted::Topic(name) => (Tab::Topics, name.clone(), page.links.topic(name)),
        Charted::Group { store, id, topic } => {
            let on = topic.as_ref().map(|topic| format!(" on {topic}")).unwrap_or_default();
            let href = page.links.group_in(*store, id, topic.as_deref());
            (Tab::Consumers, format!("{}{on}", values::group_name(id)), href)
        }
    };
    page.shell(tab, &format!("History of {name}")).under(&name, href)
}
