//! A flow's topics and groups.

use cmak_model::{FlowTopic, MirrorLagTotal, ResumingGroup};

use crate::web::column::{Value, columns};
use crate::web::list::Row;

columns!(
    FlowTopicColumn,
    (&'a FlowTopic, MirrorLagTotal),
    TOPIC = text("topic", "Source topic", |row| Value::Text(&row.0.name)),
    RECORDS = number("records", "Records behind", |row| row.1.records.into())
        .help("Offsets of the source that have no copy yet."),
    SECONDS = number("seconds", "Time behind", |row| row.1.delay.into())
        .help("The age of the oldest record that waits, by its own timestamp."),
);

impl Row for (&FlowTopic, MirrorLagTotal) {
    fn any_text(&self, test: &dyn Fn(&str) -> bool) -> bool {
        test(&self.0.name) || self.0.replica.as_deref().is_some_and(test)
    }
}

columns!(
    ResumingGroupColumn,
    ResumingGroup,
    GROUP = text("group", "Group", |row| Value::Text(&row.id)),
    SINCE = number("since", "Read since checkpoint", |row| Value::from(row.read_since())
        .or_unknown("a commit or a checkpoint is missing"))
    .help("Records that the group has read on the source since its checkpoints. It would read at least these again."),
);

impl Row for ResumingGroup {
    fn any_text(&self, test: &dyn Fn(&str) -> bool) -> bool {
        test(&self.id)
    }
}
