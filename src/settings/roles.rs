//! The roles under `cmak.roles`, and how long the audit log is kept.

use std::sync::LazyLock;
use std::time::Duration;

use cmak_model::{NamePatterns, Role, RoleGrant};
use regex::Regex;
use strum::IntoEnumIterator;

use super::diagnostics::DiagnosticLevel;
use super::reader::{self, Key, SettingEntry, SettingsReader, expected, quote};
use super::values::names;

const GRANT_KEYS: [&str; 8] =
    ["role", "users", "groups", "anonymous", "clusters", "topics", "consumer-groups", "read-records"];

/// Parts of the form `attribute=value`, with commas between them. A backslash escapes a comma in a value.
static DN: LazyLock<Regex> = LazyLock::new(|| {
    let part = r"\s*([A-Za-z][A-Za-z0-9-]*|[0-9]+(\.[0-9]+)+)\s*=(\\.|[^,\\])+";
    Regex::new(&format!("^{part}(,{part})*$")).expect("a valid pattern")
});

#[derive(Debug, Clone, Default)]
pub struct RoleSettings {
    /// With none, everybody may do everything.
    pub grants: Vec<RoleGrant>,
    /// `None` keeps records for good.
    pub audit_retention: Option<Duration>,
}

impl RoleSettings {
    pub(super) fn read(reader: &mut SettingsReader) -> Self {
        let blocks = reader.find(&Key::product("roles")).map(|roles| reader.fields(&roles)).unwrap_or_default();
        let days = reader.get_or(&Key::product("audit.keep-days"), "0", reader::integer::<u64>(0..=36_500));
        Self {
            grants: blocks.iter().filter_map(|(name, block)| grant(reader, name, block)).collect(),
            audit_retention: days.filter(|&days| days > 0).map(|days| Duration::from_secs(days * 24 * 3600)),
        }
    }

    /// Roles without a login would look like protection and be none.
    pub(super) fn require_login(&self, reader: &mut SettingsReader, login_is_on: bool) {
        if let Some(entry) = reader.find(&Key::product("roles")).filter(|_| !self.grants.is_empty() && !login_is_on) {
            let problem = "is set, but there is no login; turn one on, or remove the roles";
            reader.report(DiagnosticLevel::Error, &entry, problem);
        }
    }

    /// For when only a directory gives users their groups. It names each by its DN, so any other text matches nobody.
    pub(super) fn require_group_dns(&self, reader: &mut SettingsReader) {
        let blocks = reader.find(&Key::product("roles")).map(|roles| roles.fields()).unwrap_or_default();
        for (name, block) in &blocks {
            let groups = self.grants.iter().filter(|grant| grant.name == *name).flat_map(|grant| &grant.groups);
            for group in groups.filter(|group| !DN.is_match(group)) {
                let problem = format!(
                    "has {}, which is no DN, so no LDAP group matches it; write the group's whole DN in quotes, such \
                     as \"cn=ops,ou=groups,dc=example,dc=org\"",
                    quote(group)
                );
                reader.report_if_set(DiagnosticLevel::Error, &[block.key.join("groups")], &problem);
            }
        }
    }

    /// Whether a user's group matters to any grant.
    pub fn names_group(&self, group: &str) -> bool {
        self.grants.iter().any(|grant| grant.may_name_group(group))
    }
}

fn grant(reader: &mut SettingsReader, name: &str, block: &SettingEntry) -> Option<RoleGrant> {
    // Elsewhere a misspelt key is a warning. Here it would lift a limit.
    for (_, entry) in block.fields().iter().filter(|(field, _)| !GRANT_KEYS.contains(field)) {
        let problem = format!("is not a key of a role, which are {}", GRANT_KEYS.join(", "));
        reader.report(DiagnosticLevel::Error, entry, problem);
    }
    let key = |name: &str| [block.key.join(name)];
    if reader.find(&key("role")).is_none() {
        reader.report(DiagnosticLevel::Error, block, "must be a block with role = viewer, operator or admin");
    }
    let role = reader.get(&key("role"), role);
    let mut patterns = |name| names(reader, &key(name)).map_or_else(NamePatterns::all, NamePatterns);
    let clusters = patterns("clusters");
    let topics = patterns("topics");
    let consumer_groups = patterns("consumer-groups");
    let grant = RoleGrant {
        name: name.to_owned(),
        users: names(reader, &key("users")).unwrap_or_default(),
        groups: names(reader, &key("groups")).unwrap_or_default(),
        anonymous: reader.get(&key("anonymous"), reader::boolean).unwrap_or_default(),
        read_records: reader.get(&key("read-records"), reader::boolean).unwrap_or_default(),
        role: role?,
        clusters,
        topics,
        consumer_groups,
    };
    if grant.users.is_empty() && grant.groups.is_empty() && !grant.anonymous {
        reader.report(DiagnosticLevel::Warning, block, "names no users and no groups, so nobody holds it");
    }
    if grant.role == Role::Admin && !grant.is_whole() {
        let problem = "is limited to some topics or groups, so it allows no more than an operator's role would";
        reader.report(DiagnosticLevel::Warning, block, problem);
    }
    Some(grant)
}

fn role(text: &str) -> Result<Role, String> {
    let known = Role::iter().find(|role| role.name().eq_ignore_ascii_case(text));
    known.ok_or_else(|| expected("viewer, operator or admin", text))
}
