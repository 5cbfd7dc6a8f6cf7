//! The shipped alerting rules, judged by promtool.

use std::fs;
use std::path::Path;

use sandbox::promtool;

const PROJECT: &str = env!("CARGO_MANIFEST_DIR");
const RULES: &str = "packaging/monitoring/prometheus-rules.yml";
const CASES: &str = "tests/findings/rules.yml";

#[test]
fn each_rule_fires_when_it_should_and_not_before() {
    for arguments in [["check", "rules", RULES], ["test", "rules", CASES]] {
        let output = promtool().args(arguments).current_dir(PROJECT).output();
        let output = output.expect("promtool is missing; ./dev test fetches it");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
    }
    let cases = read(CASES);
    for alert in values("- alert: ") {
        let (silent, firing) = (format!("{{ alertname: {alert},"), format!("- alertname: {alert}\n"));
        assert!(cases.contains(&silent) && cases.contains(&firing), "{alert} lacks a case");
    }
}

#[test]
fn each_rule_names_a_page_of_the_manual() {
    let pages = values("runbook: /help/");
    assert_eq!(pages.len(), values("- alert: ").len());
    for page in pages {
        assert!(Path::new(PROJECT).join(format!("docs/{page}.md")).is_file(), "the manual has no page {page}");
    }
}

fn read(file: &str) -> String {
    fs::read_to_string(Path::new(PROJECT).join(file)).unwrap()
}

/// The rest of each line of the rules that starts so.
fn values(start: &str) -> Vec<String> {
    read(RULES).lines().filter_map(|line| line.trim().strip_prefix(start)).map(str::to_owned).collect()
}
