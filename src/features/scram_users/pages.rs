//! SCRAM users. No page draws a password, not even a form that was refused.

use askama::Template;
use axum::http::StatusCode;
use axum::response::Response;
use axum::routing::get;
use cmak_model::{
    Feature, SCRAM_ITERATIONS, ScramCredentials, ScramMechanism, ScramPassword, Secret, check_scram_user,
    quote_if_padded,
};

use super::commands::{ChangeScramPassword, CreateScramUser, DeleteScramUser};
use super::reads::{read_scram_users, unknown_user};
use super::rows::ScramUserColumn;
use crate::access::{Command, Need};
use crate::app::Error;
use crate::features::kafka_access;
use crate::features::kafka_access::pages::AccessSection;
use crate::ui::parts::{format, values};
use crate::ui::{Cell, ClusterPage, Form, Link, Shell, Span, Table, applied, done, number, render};
use crate::web::routes::Routes;
use crate::web::urls::encode;

pub fn routes() -> Routes {
    Routes::default()
        .cluster_page("/scramUsers", get(list))
        .needs_to_read_and_write(Feature::ReadKafkaAccess, Feature::KafkaAccessManager)
        .cluster_page("/scramUsers/create", get(create_form).post(create))
        .needs(Feature::KafkaAccessManager)
        .cluster_page("/scramUsers/password", get(password_form).post(change_password))
        .needs(Feature::KafkaAccessManager)
        .cluster_page("/scramUsers/delete", get(delete_form).post(delete))
        .needs(Feature::KafkaAccessManager)
}

#[derive(Template)]
#[template(path = "scram_users/scram_password.html")]
struct PasswordPage<'a> {
    shell: Shell,
    form: Form,
    /// `None` for a new user.
    user: Option<&'a str>,
    cancel: String,
}

#[derive(Template)]
#[template(path = "scram_users/delete_scram_user.html")]
struct DeleteScramUserPage<'a> {
    shell: Shell,
    form: Form,
    user: &'a str,
    cluster: &'a str,
    cancel: String,
}

pub async fn list(page: ClusterPage) -> Response {
    let users = match read_scram_users(&page.app, page.name()).await {
        Ok(users) => users,
        Err(error) => return AccessSection::Users.list_error(&page, &error),
    };
    let iterations = |credentials: &ScramCredentials, mechanism| {
        credentials
            .get(&mechanism)
            .map_or_else(values::none, |count| Span::text(format!("{} iterations", format::integer(count))))
    };
    let offered = page.offers::<ChangeScramPassword>();
    let links = |user: &str| -> Cell {
        let forms = [("Change password", "password"), ("Delete", "delete")].into_iter().filter(|_| offered);
        let forms =
            forms.map(|(text, form)| (text, page.links.path(&format!("/scramUsers/{form}?name={}", encode(user)))));
        [("ACLs", acls_url(&page, user))]
            .into_iter()
            .chain(forms)
            .map(|(text, href)| Span::text(text).class("item").link(href))
            .collect()
    };
    let table = Table::main(&page, "user", &users)
        .styled(ScramUserColumn::NAME, Span::name)
        .text("SCRAM-SHA-256", |(_, credentials)| iterations(credentials, ScramMechanism::SHA_256))
        .text("SCRAM-SHA-512", |(_, credentials)| iterations(credentials, ScramMechanism::SHA_512))
        .text("", |(name, _)| links(name))
        .empty("The cluster has no SCRAM user.")
        .build();
    let mut view = AccessSection::Users.list_page(&page, Some(table));
    let add = Link::new("Add a user", page.links.path("/scramUsers/create")).primary();
    view.shell = view.shell.action(page.offers::<CreateScramUser>(), add);
    render(StatusCode::OK, &view)
}

pub async fn create_form(page: ClusterPage) -> Response {
    let mut form = Form::default();
    form.set(ScramMechanism::SHA_512.to_string(), true);
    page.refusal::<CreateScramUser>(kafka_access::TAB).unwrap_or_else(|| show_password(&page, None, form))
}

pub async fn create(page: ClusterPage, mut form: Form) -> Response {
    if let Some(refusal) = page.refusal::<CreateScramUser>(kafka_access::TAB) {
        return refusal;
    }
    let user = form.required("name", |name| check_scram_user(name).map(|()| name.to_owned())).unwrap_or_default();
    if let Some(wanted) = read(&mut form, &user) {
        match page.execute(CreateScramUser { cluster: page.name().to_owned(), wanted }).await {
            Ok(outcome) => {
                let links = vec![AccessSection::Users.link(&page), Link::new("Its ACLs", acls_url(&page, &user))];
                let message = applied(outcome, format!("The user {user} is created. ACLs know it as User:{user}."));
                return done(AccessSection::Users.form_shell(&page, "Add a user"), message, links);
            }
            Err(error) => form.fail(&error),
        }
    }
    show_password(&page, None, form)
}

