//! From real Kafka to each kind of webhook, with silences, restarts and receivers that fail.

use sandbox::{Alertmanager, Directory, wait_for_equal, wait_until};
use serde_json::json;

use crate::html::Page;
use crate::receiver::{HANG, Receiver};
use crate::support::{Api, cmak, column, items, pick, problem, table};
use crate::{KAFKA, let_look, prepare, set_lag, wait_for_states, watching, webhook};

#[test]
fn each_format_hears_once_of_firing_and_once_of_recovery() {
    let (topic, group) = ("formats", "formats <!channel> & co");
    prepare(topic);
    let (plain, slack, mut manager) = (Receiver::start(200), Receiver::start(200), Alertmanager::start());
    let builder = webhook(watching(cmak(), &KAFKA, topic), "plain", "json", &plain.url());
    let builder = webhook(webhook(builder, "chat", "slack", &slack.url()), "manager", "alertmanager", &manager.url());
    let mut cmak = builder
        .flag("cmak.alerts.webhooks.plain.headers.Authorization", "Bearer planted-header")
        .flag("cmak.alerts.console-url", "http://127.0.0.1:1/console")
        .start();
    Api::cluster(&cmak, "main").wait_until_read();

    KAFKA.commit(group, &[(topic, 0, 40)]);
    let firing = &plain.wait_for(&["firing"])[0];
    let subject = format!("group:{group}/{topic}");
    assert_eq!(
        table(&firing["alerts"], &["kind", "subject", "group", "topic", "level", "summary"]),
        json!([["lag:behind", subject, group, topic, "warning", "lag is 60, over 10"]])
    );
    let page = "/clusters/main/consumer?id=formats%20%3C%21channel%3E%20%26%20co&topic=formats";
    assert_eq!(pick(firing, &["cluster", "url"]), json!(["main", format!("http://127.0.0.1:1/console{page}")]));
    let head = &plain.posts()[0].head;
    assert!(
        head.starts_with("POST /planted-path?key=planted-query ") && head.contains("Bearer planted-header"),
        "{head}"
    );
    let text = wait_until("Slack's message", || slack.taken().pop().ok_or(()))["text"].as_str().unwrap().to_owned();
    assert!(text.starts_with("FIRING on main") && text.contains("formats &lt;!channel&gt; &amp; co"), "{text}");

    let first = wait_until("Alertmanager's alert", || manager.alerts().pop().ok_or(()));
    assert_eq!(
        first["labels"],
        json!({"alertname": "lag:behind", "cluster": "main", "subject": subject, "group": group, "topic": topic,
            "severity": "warning", "source": "cmak"})
    );
    wait_until("a later end", || manager.alerts().pop().filter(|it| it["endsAt"] != first["endsAt"]).ok_or(()));
    manager.restart();
    wait_for_equal("what Alertmanager is reminded of", json!([first["fingerprint"]]), || {
        column(&manager.alerts().into(), "fingerprint")
    });

    let_look(&cmak);
    cmak.restart_with("cmak.alerts.resend", "1h");
    Api::root(&cmak).wait_for("/alerts", |reply| reply["alerts"][0]["condition"] == "present");
    let_look(&cmak);
    assert_eq!(Page::get(&cmak, "/alerts").column("#alert-list", "Subject"), [subject]);
    // The last reminder now lasts for hours, so only a recovery can end the alert.
    KAFKA.commit(group, &[(topic, 0, 95)]);
    let messages = plain.wait_for(&["firing", "resolved"]);
    assert_eq!(messages[1]["alerts"][0]["id"], firing["alerts"][0]["id"]);
    wait_for_equal("Alertmanager's alerts", 0, || manager.alerts().len());
    let_look(&cmak);
    assert_eq!((plain.posts().len(), slack.posts().len()), (2, 2));

    Page::post(&cmak, "/alerts/webhooks/manager/test", &[]).done();
    assert_eq!(manager.alerts()[0]["labels"]["alertname"], "test");
}

