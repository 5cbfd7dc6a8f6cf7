//! A double click and a reload on every form: each acts once, and shows its first outcome again.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};

use fantoccini::key::Key;
use sandbox::{NewTopic, wait_until};
use serde_json::{Value, json};

use crate::chromium::Browser;
use crate::route_list::{fill, routes};
use crate::scene::Scene;
use crate::tour::{keep_screenshot, route_of};

/// The routes that take a post, but from no form that this scene can draw.
const WITHOUT_A_FORM: &[&str] = &[
    // CMAK's scripts post to these.
    "/clusters/{cluster}/assignment",
    "/clusters/{cluster}/assignment/generate",
    "/clusters/{cluster}/assignments/generate",
    "/clusters/{cluster}/topics/{topic}/assignments/manual",
    // It needs an OpenID provider, and has nothing to do twice.
    "/logout",
];
const REPEATED: &str = "This form was sent more than once.";

const FIND_BUTTON: &str = "const button = [...document.querySelectorAll('button')]
    .find(it => it.form?.method === 'post' && it.textContent.trim().startsWith(arguments[0]));";
const TARGET: &str =
    "return button && new URL(button.getAttribute('formaction') ?? button.form.getAttribute('action') ?? '',
    location.href).pathname";
const DOUBLE_CLICK: &str = "window.left = false; button.click(); setTimeout(() => button.click(), 100)";
const TYPE: &str = "for (const [selector, value] of arguments[0]) {
        const field = document.querySelector(selector);
        if (['checkbox', 'radio'].includes(field.type)) field.checked = value === 'true'; else field.value = value;
        field.dispatchEvent(new Event('input', {bubbles: true}));
    }";
const OUTCOME: &str = "return [...document.querySelectorAll('.alert-success, .alert-danger, #token')]
    .map(it => it.value ?? it.textContent).join(' ')";

type Typed<'a> = &'a [(&'a str, &'a str)];

struct Operator<'a> {
    scene: &'a Scene,
    browser: Browser,
    /// The paths that were posted to.
    posted: BTreeSet<String>,
    /// How often both clicks arrived.
    repeats: usize,
}

