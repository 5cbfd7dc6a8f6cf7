//! Charts of the last day and the timeline: as a page for each subject, and in brief on the subject's own page.

mod charts;
mod panel;
mod range;
mod timeline;

use askama::Template;
use axum::response::Response;
use axum::routing::get;
use cmak_model::{OffsetStorage, PollSource};
pub use panel::HistoryPanel;
use range::ShownRange;

use super::TAB;
use super::rows::event_query;
use crate::app::{Error, EventQuery, OwnedSeriesSubject};
use crate::ui::parts::values;
use crate::ui::{BrokerInPath, ClusterPage, Shell, Tab};
use crate::web::routes::Routes;

#[derive(Template)]
#[template(path = "history/page.html")]
struct HistoryPage {
    shell: Shell,
    panel: HistoryPanel,
}

pub fn routes() -> Routes {
    let topic =
        |page: ClusterPage| async move { show(&page, OwnedSeriesSubject::Topic(page.topic_name().to_owned())).await };
    let broker = |page: ClusterPage, BrokerInPath(id)| async move { show(&page, OwnedSeriesSubject::Broker(id)).await };
    Routes::default()
        .cluster_page(
            "/history",
            get(|page: ClusterPage| async move { show(&page, OwnedSeriesSubject::Cluster).await }),
        )
        .cluster_page("/brokers/{broker}/history", get(broker))
        .cluster_page("/topics/{topic}/history", get(topic))
        .cluster_page("/consumer/history", get(group))
        .cluster_page("/history/event", get(event))
}

async fn group(page: ClusterPage) -> Response {
    let topic = page.params.get("topic").filter(|topic| !topic.is_empty()).map(str::to_owned);
    match (page.params.get("id"), OffsetStorage::parse(page.params.get("type"))) {
        (Some(id), Ok(store)) => show(&page, OwnedSeriesSubject::Group { store, id: id.to_owned(), topic }).await,
        (None, _) => page.bad_request("Missing parameter: id"),
        (_, Err(cause)) => page.bad_request(cause),
    }
}

async fn show(page: &ClusterPage, subject: OwnedSeriesSubject) -> Response {
    let range = match ShownRange::parse(&page.params, page.now) {
        Ok(range) => range,
        Err(cause) => return page.bad_request(cause),
    };
    let view = HistoryPanel::full(page, &subject, range).await.map(|panel| {
        let shell = shell(page, &subject).showing(&page.snapshot, &[PollSource::Metadata, PollSource::Offsets], &[]);
        HistoryPage { shell, panel }
    });
    page.respond(TAB, view)
}

async fn event(page: ClusterPage) -> Response {
    let view = async {
        let query = event_query(&page.params)?;
        let id = query.event.ok_or_else(|| Error::Invalid("Missing parameter: event".to_owned()))?;
        let entry = page.app.events(&page.handle, EventQuery { take: 1, ..query }).await?.entries.pop();
        let entry =
            entry.ok_or_else(|| Error::NotFound(format!("There is no event {id}. Only the latest are kept.")))?;
        Ok(timeline::event_page(&page, &entry))
    };
    page.respond(TAB, view.await)
}

fn shell(page: &ClusterPage, subject: &OwnedSeriesSubject) -> Shell {
    let (tab, name, href) = match subject {
        OwnedSeriesSubject::Cluster => return page.shell(TAB, TAB.label),
        OwnedSeriesSubject::Broker(id) => (Tab::BROKERS, format!("broker {id}"), page.links.broker(*id)),
        OwnedSeriesSubject::Topic(name) => (Tab::TOPICS, name.clone(), page.links.topic(name)),
        OwnedSeriesSubject::Group { store, id, topic } => {
            let on = topic.as_ref().map(|topic| format!(" on {topic}")).unwrap_or_default();
            let href = page.links.group_in(*store, id, topic.as_deref());
            (Tab::CONSUMERS, format!("{}{on}", values::group_name(id)), href)
        }
    };
    page.shell(tab, &format!("History of {name}")).under(&name, href).help("history")
}
