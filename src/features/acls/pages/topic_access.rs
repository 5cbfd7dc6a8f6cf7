//! Who can read a topic, or do something else to it.

use askama::Template;
use axum::response::Response;
use cmak_model::{
    ANY_PRINCIPAL, Acl, AclOperation, AclVerdict, MAX_TOPIC_NAME, PrincipalAuthorization, ResourceType, Role,
    SeverityLevel, TopicAuthorization, check_name, check_principal,
};

use super::list::principal_link;
use crate::access::Need;
use crate::features::acls::commands::CreateAcls;
use crate::features::acls::operations::no_authorizer;
use crate::features::acls::reads::read_topic_rights;
use crate::features::acls::rows::PrincipalColumn;
use crate::features::kafka_access;
use crate::features::kafka_access::pages::AccessSection;
use crate::ui::parts::values;
use crate::ui::{Cell, ClusterPage, Form, LabeledValue, Link, Notice, Shell, Span, Table, TableBuilder, render};
use crate::web::urls::encode;

#[derive(Template)]
#[template(path = "acls/rights.html")]
struct RightsPage {
    shell: Shell,
    form: Form,
    operations: Vec<&'static str>,
    tables: Vec<Table>,
    facts: Vec<LabeledValue>,
}

pub async fn show(page: ClusterPage) -> Response {
    if let Err(error) = page.app.require(Need::Role(Role::Operator, page.name())) {
        return page.fail(kafka_access::TAB, &error);
    }
    let mut form = Form::from_iter(page.params.0.iter().cloned());
    let topic = form.optional("name", |name| check_name("The name", name, MAX_TOPIC_NAME).map(|()| name.to_owned()));
    let operation = form.optional("operation", str::parse).unwrap_or(AclOperation::READ);
    let principal = form.optional("principal", |text| check_principal(text).map(|()| text.to_owned()));
    let address = form.optional("host", |text| text.parse().map_err(|_| "Must be one IP address"));
    if address.is_some() && form.text("principal").is_none() {
        form.reject("principal", "An address is checked for one principal");
    }
    form.set("operation", operation);
    let mut view = RightsPage {
        shell: AccessSection::Rights.shell(&page, &AccessSection::Rights.link(&page).text),
        operations: ResourceType::TOPIC.operations().iter().filter_map(|operation| operation.name()).collect(),
        tables: Vec::new(),
        facts: Vec::new(),
        form,
    };
    if let Some(topic) = topic.filter(|_| view.form.is_valid()) {
        let read = read_topic_rights(&page.app, page.name(), &topic, operation).await;
        let rights = match read.and_then(|rights| rights.ok_or_else(|| no_authorizer().into())) {
            Ok(rights) => rights,
            Err(error) => return AccessSection::Rights.list_error(&page, &error),
        };
        view.shell = shell(&page, &topic, &rights);
        if let Some(principal) = principal.as_deref() {
            let table = Table::plain(&page, "This principal", rights.of_principal(principal, address));
            view.tables.push(columns(&page, table).build());
        }
        let named = Table::section(&page, "Principals that ACLs name", "principal", rights.named());
        view.tables.push(columns(&page, named).empty(format!("No ACL applies to {operation} on this topic.")).build());
        view.facts = facts(&rights);
    }
    render(view.form.status(), &view)
}

fn shell(page: &ClusterPage, topic: &str, rights: &TopicAuthorization) -> Shell {
    let title = match rights.operation {
        AclOperation::READ => format!("Who can read {topic}"),
        operation => format!("Who has {operation} on {topic}"),
    };
    let exists = page.snapshot.metadata.get().is_none_or(|metadata| metadata.topics.contains_key(topic));
    let add = |text, preset| {
        Link::new(text, page.links.path(&format!("/acls/create?preset={preset}&topic={}", encode(topic))))
    };
    let mut shell = AccessSection::Rights
        .shell(page, &title)
        .action(exists, Link::new("The topic", page.links.topic(topic)))
        .action(page.offers::<CreateAcls>(), add("Add a producer", "producer"))
        .action(page.offers::<CreateAcls>(), add("Add a consumer", "consumer"));
    if !exists {
        let detail = "This is what would apply to it.";
        shell.notices.push(Notice::new(SeverityLevel::Notice, "The cluster lists no such topic.", detail));
    }
    if let Some(class) = rights.rules.foreign_authorizer() {
        let detail =
            format!("This page follows the rules of Kafka's own. {class} may have others, such as groups or roles.");
        shell.doubt(Notice::new(SeverityLevel::Warning, "The brokers have another authorizer.", detail));
    }
    shell
}

