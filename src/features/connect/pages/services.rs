//! The addresses of a cluster's Connect clusters and its schema registry.

use askama::Template;
use axum::http::StatusCode;
use axum::response::Response;
use cmak_model::{EndpointUrl, HttpEndpoint, ResourceScope, Role, Secret, SeverityLevel, check_name};

use crate::access::Need;
use crate::app::Error;
use crate::features::connect::service_commands::{EndpointEdit, ServiceKind, SetServiceEndpoint};
use crate::settings::MAX_CONNECT_NAME;
use crate::ui::parts::values;
use crate::ui::{BaselineValues, Form, Link, Notice, Page, Shell, Span, Table, TablesPage, done, render};

const TITLE: &str = "Connect and schema registry";

#[derive(Template)]
#[template(path = "connect/service.html")]
struct ServiceForm<'a> {
    shell: Shell,
    form: Form,
    asks_name: bool,
    stored: Option<&'a HttpEndpoint>,
    cancel: String,
    cluster: &'a str,
    /// Such as "schema registry".
    label: String,
}

pub async fn list(page: Page) -> Response {
    let name = page.cluster_name();
    let handle = match page.app.require(Need::Role(Role::Admin, name)).and_then(|()| page.app.cluster(name)) {
        Ok(handle) => handle,
        Err(error) => return page.fail(&error),
    };
    let config = &handle.config;
    let edits =
        !handle.declared && page.app.allows(Need::command_on::<SetServiceEndpoint>(name, &ResourceScope::Cluster));
    let mut shell =
        shell(&page, TITLE).action(edits, Link::new("Add a Connect cluster", url(&page, "/connect"))).action(
            edits && config.schema_registry.is_none(),
            Link::new("Set the schema registry", url(&page, "/schemaRegistry")),
        );
    if handle.declared {
        let keys = format!("Set connect.NAME.url and schema-registry.url under cmak.clusters.{name} there.");
        shell.notices.push(Notice::new(SeverityLevel::Notice, "This cluster is declared in the config file.", keys));
    }
    let connect = config
        .connect
        .iter()
        .map(|(name, endpoint)| (ServiceKind::Connect(name.clone()), format!("/connect?name={name}"), endpoint));
    let registry = config
        .schema_registry
        .iter()
        .map(|endpoint| (ServiceKind::SchemaRegistry, "/schemaRegistry".to_owned(), endpoint));
    let table = Table::plain(&page, "Services", connect.chain(registry))
        .text("Service", |(service, path, _)| {
            if edits { Span::text(service.label()).link(url(&page, path)) } else { Span::text(service.label()) }
        })
        .text("URL", |(.., endpoint)| Span::text(&endpoint.url).code())
        .text("User", |(.., endpoint)| endpoint.user.as_ref().map_or_else(values::none, |user| Span::text(user).name()))
        .text("TLS", |(.., endpoint)| {
            Span::text(match (endpoint.url.is_https(), endpoint.trust.is_some(), endpoint.identity.is_some()) {
                (false, ..) => "off",
                (true, false, false) => "on",
                (true, true, false) => "own authorities",
                (true, false, true) => "client key",
                (true, true, true) => "own authorities, client key",
            })
        });
    render(StatusCode::OK, &TablesPage { shell, tables: vec![table.build()] })
}

pub async fn connect(page: Page, mut form: Form) -> Response {
    let name = match page.params.get("name") {
        Some(name) => name.to_owned(),
        None if page.repeatable => String::new(),
        None => {
            let is_taken = |name: &str| {
                page.app.cluster(page.cluster_name()).is_ok_and(|handle| handle.config.connect.contains_key(name))
            };
            let check = |name: &str| {
                if is_taken(name) {
                    Err("There is a Connect cluster of this name".to_owned())
                } else {
                    check_name("The name", name, MAX_CONNECT_NAME).map(|()| name.to_owned())
                }
            };
            form.required("name", check).unwrap_or_default()
        }
    };
    edit(&page, form, ServiceKind::Connect(name)).await
}

pub async fn registry(page: Page, form: Form) -> Response {
    edit(&page, form, ServiceKind::SchemaRegistry).await
}

