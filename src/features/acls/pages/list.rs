//! The list of ACLs, and deleting those that are ticked in it.

use askama::Template;
use axum::http::StatusCode;
use axum::response::Response;
use cmak_model::{Acl, AclChange, AclResource, PatternType, Permission, ResourceType, SeverityLevel, quote_if_padded};

use crate::access::Preview;
use crate::features::acls::commands::{CreateAcls, DeleteAcls};
use crate::features::acls::operations::no_authorizer;
use crate::features::acls::reads::read_acls;
use crate::features::acls::rows::AclColumn;
use crate::features::kafka_access;
use crate::features::kafka_access::pages::AccessSection;
use crate::ui::parts::format;
use crate::ui::{Cell, ClusterPage, Form, Link, Notice, Shell, Span, Table, TableBuilder, applied, done, render};
use crate::web::column::{Columns, shared_columns};
use crate::web::extract::QueryParams;
use crate::web::urls::encode;

/// A ticked row posts a field whose name is this and then the whole ACL, so that it can mean no other.
const PICK: &str = "acl:";

#[derive(Template)]
#[template(path = "acls/delete_acls.html")]
struct DeleteAclsPage<'a> {
    shell: Shell,
    form: Form,
    table: Table,
    /// The names of the fields that say what is to go.
    names: Vec<String>,
    count: String,
    cluster: &'a str,
    cancel: String,
}

pub async fn list(page: ClusterPage) -> Response {
    let acls = match read_acls(&page.app, page.name()).await.and_then(|acls| acls.ok_or_else(|| no_authorizer().into()))
    {
        Ok(acls) => acls,
        Err(error) => return AccessSection::Acls.list_error(&page, &error),
    };
    let principal = page.params.get("principal");
    let ticked = page.params.get("tick").is_some();
    let rows: Vec<_> = acls.iter().filter(|acl| principal.is_none_or(|name| acl.principal == name)).collect();
    let deletable = page.offers::<DeleteAcls>() && !rows.is_empty();
    let mut table = Table::main(&page, "ACL", rows);
    if deletable {
        table =
            table.text("", |acl| Span::checkbox("", field(acl), "true".to_owned(), ticked).title("Choose this ACL"));
    }
    let mut view = AccessSection::Acls.list_page(&page, Some(columns(&page, table).build()));
    view.deletion = deletable.then(|| (page.links.path("/acls/delete"), tick_link(&page.params, ticked)));
    if let Some(principal) = principal {
        let detail = "ACLs for User:* apply to it too.";
        let headline = format!("Only the ACLs of {}.", quote_if_padded(principal));
        view.shell.notices.push(Notice::new(SeverityLevel::Notice, headline, detail));
    }
    let principal_param = principal.map(|name| format!("&principal={}", encode(name))).unwrap_or_default();
    let link =
        |text, preset| Link::new(text, page.links.path(&format!("/acls/create?preset={preset}{principal_param}")));
    let offered = page.offers::<CreateAcls>();
    view.shell = view
        .shell
        .action(offered, link("Add a producer", "producer"))
        .action(offered, link("Add a consumer", "consumer"))
        .action(offered, link("Add ACLs", "custom").primary());
    render(StatusCode::OK, &view)
}

/// Shows what was ticked, and deletes it once that page is posted.
pub async fn delete(page: ClusterPage, mut form: Form) -> Response {
    if let Some(refusal) = page.refusal::<DeleteAcls>(kafka_access::TAB) {
        return refusal;
    }
    let Some(acls) = form.picked(PICK).map(|(text, _)| from_field(text)).collect::<Option<Vec<_>>>() else {
        return page.bad_request("A field does not name an ACL. Tick them in the list again.");
    };
    let cluster = page.name().to_owned();
    if form.value("step") == "apply" {
        match page.execute(DeleteAcls { cluster: cluster.clone(), acls: acls.clone() }).await {
            Ok((change, outcome)) => {
                let message = applied(outcome, summary(&change, "deleted", "already gone"));
                let shell = AccessSection::Acls.form_shell(&page, "Delete ACLs");
                return done(shell, message, vec![AccessSection::Acls.link(&page)]);
            }
            Err(error) => form.fail(&error),
        }
    }
    let change = match page.execute(Preview(DeleteAcls { cluster, acls: acls.clone() })).await {
        Ok(change) => change,
        Err(error) if form.complaints().is_empty() => return page.fail(kafka_access::TAB, &error),
        Err(_) => AclChange { changed: acls, unchanged: Vec::new(), warnings: Vec::new() },
    };
    let view = DeleteAclsPage {
        shell: with_warnings(AccessSection::Acls.form_shell(&page, "Delete ACLs"), &change),
        table: change_table(&page, &change, "to delete", "already gone"),
        names: change.changed.iter().map(field).collect(),
        count: format::count(change.changed.len(), "ACL"),
        cluster: page.name(),
        cancel: AccessSection::Acls.link(&page).href,
        form,
    };
    render(StatusCode::OK, &view)
}

