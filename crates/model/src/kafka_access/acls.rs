//! An ACL binding, and the checks on a new one.

use std::fmt;

use super::{check_text, quote_if_padded};
use crate::{AclOperation, MAX_TOPIC_NAME, PatternType, Permission, ResourceType, acl_host, check_name};

/// The only name that the cluster has as a resource.
pub const CLUSTER_RESOURCE: &str = "kafka-cluster";
/// Matches every principal, of whatever type.
pub const ANY_PRINCIPAL: &str = "User:*";
/// The most ACLs that one request may create or delete.
pub const MAX_ACLS_AT_ONCE: usize = 1000;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Acl {
    pub resource: AclResource,
    pub principal: String,
    pub host: String,
    pub operation: AclOperation,
    pub permission: Permission,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct AclResource {
    pub kind: ResourceType,
    pub name: String,
    pub pattern: PatternType,
}

impl Acl {
    /// Makes a new ACL fit to send. It refuses those that Kafka would store and never match.
    pub fn checked(self) -> Result<Self, String> {
        self.resource.check()?;
        check_principal(&self.principal)?;
        let kind = self.resource.kind;
        if self.operation != AclOperation::ALL && !kind.operations().contains(&self.operation) {
            let names: Vec<_> = kind.operations().iter().map(ToString::to_string).collect();
            return Err(format!("A {kind} has no operation {}; it has {} and All", self.operation, names.join(", ")));
        }
        if self.permission.name().is_none() {
            return Err("The permission must be Allow or Deny".to_owned());
        }
        Ok(Self { host: acl_host(&self.host)?, ..self })
    }
}

pub fn check_principal(principal: &str) -> Result<(), String> {
    check_text("The principal", principal)?;
    match principal.split_once(':') {
        Some((kind, _)) if kind != "User" && kind.eq_ignore_ascii_case("user") => {
            Err("The principal's type must be written User, as Kafka matches it by case".to_owned())
        }
        Some((kind, name)) if !kind.is_empty() => {
            check_text("The principal's type", kind).and_then(|()| check_text("The principal's name", name))
        }
        _ => Err("The principal must be a type and a name, such as User:billing".to_owned()),
    }
}

impl AclResource {
    pub fn new(kind: ResourceType, name: &str, pattern: PatternType) -> Self {
        Self { kind, name: name.to_owned(), pattern }
    }

    pub fn cluster() -> Self {
        Self::new(ResourceType::CLUSTER, CLUSTER_RESOURCE, PatternType::LITERAL)
    }

    pub fn is_wildcard(&self) -> bool {
        self.pattern == PatternType::LITERAL && self.name == "*"
    }

    /// Whether it matches every resource that `other` does.
    pub fn covers(&self, other: &Self) -> bool {
        let is_prefix = self.pattern == PatternType::PREFIXED && other.name.starts_with(&self.name);
        self.kind == other.kind && (self == other || self.is_wildcard() || (is_prefix && !other.is_wildcard()))
    }

    pub fn check(&self) -> Result<(), String> {
        if self.kind.name().is_none() || self.pattern.name().is_none() {
            return Err("That kind of resource cannot be given new ACLs here".to_owned());
        }
        check_text("The resource's name", &self.name)?;
        match self.kind {
            _ if self.is_wildcard() => Ok(()),
            _ if self.pattern == PatternType::PREFIXED && self.name.ends_with('*') => {
                Err("A prefix is written without a *, which would match only itself".to_owned())
            }
            ResourceType::TOPIC if self.name.contains('*') => {
                Err("A * stands for all topics only by itself; for some of them, use a prefix".to_owned())
            }
            ResourceType::TOPIC if self.pattern == PatternType::PREFIXED && matches!(&*self.name, "." | "..") => Ok(()),
            ResourceType::TOPIC => check_name("The topic's name", &self.name, MAX_TOPIC_NAME),
            ResourceType::CLUSTER if *self != Self::cluster() => {
                Err(format!("The cluster's name as a resource is the literal {CLUSTER_RESOURCE}"))
            }
            _ => Ok(()),
        }
    }
}

impl fmt::Display for AclResource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = quote_if_padded(&self.name);
        match self.pattern {
            PatternType::LITERAL => write!(f, "{} {name}", self.kind),
            pattern => write!(f, "{} {name} ({pattern})", self.kind),
        }
    }
}

impl fmt::Display for Acl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let principal = quote_if_padded(&self.principal);
        write!(f, "{} {principal} {} on {} from {}", self.permission, self.operation, self.resource, self.host)
    }
}