async fn edit(page: &Page, mut form: Form, service: ServiceKind) -> Response {
    let cluster = page.cluster_name();
    let handle = match page
        .app
        .require(Need::command::<SetServiceEndpoint>(cluster))
        .and_then(|()| page.app.stored_cluster(cluster))
    {
        Ok(handle) => handle,
        Err(error) => return page.fail(&error),
    };
    let stored = service.of(&handle.config);
    let asks_name = service != ServiceKind::SchemaRegistry && page.params.get("name").is_none();
    let mut shell =
        shell(page, &if asks_name { "Add a Connect cluster".to_owned() } else { format!("The {}", service.label()) });
    if page.repeatable {
        form.start_from(&stored_values(stored));
    } else {
        // A new Connect cluster has nothing that could have changed, and a name that is taken is refused.
        let was_changed = !asks_name && form.catch_up(&stored_values(stored));
        let saved = if was_changed { Ok(None) } else { save(page, &mut form, &service).await };
        match saved {
            Ok(Some(verb)) => {
                let connect = Link::new("Go to Connect", page.urls.cluster(cluster).path("/connect"));
                let connect = (handle.config.enabled && service != ServiceKind::SchemaRegistry).then_some(connect);
                let links = connect.into_iter().chain([Link::new(TITLE, url(page, ""))]).collect();
                return done(shell, format!("The {} is {verb}.", service.label()), links);
            }
            Ok(None) => {}
            Err(error) => form.fail(&error),
        }
        if ["password", "trustPem", "keyPem", "keyPassword"].iter().any(|name| form.text(name).is_some()) {
            let detail = "No page holds a secret, so give the passwords and the PEM text again.";
            shell.notices.push(Notice::new(SeverityLevel::Notice, "Not everything was kept.", detail));
        }
        if form.value("url").contains('@') {
            form.set("url", "");
        }
    }
    let shell = shell.under(TITLE, url(page, ""));
    let label = service.label();
    render(form.status(), &ServiceForm { shell, form, asks_name, stored, cancel: url(page, ""), cluster, label })
}

/// Of the secrets it says only which are stored, by the checkboxes that keep them.
fn stored_values(stored: Option<&HttpEndpoint>) -> BaselineValues {
    let Some(stored) = stored else { return BaselineValues::new() };
    let mut form = Form::default();
    form.set("url", &stored.url);
    form.set("user", stored.user.as_deref().unwrap_or_default());
    form.set("keepPassword", stored.password.is_some());
    form.set("keepTrustPem", stored.trust.is_some());
    form.set("keepKeyPem", stored.identity.is_some());
    form.values()
}

async fn save(page: &Page, form: &mut Form, service: &ServiceKind) -> Result<Option<&'static str>, Error> {
    let removes = form.value("operation") == "remove";
    if !removes {
        form.required("url", |text| text.parse::<EndpointUrl>().map_err(|fault| format!("It {fault}")));
    }
    let secret = |name: &str, keep: &str| {
        (form.text(name).is_some() || !form.is_checked(keep)).then(|| Secret::new(form.value(name)))
    };
    let edit = (!removes).then(|| EndpointEdit {
        url: form.value("url").to_owned(),
        user: form.text("user"),
        password: secret("password", "keepPassword"),
        trust_pem: secret("trustPem", "keepTrustPem"),
        key_pem: secret("keyPem", "keepKeyPem"),
        key_password: Some(Secret::new(form.value("keyPassword"))),
        move_secrets: form.is_checked("moveSecrets"),
    });
    if !form.is_valid() {
        return Ok(None);
    }
    page.execute(SetServiceEndpoint { cluster: page.cluster_name().to_owned(), service: service.clone(), edit })
        .await?;
    Ok(Some(if removes { "removed from cmak, and keeps running" } else { "saved" }))
}

fn shell(page: &Page, title: &str) -> Shell {
    page.shell(title).under(page.cluster_name(), page.urls.cluster(page.cluster_name()).overview())
}

fn url(page: &Page, path: &str) -> String {
    page.urls.cluster(page.cluster_name()).path(&format!("/services{path}"))
}

impl ServiceForm<'_> {
    fn has(&self, what: &str) -> bool {
        self.stored.is_some_and(|endpoint| match what {
            "password" => endpoint.password.is_some(),
            "trustPem" => endpoint.trust.is_some(),
            _ => endpoint.identity.is_some(),
        })
    }
}
