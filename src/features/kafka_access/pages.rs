//! The sections of the tab for ACLs and quotas. Their pages ask a broker when loaded, and do not refresh themselves.

use askama::Template;
use axum::http::StatusCode;
use axum::response::Response;
use cmak_engine::cluster::Error as ClusterError;
use cmak_model::SeverityLevel;
use strum::{IntoStaticStr, VariantArray};

use super::TAB;
use crate::app::Error;
use crate::ui::{ClusterPage, Link, Notice, Shell, Table, View, render};

#[derive(Debug, Clone, Copy, PartialEq, Eq, VariantArray, IntoStaticStr)]
pub enum AccessSection {
    Acls,
    Rights,
    Users,
    Quotas,
}

#[derive(Template)]
#[template(path = "kafka_access/list.html")]
pub struct AccessListPage {
    pub shell: Shell,
    /// `None` where a notice says why there is no list.
    table: Option<Table>,
    /// The ticked rows are posted here to be deleted, and the link ticks all or none.
    pub deletion: Option<(String, Link)>,
}

impl View for AccessSection {
    fn label(self) -> &'static str {
        match self {
            Self::Acls => "ACLs",
            Self::Rights => "Who can read a topic",
            Self::Users => "SCRAM users",
            Self::Quotas => "Quotas",
        }
    }
}

impl AccessSection {
    pub fn link(self, page: &ClusterPage) -> Link {
        let path = match self {
            Self::Acls => "/acls",
            Self::Rights => "/acls/topic",
            Self::Users => "/scramUsers",
            Self::Quotas => "/quotas",
        };
        Link::new(self.label(), page.links.path(path))
    }

    /// For the section's own page, which has tabs that lead to the others.
    pub fn shell(self, page: &ClusterPage, title: &str) -> Shell {
        page.shell(TAB, title).views(self, |section| Some(section.link(page).href))
    }

    /// For a form that belongs to this section.
    pub fn form_shell(self, page: &ClusterPage, title: &str) -> Shell {
        let list = self.link(page);
        page.shell(TAB, title).under(&list.text, list.href)
    }

    pub fn list_page(self, page: &ClusterPage, table: Option<Table>) -> AccessListPage {
        AccessListPage { shell: self.shell(page, self.label()), table, deletion: None }
    }

    /// A cluster that lacks one section may have the others, so the page keeps its links to them.
    pub fn list_error(self, page: &ClusterPage, error: &Error) -> Response {
        let notice = match error {
            Error::Unavailable { cause, .. } => Notice::new(
                SeverityLevel::Critical,
                "The cluster gave no list:",
                format!("{}.", cause.trim_end_matches('.')),
            ),
            Error::Cluster(ClusterError::Unsupported(why)) => {
                Notice::new(SeverityLevel::Notice, "Not on this cluster.", why)
            }
            _ => return page.fail(TAB, error),
        };
        let mut view = self.list_page(page, None);
        view.shell.notices.push(notice);
        render(StatusCode::OK, &view)
    }
}
