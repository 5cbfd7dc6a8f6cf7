//! Which events name who made their change, and to whom.

use std::time::Duration;

use cmak_engine::history::HistoryStore;
use cmak_engine::timeline::{ChangeDetector, ClusterEvent, EventAuthor, EventSearch, OwnChange, OwnWrite};
use cmak_model::{Snapshot, metadata, part, topic};

use crate::at;

fn creation(names: &[&str]) -> Vec<ClusterEvent> {
    let snapshot = |names: &[&str]| {
        let topics = ["old"].iter().chain(names).map(|name| topic(name, "1:1:1")).collect();
        Snapshot { metadata: part(metadata(&[1], topics)), ..Snapshot::default() }
    };
    let mut detector = ChangeDetector::new(Duration::ZERO);
    detector.see(&snapshot(&[]), at(0));
    detector.see(&snapshot(names), at(1))
}

#[test]
fn only_an_event_that_holds_just_our_change_at_its_time_names_the_author() {
    let ann = EventAuthor::User("ann".to_owned());
    for (created, seen_at, is_ours) in [
        (&["ours"][..], 101, true),
        (&["ours"][..], 120, true),
        (&["ours"][..], 99, false),
        (&["ours"][..], 200, false),
        (&["theirs"][..], 101, false),
        (&["ours", "theirs"][..], 101, false),
    ] {
        let dir = tempfile::tempdir().unwrap();
        let history = HistoryStore::open(dir.path());
        history.attribute(OwnWrite {
            cluster: "c".to_owned(),
            author: ann.clone(),
            change: OwnChange::TopicCreated("ours".to_owned()),
            began: at(100),
            ended: at(102),
        });
        history.flush(at(102));
        history.announce("c", at(seen_at), creation(created));
        history.flush(at(200));
        let author = |names_users| {
            let search = EventSearch { names_users, take: 1, ..EventSearch::default() };
            history.events("c", &search).unwrap().entries.remove(0).author
        };
        let expected = [ann.clone(), EventAuthor::Unnamed].map(|author| is_ours.then_some(author));
        assert_eq!([true, false].map(author), expected, "{created:?} at {seen_at}");
    }
}
