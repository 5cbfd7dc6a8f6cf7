//! Kafka Connect: the list of connectors, and the plug-ins to make one from.

mod connector;
mod editor;
mod services;

use axum::response::Response;
use axum::routing::get;
use cmak_model::{ConnectPlugin, Connector, ExecutionState, Feature, Role, SeverityLevel, simple_class};
pub use connector::config_table;

use super::TAB;
use super::commands::SaveConnector;
use super::reads::{ConnectClusterId, ConnectView, read_connect, read_connects};
use super::rows::ConnectorColumn;
use crate::access::Need;
use crate::app::Error;
use crate::ui::parts::values;
use crate::ui::{Cell, ClusterPage, Link, Notice, Shell, Span, Table, TablesPage};
use crate::web::column::{Value, columns, shared_columns};
use crate::web::list::Row;
use crate::web::routes::Routes;
use crate::web::urls::encode;

/// How many of a connector's topics its row names.
const TOPICS_SHOWN: usize = 2;

pub fn routes() -> Routes {
    Routes::default()
        .cluster_page("/connect", get(list))
        .needs_to_read_and_write(Feature::ReadConnectors, Feature::ConnectorManager)
        .cluster_page("/connect/{connect}/plugins", get(plugins))
        .needs_to_read_and_write(Feature::ReadConnectors, Feature::ConnectorManager)
        .cluster_page("/connect/{connect}/new", get(editor::handle).post(editor::handle))
        .needs_to_read_and_write(Feature::ReadConnectors, Feature::ConnectorManager)
        .cluster_page("/connect/{connect}/connectors/{connector}", get(connector::show).post(connector::control))
        .needs_to_read_and_write(Feature::ReadConnectors, Feature::ConnectorManager)
        .cluster_page("/connect/{connect}/connectors/{connector}/edit", get(editor::handle).post(editor::handle))
        .needs_to_read_and_write(Feature::ReadConnectors, Feature::ConnectorManager)
        .cluster_page(
            "/connect/{connect}/connectors/{connector}/offsets",
            get(connector::offsets).post(connector::offsets),
        )
        .needs_to_read_and_write(Feature::ReadConnectors, Feature::ConnectorManager)
        .cluster_page(
            "/connect/{connect}/connectors/{connector}/delete",
            get(connector::delete).post(connector::delete),
        )
        .needs_to_read_and_write(Feature::ReadConnectors, Feature::ConnectorManager)
        .cluster_page("/services", get(services::list))
        .needs_to_read_and_write(Feature::ReadConnectors, Feature::ServiceManager)
        .cluster_page("/services/connect", get(services::connect).post(services::connect))
        .needs(Feature::ServiceManager)
        .cluster_page("/services/schemaRegistry", get(services::registry).post(services::registry))
        .needs(Feature::ServiceManager)
}

struct ConnectorRow<'a> {
    view: &'a ConnectView,
    connector: &'a Connector,
    identity: String,
}

async fn list(page: ClusterPage) -> Response {
    page.respond(TAB, read_connects(&page.app, page.name()).map(|views| overview(&page, &views)))
}

