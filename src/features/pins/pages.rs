//! The list of pins, with the form that sets and removes one.

use askama::Template;
use axum::response::Response;
use axum::routing::get;
use cmak_model::Pin;

use super::commands::{AddPin, RemovePin};
use super::rows::{PinColumn, read_pins};
use crate::app::Error;
use crate::features::plans::TAB;
use crate::ui::parts::values;
use crate::ui::{ClusterPage, Form, Link, Shell, Span, Table, done, number, render};
use crate::web::routes::Routes;

#[derive(Template)]
#[template(path = "pins/pins.html")]
struct PinsPage {
    shell: Shell,
    table: Table,
    /// `None` for someone who may only look.
    form: Option<Form>,
}

pub fn routes() -> Routes {
    Routes::default().cluster_page("/pins", get(show).post(submit))
}

async fn show(page: ClusterPage) -> Response {
    draw(&page, Form::default()).await.unwrap_or_else(|error| page.fail(TAB, &error))
}

async fn submit(page: ClusterPage, mut form: Form) -> Response {
    if let Some(refusal) = page.refusal::<AddPin>(TAB) {
        return refusal;
    }
    let topic = form.required_text("topic").unwrap_or_default();
    let pin = Pin { topic, partition: form.optional("partition", number(0..=i32::MAX)) };
    if form.is_valid() {
        let cluster = page.name().to_owned();
        let (message, outcome) = match form.value("action") {
            "remove" => (format!("Removed the pin on {pin}."), page.execute(RemovePin { cluster, pin }).await),
            _ => (format!("Pinned {pin}."), page.execute(AddPin { cluster, pin }).await),
        };
        match outcome {
            Ok(()) => return done(page.shell(TAB, "Pins"), message, vec![Link::new("Pins", page.links.path("/pins"))]),
            Err(error) => form.fail(&error),
        }
    }
    draw(&page, form).await.unwrap_or_else(|error| page.fail(TAB, &error))
}

async fn draw(page: &ClusterPage, form: Form) -> Result<Response, Error> {
    let table = Table::main(page, "pin", read_pins(&page.app, page.name()).await?.0)
        .drawn(PinColumn::TOPIC, |pin| values::topic(&page.links, &pin.topic))
        .text("Partition", |pin| pin.partition.map_or_else(|| Span::text("all"), Span::text))
        .empty("Nothing is pinned, so a plan may move any partition.")
        .build();
    let status = form.status();
    let shell = page.shell(TAB, "Pins").help("load");
    Ok(render(status, &PinsPage { shell, table, form: page.offers::<AddPin>().then_some(form) }))
}
