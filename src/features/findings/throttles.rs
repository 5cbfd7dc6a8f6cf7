//! The form that removes every leftover throttle rate from one broker, or from all.

use askama::Template;
use axum::response::Response;
use axum::routing::get;
use cmak_engine::cluster::BrokerConfigScope;
use cmak_model::{BrokerId, FindingKind, FindingSubject};

use super::TAB;
use super::fixes::throttle_keys;
use crate::app::Error;
use crate::features::broker_config::BrokerConfigEdit;
use crate::features::broker_config::commands::EditBrokerConfig;
use crate::ui::parts::format;
use crate::ui::{ClusterPage, Form, Link, Shell, done, render};
use crate::web::routes::Routes;

const TITLE: &str = "Remove leftover throttles";

/// A broker with the keys that throttle it.
type ThrottledBroker = (BrokerId, Vec<&'static str>);

#[derive(Template)]
#[template(path = "findings/throttles.html")]
struct ThrottlesForm {
    shell: Shell,
    form: Form,
    brokers: Vec<ThrottledBroker>,
    back: String,
}

pub fn routes() -> Routes {
    Routes::default().cluster_page("/throttles/delete", get(handle).post(handle))
}

/// `broker` names one broker. The findings are read anew for a POST, so a move that has begun keeps its throttles.
async fn handle(page: ClusterPage, mut form: Form) -> Response {
    if let Some(refusal) = page.refusal::<EditBrokerConfig>(TAB) {
        return refusal;
    }
    let brokers = match throttled_brokers(&page) {
        Ok(brokers) => brokers,
        Err(error) => return page.fail(TAB, &error),
    };
    let back = TAB.url(&page.links);
    if !page.repeatable {
        match remove(&page, &brokers).await {
            Ok(()) => {
                let message = format!("Removed the throttles of {}.", format::count(brokers.len(), "broker"));
                return done(page.shell(TAB, TITLE), message, vec![Link::new("Findings", back)]);
            }
            Err(error) => form.fail(&error),
        }
    }
    // After a failure, those that are done are no longer listed.
    let brokers = throttled_brokers(&page).unwrap_or(brokers);
    render(form.status(), &ThrottlesForm { shell: page.shell(TAB, TITLE), form, brokers, back })
}

fn throttled_brokers(page: &ClusterPage) -> Result<Vec<ThrottledBroker>, Error> {
    let findings = page.app.findings(&page.handle);
    let result = findings.kind(FindingKind::LeftoverThrottle);
    if let Some(gap) = result.gap().filter(|_| result.is_stale()) {
        return Err(Error::Conflict(format!("Throttles cannot be removed here now: {}.", gap.cause)));
    }
    let is_meant = |id: BrokerId| page.params.get("broker").is_none_or(|named| named.parse() == Ok(id));
    let brokers = result.found().iter().filter_map(|finding| match finding.subject {
        FindingSubject::Broker(id) if is_meant(id) => Some((id, throttle_keys(finding).collect())),
        _ => None,
    });
    let brokers: Vec<ThrottledBroker> = brokers.collect();
    if brokers.is_empty() {
        return Err(Error::NotFound("There is no leftover throttle to remove.".to_owned()));
    }
    Ok(brokers)
}

async fn remove(page: &ClusterPage, brokers: &[ThrottledBroker]) -> Result<(), Error> {
    for (id, keys) in brokers {
        let wanted = keys.iter().map(|&key| (key.to_owned(), None)).collect();
        let edit = BrokerConfigEdit { scope: BrokerConfigScope::Broker(*id), wanted, read_version: None };
        page.execute(EditBrokerConfig { cluster: page.name().to_owned(), edit }).await?;
    }
    Ok(())
}
