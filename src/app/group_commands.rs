//! The commands that work on groups and their offsets, and the purge, which can overtake them.

use super::{
    App, Applied, ChangeRecord, ChangeState, Command, Error, OffsetRequest, Permit, Purge, PurgePreview, PurgeRequest,
    StoredChange,
};
use crate::model::{Feature, OffsetsFile, confirmation_for};

/// Kafka writes a group's id with a length of 15 bits.
const MAX_GROUP_ID_BYTES: usize = i16::MAX as usize;

/// Works a change out and stores it, for [`ApplyOffsets`] to carry out.
pub struct PreviewOffsets {
    cluster: String,
    group: String,
    request: OffsetRequest,
}

pub struct ApplyOffsets {
    pub cluster: String,
    pub stored: StoredChange,
}

pub struct DeleteOffsets {
    pub cluster: String,
    pub group: String,
    pub topic: String,
}

pub struct DeleteGroup {
    pub cluster: String,
    pub group: String,
    /// The group's id, typed again.
    pub confirm: String,
}

pub struct PreviewPurge {
    pub cluster: String,
    pub request: PurgeRequest,
}

pub struct PurgeTopic {
    pub cluster: String,
    pub purge: Purge,
    /// The topic's name, typed again.
    pub confirm: String,
}

impl App {
    pub async fn offset_change(&self, cluster: &str, id: i64) -> Result<StoredChange, Error> {
        self.cluster(cluster)?;
        self.store.offset_change(cluster, id).await?.ok_or(Error::UnknownOffsetChange(id))
    }

    /// The changes that were made to a cluster's groups from here, newest first.
    pub async fn offset_changes(&self, cluster: &str) -> Result<Vec<ChangeRecord>, Error> {
        self.cluster(cluster)?;
        Ok(self.store.offset_changes(cluster).await?)
    }

    async fn preview_offsets(
        &self,
        cluster: &str,
        group: &str,
        request: &OffsetRequest,
    ) -> Result<StoredChange, Error> {
        if group.len() > MAX_GROUP_ID_BYTES {
            return Err(Error::Invalid(format!("A group's id has at most {MAX_GROUP_ID_BYTES} bytes.")));
        }
        let change = self.cluster(cluster)?.running()?.plan_offset_change(group, request).await?;
        Ok(self.store.add_offset_change(cluster, change).await?)
    }

    /// The change is marked on disk before Kafka hears of it, so that it can be undone however this process ends.
    async fn apply_offsets(&self, cluster: &str, stored: &StoredChange) -> Result<(i64, Applied), Error> {
        let (id, running) = (stored.record.id, self.cluster(cluster)?.running()?.clone());
        if !self.store.advance_offset_change(id, ChangeState::Preview, ChangeState::Unconfirmed).await? {
            return Err(Error::OffsetChangeSpent(id));
        }
        let outcome = running.apply_offset_change(&stored.change).await;
        let state = match &outcome {
            Ok(_) => ChangeState::Applied,
            Err(error) if error.may_have_written() => ChangeState::Unconfirmed,
            Err(_) => ChangeState::Preview,
        };
        if let Err(error) = self.store.advance_offset_change(id, ChangeState::Unconfirmed, state).await {
            tracing::error!(id, %error, "the outcome of a change to offsets could not be stored");
        }
        Ok((id, outcome?))
    }
}

impl PreviewOffsets {
    pub fn new(cluster: &str, group: &str, request: OffsetRequest) -> Self {
        Self { cluster: cluster.to_owned(), group: group.to_owned(), request }
    }

    pub fn import(cluster: &str, group: &str, csv: &str) -> Result<Self, Error> {
        let file = OffsetsFile::parse(csv, group).map_err(|error| Error::Invalid(error.to_string()))?;
        Ok(Self::new(cluster, group, OffsetRequest::Import(file)))
    }

    pub fn undo(cluster: &str, StoredChange { record, change }: StoredChange) -> Result<Self, Error> {
        if record.state == ChangeState::Preview {
            return Err(Error::Invalid(format!(
                "Change {} was never applied, so there is nothing to undo.",
                record.id
            )));
        }
        Ok(Self::new(cluster, &record.group, OffsetRequest::Undo(record.id, Box::new(change))))
    }
}

