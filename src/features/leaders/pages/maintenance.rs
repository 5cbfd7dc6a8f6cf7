//! The tab of a broker's page that says whether it can be stopped, and demotes and restores it.

use std::collections::BTreeSet;

use askama::Template;
use axum::response::Response;
use cmak_model::{BrokerId, Capability, LeaderReport, SeverityLevel, StopRisk, StopVerdict};

use super::report_page;
use crate::app::Error;
use crate::features::leaders::commands::{
    DemoteBroker, ElectLeaders, RestoreBroker, fresh_stop_check, polled_stop_check, read_demoted_brokers,
};
use crate::ui::parts::{format, values};
use crate::ui::{BrokerInPath, Cell, ClusterPage, Form, Link, Span, Tab, Table};
use crate::web::column::columns;
use crate::web::list::Row;

pub const NO_HARM: &str = "No partition would go offline or fall under its min ISR.";
const NO_HARM_SEEN: &str =
    "The last polls show no harm, but another broker may have failed since. Check now, or demote it.";
const IS_DOWN: &str = "The cluster does without it now, so ending its process does no further harm.";

#[derive(Template)]
#[template(path = "leaders/maintenance.html")]
pub struct MaintenancePanel {
    verdict: Cell,
    age: String,
    reasons: Vec<String>,
    check_now: String,
    /// Set while the broker is demoted.
    demotion: Option<Cell>,
    /// The broker's page, under which the buttons post, if they are offered.
    actions: Option<String>,
    /// Whether a demotion is likely to be refused.
    needs_force: bool,
    risks: Option<Table>,
}

impl MaintenancePanel {
    /// With `?check=now` it polls first. Otherwise it goes by the snapshot, which is too old for a yes.
    pub async fn of(page: &ClusterPage, broker: BrokerId) -> Self {
        let demoted = read_demoted_brokers(page.app.unfiltered(), page.name()).await;
        let demotion = match &demoted {
            Ok(demoted) => demoted.get(&broker).map(|demoted| {
                let since = format::time(demoted.since);
                let orders = format::count(demoted.partitions, "partition");
                let text = format!("since {since}. The original replica order of {orders} is kept.");
                Span::badge("demoted", SeverityLevel::Warning).and([Span::text(text)])
            }),
            Err(error) => Some(Span::text(format!("Whether it is demoted is not known. {error}")).into()),
        };
        let leaving: BTreeSet<_> = demoted.iter().flat_map(|demoted| demoted.keys().copied()).collect();
        let fresh = match page.params.get("check") {
            Some("now") => fresh_stop_check(page.app.unfiltered(), &page.handle, &[broker]).await.ok(),
            _ => None,
        };
        let is_fresh = fresh.is_some();
        let mut check = match fresh {
            Some((check, _)) => check,
            None => polled_stop_check(page.app.unfiltered(), &page.handle, &page.snapshot, &[broker], leaving),
        };
        if demoted.is_err() {
            check.doubts.push("It is not known which brokers are demoted.".to_owned());
        }
        let age = check.read_at.map(|at| cmak_model::readable_duration(at.elapsed().unwrap_or_default()));
        let offered = page.offers::<DemoteBroker>() && page.offers::<ElectLeaders>() && page.can(Capability::Reassign);
        let is_down = page.snapshot.brokers().iter().any(|known| known.id == broker && !known.live);
        let (verdict, reasons) = match check.verdict() {
            StopVerdict::Yes if is_down => {
                (Span::badge("Already down", SeverityLevel::Notice), vec![IS_DOWN.to_owned()])
            }
            StopVerdict::Yes if is_fresh => (Span::badge("Yes", SeverityLevel::Fine), vec![NO_HARM.to_owned()]),
            StopVerdict::Yes => (Span::badge("Not checked", SeverityLevel::Notice), vec![NO_HARM_SEEN.to_owned()]),
            StopVerdict::No => (Span::badge("No", SeverityLevel::Critical), check.reasons()),
            StopVerdict::Unknown => (Span::badge("Unknown", SeverityLevel::Warning), check.reasons()),
        };
        Self {
            verdict: verdict.into(),
            age: age.map(|age| format!("oldest reading {age} ago")).unwrap_or_default(),
            reasons,
            check_now: format!("{}&check=now", url(page, broker)),
            demotion,
            actions: offered.then(|| page.links.broker(broker)),
            needs_force: check.verdict() != StopVerdict::Yes,
            risks: (!check.risks.is_empty())
                .then(|| risks(page, "Partitions that stopping it would harm", &check.risks)),
        }
    }
}

pub async fn demote(page: ClusterPage, BrokerInPath(broker): BrokerInPath, form: Form) -> Response {
    let force = form.is_checked("force");
    let outcome = page.execute(DemoteBroker { cluster: page.name().to_owned(), broker, force }).await;
    answer(&page, broker, outcome.as_deref())
}

pub async fn restore(page: ClusterPage, BrokerInPath(broker): BrokerInPath) -> Response {
    let outcome = page.execute(RestoreBroker { cluster: page.name().to_owned(), broker }).await;
    answer(&page, broker, outcome.as_deref())
}

fn answer(page: &ClusterPage, broker: BrokerId, outcome: Result<&LeaderReport, &Error>) -> Response {
    match outcome {
        Ok(report) => report_page(page, report, Some(Link::new(format!("Broker {broker}"), url(page, broker)))),
        Err(error) => page.fail(Tab::BROKERS, error),
    }
}

fn url(page: &ClusterPage, broker: BrokerId) -> String {
    format!("{}?view=maintenance", page.links.broker(broker))
}

pub fn risks(page: &ClusterPage, title: &'static str, risks: &[StopRisk]) -> Table {
    Table::section(page, title, "partition", risks)
        .drawn(RiskColumn::TOPIC, |risk| values::topic(&page.links, &risk.id.topic))
        .number("Partition", |risk| Span::text(risk.id.partition))
        .text("Would be", |risk| {
            if risk.goes_offline() {
                Span::badge("offline", SeverityLevel::Critical)
            } else {
                Span::badge("under min ISR", SeverityLevel::Warning)
            }
        })
        .text("Left in sync", |risk| values::chips(risk.left.iter().copied()))
        .number("Min ISR", |risk| values::integer_or(risk.min_in_sync, values::NOT_READ))
        .build()
}

columns!(RiskColumn, &'a StopRisk, TOPIC = text("topic", "Topic", |row| (*row.id.topic).into()),);

impl Row for &StopRisk {
    fn identity(&self) -> String {
        self.id.to_string()
    }

    fn any_text(&self, test: &dyn Fn(&str) -> bool) -> bool {
        test(&self.id.topic)
    }
}