#[test]
fn a_failing_webhook_gets_all_in_order_later_and_delays_no_other() {
    prepare("retries");
    let [good, bad, hung, moved] = [200, 500, HANG, 307].map(Receiver::start);
    let receivers = [("good", &good), ("bad", &bad), ("hung", &hung), ("moved", &moved)];
    let builder =
        watching(cmak(), &KAFKA, "retries").flags([("cmak.timeouts.request", "1h"), ("cmak.log.level", "debug")]);
    let builder = receivers.iter().fold(builder, |builder, (name, it)| webhook(builder, name, "json", &it.url()));
    let mut cmak = builder.flag("cmak.alerts.webhooks.bad.headers.X-Key", "planted-header").start();
    set_lag("retries", 50);
    good.wait_for(&["firing"]);
    set_lag("retries", 0);
    good.wait_for(&["firing", "resolved"]);

    let root = Api::root(&cmak);
    let expected = json!([["bad", 2, 0], ["good", 0, 2], ["hung", 2, 0], ["moved", 2, 0]]);
    let setup =
        root.wait_for("/alerts/setup", |it| table(&it["webhooks"], &["name", "waiting", "delivered"]) == expected);
    assert_eq!(setup["webhooks"][0]["error"], "the receiver answered 500 Internal Server Error");
    assert!(moved.posts().iter().all(|post| !post.head.contains("/moved")));
    let refused = problem(&root.try_send("POST", "/alerts/webhooks/moved/test", json!({})), 503, "unavailable");
    assert!(refused.contains("redirects"), "{refused}");
    let page = cmak.get("/alerts").text().to_owned();
    assert!(page.contains("The webhook bad takes no messages."), "{page}");
    for said in [setup.to_string(), refused, page, root.get("/audit").to_string(), cmak.log()] {
        assert!(!said.contains("planted") && !said.contains(&bad.address()), "{said}");
    }

    cmak.restart();
    bad.answer(200);
    let messages = bad.wait_for(&["firing", "resolved"]);
    assert_eq!(messages[0]["id"], bad.posts()[0].body["id"]);
    assert_eq!(good.posts().len(), 2);
}

#[test]
fn a_silence_holds_an_alert_back_until_it_ends() {
    prepare("silence");
    let receiver = Receiver::start(200);
    let cmak = webhook(watching(cmak(), &KAFKA, "silence"), "ops", "json", &receiver.url()).start();
    let (root, api) = (Api::root(&cmak), Api::cluster(&cmak, "main"));
    for (body, cause) in [
        (json!({"comment": "c"}), "must end"),
        (json!({"comment": " ", "minutes": 5}), "needs a comment"),
        (json!({"comment": "c", "minutes": 4_000_000_000_u32}), "within 90 days"),
        (json!({"comment": "c", "expiresAt": "2001-01-01T00:00:00Z"}), "in the future"),
        (json!({"comment": "c", "minutes": 5, "kind": "lag:behnd"}), "the nearest is lag:behind"),
    ] {
        let detail = problem(&api.try_send("POST", "/silences", body), 400, "invalid");
        assert!(detail.contains(cause), "{detail}");
    }
    let silence = api.send("POST", "/silences", json!({"subject": "sil*", "comment": "<b>deploy", "minutes": 60}));
    set_lag("silence", 50);
    wait_for_states(&cmak, &["silenced"]);
    let_look(&cmak);
    assert_eq!(receiver.posts().len(), 0);
    assert_eq!(Page::get(&cmak, "/alerts").column("#silence-list", "Comment"), ["<b>deploy"]);
    let end = format!("/clusters/main/silences/{}/end", silence["id"].as_str().unwrap());
    Page::get(&cmak, &end).submit(&cmak, &end, &[]).done();
    receiver.wait_for(&["firing"]);

    let link = Page::get(&cmak, "/alerts").attributes("#alert-list td:last-child a", "href").remove(0);
    let form = Page::get(&cmak, &link);
    let refused = form.submit(&cmak, &link, &[("duration", "30"), ("comment", "kept")]);
    assert!(refused.failed(400, "Must be a duration").fields().contains(&("comment".into(), "kept".into())));
    form.submit(&cmak, &link, &[("duration", "3s"), ("comment", "a moment")]).done();
    receiver.wait_for(&["firing", "firing"]);
    assert_eq!(root.get("/alerts/silences")["silences"], json!([]));
    let done = root.get("/audit?show=done");
    assert_eq!(column(&done["records"], "action"), json!(["alerts.silence", "alerts.end-silence", "alerts.silence"]));
}