impl Command for PreviewOffsets {
    type Output = StoredChange;
    const ACTION: &'static str = "group.offsets-preview";
    const FEATURE: Feature = ApplyOffsets::FEATURE;
    const WRITES_TO_KAFKA: bool = ApplyOffsets::WRITES_TO_KAFKA;

    fn cluster(&self) -> &str {
        &self.cluster
    }

    fn subject(&self) -> String {
        format!("{}: {}", self.group, self.request.summary())
    }

    async fn run(&self, app: &App, _: Permit) -> Result<StoredChange, Error> {
        app.preview_offsets(&self.cluster, &self.group, &self.request).await
    }
}

impl Command for ApplyOffsets {
    /// The change's number comes first, here and in the deletions.
    type Output = (i64, Applied);
    const ACTION: &'static str = "group.offsets";
    const FEATURE: Feature = Feature::TopicManager;
    const WRITES_TO_KAFKA: bool = true;

    fn cluster(&self) -> &str {
        &self.cluster
    }

    fn subject(&self) -> String {
        let record = &self.stored.record;
        format!("{}: {} (change {})", record.group, record.summary, record.id)
    }

    async fn run(&self, app: &App, _: Permit) -> Result<Self::Output, Error> {
        app.apply_offsets(&self.cluster, &self.stored).await
    }
}

impl Command for DeleteOffsets {
    type Output = (i64, Applied);
    const ACTION: &'static str = "group.delete-offsets";
    const FEATURE: Feature = Feature::TopicManager;
    const WRITES_TO_KAFKA: bool = true;

    fn cluster(&self) -> &str {
        &self.cluster
    }

    fn subject(&self) -> String {
        format!("{}: {}", self.group, self.topic)
    }

    async fn run(&self, app: &App, _: Permit) -> Result<Self::Output, Error> {
        let request = OffsetRequest::DeleteOffsets { topic: self.topic.clone() };
        let stored = app.preview_offsets(&self.cluster, &self.group, &request).await?;
        app.apply_offsets(&self.cluster, &stored).await
    }
}

impl Command for DeleteGroup {
    type Output = (i64, Applied);
    const ACTION: &'static str = "group.delete";
    const FEATURE: Feature = Feature::TopicManager;
    const WRITES_TO_KAFKA: bool = true;

    fn cluster(&self) -> &str {
        &self.cluster
    }

    fn subject(&self) -> String {
        self.group.clone()
    }

    async fn run(&self, app: &App, _: Permit) -> Result<Self::Output, Error> {
        if self.confirm.is_empty() || self.confirm != self.group {
            Error::unless_typed(&self.confirm, &confirmation_for(&self.group))?;
        }
        let stored = app.preview_offsets(&self.cluster, &self.group, &OffsetRequest::DeleteGroup).await?;
        app.apply_offsets(&self.cluster, &stored).await
    }
}

impl Command for PreviewPurge {
    type Output = PurgePreview;
    const ACTION: &'static str = "topic.purge-preview";
    const FEATURE: Feature = PurgeTopic::FEATURE;
    const WRITES_TO_KAFKA: bool = PurgeTopic::WRITES_TO_KAFKA;

    fn cluster(&self) -> &str {
        &self.cluster
    }

    fn subject(&self) -> String {
        self.request.topic.clone()
    }

    async fn run(&self, app: &App, _: Permit) -> Result<PurgePreview, Error> {
        if self.request.offset.is_some_and(|offset| offset < 0) {
            return Err(Error::Invalid("The offset must be 0 or more.".to_owned()));
        }
        Ok(app.cluster(&self.cluster)?.running()?.preview_purge(&self.request).await?)
    }
}

impl Command for PurgeTopic {
    type Output = Applied;
    const ACTION: &'static str = "topic.purge";
    const FEATURE: Feature = Feature::TopicManager;
    const WRITES_TO_KAFKA: bool = true;

    fn cluster(&self) -> &str {
        &self.cluster
    }

    fn subject(&self) -> String {
        format!("{} up to {:?}", self.purge.topic, self.purge.offsets)
    }

    async fn run(&self, app: &App, _: Permit) -> Result<Applied, Error> {
        Error::unless_typed(&self.confirm, &self.purge.topic)?;
        if self.purge.offsets.is_empty() {
            return Err(Error::Invalid("Give an offset for at least one partition.".to_owned()));
        }
        Ok(app.cluster(&self.cluster)?.running()?.purge(&self.purge).await?)
    }
}
