//! Why a request was not served. The first words of some messages are CMAK's, which scripts look for.

use cmak_engine::cluster;
use cmak_engine::plans::PlanError;
use cmak_model::{BrokerId, Cause, Feature, shorten};
use cmak_store as store;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("Feature disabled {}{}", .0.name(), how_to_enable(*.0))]
    FeatureDisabled(Feature),
    #[error("The cluster {0} is read-only.")]
    ReadOnly(String),
    #[error("The cluster {0} is declared in the config file; change it there.")]
    Declared(String),
    #[error("Unknown cluster : {0}")]
    UnknownCluster(String),
    #[error("Unknown cluster : {0} (it is disabled)")]
    Disabled(String),
    #[error("Cluster already exists : {0}")]
    ClusterExists(String),
    #[error("Cannot enable already enabled cluster : {0}")]
    AlreadyEnabled(String),
    #[error("Cannot delete enabled cluster : {0}. Disable it first.")]
    StillEnabled(String),
    #[error("Broker not found {broker} for cluster {cluster}")]
    UnknownBroker { cluster: String, broker: BrokerId },
    #[error("Group not found {group:?} for cluster {cluster}")]
    UnknownGroup { cluster: String, group: String },
    #[error("There is no offset change {0}. Only the latest are kept.")]
    UnknownOffsetChange(i64),
    #[error("Change {0} is no longer a preview, and cannot be applied twice.")]
    OffsetChangeSpent(i64),
    #[error("{0}")]
    Invalid(String),
    /// `cause` goes on from the name, as "must be a whole number" does.
    #[error("{name} {cause}.")]
    InvalidParameter { name: String, cause: String },
    #[error("{0}")]
    Forbidden(String),
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Conflict(String),
    /// What this cluster's Kafka version or settings do not offer.
    #[error("{0}")]
    Unsupported(String),
    /// There is no data to answer from.
    #[error("The cluster {cluster} cannot be read: {cause}")]
    Unavailable { cluster: String, cause: Cause },
    /// A service other than Kafka failed. The text says which.
    #[error("{0}")]
    Service(String),
    #[error("History cannot be read: {0}")]
    History(Cause),
    #[error(transparent)]
    Cluster(#[from] cluster::Error),
    #[error(transparent)]
    Plan(PlanError),
    #[error("{}: {}", if .0.is_uncertain() { "The outcome is unknown" } else { "Nothing was saved" }, .0)]
    Store(#[from] store::Error),
    #[error("The request hit a bug in cmak; its log has the details.")]
    Bug,
}

impl Error {
    pub fn unknown_topic(cluster: &str, topic: &str) -> Self {
        cluster::Error::UnknownTopic { cluster: cluster.to_owned(), topic: topic.to_owned() }.into()
    }

    pub fn invalid_parameter(name: &str, cause: impl ToString) -> Self {
        Self::InvalidParameter { name: name.to_owned(), cause: cause.to_string() }
    }

    /// Refuses a command whose typed confirmation is wrong.
    pub fn require_confirmation(typed: &str, expected: &str) -> Result<(), Self> {
        if typed.trim() != expected {
            return Err(Self::Invalid(format!("Nothing was changed: the confirmation must be exactly {expected}")));
        }
        Ok(())
    }

    /// Whether a role or a switch stood in the way.
    pub fn is_refusal(&self) -> bool {
        matches!(self, Self::Forbidden(_) | Self::FeatureDisabled(_) | Self::ReadOnly(_) | Self::Declared(_))
    }

    /// Whether an edit was refused because its subject changed after it was read.
    pub fn is_changed(&self) -> bool {
        matches!(self, Self::Cluster(cluster::Error::Changed { .. }))
    }

    /// Whether a write that ended this way may have taken effect in full.
    pub fn leaves_outcome_unknown(&self) -> bool {
        match self {
            Self::Cluster(cluster::Error::OutcomeUnknown(_)) | Self::Bug => true,
            Self::Store(error) => error.is_uncertain(),
            _ => false,
        }
    }

    /// One sentence for each thing that is wrong.
    pub fn messages(&self) -> Vec<String> {
        match self {
            Self::Cluster(cluster::Error::Rejected(reasons) | cluster::Error::Unsafe(reasons)) => {
                reasons.iter().map(|reason| shorten(reason)).collect()
            }
            // It lists what was changed.
            Self::Cluster(cluster::Error::PartlyDone(_)) => vec![self.to_string()],
            other => vec![shorten(&other.to_string())],
        }
    }
}

/// For its own features, the message is CMAK's to the letter.
fn how_to_enable(feature: Feature) -> &'static str {
    if feature.exists_in_cmak() {
        ""
    } else {
        ". To allow this, add that name to application.features in the config file."
    }
}

impl From<PlanError> for Error {
    fn from(error: PlanError) -> Self {
        match error {
            PlanError::Cluster(error) => error.into(),
            PlanError::Store(error) => error.into(),
            other => Self::Plan(other),
        }
    }
}