pub fn every_form_acts_once(scene: &Scene) {
    let mut operator = Operator { scene, browser: scene.browser(), posted: BTreeSet::new(), repeats: 0 };
    operator.browser.devtools("Network.enable", json!({}));
    let parts: [fn(&mut Operator<'_>); _] = [
        rolls_and_pins,
        findings,
        topics,
        lists,
        groups,
        access,
        brokers,
        plans,
        leaders,
        connectors,
        mirrors,
        logkafka,
        clusters,
        account,
    ];
    let failed = parts.iter().filter(|part| catch_unwind(AssertUnwindSafe(|| part(&mut operator))).is_err()).count();
    assert_eq!(failed, 0, "parts failed, each with its message above");
    assert!(operator.repeats > 0, "no double click was sent twice");

    let routes: Vec<_> = routes().into_iter().filter(|route| !route.starts_with("/api/")).collect();
    let covered: BTreeSet<_> = operator.posted.iter().filter_map(|path| route_of(&routes, path)).collect();
    let takes_posts = |route: &str| scene.form(&fill(route, "absent", "absent", "absent"), &[]).status != 404;
    let is_missed = |route: &&String| !covered.contains(route) && !WITHOUT_A_FORM.contains(&route.as_str());
    let missed: Vec<_> = routes.iter().filter(is_missed).filter(|route| takes_posts(route)).collect();
    assert!(missed.is_empty(), "no form was sent to these: {missed:#?}");
    operator.browser.runtime.block_on(operator.browser.client.clone().close()).unwrap();
}

fn rolls_and_pins(operator: &mut Operator<'_>) {
    operator.scene.post("/west/roll", json!({}));
    for (button, outcome) in [("Stop", "is stopped"), ("Cancel the restart", "is cancelled")] {
        operator.open("/clusters/west/roll", button);
        operator.send(&[], button, outcome);
    }
    for (button, outcome) in [("Pin", "Pinned single"), ("Remove the pin", "Removed the pin")] {
        operator.open("/clusters/west/pins", button);
        operator.send(&[("#topic", "single")], button, outcome);
    }
}

fn findings(operator: &mut Operator<'_>) {
    let subject = "kind=single-replica&subject=topic:single";
    operator.open(&format!("/clusters/west/acceptances/new?{subject}"), "Accept");
    operator.send(&[("#reason", "It is a cache.")], "Accept", "Accepted 1 finding");
    operator.open(&format!("/clusters/west/acceptances/withdraw?{subject}"), "Withdraw");
    operator.send(&[], "Withdraw", "Withdrew the acceptance");

    let rate = [("leader.replication.throttled.rate", "1000000")];
    operator.scene.west.tools().alter_configs(sandbox::tools::Entity::Broker(1), &rate, &[]);
    operator.open("/clusters/west/throttles/delete", "Remove throttles");
    operator.send(&[], "Remove throttles", "Removed the throttles");
}

fn topics(operator: &mut Operator<'_>) {
    operator.open("/clusters/west/createTopic", "Create topic");
    operator.send(&[("#topic", "twice")], "Create topic", "is created");

    operator.open("/clusters/west/topics/twice/produce", "Produce");
    operator.browser.fill("#key", &format!("a{}b", &*Key::Enter));
    assert_eq!(operator.browser.run("return document.querySelector('#key').value", Value::Null), "ab");
    operator.send(&[("#value", "one")], "Produce", "Wrote offset 0 ");
    keep_screenshot(&operator.browser, "form-repeated");
    operator.browser.runtime.block_on(operator.browser.client.back()).unwrap();
    operator.enter(&[("#key", "ab"), ("#value", "one")]);
    operator.browser.click("Produce");
    operator.browser.wait_for_text("Wrote offset 0 ");
    assert_eq!(operator.scene.west.tools().end_offsets()[&("twice".to_owned(), 0)], 1);

    operator.open("/clusters/west/topics/twice/purge", "Preview");
    operator.send(&[], "Preview", "This deletes the records");
    operator.send(&[("#confirm", "twice")], "Purge records", "Purged");
    operator.open("/clusters/west/topics/twice/updateConfig", "Preview changes");
    operator.send(&[("[aria-label='retention.ms']", "7200000")], "Preview changes", "7200000");
    operator.send(&[], "Apply changes", "Changed 1 key");
    operator.open("/clusters/west/topics/twice/addPartitions", "Add partitions");
    operator.send(&[("#partitions", "2")], "Add partitions", "to 2 partitions");
    operator.open("/clusters/west/topics/twice/confirm_delete", "Delete topic");
    operator.send(&[("#topic", "twice")], "Delete topic", "Done!");

    operator.open("/clusters/east/transactions", "");
    operator.browser.click_on("//a[contains(@href, '/transactions/abort')]");
    operator.send(&[("#confirm", "payments-0")], "Abort transaction", "Done!");
}

/// A list is filtered and sorted beside a form that was refused, and the form stays as it was.
fn lists(operator: &mut Operator<'_>) {
    operator.scene.west.create_topic(NewTopic::assigned("grown", &[&[2]]));
    operator.scene.wait_for("/clusters/west/topics/grown", |_| true);
    operator.open("/clusters/west/topics/addPartitions", "Add partitions");
    let unticked = [("[name='brokers[0].selected']", "false"), ("[name='brokers[2].selected']", "false")];
    operator.enter(&unticked);
    operator.enter(&[("#partitions", "4")]);
    operator.browser.click("Add partitions");
    operator.enter(&[("[name='pick.grown']", "true")]);
    operator.browser.fill("#topic-search", &format!("piled{}", &*Key::Enter));
    operator.browser.wait_for("return document.querySelector('[name=\"pick.grown\"]')", Value::is_null);
    operator.browser.run("document.querySelector('#topic-list .search a').click()", Value::Null);
    operator.browser.wait_for_text("grown");
    operator.send(&[], "Add partitions", "Took 1 topic to 4 partitions");
    let partitions = operator.scene.west.tools().describe_topic("grown").partitions;
    assert!(partitions.iter().all(|partition| partition.replicas == [2]), "{partitions:?}");
}

fn groups(operator: &mut Operator<'_>) {
    operator.open("/clusters/west/consumer/reset?id=billing", "Preview");
    keep_screenshot(&operator.browser, "form-reset");
    operator.send(&[("#to", "latest")], "Preview", "Commit these offsets");
    operator.send(&[], "Commit these offsets", "Changed 1 offset");
    operator.open("/clusters/west/consumer/import?id=billing", "Preview");
    operator.send(&[("#csv", "orders,0,7")], "Preview", "Commit these offsets");
    operator.open("/clusters/west/consumer/delete?id=billing", "Delete group");
    operator.send(&[("#confirm", "billing")], "Delete group", "is deleted");
}

fn access(operator: &mut Operator<'_>) {
    operator.open("/clusters/west/acls/create?preset=consumer", "Preview");
    operator.send(&[("#principal", "User:reader"), ("#topic", "seen"), ("#group", "g")], "Preview", "seen");
    operator.send(&[("#topic", "edited")], "Create ACLs", "edited after its preview");
    keep_screenshot(&operator.browser, "form-previewed-again");
    operator.send(&[], "Create ACLs", "3 ACLs created");
    operator.open("/clusters/west/acls?principal=User:reader&tick=all", "Delete the ticked");
    operator.send(&[], "Delete the ticked", "edited");
    operator.send(&[], "Delete 3 ACLs", "3 ACLs deleted");

    let password = [("#password", "its-password"), ("#again", "its-password"), ("#SCRAM-SHA-256", "true")];
    operator.open("/clusters/west/scramUsers/create", "Create user");
    operator.enter(&[("#name", "reader")]);
    operator.send(&password, "Create user", "Done!");
    operator.open("/clusters/west/scramUsers/password?name=reader", "Change password");
    operator.send(&password, "Change password", "Done!");
    operator.open("/clusters/west/scramUsers/delete?name=reader", "Delete");
    operator.send(&[("#confirm", "reader")], "Delete", "Done!");

    operator.open("/clusters/west/quotas/create", "Save");
    operator.send(&[("#user", "reader"), ("#producer_byte_rate", "1000")], "Save", "is set");
    let edit = "/clusters/west/quotas/edit?user=reader";
    operator.open(edit, "Save");
    operator.scene.form(edit, &[("consumer_byte_rate", "7000")]).done();
    operator.send(&[("#producer_byte_rate", "2000")], "Save", "consumer_byte_rate is now set to 7000");
    keep_screenshot(&operator.browser, "form-changed-meanwhile");
    operator.send(&[], "Save", "is set");
    let quotas = operator.scene.wait_for("/clusters/west/quotas?q=reader", |_| true);
    assert_eq!(quotas["quotas"][0]["values"], json!({"producer_byte_rate": 2000, "consumer_byte_rate": 7000}));
}

fn brokers(operator: &mut Operator<'_>) {
    let value = "[name='configs[0].value']";
    let edit = "/clusters/west/brokers/1/updateConfig";
    operator.open(&format!("{edit}?key=num.io.threads"), "Apply");
    operator.send(&[(value, "5")], "Check only", "The values are valid");
    operator.send(&[(value, "6")], "Apply", "edited after its preview");
    let theirs = [("broker", "1"), ("configs[0].name", "log.cleaner.backoff.ms"), ("configs[0].value", "9000")];
    operator.scene.form(edit, &theirs).done();
    operator.browser.click("Apply");
    operator.browser.wait_for_text("log.cleaner.backoff.ms is now set to 9000");
    operator.send(&[], "Apply", "Changed 1 key");
    operator.open("/clusters/west/brokerConfig/edit?key=log.cleaner.backoff.ms", "Apply");
    operator.send(&[(value, "8000")], "Apply", "Changed 1 key");
    operator.open("/clusters/west/brokers/1/updateLogger?key=root", "Apply");
    operator.send(&[(value, "ERROR")], "Apply", "Done!");
    operator.open("/clusters/west/brokers/1/unregister", "Unregister");
    operator.send(&[("#confirm", "1")], "Unregister", "Yikes!");
}

fn plans(operator: &mut Operator<'_>) {
    let draft = "Estimate the time";
    operator.open("/clusters/west/assignment/cancel", "Cancel reassignments");
    operator.send(&[("#confirm", "west")], "Cancel reassignments", "Yikes!");
    operator.open("/clusters/west/topics/single/assignments/manual", "Make the plan");
    operator.send(&[("#partition1", "2")], "Make the plan", draft);
    operator.open("/clusters/west/plans/import?from=1", "Make the plan");
    operator.send(&[], "Make the plan", draft);
    operator.open("/clusters/west/brokers/1/logDirs", "Make the plan");
    operator.send(&[("td input", "true"), ("[name=dir]", "true")], "Make the plan", "");
    let brokers = [("brokers[0].id", "2"), ("brokers[0].selected", "true")];
    operator.scene.form("/clusters/west/assignment/generate?t=single", &brokers).done();
    operator.open("/clusters/west/assignments/run", "Review as a plan");
    operator.send(&[("[name='pick.single']", "true")], "Review as a plan", draft);

    // The throttle holds the plan up until the one that is typed for Resume takes its place.
    let west = &operator.scene.west;
    west.create_topic(NewTopic::assigned("slow", &[&[1], &[1], &[1]]));
    let producer = west.producer();
    let record: Vec<_> = (0..500_000).map(|_| fastrand::u8(..)).collect();
    (0..36).for_each(|index| producer.send("slow", Some(index % 3), b"", &record));
    producer.flush();
    operator.scene.wait_for("/clusters/west/topics/slow", |_| true);
    operator.open("/clusters/west/assignments/confirm", "Make the plan");
    operator.send(&[("#topics", "slow")], "Make the plan", draft);
    operator.send(&[("#throttle", "0.01")], "Run the plan", "Pause the plan");
    operator.send(&[], "Pause the plan", "Resume the plan");
    operator.send(&[("#throttle", "77")], "Resume the plan", "");
    let plan = operator.browser.run("return location.pathname", Value::Null);
    operator.scene.wait_for(plan.as_str().unwrap(), |plan| plan.to_string().contains("77000000"));
    operator.browser.wait_for_text("Plan the rollback");
}

fn leaders(operator: &mut Operator<'_>) {
    operator.open("/clusters/west/brokers/2?view=maintenance", "Demote");
    operator.send(&[("[name=force]", "true")], "Demote", "");
    operator.open("/clusters/west/brokers/2?view=maintenance", "Restore");
    operator.send(&[], "Restore", "Done!");
    operator.open("/clusters/west/leader/elect?topic=orders", "Elect");
    operator.send(&[], "Elect", "");
    operator.open("/clusters/west/leader/unclean?topic=single", "Elect and lose records");
    operator.send(&[("#confirm", "single")], "Elect and lose records", "");
    operator.open("/clusters/west/leader/schedule", "Schedule");
    operator.send(&[("#timePeriod", "60")], "Schedule", "Every 60 minutes");
    operator.send(&[], "Cancel the schedule", "stopped");
}

fn connectors(operator: &mut Operator<'_>) {
    let config = |batch: &str| {
        let class = "org.apache.kafka.connect.file.FileStreamSourceConnector";
        json!({"name": "empty", "connector.class": class, "topic": "single", "file": "absent", "batch.size": batch})
    };
    let connector = "/clusters/west/connect/main/connectors/empty";
    operator.open("/clusters/west/connect/main/new?view=json", "Create connector");
    operator.send(&[("#json", &config("1").to_string())], "Create connector", "is created");
    operator.open(&format!("{connector}/edit?view=json"), "Save");
    let mut theirs = config("1");
    theirs["topic"] = json!("piled");
    operator.scene.form(&format!("{connector}/edit"), &[("json", &theirs.to_string()), ("step", "save")]).done();
    operator.enter(&[("#json", &config("2").to_string())]);
    operator.browser.click("Save");
    operator.browser.wait_for_text("topic was single and is now piled");
    operator.send(&[], "Save", "is saved");
    operator.scene.wait_for(connector, |it| it["config"]["topic"] == "piled" && it["config"]["batch.size"] == "2");
    operator.open(connector, "Stop");
    operator.send(&[], "Stop", "");
    operator.open(&format!("{connector}/offsets"), "Reset offsets");
    operator.send(&[("#confirm", "empty")], "Reset offsets", "are reset");
    operator.open(&format!("{connector}/delete"), "Delete connector");
    operator.send(&[("#confirm", "empty")], "Delete connector", "is deleted");
}

fn mirrors(operator: &mut Operator<'_>) {
    operator.open("/clusters/west/mirrors/group?source=east&group=shipping", "Preview the fail-over");
    operator.send(&[], "Preview the fail-over", "Fail over");
    operator.open("/clusters/west/mirrors/new", "Preview");
    operator.send(&[("#sourceAlias", "second"), ("#topics", "orders")], "Preview", "1 topic now: orders");
    operator.send(&[("#topics", "payments")], "Create the connectors", "1 topic now: payments");
    keep_screenshot(&operator.browser, "form-mirror");
    operator.send(&[], "Create the connectors", "connectors are created");
    operator.open("/clusters/west/mirrors/edit?source=second", "Save");
    operator.send(&[("#topics", "payments, orders")], "Save", "Saved, and restarting");
    operator.open("/clusters/west/mirrors/delete?source=second", "Delete the flow");
    operator.send(&[("#confirm", "second")], "Delete the flow", "Deleted mirror-second");
}

fn logkafka(operator: &mut Operator<'_>) {
    let entry = "/clusters/west/logkafkas/web-2/%2Flog";
    operator.open("/clusters/west/createLogkafka", "Create");
    let typed = [("#logkafka_id", "web-2"), ("#log_path", "/log"), ("[aria-label=topic]", "orders")];
    operator.send(&typed, "Create", "is created");
    operator.open(&format!("{entry}/updateConfig"), "Update Config");
    operator.scene.form(&format!("{entry}/disableConfig"), &[]).done();
    operator.send(&[("[aria-label=batchsize]", "7")], "Update Config", "valid was true and is now false");
    operator.send(&[], "Update Config", "is updated");
    for (button, outcome) in [("Enable", "is enabled"), ("Disable", "is disabled"), ("Delete", "is deleted")] {
        operator.open(entry, button);
        operator.send(&[], button, outcome);
    }
}

fn clusters(operator: &mut Operator<'_>) {
    let address = operator.scene.east.bootstrap_servers();
    operator.open("/addCluster", "Add cluster");
    operator.send(&[("#name", "third"), ("#bootstrapServers", &address)], "Test connection", "passed");
    operator.send(&[], "Add cluster", "is added");
    let url = format!("http://{}", operator.scene.closed.address());
    operator.open("/clusters/third/services/connect", "Save");
    operator.send(&[("#name", "main"), ("#url", &url)], "Save", "is saved");
    let registry = "/clusters/third/services/schemaRegistry";
    operator.open(registry, "Save");
    operator.scene.form(registry, &[("url", &url), ("user", "theirs"), ("password", "kept")]).done();
    operator.browser.click("Save");
    operator.browser.wait_for_text("user is now set to theirs");
    operator.send(&[], "Save", "is saved");
    for (button, outcome) in [("Save", "is saved"), ("Disable", "is disabled"), ("Delete third", "is deleted")] {
        operator.open("/updateCluster?c=third", button);
        operator.send(&[], button, outcome);
    }
}

fn account(operator: &mut Operator<'_>) {
    operator.open("/clusters/west/silences/new", "Silence");
    operator.send(&[("#comment", "work")], "Silence", "Silenced until");
    operator.open("/alerts", "Send a test");
    operator.browser.click_on("//a[contains(@href, '/west/silences/') and contains(@href, '/end')]");
    operator.send(&[], "End the silence", "has ended");
    operator.open("/alerts", "Send a test");
    operator.send(&[], "Send a test", "Yikes!");
    operator.open("/account", "Make the token");
    operator.send(&[("#name", "twice")], "Make the token", "Copy the token now");
    operator.browser.click("Revoke");
    operator.send(&[], "Revoke", "no longer works");
    operator.open("/sessions/end", "End the sessions");
    operator.send(&[("#user", "another")], "End the sessions", "have ended");
}

impl Operator<'_> {
    /// Loads a page until it has a button that posts and starts with this text, if there is one to wait for.
    #[track_caller]
    fn open(&self, path: &str, button: &str) {
        wait_until(&format!("{button:?} on {path}"), || {
            self.scene.visit(&self.browser, path);
            (button.is_empty() || self.target_of(button).is_some()).then_some(()).ok_or_else(|| self.text())
        });
    }

    #[track_caller]
    fn enter(&self, typed: Typed<'_>) {
        self.browser.run(TYPE, json!(typed));
    }

    /// Fills in the form, clicks its button twice and reloads the page that follows, which must show `expected`.
    #[track_caller]
    fn send(&mut self, typed: Typed<'_>, button: &str, expected: &str) {
        let target = self.target_of(button).unwrap_or_else(|| panic!("no {button:?} in {}", self.text()));
        self.enter(typed);
        let earlier = self.audit_log()[0]["id"].as_i64();

        // The delay keeps the page in place for the second click.
        self.delay_replies(400);
        self.browser.run(&format!("{FIND_BUTTON} {DOUBLE_CLICK}"), json!(button));
        self.browser.wait_for("return !('left' in window) && document.readyState === 'complete'", |it| *it == true);
        self.delay_replies(0);
        let text = self.text();
        assert!(text.contains(expected), "{button} on {target}: {text}");
        self.repeats += usize::from(text.contains(REPEATED));

        let outcome = self.browser.run(OUTCOME, Value::Null);
        self.browser.runtime.block_on(self.browser.client.refresh()).unwrap();
        assert_eq!(self.browser.run(OUTCOME, Value::Null), outcome, "{button} on {target}");

        let log = self.audit_log();
        let added = log.iter().filter(|record| record["id"].as_i64() > earlier && !record["user"].is_null());
        let acts: Vec<_> = added.map(|record| format!("{} {}", record["action"], record["subject"])).collect();
        assert!(!acts.is_empty(), "{button} on {target} did nothing: {text}");
        assert_eq!(BTreeSet::from_iter(&acts).len(), acts.len(), "{button} on {target}: {acts:?}");
        self.posted.insert(target);
    }

    fn target_of(&self, button: &str) -> Option<String> {
        self.browser.run(&format!("{FIND_BUTTON} {TARGET}"), json!(button)).as_str().map(str::to_owned)
    }

    fn text(&self) -> String {
        self.browser.run("return document.querySelector('main').innerText", Value::Null).to_string()
    }

    /// Newest first.
    fn audit_log(&self) -> Vec<Value> {
        self.scene.get("/api/v1/audit").json()["records"].as_array().unwrap().clone()
    }

    fn delay_replies(&self, millis: u32) {
        let conditions = json!({"offline": false, "latency": millis, "downloadThroughput": -1, "uploadThroughput": -1});
        self.browser.devtools("Network.emulateNetworkConditions", conditions);
    }
}