pub async fn password_form(page: ClusterPage) -> Response {
    match credentials_for::<ChangeScramPassword>(&page).await {
        Ok(credentials) => {
            let form = credentials.keys().map(|mechanism| (mechanism.to_string(), true.to_string())).collect();
            show_password(&page, Some(user(&page)), form)
        }
        Err(error) => page.fail(kafka_access::TAB, &error),
    }
}

pub async fn change_password(page: ClusterPage, mut form: Form) -> Response {
    if let Some(refusal) = page.refusal::<ChangeScramPassword>(kafka_access::TAB) {
        return refusal;
    }
    let user = user(&page);
    if let Some(wanted) = read(&mut form, user) {
        match page.execute(ChangeScramPassword { cluster: page.name().to_owned(), wanted }).await {
            Ok((left_out, outcome)) => {
                let mut message =
                    format!("The password of {} is changed. Open connections stay open.", quote_if_padded(user));
                message.extend(left_out.iter().map(|mechanism| format!(" {mechanism} still takes the old one.")));
                let shell = AccessSection::Users.form_shell(&page, "Change password");
                return done(shell, applied(outcome, message), vec![AccessSection::Users.link(&page)]);
            }
            Err(error) => form.fail(&error),
        }
    }
    show_password(&page, Some(user), form)
}

pub async fn delete_form(page: ClusterPage) -> Response {
    match credentials_for::<DeleteScramUser>(&page).await {
        Ok(_) => show_delete(&page, Form::default()),
        Err(error) => page.fail(kafka_access::TAB, &error),
    }
}

pub async fn delete(page: ClusterPage, mut form: Form) -> Response {
    if let Some(refusal) = page.refusal::<DeleteScramUser>(kafka_access::TAB) {
        return refusal;
    }
    let user = user(&page);
    form.require_same("confirm", user.trim());
    let mechanism = if form.value("mechanism") == "All" { None } else { form.optional("mechanism", str::parse) };
    if form.is_valid() {
        match page.execute(DeleteScramUser { cluster: page.name().to_owned(), user: user.to_owned(), mechanism }).await
        {
            Ok(outcome) => {
                let name = quote_if_padded(user);
                let message = match mechanism {
                    Some(mechanism) => format!("The {mechanism} credential of {name} is deleted."),
                    None => format!("The user {name} is deleted. Its ACLs and quotas remain."),
                };
                let links = vec![AccessSection::Users.link(&page), Link::new("Its ACLs", acls_url(&page, user))];
                return done(AccessSection::Users.form_shell(&page, "Delete user"), applied(outcome, message), links);
            }
            Err(error) => form.fail(&error),
        }
    }
    show_delete(&page, form)
}

fn user(page: &ClusterPage) -> &str {
    page.params.get("name").unwrap_or("")
}

fn acls_url(page: &ClusterPage, user: &str) -> String {
    page.links.path(&format!("/acls?principal=User%3A{}", encode(user)))
}

/// What the user in the URL has, if a command for it would be let through.
async fn credentials_for<C: Command>(page: &ClusterPage) -> Result<ScramCredentials, Error> {
    page.app.require(Need::command::<C>(page.name()))?;
    read_scram_users(&page.app, page.name()).await?.remove(user(page)).ok_or_else(|| unknown_user(user(page)))
}

/// `None` if anything in the form is wrong. Spaces around a password are part of it.
fn read(form: &mut Form, user: &str) -> Option<ScramPassword> {
    let wanted = ScramPassword {
        user: user.to_owned(),
        password: Secret::new(form.value("password")),
        mechanisms: ScramMechanism::known().filter(|mechanism| form.flag(&mechanism.to_string())).collect(),
        iterations: form.optional("iterations", number(SCRAM_ITERATIONS)),
    };
    if let Err(cause) = wanted.check() {
        form.reject("password", cause);
    } else if form.value("again") != form.value("password") {
        form.reject("again", "The two passwords differ");
    }
    if wanted.mechanisms.is_empty() {
        form.reject("mechanisms", "Tick at least one");
    }
    form.is_valid().then_some(wanted)
}

fn show_password(page: &ClusterPage, user: Option<&str>, form: Form) -> Response {
    let shell = AccessSection::Users.form_shell(page, if user.is_some() { "Change password" } else { "Add a user" });
    let view = PasswordPage { shell, form, user, cancel: AccessSection::Users.link(page).href };
    render(view.form.status(), &view)
}

fn show_delete(page: &ClusterPage, form: Form) -> Response {
    let shell = AccessSection::Users.form_shell(page, "Delete user");
    let view = DeleteScramUserPage {
        shell,
        form,
        user: user(page),
        cluster: page.name(),
        cancel: AccessSection::Users.link(page).href,
    };
    render(view.form.status(), &view)
}
