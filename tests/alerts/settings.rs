//! What `check-config` says of `cmak.alerts`.

use crate::support::{Api, cmak};

fn check(alerts: &str) -> (bool, String) {
    let builder = cmak().file("a.conf", format!("cmak.alerts {{\n{alerts}\n}}")).flag("config.file", "a.conf");
    let (status, output) = builder.argument("check-config").run();
    assert!(!output.contains("planted"), "{output}");
    (status.success(), output)
}

#[test]
fn the_example_of_the_manual_is_accepted() {
    let manual = include_str!("../../docs/alerts.md");
    let example = manual.split_once("```hocon\ncmak.alerts {\n").unwrap().1.split_once("\n}\n```").unwrap().0;
    let example = example.replace("${SLACK_URL}", "\"https://127.0.0.1:1/planted\"");
    let example = example.replace("https://events.pagerduty.com", "https://127.0.0.1:1");
    let example = example.replace("${PAGERDUTY_KEY}", "planted");
    let (accepted, output) = check(&example);
    assert!(
        accepted && !output.contains("cmak.alerts is") && output.contains("webhooks.chat.url = (hidden)"),
        "{output}"
    );
    assert!(!output.lines().any(|line| line.starts_with("warning") && line.contains("alerts")), "{output}");
}

#[test]
fn mistakes_are_named_and_secrets_are_not() {
    let hook = |rest: &str| format!("webhooks.w {{ url = \"http://127.0.0.1:1/planted\", {rest} }}");
    for (alerts, cause) in [
        ("webhooks.w.format = slack".to_owned(), "webhooks.w needs a url"),
        ("webhooks.w = \"http://127.0.0.1:1/planted\"".to_owned(), "must be a block"),
        ("webhooks.w.url = \"ftp://127.0.0.1/planted\"".to_owned(), "must start with http"),
        ("webhooks.w.url = planted".to_owned(), "is not a URL"),
        (hook("format = pigeon"), "json, slack, teams, pagerduty or alertmanager"),
        (hook("format = pagerduty"), "needs a routing-key"),
        (hook("routing-key = planted"), "only the format pagerduty takes"),
        (hook("format = pagerduty, routing-key = planted, kinds = [standing-risks]"), "never pages"),
        (hook("levle = critical"), "levle is not one of the keys"),
        (hook("kinds = [under-replicatd]"), "the nearest is under-replicated"),
        (hook("headers { \"a b\" = planted }"), "is not a name"),
        (hook("headers { a = \"planted\\nx\" }"), "must be one line"),
        ("lag-rules.r.groups = g".to_owned(), "needs at least one of"),
        ("lag-rules.r.max-lag = -1".to_owned(), "must be a whole number"),
        ("lag-rules.r.max-time-lag = 300".to_owned(), "a duration with its unit"),
        ("lag-rules.r.verdicts = [ok]".to_owned(), "a list of stalled"),
        ("lag-rules.\"a b\".max-lag = 1".to_owned(), "its name cannot hold"),
    ] {
        let (accepted, output) = check(&alerts);
        assert!(!accepted && output.contains(cause), "{alerts}: {output}");
    }
}

#[test]
fn by_default_nothing_is_watched() {
    let cmak = cmak().start();
    let reply = Api::root(&cmak).get("/alerts");
    assert!(reply["enabled"] == false && reply["sender"].is_null() && reply["judgedAt"].is_null(), "{reply}");
    assert!(cmak.get("/alerts").text().contains("No webhook is set"));
}