fn overview(page: &ClusterPage, views: &[ConnectView]) -> TablesPage {
    let creates = page.offers::<SaveConnector>();
    let plugins_url = |view: &ConnectView| page.links.path(&format!("/connect/{}/plugins", view.id.connect));
    let mut shell = page.shell(TAB, "Connect");
    if let [only] = views {
        shell = shell.action(creates, Link::new("Create connector", plugins_url(only)).primary());
    }
    let settings =
        Link::new(if views.is_empty() { "Add a Connect cluster" } else { "Addresses" }, page.links.path("/services"));
    shell = shell.action(page.app.allows(Need::Role(Role::Admin, page.name())), settings);
    shell = views.iter().fold(shell, |shell, view| showing(page, shell, view));
    let known = |view: &ConnectView, count: fn(&Connector) -> bool| {
        view.part.get().map(|state| state.connectors.values().filter(|connector| count(connector)).count())
    };
    let workers = Table::plain(page, "Connect clusters", views)
        .text("Name", |view| Span::text(&view.id.connect).name())
        .text("State", |view| match (&view.part.freshness.failure, view.part.get()) {
            (Some(failure), _) if failure.is_rebalancing => Span::badge("rebalancing", SeverityLevel::Warning),
            (Some(_), _) => Span::badge("not answering", SeverityLevel::Critical),
            (None, Some(_)) => Span::badge("answering", SeverityLevel::Fine),
            (None, None) => Span::badge("loading", SeverityLevel::Notice),
        })
        .text("Version", |view| values::text_or(view.part.get().and_then(|state| state.version.as_ref()), "not read"))
        .number("Connectors", |view| values::integer_or(known(view, |_| true), "not read"))
        .number("Failed", |view| match known(view, Connector::has_failed) {
            Some(failed @ 1..) => Span::integer(failed).flag(SeverityLevel::Critical),
            other => values::integer_or(other, "not read"),
        })
        .help("Connectors that have failed, or have a task that has.")
        .text("Plug-ins", |view| {
            Span::text(if creates { "Create from a plug-in" } else { "List" }).link(plugins_url(view))
        })
        .stacked()
        .empty(format!("None is set. An admin can add one, or set cmak.clusters.{}.connect.NAME.url.", page.name()))
        .build();
    let mut rows = Vec::new();
    for view in views {
        let connectors = view.part.get().into_iter().flat_map(|state| state.connectors.values());
        let identity = |connector: &Connector| format!("{}/{}", view.id.connect, connector.name);
        rows.extend(connectors.map(|connector| ConnectorRow { view, connector, identity: identity(connector) }));
    }
    rows.sort_by_key(|row| !row.connector.has_failed());
    let connectors = Table::main(page, "connector", rows)
        .drawn(ConnectorColumn::NAME, |row| {
            Span::text(&row.connector.name).name().link(page.links.connector(&row.view.id.connect, &row.connector.name))
        })
        .drawn(ConnectorColumn::STATE, |row| {
            state(&row.connector.status.state, row.view.part.freshness.failure.is_some())
        })
        .drawn(ConnectorColumn::TASKS, |row| tasks(row.connector))
        .drawn(ConnectorColumn::CLASS, |row| {
            let kind = row.connector.kind.as_ref().map(|kind| Span::text(kind).muted());
            Span::text(simple_class(row.connector.class())).title(row.connector.class()).name().and(kind)
        })
        .text("Topics", |row| topics(page, row.connector, page.at_most(TOPICS_SHOWN)))
        .text("Connect cluster", |row| Span::text(&row.view.id.connect).name())
        .optional(|table| {
            table.text("Worker", |row| values::text_or(row.connector.status.worker.as_ref(), "it has none"))
        })
        .stacked();
    let has_data = views.iter().any(|view| view.part.get().is_some());
    TablesPage { shell, tables: [workers].into_iter().chain(has_data.then(|| connectors.build())).collect() }
}

async fn plugins(page: ClusterPage) -> Response {
    let plugins = match open(&page) {
        Ok(view) => view.plugins().await,
        Err(error) => Err(error),
    };
    let connect = page.path("connect").unwrap_or_default();
    let view = plugins.map(|plugins| {
        let name = |plugin: &ConnectPlugin| {
            let name = Span::text(simple_class(&plugin.class));
            let form = format!("/connect/{connect}/new?class={}", encode(&plugin.class));
            if page.offers::<SaveConnector>() { name.link(page.links.path(&form)) } else { name }
        };
        let table = Table::main(&page, "plug-in", plugins)
            .text("Plug-in", |plugin| name(plugin).name())
            .column(PluginColumn::TYPE)
            .text("Version", |plugin| values::text_or(plugin.version.as_ref(), "the worker does not say"))
            .styled(PluginColumn::CLASS, |span| span.code().name())
            .stacked();
        TablesPage { shell: page.shell(TAB, &format!("Plug-ins of {connect}")), tables: vec![table.build()] }
    });
    page.respond(TAB, view)
}

