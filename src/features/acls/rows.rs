//! The rows of the ACL list, and of the list of who can use a topic.

use cmak_model::{Acl, Permission, PrincipalAuthorization, ResourceType};

use crate::web::column::columns;
use crate::web::list::Row;

columns!(
    AclColumn,
    &'a Acl,
    RESOURCE = text("resource", "Resource", |row| row.resource.name.as_str().into()),
    TYPE = text("type", "Resource type", |row| row.resource.kind.name().into()),
    PRINCIPAL = text("principal", "Principal", |row| row.principal.as_str().into()),
    HOST = text("host", "Host", |row| row.host.as_str().into()),
    OPERATION = text("operation", "Operation", |row| row.operation.name().into()),
    PERMISSION = text("permission", "Permission", |row| row.permission.name().into()),
);

impl Row for &Acl {
    fn identity(&self) -> String {
        self.to_string()
    }

    fn any_text(&self, test: &dyn Fn(&str) -> bool) -> bool {
        let terms =
            [self.resource.kind.name(), self.resource.pattern.name(), self.operation.name(), self.permission.name()];
        [&self.principal, &self.resource.name, &self.host].into_iter().any(|text| test(text))
            || terms.into_iter().flatten().any(test)
    }

    fn filters() -> Vec<(&'static str, &'static str)> {
        vec![
            ("topic", "on topics"),
            ("group", "on groups"),
            ("cluster", "on the cluster"),
            ("transactional-id", "on transactional ids"),
            ("deny", "denials"),
            ("wildcard", "on every resource"),
        ]
    }

    fn shows(&self, filter: &str) -> bool {
        match filter {
            "deny" => self.permission == Permission::DENY,
            "wildcard" => self.resource.is_wildcard(),
            kind => kind.parse::<ResourceType>() == Ok(self.resource.kind),
        }
    }
}

columns!(
    PrincipalColumn,
    PrincipalAuthorization<'a>,
    PRINCIPAL = text("principal", "Principal", |row| row.principal.into()),
    HOST = text("host", "Host", |row| row.host.as_str().into()),
    VERDICT = text("verdict", "Verdict", |row| row.verdict.key().into()),
);

impl Row for PrincipalAuthorization<'_> {
    fn identity(&self) -> String {
        format!("{} {}", self.principal, self.host)
    }

    fn any_text(&self, test: &dyn Fn(&str) -> bool) -> bool {
        test(self.principal) || test(&self.host) || test(self.verdict.key())
    }
}
