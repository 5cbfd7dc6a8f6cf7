//! "Who can read this topic?", against what the broker lets each user do.

use sandbox::{KAFKA_4, wait_for_equal};
use serde_json::json;

use crate::html::Page;
use crate::rig::{Attempt, Rig, SHA_512, bindings, on_each_rig, page};
use crate::support::{column, items, pick, problem};
use crate::tools::acl_tool;

on_each_rig!(the_verdicts_are_the_brokers);

fn the_verdicts_are_the_brokers(rig: &Rig) {
    let api = rig.api();
    let mut acls = vec![
        "Allow User:who-literal Read Topic Literal who-a *",
        "Allow User:who-prefix Read Topic Prefixed who- *",
        "Allow User:who-wildcard All Topic Literal * *",
        "Allow User:who-writer Write Topic Literal who-a *",
        "Allow User:who-short Read Topic Literal who- *",
        "Allow User:who-denied Read Topic Literal who-a *",
        "Deny User:who-denied All Topic Prefixed who *",
        "Allow User:who-here Read Topic Literal who-a 127.0.0.1",
        "Deny User:who-here Read Topic Literal who-b 10.0.0.1",
        "Allow User:who-there Read Topic Literal who-a 10.0.0.1",
        "Deny User:who-there Read Topic Literal who-b 127.0.0.1",
        "Allow User:* Read Topic Literal who-b *",
    ];
    // For each user, whether it can read who-a and who-b.
    let mut users = vec![
        ("literal", [true, true]),
        ("prefix", [true, true]),
        ("wildcard", [true, true]),
        ("writer", [false, true]),
        ("short", [false, true]),
        ("denied", [false, false]),
        ("here", [true, true]),
        ("there", [false, false]),
        ("named-host", [false, true]),
    ];
    let ranges = [
        "Allow User:who-range Read Topic Literal who-a 127.0.0.0/8",
        "Deny User:who-range Read Topic Literal who-b 127.0.0.0/30",
    ];
    if rig.kafka.release() == KAFKA_4 {
        acls.extend(ranges);
        users.push(("range", [true, false]));
    } else {
        assert!(
            problem(&api.try_send("POST", "/acls", bindings(&ranges)), 400, "rejected").contains("takes Kafka 4.4")
        );
    }
    acl_tool(
        &rig.kafka,
        "--add --allow-principal User:who-named-host --allow-host localhost --operation Read --topic who-a",
    );
    api.send("POST", "/acls", bindings(&acls));
    let topics = ["who-a", "who-b"];
    topics.iter().for_each(|topic| rig.topic_with_a_record(topic));
    for (user, _) in &users {
        api.send("POST", "/scram-users", json!({"name": format!("who-{user}"), "password": "pw"}));
    }

    for (user, can_read) in users {
        for (topic, can_read) in topics.into_iter().zip(can_read) {
            let (verdict, attempt) =
                if can_read { ("allowed", Attempt::Read) } else { ("denied-unless-super-user", Attempt::Denied) };
            let ours = api.get(&format!("/topics/{topic}/access?principal=User:who-{user}&host=127.0.0.1"));
            assert_eq!(column(&ours["rights"], "verdict"), json!([verdict]), "{user} on {topic}");
            wait_for_equal(&format!("{user} on {topic}"), attempt, || {
                rig.try_to_read(topic, &format!("who-{user}"), "pw", SHA_512)
            });
        }
    }

    // A broker says that `super.users` is set, but not to what.
    let open = api.get("/topics/who-b/access");
    assert_eq!(
        pick(&open, &["superUsers", "allowEveryoneIfNoAclFound", "foreignAuthorizer"]),
        json!([null, false, null])
    );
    assert_eq!(open["others"], "allowed");
    let everyone = items(&open["rights"]).iter().find(|right| right["principal"] == "User:*").unwrap();
    let excepted = column(&everyone["except"], "principal");
    assert!(
        ["denied", "here", "there"].iter().all(|user| items(&excepted).contains(&json!(format!("User:who-{user}"))))
    );

    let shown = Page::get(&rig.cmak, &page("/acls/topic?name=who-a"));
    let [principals, verdicts] = ["Principal", "Verdict"].map(|title| shown.column("#principal-list", title));
    let rows: Vec<_> =
        principals.iter().zip(verdicts).map(|(principal, verdict)| format!("{principal} {verdict}")).collect();
    for row in
        ["User:who-prefix allowed", "User:who-denied denied unless a super user", "User:who-named-host never matches"]
    {
        assert!(rows.contains(&row.to_owned()), "{row} in {rows:?}");
    }
    assert!(!principals.contains(&"User:who-writer".to_owned()));
    assert!(shown.fact("Super users").contains("withhold"));
}
