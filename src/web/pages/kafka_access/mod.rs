//! Kafka's ACLs, SCRAM users and quotas. The pages ask a broker when they are loaded, and do not refresh themselves.

mod acl_create;
mod acls;
mod quota_forms;
mod quotas;
mod rights;
mod scram;

use std::sync::Arc;

use askama::Template;
use axum::Router;
use axum::http::StatusCode;
use axum::response::Response;
use axum::routing::{get, post};

use super::context::{ClusterPage, render};
use super::parts::{Link, Notice, Shell, Tab, Table};
use crate::app::{App, ClusterError, Error};
use crate::model::Level;

/// The routes within a cluster.
pub fn routes() -> Router<Arc<App>> {
    Router::new()
        .route("/acls", get(acls::list))
        .route("/acls/create", get(acl_create::form).post(acl_create::submit))
        .route("/acls/delete", post(acls::delete))
        .route("/acls/topic", get(rights::show))
        .route("/scramUsers", get(scram::list))
        .route("/scramUsers/create", get(scram::create_form).post(scram::create))
        .route("/scramUsers/password", get(scram::password_form).post(scram::change_password))
        .route("/scramUsers/delete", get(scram::delete_form).post(scram::delete))
        .route("/quotas", get(quotas::list))
        .route("/quotas/create", get(quota_forms::create_form).post(quota_forms::create))
        .route("/quotas/edit", get(quota_forms::edit_form).post(quota_forms::edit))
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Section {
    Acls,
    Rights,
    Users,
    Quotas,
}

/// The links between the sections, each with whether it is the current one.
#[derive(Template)]
#[template(path = "access/sections.html")]
struct Sections(Vec<(Link, bool)>);

#[derive(Template)]
#[template(path = "access/list.html")]
struct ListPage {
    shell: Shell,
    sections: Sections,
    /// `None` where a notice says why there is no list.
    table: Option<Table>,
    /// The ticked rows are posted here to be deleted, and the link ticks all or none.
    deletion: Option<(String, Link)>,
}

impl Section {
    fn link(self, page: &ClusterPage) -> Link {
        let (text, path) = match self {
            Self::Acls => ("ACLs", "/acls"),
            Self::Rights => ("Who can read a topic", "/acls/topic"),
            Self::Users => ("SCRAM users", "/scramUsers"),
            Self::Quotas => ("Quotas", "/quotas"),
        };
        Link::new(text, page.links.path(path))
    }

    fn sections(self, page: &ClusterPage) -> Sections {
        Sections([Self::Acls, Self::Rights, Self::Users, Self::Quotas].map(|it| (it.link(page), it == self)).into())
    }

    /// For a form that belongs to this section.
    fn form_shell(self, page: &ClusterPage, title: &str) -> Shell {
        let list = self.link(page);
        page.shell(Tab::Access, title).under(&list.text, list.href)
    }

    fn list_page(self, page: &ClusterPage, table: Option<Table>) -> ListPage {
        let shell = page.shell(Tab::Access, &self.link(page).text);
        ListPage { shell, sections: self.sections(page), table, deletion: None }
    }

    /// A cluster that lacks one section may have the others, so the page keeps its links to them.
    fn unlisted(self, page: &ClusterPage, error: &Error) -> Response {
        let notice = match error {
            Error::Unavailable { cause, .. } => {
                Notice::new(Level::Critical, "The cluster gave no list:", format!("{}.", cause.trim_end_matches('.')))
            }
            Error::Cluster(ClusterError::Unsupported(why)) => Notice::new(Level::Notice, "Not on this cluster.", why),
            _ => return page.fail(Tab::Access, error),
        };
        let mut view = self.list_page(page, None);
        view.shell.notices.push(notice);
        render(StatusCode::OK, &view)
    }
}

fn no_authorizer() -> Error {
    ClusterError::Unsupported(crate::app::NO_AUTHORIZER.to_owned()).into()
}
