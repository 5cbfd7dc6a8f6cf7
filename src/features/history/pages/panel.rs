//! Charts and events, as a History page has them and as other pages take them in.

use askama::Template;
use cmak_engine::history::HistoryRange;
use cmak_engine::timeline::StoredEvent;
use cmak_model::SeverityLevel;

use super::range::{RangeForm, RangeUrl, ShownRange};
use super::{charts, timeline};
use crate::app::{Error, EventQuery, OwnedSeriesSubject};
use crate::features::history::TAB;
use crate::features::history::rows::find_events;
use crate::ui::{ChartEvent, Charts, ClusterPage, Link, Notice, Table};
use crate::web::list::ListSelection;
use crate::web::urls::ClusterUrls;

/// How many events a subject's own page lists.
const RECENT: usize = 5;
/// Events are tall, and share their page with the charts.
const EVENTS_ON_A_PAGE: usize = 25;
/// Of more events than this in a range, the charts mark the latest.
const MAX_MARKED: usize = 300;

#[derive(Default, Template)]
#[template(path = "history/panel.html")]
pub struct HistoryPanel {
    /// Whether it has nothing but the brokers' charts.
    is_of_brokers: bool,
    title: &'static str,
    /// Each with whether it is the one shown.
    ranges: Vec<(Link, bool)>,
    form: Option<RangeForm>,
    notices: Vec<Notice>,
    charts: Option<Charts>,
    /// Beneath a cluster's own charts.
    broker_charts: Option<Charts>,
    events: Option<Table>,
}

/// What the charts of one panel have in common.
struct ChartFrame {
    range: ShownRange,
    events: Vec<ChartEvent>,
    zoom_url: String,
}

impl HistoryPanel {
    /// The last hour and the latest events, for the subject's own page. A cluster's charts have a tab of their own.
    pub async fn brief(page: &ClusterPage, subject: OwnedSeriesSubject) -> Self {
        let url = RangeUrl::of(&url(&page.links, &subject));
        let mut panel = Self::new(page, "The last hour", url.links(None));
        if subject != OwnedSeriesSubject::Cluster {
            let frame = panel.frame(page, &subject, ShownRange::last(HistoryRange::Hour, page.now), &url).await;
            panel.charts = panel.or_notice(frame.draw(page, &subject).await);
        }
        if has_events(&subject) {
            let query = EventQuery { take: RECENT, ..events_about(&subject) };
            let found = panel.or_notice(page.app.events(&page.handle, query).await);
            panel.events = found.map(|found| timeline::table(page, Table::plain(page, "Recent events", found.entries)));
        }
        panel
    }

    /// The last hour of all brokers, with a line for each.
    pub async fn brokers(page: &ClusterPage) -> Self {
        let url = RangeUrl::of(&TAB.url(&page.links));
        let mut panel = Self { is_of_brokers: true, ..Self::new(page, "Brokers side by side", url.links(None)) };
        let range = ShownRange::last(HistoryRange::Hour, page.now);
        let frame = panel.frame(page, &OwnedSeriesSubject::Cluster, range, &url).await;
        panel.charts = panel.or_notice(frame.draw_brokers(page).await).flatten();
        panel
    }

    /// For a History page. It fails if the caller may not know of the subject.
    pub(super) async fn full(
        page: &ClusterPage,
        subject: &OwnedSeriesSubject,
        range: ShownRange,
    ) -> Result<Self, Error> {
        let url = RangeUrl::of(&url(&page.links, subject)).keeping(&page.params);
        let mut panel = Self::new(page, "Charts", url.links((!range.is_custom).then_some(range.read)));
        let frame = panel.frame(page, subject, range, &url).await;
        panel.form = Some(range.form(url));
        panel.charts = match frame.draw(page, subject).await {
            Err(error @ (Error::UnknownGroup { .. } | Error::Cluster(_))) => return Err(error),
            drawn => panel.or_notice(drawn),
        };
        if *subject == OwnedSeriesSubject::Cluster {
            panel.broker_charts = panel.or_notice(frame.draw_brokers(page).await).flatten();
        }
        if has_events(subject) {
            panel.events = panel.or_notice(timeline_of(page, subject, range).await);
        }
        Ok(panel)
    }

    fn new(page: &ClusterPage, title: &'static str, ranges: Vec<(Link, bool)>) -> Self {
        let warning = |cause| Notice::new(SeverityLevel::Warning, "History is not being stored:", format!("{cause}."));
        let notices: Vec<_> = page.app.history_error().map(warning).into_iter().collect();
        for notice in &notices {
            page.warn_download(&format!("{} {}", notice.headline, notice.detail));
        }
        Self { title, ranges, notices, ..Self::default() }
    }

