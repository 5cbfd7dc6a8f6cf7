//! A submission acts once, runs what the user last saw, and notices someone else's change.

use std::thread;

use sandbox::{Cmak, NewTopic, Port, wait_until};
use serde_json::json;

use crate::html::{FORM_ID, Page};
use crate::support::{Api, KRAFT, MAIN, Shared, cmak};

const SERVERS: &str = "cmak.clusters.main.bootstrap-servers";
const REPEATED: &str = "This form was sent more than once.";

fn own_cmak() -> Cmak {
    let cmak = cmak().flag(SERVERS, KRAFT.kafka.bootstrap_servers()).start();
    Api::cluster(&cmak, MAIN).wait_until_read();
    cmak
}

fn open_form(cmak: &Cmak, path: &str) -> Page {
    Page::wait_for(cmak, path, |page| !page.fields().is_empty())
}

#[test]
fn a_record_is_written_once_however_its_form_is_repeated() {
    KRAFT.kafka.create_topic(NewTopic::new("once", 1, 1));
    let mut cmak = own_cmak();
    let path = "/clusters/main/topics/once/produce";
    let form = open_form(&cmak, path);
    let unsent = open_form(&cmak, path);
    let fields = form.posted_fields();
    let fields: Vec<_> = fields.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
    let replies: Vec<_> = thread::scope(|scope| {
        let posts: Vec<_> = (0..8).map(|_| scope.spawn(|| cmak.post_form(path, &fields))).collect();
        posts.into_iter().map(|post| Page::from(post.join().unwrap())).collect()
    });
    assert!(replies.iter().all(|reply| reply.text(".alert-success").contains("offset 0 ")));
    assert_eq!(replies.iter().filter(|reply| reply.text("#notices").contains(REPEATED)).count(), 7);

    let closed = Port::reserve();
    cmak.restart_with(SERVERS, closed.address());
    assert!(unsent.submit(&cmak, path, &[]).text("#notices").contains("Nothing was done."));
    cmak.restart_with(SERVERS, KRAFT.kafka.bootstrap_servers());
    Api::cluster(&cmak, MAIN).wait_until_read();
    let repeated = form.submit(&cmak, path, &[]);
    assert_eq!(repeated.done(), replies[0].done());
    assert!(repeated.text("#notices").contains(REPEATED));

    let written = |page: Page| page.text(".alert-success");
    assert!(written(unsent.submit(&cmak, path, &[])).contains("offset 1 "), "a form outlasts a restart");
    assert!(written(form.submit(&cmak, path, &[("value", "other")])).contains("offset 2 "), "an edit is new");
    for offset in [3, 4] {
        let scripted = Page::post(&cmak, path, &[("value", "scripted")]);
        assert!(written(scripted).contains(&format!("offset {offset} ")));
    }
    for id in ["1-a-b", "garbled"] {
        form.submit(&cmak, path, &[(FORM_ID, id)]).failed(410, "Nothing was done");
    }
    assert_eq!(KRAFT.kafka.tools().end_offsets()[&("once".to_owned(), 0)], 5);
}

#[test]
fn a_topic_that_was_made_anew_outlives_the_forms_of_the_old_one() {
    let Shared { kafka, cmak, .. } = &*KRAFT;
    kafka.create_topic(NewTopic::new("anew", 1, 1));
    let page = "/clusters/main/topics/anew/confirm_delete";
    let path = "/clusters/main/topics/delete?t=anew";
    let sent = open_form(cmak, page);
    let unsent = open_form(cmak, page);
    sent.submit(cmak, path, &[("topic", "anew")]).done();
    kafka.create_topic(NewTopic::new("anew", 2, 1));
    open_form(cmak, page);

    sent.submit(cmak, path, &[("topic", "anew")]).done();
    let refused = unsent.submit(cmak, path, &[("topic", "anew")]);
    assert_eq!(refused.failed(200, "made anew").fact("Partitions"), "2");
    assert_eq!(refused.attributes("#topic", "value"), [""]);
    assert_eq!(kafka.tools().describe_topic("anew").partitions.len(), 2);
    refused.submit(cmak, path, &[("topic", "anew")]).done();
}

#[test]
fn saving_old_settings_does_not_undo_anothers_read_only() {
    let cmak = cmak().start();
    let api = Api::root(&cmak);
    api.send("POST", "/clusters", json!({"name": "c", "bootstrapServers": KRAFT.kafka.bootstrap_servers()}));
    let stale = Page::get(&cmak, "/updateCluster?c=c");
    let save = |form: &Page, typed: &[(&str, &str)]| {
        form.submit(&cmak, "/clusters/c", &[typed, &[("operation", "Update")]].concat())
    };
    save(&Page::get(&cmak, "/updateCluster?c=c"), &[("readOnly", "true")]).done();

    let refused = save(&stale, &[("jmxUser", "mine"), ("jmxPass", "planted")]);
    refused.failed(200, "readOnly was false and is now true");
    assert!(!format!("{:?}", refused.fields()).contains("planted"));
    save(&refused, &[]).done();
    let saved = Page::get(&cmak, "/updateCluster?c=c").fields();
    for (name, value) in [("readOnly", "true"), ("jmxUser", "mine"), ("keepJmxPass", "true")] {
        assert!(saved.contains(&(name.to_owned(), value.to_owned())), "{saved:?}");
    }
}

#[test]
fn lists_of_any_length_can_be_posted() {
    let Shared { kafka, cmak, .. } = &*KRAFT;
    let names: Vec<_> = (0..2000).map(|index| format!("{}-{index}", "absent".repeat(40))).collect();
    let plan = Page::get(cmak, "/clusters/main/assignments/confirm");
    plan.submit(cmak, "/clusters/main/plans", &[("topics", &names.join(" "))]).failed(200, "absentabsent");

    // This route takes no more than the usual limit from a script.
    let comment = format!("# {}", names.join(" "));
    let create = Page::get(cmak, "/clusters/main/createTopic");
    create.submit(cmak, "/clusters/main/topics/create", &[("topic", "long-form"), ("extraConfigs", &comment)]).done();
    assert_eq!(kafka.tools().describe_topic("long-form").partitions[0].replicas.len(), 3, "the form's default");

    let keys: Vec<_> = (0..names.len()).map(|index| format!("topics[{index}].name")).collect();
    let listed: Vec<_> = keys.iter().zip(&names).map(|(key, name)| (key.as_str(), name.as_str())).collect();
    for path in ["assignments/generate", "assignments/run", "topics/addPartitions"] {
        let reply =
            Page::post(cmak, &format!("/clusters/main/{path}"), &[&listed[..], &[("partitions", "2")]].concat());
        assert_eq!(reply.status, 200, "{path}: {}", reply.text("main"));
    }
}

#[test]
fn a_reset_has_no_target_until_one_is_chosen() {
    let Shared { kafka, cmak, .. } = &*KRAFT;
    kafka.create_topic(NewTopic::new("unchosen", 1, 1));
    kafka.commit("unchosen", &[("unchosen", 0, 0)]);
    let path = "/clusters/main/consumer/reset?id=unchosen";
    let form = open_form(cmak, path);
    assert_eq!(form.attributes("#to option:first-child", "value"), [""]);
    form.submit(cmak, path, &[]).failed(400, "Reset to: This field is required");
    wait_until("a preview", || {
        let reply = open_form(cmak, path).submit(cmak, path, &[("to", "latest")]);
        (reply.status == 303).then_some(()).ok_or_else(|| reply.text("main"))
    });
}