#[test]
fn a_limited_user_sees_only_the_alerts_of_its_own() {
    ["limited-own", "limited-hidden"].into_iter().for_each(prepare);
    KAFKA.commit("limited-own", &[("limited-own", 0, 0), ("limited-hidden", 0, 0)]);
    KAFKA.commit("limited-hidden", &[("limited-own", 0, 0)]);
    let (directory, receiver) = (Directory::start(), Receiver::start(200));
    directory.change(&["admin", "team", "nobody"].map(Directory::user).concat());
    let roles = r#"cmak.roles {
      admins { role = admin, users = [admin] }
      team { role = operator, users = [team], topics = [limited-own], consumer-groups = [limited-own] }
    }"#;
    let builder =
        cmak().all_features().flags(directory.flags()).file("roles.conf", roles).flag("config.file", "roles.conf");
    let builder = webhook(watching(builder, &KAFKA, "limited"), "hidden-hook", "json", &receiver.url());
    let cmak = builder
        .flag("cmak.alerts.webhooks.hidden-hook.kinds", "*")
        .flag("cmak.alerts.webhooks.hidden-hook.level", "notice")
        .start();
    let ask = |user, method, path| cmak.request(method, path).basic(user, &Directory::password(user));
    let subjects = |user| column(&ask(user, "GET", "/api/v1/alerts?q=lag:behind").send().json()["alerts"], "subject");
    wait_for_equal("the admin's alerts", 3, || items(&subjects("admin")).len());
    let silence = json!({"subject": "limited-hidden", "comment": "hidden", "minutes": 5});
    let silenced =
        ["team", "admin"].map(|user| ask(user, "POST", "/api/v1/clusters/main/silences").json(&silence).send().status);
    assert_eq!(silenced, [403, 201]);
    assert_eq!(ask("team", "POST", "/api/v1/alerts/webhooks/hidden-hook/test").send().status, 403);
    assert_eq!([subjects("team"), subjects("nobody")], [json!(["group:limited-own/limited-own"]), json!([])]);
    for path in ["/alerts", "/api/v1/alerts", "/api/v1/alerts/setup", "/api/v1/alerts/silences"] {
        let leaks =
            |user| ["limited-hidden", "hidden-hook"].iter().any(|it| ask(user, "GET", path).send().text().contains(it));
        assert_eq!(["admin", "team", "nobody"].map(leaks), [true, false, false], "{path}");
    }
}

#[test]
fn a_stopped_group_fires_on_its_verdict_and_its_time_lag() {
    prepare("idle");
    set_lag("idle", 5);
    let receiver = Receiver::start(200);
    let rules =
        [("stops.verdicts", "stopped"), ("stops.groups", "idle"), ("late.max-time-lag", "1s"), ("late.groups", "idle")];
    let builder =
        webhook(watching(cmak(), &KAFKA, "idle"), "ops", "json", &receiver.url()).flag("cmak.lag.window", "2s");
    let cmak =
        rules.iter().fold(builder, |it, (key, value)| it.flag(&format!("cmak.alerts.lag-rules.{key}"), value)).start();
    let alerts = &wait_for_states(&cmak, &["firing", "firing"])["alerts"];
    assert_eq!(column(alerts, "kind"), json!(["lag:late", "lag:stops"]));
    assert_eq!(alerts[1]["summary"], "it is stopped");
    set_lag("idle", 0);
    wait_for_states(&cmak, &[]);
}