    async fn frame(
        &mut self,
        page: &ClusterPage,
        subject: &OwnedSeriesSubject,
        range: ShownRange,
        url: &RangeUrl,
    ) -> ChartFrame {
        let between = Some([range.window.from, range.window.to]);
        let query = EventQuery { between, take: MAX_MARKED, ..events_about(subject) };
        let found = self.or_notice(page.app.events(&page.handle, query).await).unwrap_or_default();
        if found.entries.len() == MAX_MARKED {
            let detail = format!("the charts mark only the latest {MAX_MARKED}.");
            self.notices.push(Notice::new(SeverityLevel::Notice, "Many events:", detail));
        }
        let events = found.entries.iter().rev().map(timeline::mark).collect();
        ChartFrame { range, events, zoom_url: url.href(None) }
    }

    /// Turns a failure into a notice, since the rest of the page is still worth showing.
    fn or_notice<T>(&mut self, read: Result<T, Error>) -> Option<T> {
        let notice = match read {
            Ok(read) => return Some(read),
            Err(Error::History(cause)) => {
                Notice::new(SeverityLevel::Warning, "History cannot be read:", format!("{cause}."))
            }
            Err(error) => Notice::new(SeverityLevel::Notice, "No charts:", error.to_string()),
        };
        if !self.notices.iter().any(|shown| shown.detail == notice.detail) {
            self.notices.push(notice);
        }
        None
    }
}

impl ChartFrame {
    async fn draw(&self, page: &ClusterPage, subject: &OwnedSeriesSubject) -> Result<Charts, Error> {
        let series = page.app.series(&page.handle, subject.clone(), self.range.read).await?;
        Ok(self.charts(subject, &[(String::new(), series)]))
    }

    /// `None` while no broker is known.
    async fn draw_brokers(&self, page: &ClusterPage) -> Result<Option<Charts>, Error> {
        let ids: Vec<_> = page.snapshot.brokers().into_iter().map(|broker| broker.id).collect();
        let Some(&first) = ids.first() else { return Ok(None) };
        let series = page.app.broker_series(&page.handle, ids.clone(), self.range.read).await?;
        let named: Vec<_> = ids.iter().map(|id| format!("broker {id}")).zip(series).collect();
        Ok(Some(self.charts(&OwnedSeriesSubject::Broker(first), &named)))
    }

    fn charts(&self, subject: &OwnedSeriesSubject, subjects: &[charts::NamedSeries]) -> Charts {
        let window = self.range.window;
        Charts::new(window, charts::data(subject, subjects, window), &self.events, self.zoom_url.clone())
    }
}

/// A range whose ends were given also narrows the timeline.
async fn timeline_of(page: &ClusterPage, subject: &OwnedSeriesSubject, range: ShownRange) -> Result<Table, Error> {
    let (mut selection, _) = ListSelection::parse::<StoredEvent>(&page.params, "");
    if page.params.get("size").is_none() {
        selection.size = EVENTS_ON_A_PAGE;
    }
    let selection = Table::to_fetch(page, "event", selection);
    let between = range.is_custom.then_some([range.window.from, range.window.to]);
    let slice =
        find_events(&page.app, &page.handle, EventQuery { between, ..events_about(subject) }, &selection).await?;
    let title = if range.is_custom { "Timeline of this range" } else { "Timeline" };
    Ok(timeline::table(page, Table::fetched(page, "event", selection, slice).title(title)))
}

fn has_events(subject: &OwnedSeriesSubject) -> bool {
    !matches!(subject, OwnedSeriesSubject::Group { .. })
}

/// A group has no events of its own, and those of its topic or cluster may explain its lag.
fn events_about(subject: &OwnedSeriesSubject) -> EventQuery {
    match subject {
        OwnedSeriesSubject::Cluster => EventQuery::default(),
        OwnedSeriesSubject::Broker(id) => EventQuery { broker: Some(*id), ..EventQuery::default() },
        OwnedSeriesSubject::Topic(name) => EventQuery { topic: Some(name.clone()), ..EventQuery::default() },
        OwnedSeriesSubject::Group { topic, .. } => EventQuery { topic: topic.clone(), ..EventQuery::default() },
    }
}

fn url(links: &ClusterUrls, subject: &OwnedSeriesSubject) -> String {
    match subject {
        OwnedSeriesSubject::Cluster => TAB.url(links),
        OwnedSeriesSubject::Broker(id) => links.broker_form(*id, "history"),
        OwnedSeriesSubject::Topic(name) => links.topic_form(name, "history"),
        OwnedSeriesSubject::Group { store, id, topic } => links.group_form(*store, id, "history", topic.as_deref()),
    }
}