fn columns<'a, 'b>(
    page: &ClusterPage,
    table: TableBuilder<'a, PrincipalAuthorization<'b>>,
) -> TableBuilder<'a, PrincipalAuthorization<'b>> {
    let lines = |acls: &[&Acl]| acls.iter().map(|acl| Span::text(acl).class("line").class("wrap")).collect::<Cell>();
    table
        .drawn(PrincipalColumn::PRINCIPAL, |right| {
            let everyone = (right.principal == ANY_PRINCIPAL).then(|| Span::badge("everyone", SeverityLevel::Notice));
            principal_link(page, right.principal).and(everyone)
        })
        .styled(PrincipalColumn::HOST, Span::code)
        .drawn(PrincipalColumn::VERDICT, |right| verdict(right.verdict))
        .text("Because of", |right| {
            let has_no_acl = right.because.is_empty() && right.verdict != AclVerdict::SuperUser;
            if has_no_acl { Span::text("no ACL").muted().into() } else { lines(&right.because) }
        })
        .text("Except for", |right| lines(&right.except))
}

fn verdict(verdict: AclVerdict) -> Cell {
    let badge = match verdict {
        AclVerdict::Allowed => Span::badge("allowed", SeverityLevel::Fine),
        AclVerdict::SuperUser => Span::badge("super user", SeverityLevel::Fine),
        AclVerdict::Denied | AclVerdict::DeniedUnlessSuperUser => Span::badge("denied", SeverityLevel::Warning),
        AclVerdict::NeverMatches => Span::badge("never matches", SeverityLevel::Warning).title(
            "Brokers compare the host with the client's IP address as Java writes it, and know ranges from 4.4.",
        ),
        AclVerdict::Unknown => Span::badge("unknown", SeverityLevel::Warning),
    };
    badge.and((verdict == AclVerdict::DeniedUnlessSuperUser).then(|| Span::text("unless a super user")))
}

fn facts(rights: &TopicAuthorization) -> Vec<LabeledValue> {
    let unknown = |key: &str, reason: &str| Span::text(format!("Unknown ({key}: {reason})")).muted().class("wrap");
    let others = if !rights.guarded {
        "No ACL matches the topic, so the brokers' default decides."
    } else if rights.others() == AclVerdict::Allowed {
        "An ACL allows User:*."
    } else {
        "The topic has ACLs, and none of them allows everyone from every host."
    };
    let super_users: Cell = match &rights.rules.super_users {
        Ok(users) if users.is_empty() => values::none().into(),
        Ok(users) => users.iter().map(|user| Span::text(user).name().class("item")).collect(),
        Err(reason) => unknown("super.users", reason).into(),
    };
    let default = match rights.rules.open_without_acls {
        Ok(open) => Span::text(if open { "open to everyone" } else { "closed to all but super users" }),
        Err(reason) => unknown("allow.everyone.if.no.acl.found", reason),
    };
    let mut facts = vec![
        LabeledValue::new(
            "Anyone else",
            verdict(rights.others()).0.into_iter().chain([Span::text(others).muted().class("line")]).collect::<Cell>(),
        ),
        LabeledValue::new("Super users", super_users),
        LabeledValue::new("Without ACLs", default),
    ];
    if rights.operation == AclOperation::READ {
        let note = Span::text("To join a group or commit offsets also takes Read on the group.").muted();
        facts.push(LabeledValue::new("Groups", note));
    }
    facts
}
