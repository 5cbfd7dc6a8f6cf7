//! Adding a cluster, and changing, testing, disabling, enabling and deleting one.

use askama::Template;
use axum::response::Response;

use super::{Form, cluster_fields};
use crate::app::{AddCluster, Check, DeleteCluster, Error, SetEnabled, TestConnection, UpdateCluster};
use crate::model::{ClusterConfig, Level, SaslMechanism, SecurityProtocol, TUNING_KEYS};
use crate::web::pages::context::{Page, render};
use crate::web::pages::outcome::done;
use crate::web::pages::parts::{Link, Shell, Span, Table};

#[derive(Template)]
#[template(path = "forms/cluster.html")]
struct ClusterForm<'a> {
    shell: Shell,
    form: Form,
    action: String,
    /// `None` when adding.
    stored: Option<&'a ClusterConfig>,
    checks: Option<Table>,
    /// Each field's name, label and default.
    tuning: Vec<(String, &'static str, String)>,
}

pub async fn add_form(page: Page) -> Response {
    match page.app.check::<AddCluster>("") {
        Ok(()) => show(&page, cluster_fields::fill(&ClusterConfig::named("")), None, None),
        Err(error) => page.fail(&error),
    }
}

pub async fn update_form(page: Page) -> Response {
    let Some(name) = page.params.get("c") else { return page.bad_request("Missing parameter: c") };
    match page.app.check::<UpdateCluster>(name).and_then(|()| page.app.stored_cluster(name)) {
        Ok(managed) => show(&page, cluster_fields::fill(&managed.config), Some(&managed.config), None),
        Err(error) => page.fail(&error),
    }
}

pub async fn add(page: Page, form: Form) -> Response {
    match page.app.check::<AddCluster>("") {
        Ok(()) => submit(&page, form, None).await,
        Err(error) => page.fail(&error),
    }
}

pub async fn change(page: Page, mut form: Form) -> Response {
    let name = page.cluster_name();
    let managed = match page.app.check::<UpdateCluster>(name).and_then(|()| page.app.stored_cluster(name)) {
        Ok(managed) => managed,
        Err(error) => return page.fail(&error),
    };
    let switch = |enabled| page.execute(SetEnabled { cluster: name.to_owned(), enabled });
    let (outcome, result) = match form.value("operation") {
        "Enable" => (switch(true).await, "is enabled"),
        "Disable" => (switch(false).await, "is disabled, and no longer polled"),
        "Delete" => (
            page.execute(DeleteCluster { cluster: name.to_owned(), force: form.is_checked("force") }).await,
            "is deleted from cmak; Kafka was not touched",
        ),
        operation => {
            if !matches!(operation, "Update" | "Test") {
                form.reject("operation", "Must be Update, Test, Enable, Disable or Delete");
            }
            form.require_same("name", name);
            return submit(&page, form, Some(&managed.config)).await;
        }
    };
    match outcome {
        Ok(()) => done(
            page.shell(name),
            format!("The cluster {name} {result}."),
            vec![Link::new("All clusters", page.urls.home())],
        ),
        Err(error) => page.fail(&error),
    }
}

/// Saves the form, or only tests it.
async fn submit(page: &Page, mut form: Form, stored: Option<&ClusterConfig>) -> Response {
    let testing = form.value("operation") == "Test";
    // An address can be tried out before the cluster has a name.
    let unnamed = testing && form.text("name").is_none();
    if unnamed {
        form.set("name", "unnamed");
    }
    let config = cluster_fields::read(&mut form, stored.unwrap_or(&ClusterConfig::named("")));
    if unnamed {
        form.set("name", "");
    }
    if !form.is_valid() {
        return show(page, form, stored, None);
    }
    let (name, enabled) = (config.name.clone(), config.enabled);
    let saved: Result<(), Error> = match stored {
        _ if testing => match page.execute(TestConnection(config)).await {
            Ok(checks) => return show(page, form, stored, Some(checks)),
            Err(error) => Err(error),
        },
        Some(_) => page.execute(UpdateCluster(config)).await,
        None => page.execute(AddCluster(config)).await,
    };
    if let Err(error) = saved {
        form.fail(&error);
        return show(page, form, stored, None);
    }
    let open = enabled.then(|| Link::new("Go to the cluster", page.urls.cluster(&name).overview()));
    let links = open.into_iter().chain([Link::new("All clusters", page.urls.home())]).collect();
    done(
        page.shell(&name),
        format!("The cluster {name} is {}.", if stored.is_some() { "saved" } else { "added" }),
        links,
    )
}

fn show(page: &Page, form: Form, stored: Option<&ClusterConfig>, checks: Option<Vec<Check>>) -> Response {
    let (mut shell, action) = match stored {
        Some(stored) => {
            (page.shell(&format!("Settings of {}", stored.name)), page.urls.cluster(&stored.name).overview())
        }
        None => (page.shell("Add cluster"), page.urls.path("/clusters")),
    };
    shell.marks =
        stored.filter(|stored| !stored.enabled).map(|_| Span::badge("disabled", Level::Notice)).into_iter().collect();
    let checks = checks.map(|checks| {
        Table::plain("Connection test", checks)
            .note("Nothing was saved.")
            .text("Step", "", |check| Span::text(&check.subject))
            .text("Result", "", |check| {
                if check.passed { Span::badge("passed", Level::Fine) } else { Span::badge("failed", Level::Critical) }
            })
            .text("Detail", "", |check| Span::text(&check.detail).class("wrap"))
            .build()
    });
    let defaults = &page.app.settings().tuning;
    let tuning = TUNING_KEYS.iter().map(|key| {
        (format!("tuning.{}", key.name), key.name, defaults.get(key.name).map(i64::to_string).unwrap_or_default())
    });
    render(
        form.status(),
        &ClusterForm {
            shell: shell.under("Clusters", page.urls.home()),
            form,
            action,
            stored,
            checks,
            tuning: tuning.collect(),
        },
    )
}

impl ClusterForm<'_> {
    fn protocols(&self) -> Vec<&'static str> {
        SecurityProtocol::ALL.map(SecurityProtocol::name).into()
    }

    fn mechanisms(&self) -> Vec<&'static str> {
        ["DEFAULT"].into_iter().chain(SaslMechanism::ALL.map(SaslMechanism::name)).collect()
    }

    fn has_jaas_config(&self) -> bool {
        self.stored.is_some_and(|stored| stored.jaas_config.is_some())
    }

    fn has_jmx_password(&self) -> bool {
        self.stored.is_some_and(|stored| stored.jmx.password.is_some())
    }

    /// Whether the folded fields should be open, because one of them may need attention.
    fn unfolded(&self) -> bool {
        let plain =
            ["name", "bootstrapServers", "zkHosts"].iter().filter(|name| self.form.error(name).is_some()).count();
        self.form.complaints().len() > plain || self.secret_was_typed()
    }

    /// No page ever holds a secret, so one that was typed into a form that comes back must be typed again.
    fn secret_was_typed(&self) -> bool {
        self.form.text("jaasConfig").or(self.form.text("jmxPass")).is_some()
    }
}
