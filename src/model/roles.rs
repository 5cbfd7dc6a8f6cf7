//! Who may see and do what.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Viewer,
    Operator,
    Admin,
}

/// What a command or a read touches.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Reach {
    /// The cluster as a whole, which a grant that is limited to some topics or groups does not cover.
    Cluster,
    Some {
        topics: Vec<String>,
        groups: Vec<String>,
    },
}
