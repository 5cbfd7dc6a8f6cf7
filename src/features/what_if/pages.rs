//! The page that asks for a rack or some brokers, and shows what their stop would do.

use std::collections::BTreeSet;

use askama::Template;
use axum::response::Response;
use axum::routing::get;
use cmak_model::{BrokerId, LoadAfterStop, PollSource, SeverityLevel, StopVerdict};

use super::choice::chosen_brokers;
use crate::access::listed;
use crate::app::Error;
use crate::features::leaders::commands::{polled_stop_check, read_demoted_brokers};
use crate::features::leaders::pages::maintenance::{NO_HARM, risks};
use crate::ui::parts::{format, values};
use crate::ui::{Cell, ClusterPage, Link, Shell, Span, Tab, Table};
use crate::web::routes::Routes;
use crate::web::urls::encode;

#[derive(Template)]
#[template(path = "what_if/what_if.html")]
struct WhatIfPage {
    shell: Shell,
    racks: Vec<Link>,
    /// The ids of the brokers that are asked about.
    brokers: String,
    outcome: Option<Outcome>,
}

struct Outcome {
    verdict: Cell,
    reasons: Vec<String>,
    tables: Vec<Table>,
}

pub fn routes() -> Routes {
    Routes::default().cluster_page("/whatIf", get(show))
}

async fn show(page: ClusterPage) -> Response {
    page.respond(Tab::BROKERS, what_if(&page).await)
}

async fn what_if(page: &ClusterPage) -> Result<WhatIfPage, Error> {
    page.metadata()?;
    let known = page.snapshot.brokers();
    let chosen = chosen_brokers(&page.params, &known)?;
    let racks: BTreeSet<_> = known.iter().filter_map(|broker| broker.rack.as_deref()).collect();
    let rack_link = |rack: &str| Link::new(rack, page.links.path(&format!("/whatIf?rack={}", encode(rack))));
    let shell = page.shell(Tab::BROKERS, "What if brokers stop?").help("leaders");
    Ok(WhatIfPage {
        shell: shell.showing(&page.snapshot, &[PollSource::Metadata], &[PollSource::Load]),
        racks: racks.into_iter().map(rack_link).collect(),
        brokers: listed(&chosen),
        outcome: if chosen.is_empty() { None } else { Some(outcome(page, &chosen).await?) },
    })
}

async fn outcome(page: &ClusterPage, brokers: &[BrokerId]) -> Result<Outcome, Error> {
    let app = page.app.unfiltered();
    let demoted = read_demoted_brokers(app, page.name()).await?.into_keys().collect();
    let check = polled_stop_check(app, &page.handle, &page.snapshot, brokers, demoted);
    let (verdict, reasons) = match check.verdict() {
        StopVerdict::Yes => (Span::badge("No harm seen", SeverityLevel::Fine), vec![NO_HARM.to_owned()]),
        StopVerdict::No => (Span::badge("Harm", SeverityLevel::Warning), check.reasons()),
        StopVerdict::Unknown => (Span::badge("Unknown", SeverityLevel::Notice), check.reasons()),
    };
    let harmed = (!check.risks.is_empty()).then(|| risks(page, "Partitions that would be harmed", &check.risks));
    Ok(Outcome {
        verdict: verdict.into(),
        reasons,
        tables: remaining(page, brokers).into_iter().chain(harmed).collect(),
    })
}

fn remaining(page: &ClusterPage, stopped: &[BrokerId]) -> Option<Table> {
    let loads = LoadAfterStop::of(&page.snapshot, stopped);
    let most_leaders = loads.values().flat_map(|load| load.leaders).max()? as u64;
    let most_sent = loads.values().filter_map(|load| load.bytes_out).flatten().max().unwrap_or(0);
    let table = Table::plain(page, "Brokers that stay", loads)
        .note("Now (upper bar) and after the stop (lower bar).")
        .text("Broker", |&(id, _)| values::broker(&page.links, id))
        .text("Leaders", |(_, load)| {
            Span::bars(load.leaders[0] as u64, load.leaders[1] as u64, most_leaders, format::integer)
        })
        .text("Bytes out", |(_, load)| match load.bytes_out {
            Some([now, after]) => Span::bars(now, after, most_sent, format::throughput),
            None => Span::unknown(cmak_model::LOAD_NOT_MEASURED),
        })
        .help("What it sends to consumers and followers, in the partitions' busy hours.");
    Some(table.build())
}
