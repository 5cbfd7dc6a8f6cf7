//! The user's own page: who they are, and their API tokens.

use std::time::Duration;

use askama::Template;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use cmak_model::{Feature, LoginMethod, Role, Secret, SeverityLevel, UserIdentity};
use strum::IntoEnumIterator;

use crate::access::Need;
use crate::features::account::rows::TokenColumn;
use crate::login::{ApiTokenRecord, ApiTokenRequest, DEFAULT_TOKEN_DAYS};
use crate::ui::parts::values;
use crate::ui::{Cell, Form, LabeledValue, Link, Page, Shell, Span, Table, done, number, render};
use crate::web::routes::Routes;

const MAX_GROUPS_SHOWN: usize = 100;

#[derive(Template)]
#[template(path = "account/account.html")]
struct AccountPage {
    shell: Shell,
    form: Form,
    facts: Vec<LabeledValue>,
    /// Where each form posts, if it is offered.
    logout: Option<String>,
    create: Option<String>,
    tables: Vec<Table>,
    /// The text of the token that was just made.
    created: Option<Secret>,
    roles: Vec<&'static str>,
    days_hint: String,
}

#[derive(Template)]
#[template(path = "account/revoke_token.html")]
struct RevokePage {
    shell: Shell,
    facts: Vec<LabeledValue>,
    back: String,
}

#[derive(Template)]
#[template(path = "account/end_sessions.html")]
struct EndSessionsPage {
    shell: Shell,
    form: Form,
    back: String,
}

pub fn routes() -> Routes {
    Routes::default()
        .page("/account", get(async |page: Page| show(&page, Form::default(), None).await))
        .page("/account/tokens", post(create))
        .page("/account/tokens/{token}/revoke", get(confirm).post(revoke))
        .page("/sessions/end", get(end_sessions).post(end_sessions))
}

async fn end_sessions(page: Page, mut form: Form) -> Response {
    if let Err(error) = page.app.require(Need::Admin) {
        return page.fail(&error);
    }
    let back = page.urls.path("/account");
    let shell = page.shell("End a user's sessions").under("Account", back.clone());
    if !page.repeatable
        && let Some(user) = form.required_text("user")
    {
        match page.app.end_sessions_of(&user).await {
            Ok(()) => {
                return done(shell, format!("Any sessions of {user} have ended."), vec![Link::new("Account", back)]);
            }
            Err(error) => form.fail(&error),
        }
    }
    render(form.status(), &EndSessionsPage { shell, form, back })
}

async fn create(page: Page, mut form: Form) -> Response {
    let name = form.required_text("name");
    let role = |text: &str| Role::iter().find(|role| role.name() == text).ok_or("Must be viewer, operator or admin");
    let ceiling = form.required("role", role);
    let days = form.required("days", number(1..=page.app.settings().login.token_days.max(1)));
    if let (Some(name), Some(ceiling), Some(days)) = (name, ceiling, days) {
        let expires = page.now + Duration::from_hours(24) * days;
        match page.app.create_token(ApiTokenRequest { name, ceiling, expires }).await {
            Ok((_, text)) => {
                let shown = show(&page, Form::default(), Some(text)).await;
                return ([(header::CACHE_CONTROL, "no-store")], shown).into_response();
            }
            Err(error) => form.fail(&error),
        }
    }
    show(&page, form, None).await
}

async fn confirm(page: Page) -> Response {
    let token = match page.app.token(page.path("token").unwrap_or("")).await {
        Ok(token) => token,
        Err(error) => return page.fail(&error),
    };
    let facts = vec![
        LabeledValue::new("Token", Span::text(&token.name).name()),
        LabeledValue::new("Owner", owner(&token)),
        LabeledValue::new("Highest role", Span::text(token.ceiling.name())),
        LabeledValue::new("Expires", expiry(&token)),
    ];
    let back = page.urls.path("/account");
    let shell = page.shell("Revoke a token").under("Account", back.clone());
    render(StatusCode::OK, &RevokePage { shell, facts, back })
}

async fn revoke(page: Page) -> Response {
    match page.app.revoke_token(page.path("token").unwrap_or("")).await {
        Ok(token) => {
            let links = vec![Link::new("Account", page.urls.path("/account"))];
            done(page.shell("Revoke a token"), format!("The token {} no longer works.", token.name), links)
        }
        Err(error) => page.fail(&error),
    }
}

