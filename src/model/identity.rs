//! Who has logged in.

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Identity {
    pub name: String,
    /// LDAP groups by their DN, and OpenID Connect groups as the provider names them.
    pub groups: Vec<String>,
    pub method: LoginMethod,
    /// Set for an API token, which acts for its owner and may do no more than this role allows.
    pub token: Option<TokenUse>,
}

/// How a user, or a token's owner, proved who they are.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LoginMethod {
    Static,
    Ldap,
    Oidc,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TokenUse {
    pub name: String,
    pub ceiling: super::Role,
}