pub fn change_table(page: &ClusterPage, change: &AclChange, changed: &'static str, unchanged: &'static str) -> Table {
    let rows = change.changed.iter().map(|acl| (acl, true)).chain(change.unchanged.iter().map(|acl| (acl, false)));
    let state = |changes| if changes { Span::text(changed).class("strong") } else { Span::text(unchanged).muted() };
    columns(page, Table::plain(page, "Preview", rows)).text("Change", |row| state(row.1)).build()
}

pub fn with_warnings(mut shell: Shell, change: &AclChange) -> Shell {
    shell
        .notices
        .extend(change.warnings.iter().map(|warning| Notice::new(SeverityLevel::Warning, "Take care.", warning)));
    shell
}

/// Such as "2 ACLs created; 1 already there."
pub fn summary(change: &AclChange, changed: &str, unchanged: &str) -> String {
    let rest =
        if change.unchanged.is_empty() { String::new() } else { format!("; {} {unchanged}", change.unchanged.len()) };
    format!("{} {changed}{rest}.", format::count(change.changed.len(), "ACL"))
}

pub fn principal_link(page: &ClusterPage, principal: &str) -> Span {
    Span::text(principal).name().link(page.links.path(&format!("/acls?principal={}", encode(principal))))
}

shared_columns!((&'a Acl, bool), &'a Acl, 0);

fn columns<'a, 'b, R: Columns<Source = &'b Acl>>(
    page: &ClusterPage,
    table: TableBuilder<'a, R>,
) -> TableBuilder<'a, R> {
    table
        .drawn(AclColumn::PRINCIPAL, |row| principal_link(page, &row.source().principal))
        .drawn(AclColumn::PERMISSION, |row| match row.source().permission {
            Permission::ALLOW => Span::text(Permission::ALLOW),
            other => Span::badge(other, SeverityLevel::Warning),
        })
        .drawn(AclColumn::OPERATION, |row| Span::text(row.source().operation))
        .drawn(AclColumn::TYPE, |row| Span::text(row.source().resource.kind))
        .drawn(AclColumn::RESOURCE, |row| resource(page, &row.source().resource))
        .styled(AclColumn::HOST, Span::code)
}

fn resource(page: &ClusterPage, resource: &AclResource) -> Cell {
    let name = Span::text(&resource.name).name();
    match resource.pattern {
        _ if resource.is_wildcard() => name.and([Span::badge("all", SeverityLevel::Notice)]),
        PatternType::LITERAL if resource.kind == ResourceType::TOPIC => {
            name.link(page.links.path(&format!("/acls/topic?name={}", encode(&resource.name)))).into()
        }
        PatternType::LITERAL => name.into(),
        PatternType::PREFIXED => name.and([Span::badge("prefix", SeverityLevel::Notice)]),
        other => name.and([Span::badge(other, SeverityLevel::Notice)]),
    }
}

fn tick_link(params: &QueryParams, ticked: bool) -> Link {
    let mut query = form_urlencoded::Serializer::for_suffix("?".to_owned(), 1);
    query.extend_pairs(params.0.iter().filter(|(name, _)| name != "tick"));
    if !ticked {
        query.append_pair("tick", "all");
    }
    Link::new(if ticked { "Tick none" } else { "Tick all on this page" }, query.finish())
}

/// Each part is encoded, since a browser would change a line break in a field.
fn field(acl: &Acl) -> String {
    let Acl { resource: AclResource { kind, name, pattern }, principal, host, operation, permission } = acl;
    let [name, principal, host] = [name, principal, host].map(|text| encode(text).to_string());
    format!("{PICK}{kind}*{pattern}*{name}*{principal}*{host}*{operation}*{permission}")
}

fn from_field(text: &str) -> Option<Acl> {
    let [kind, pattern, name, principal, host, operation, permission] = text.splitn(8, '*').collect::<Vec<_>>()[..]
    else {
        return None;
    };
    let decode = |text| percent_encoding::percent_decode_str(text).decode_utf8().ok().map(String::from);
    Some(Acl {
        resource: AclResource { kind: kind.parse().ok()?, name: decode(name)?, pattern: pattern.parse().ok()? },
        principal: decode(principal)?,
        host: decode(host)?,
        operation: operation.parse().ok()?,
        permission: permission.parse().ok()?,
    })
}
