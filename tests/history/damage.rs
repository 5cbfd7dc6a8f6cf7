//! A database that cannot be used, and the pages with a full day behind them.

use std::fs;
use std::path::Path;

use sandbox::{Cmak, Port, wait_until};

use crate::day;
use crate::html::Page;
use crate::support::{self, Api, items, problem};

fn start(data: &Path, closed: &Port) -> Cmak {
    let builder = support::cmak().flag("cmak.data-dir", data.display());
    builder.flag("cmak.clusters.c.bootstrap-servers", closed.address()).start()
}

#[test]
fn a_damaged_database_is_left_alone_and_reported_and_a_new_one_follows_its_deletion() {
    let (dir, closed, text) = (tempfile::tempdir().unwrap(), Port::reserve(), "not a database ".repeat(100));
    let file = dir.path().join("history.db");
    fs::write(&file, &text).unwrap();
    let cmak = start(dir.path(), &closed);
    let api = Api::cluster(&cmak, "c");
    for path in ["/clusters/c", "/clusters/c/history"] {
        let said = Page::get(&cmak, path).texts("#history .message");
        assert!(said.len() == 1 && said[0].contains("not being stored") && said[0].contains("delete it"), "{said:?}");
    }
    assert!(problem(&api.try_get("/history"), 503, "history-unavailable").contains("history.db"));
    assert_eq!(fs::read_to_string(&file).unwrap(), text);

    fs::remove_file(&file).unwrap();
    assert!(items(&api.get("/history")["series"][0]["values"]).iter().all(|value| value.is_null()));
    wait_until("the file to be made anew", || file.exists().then_some(()).ok_or("there is none"));
}

#[test]
fn pages_stay_small_with_a_full_day_and_bad_parameters_are_named() {
    let (dir, closed) = (tempfile::tempdir().unwrap(), Port::reserve());
    day::fill_a_day(dir.path(), "c", &["t".to_owned()], &["<u>".to_owned()]);
    let cmak = start(dir.path(), &closed);
    for (path, charts) in
        [("history?", 5), ("brokers/1/history?", 4), ("topics/t/history?", 4), ("consumer/history?id=%3Cu%3E&", 1)]
    {
        for range in ["1h", "6h", "24h"] {
            let reply = cmak.get(&format!("/clusters/c/{path}range={range}"));
            assert!(reply.text().len() < 60_000 && !reply.text().contains("<u>"), "{path}: {}", reply.text().len());
            let page = Page::from(reply);
            assert_eq!(page.texts(".chart .plot").len(), charts, "{path}");
            assert_eq!(page.text(".ranges [aria-current]").replace(' ', ""), range);
        }
    }
    let api = Api::cluster(&cmak, "c");
    assert_eq!(items(&api.get("/topics/t/history?range=6h")["series"][2]["values"]).len(), 360);
    for (path, cause) in [
        ("/history?range=2d", "range: "),
        ("/group/history", "id: "),
        ("/timeline?show=x", "show cannot be"),
        ("/timeline?broker=x", "broker must be"),
        ("/timeline?broker=1&topic=t", "only one"),
    ] {
        assert!(problem(&api.try_get(path), 400, "invalid").contains(cause), "{path}");
    }
    assert_eq!(cmak.get("/clusters/c/history?range=2d").status, 400);
    let down = api.wait_for("/timeline", |timeline| timeline["page"]["all"] == 1);
    assert_eq!(down["events"][0]["kind"], "cluster-unreachable");
}