fn open(page: &ClusterPage) -> Result<ConnectView, Error> {
    read_connect(&page.app, &ConnectClusterId::new(page.name(), page.path("connect").unwrap_or_default()))
}

/// Makes the page live, and says what is wrong with a Connect cluster.
fn showing(page: &ClusterPage, mut shell: Shell, view: &ConnectView) -> Shell {
    let name = &view.id.connect;
    let age = shell.age_of(&view.part.freshness);
    shell.live = page.repeatable;
    shell.age = shell.age.max(age);
    if let Some(failure) = &view.part.freshness.failure {
        shell.report_failure(SeverityLevel::Critical, name, &view.part.freshness, failure);
    }
    let theirs = view.part.get().and_then(|state| state.kafka_cluster_id.as_ref());
    let ours = page.snapshot.metadata.get().and_then(|metadata| metadata.cluster_id.as_ref());
    if let Some((theirs, _)) = theirs.zip(ours).filter(|(theirs, ours)| theirs != ours) {
        let detail = format!("Its workers use the Kafka cluster {theirs}, so their topics are not this one's.");
        shell.notices.push(Notice::new(SeverityLevel::Warning, format!("{name} belongs elsewhere."), detail));
    }
    shell
}

/// A state that may no longer hold loses its colour.
pub fn state(state: &ExecutionState, is_stale: bool) -> Span {
    if is_stale {
        Span::badge(format!("was {state}"), SeverityLevel::Notice)
    } else {
        Span::badge(state, state.level())
    }
}

pub fn tasks(connector: &Connector) -> Cell {
    let mut states = Vec::new();
    for task in connector.tasks.values() {
        if !states.contains(&&task.state) {
            states.push(&task.state);
        }
    }
    let count =
        |state: &ExecutionState| Span::text(format!("{} {state}", connector.tasks_in(state))).flag(state.level());
    states.into_iter().map(count).chain(connector.tasks.is_empty().then(values::none)).collect()
}

fn topics(page: &ClusterPage, connector: &Connector, limit: usize) -> Cell {
    let topics = match &connector.topics {
        Ok(topics) if topics.is_empty() => return values::none().into(),
        Ok(topics) => topics,
        Err(cause) => return Span::unknown(cause).into(),
    };
    // A connector may write to another cluster than its workers'.
    let named = |name: &String| {
        if page.topic(name).is_ok() { values::topic(&page.links, name) } else { Span::text(name).name() }
    };
    let more = (topics.len() > limit).then(|| Span::text(format!("and {} more", topics.len() - limit)).muted());
    topics.iter().take(limit).map(|name| named(name).class("short").class("item")).chain(more).collect()
}

shared_columns!(ConnectorRow<'a>, &'a Connector, connector);

impl Row for ConnectorRow<'_> {
    fn identity(&self) -> String {
        self.identity.clone()
    }

    fn any_text(&self, test: &dyn Fn(&str) -> bool) -> bool {
        test(&self.view.id.connect) || self.connector.any_text(test)
    }

    fn filters() -> Vec<(&'static str, &'static str)> {
        <&Connector>::filters()
    }

    fn shows(&self, filter: &str) -> bool {
        self.connector.shows(filter)
    }
}

columns!(
    PluginColumn,
    ConnectPlugin,
    CLASS = text("class", "Class", |row| Value::Text(&row.class)),
    TYPE = text("type", "Type", |row| Value::from(row.kind.as_deref()).or_unknown("the worker does not say")),
);

impl Row for ConnectPlugin {
    fn any_text(&self, test: &dyn Fn(&str) -> bool) -> bool {
        test(&self.class)
    }
}