async fn show(page: &Page, mut form: Form, created: Option<Secret>) -> Response {
    let user = page.app.caller.user.as_deref();
    let longest = page.app.settings().login.token_days;
    if !form.has("days") {
        form.set("days", DEFAULT_TOKEN_DAYS.min(longest));
    }
    let mut tables = vec![grants(page)];
    if user.is_some() {
        match page.app.tokens().await {
            Ok(tokens) => tables.push(token_table(page, tokens)),
            Err(error) => form.fail(&error),
        }
    }
    let has_session = user.is_some_and(|user| user.method == LoginMethod::Oidc && user.token.is_none());
    let end_sessions = Link::new("End a user's sessions…", page.urls.path("/sessions/end"));
    let view = AccountPage {
        shell: page.shell("Account").action(page.app.may_end_sessions(), end_sessions),
        form,
        facts: facts(user),
        logout: has_session.then(|| page.urls.path("/logout")),
        create: page.app.token_owner().ok().map(|_| page.urls.path("/account/tokens")),
        tables,
        created,
        roles: Role::iter().map(Role::name).collect(),
        days_hint: format!("At most {longest}."),
    };
    render(view.form.status(), &view)
}

fn facts(user: Option<&UserIdentity>) -> Vec<LabeledValue> {
    let Some(user) = user else {
        return vec![LabeledValue::new("User", Span::text("Nobody: this page needs no login").muted())];
    };
    let method = match user.method {
        LoginMethod::Static => "The account in the config file",
        LoginMethod::Ldap => "LDAP",
        LoginMethod::Oidc => "OpenID Connect",
    };
    let more = user.groups.len().saturating_sub(MAX_GROUPS_SHOWN);
    let groups = user.groups.iter().take(MAX_GROUPS_SHOWN).map(|group| Span::text(group).code().class("line"));
    let groups = groups.chain((more > 0).then(|| Span::text(format!("and {more} more")).muted()));
    let mut facts = vec![
        LabeledValue::new("User", Span::text(&user.name).name()),
        LabeledValue::new("Logged in by", Span::text(method)),
        LabeledValue::new("Groups", groups.chain(user.groups.is_empty().then(values::none)).collect::<Cell>()),
    ];
    if user.method == LoginMethod::Oidc {
        facts.push(LabeledValue::new("Name in roles", Span::text(format!("oidc:{}", user.id())).code()));
    }
    facts
}

fn grants(page: &Page) -> Table {
    let rights = page.app.rights();
    let is_open = rights.grants().iter().any(|grant| grant.name.is_empty());
    let records_are_on = page.app.allows(Feature::ReadRecords);
    let wrapped = |text: String| Span::text(text).code().class("wrap");
    Table::plain(page, "Roles", rights.grants())
        .text("Role", |grant| Span::text(grant.role.name()))
        .text("Given by", |grant| if is_open { values::none() } else { Span::text(&grant.name).name() })
        .text("Clusters", |grant| wrapped(grant.clusters.to_string()))
        .text("Topics", |grant| wrapped(grant.topics.to_string()))
        .text("Consumer groups", |grant| wrapped(grant.consumer_groups.to_string()))
        .text("Reads records", |grant| Span::text(if grant.read_records && records_are_on { "yes" } else { "no" }))
        .note(if is_open { "No roles are configured, so everyone has this one." } else { "" })
        .empty("You have no role, so no cluster is shown to you.")
        .build()
}

fn token_table(page: &Page, tokens: Vec<ApiTokenRecord>) -> Table {
    let revoke = |token: &ApiTokenRecord| page.urls.path(&format!("/account/tokens/{}/revoke", token.id));
    Table::section(page, "API tokens", "token", tokens)
        .styled(TokenColumn::NAME, Span::name)
        .drawn(TokenColumn::OWNER, owner)
        .drawn(TokenColumn::ROLE, |token| Span::text(token.ceiling.name()))
        .text("Id", |token| Span::text(&token.id).code())
        .column(TokenColumn::CREATED)
        .drawn(TokenColumn::EXPIRES, expiry)
        .text("Action", |token| Span::text("Revoke").link(revoke(token)))
        .note(if page.app.allows(Need::Admin) { "As an admin you see everybody's." } else { "" })
        .build()
}

fn owner(token: &ApiTokenRecord) -> Cell {
    Span::text(&token.owner).name().and([Span::text(token.method.name()).muted()])
}

fn expiry(token: &ApiTokenRecord) -> Cell {
    Span::time(token.expires()).and(token.is_expired().then(|| Span::badge("expired", SeverityLevel::Warning)))
}
