//! Runs the queries of the shipped Grafana dashboard and alerting rules on a Prometheus that scrapes cmak.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::Value;

use crate::Prometheus;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../packaging/monitoring");
const RANGE_SECONDS: u64 = 300;
/// What Grafana would put for each variable but the cluster.
const VARIABLES: [(&str, &str); 3] = [("$top", "10"), ("$__range", "5m"), ("$__rate_interval", "1m")];
/// The words of PromQL that need no bracket after them, and so look like names.
const KEYWORDS: [&str; 10] = ["and", "or", "unless", "on", "by", "sum", "min", "max", "count", "bool"];

pub struct Monitoring {
    prometheus: Prometheus,
    dashboard: Value,
}

/// One query of a panel.
struct Target<'a> {
    panel: &'a str,
    expression: &'a str,
    legend: &'a str,
    is_instant: bool,
}

impl Monitoring {
    pub fn start(cmak_url: &str) -> Self {
        let folder = Path::new(FOLDER);
        let dashboard = fs::read(folder.join("grafana-dashboard.json")).expect("read the dashboard");
        Self {
            dashboard: serde_json::from_slice(&dashboard).expect("the dashboard is JSON"),
            prometheus: Prometheus::start(cmak_url, &folder.join("prometheus-rules.yml")),
        }
    }

    /// A line for each query of the dashboard that fails, or that gives data for no cluster.
    pub fn panel_faults(&self) -> Vec<String> {
        let clusters = self.clusters();
        let fault = |target: Target<'_>| {
            let mut series = Vec::new();
            for cluster in &clusters {
                match self.run(&target, cluster) {
                    Ok(found) => series.extend(found),
                    Err(error) => return Some(format!("{}: {error}", target.panel)),
                }
            }
            if series.is_empty() {
                return Some(format!("{}: no data from {}", target.panel, target.expression));
            }
            let mut labels = target.legend.split("{{").skip(1).filter_map(|rest| rest.split("}}").next());
            let lacking = labels.find(|&label| series.iter().any(|one| one["metric"][label].is_null()))?;
            Some(format!("{}: the legend's label {lacking} is not in the result", target.panel))
        };
        self.targets().filter_map(fault).collect()
    }

    /// A line for each rule that Prometheus has not evaluated, or could not.
    pub fn rule_faults(&self) -> Vec<String> {
        let failed = self.rules().into_iter().filter(|rule| rule["health"] != "ok");
        failed.map(|rule| format!("{}: {} {}", rule["name"], rule["health"], rule["lastError"])).collect()
    }

    /// A line for each metric or label in a panel or a rule that no scrape has brought.
    pub fn name_faults(&self) -> Vec<String> {
        let rules = self.rules();
        let of_rules = rules.iter().map(|rule| (text(&rule["name"]), text(&rule["query"])));
        let queries = self.targets().map(|target| (target.panel, target.expression)).chain(of_rules);
        let metrics = self.strings("label/__name__/values", &[]);
        let faults = queries.flat_map(|(owner, expression)| {
            let unknown = self.unknown_names(expression, &metrics).into_iter();
            unknown.map(move |name| format!("{owner}: there is no {name}"))
        });
        faults.collect()
    }

    /// The number that a stat panel shows.
    pub fn stat(&self, panel: &str, cluster: &str) -> Option<f64> {
        let target = self.targets().find(|target| target.panel == panel).expect("the dashboard has the panel");
        let series = self.run(&target, cluster).expect("the query succeeds");
        series.first()?["value"][1].as_str()?.parse().ok()
    }

    /// The labels of each alert that is pending or firing.
    pub fn alerts(&self) -> Vec<Value> {
        let reply = self.prometheus.get("alerts", &[]).expect("list the alerts");
        items(&reply["alerts"]).iter().map(|alert| alert["labels"].clone()).collect()
    }

    fn targets(&self) -> impl Iterator<Item = Target<'_>> {
        items(&self.dashboard["panels"]).iter().flat_map(|panel| {
            items(&panel["targets"]).iter().map(move |target| Target {
                panel: text(&panel["title"]),
                expression: text(&target["expr"]),
                legend: target["legendFormat"].as_str().unwrap_or_default(),
                is_instant: target["instant"] == true,
            })
        })
    }

    fn rules(&self) -> Vec<Value> {
        let reply = self.prometheus.get("rules", &[]).expect("list the rules");
        let rules: Vec<_> = items(&reply["groups"]).iter().flat_map(|group| items(&group["rules"])).cloned().collect();
        assert!(!rules.is_empty(), "Prometheus has loaded no rule");
        rules
    }

    /// The choices of the dashboard's variable, whose query is `label_values(METRIC, LABEL)`.
    fn clusters(&self) -> BTreeSet<String> {
        let variable = items(&self.dashboard["templating"]["list"]).iter().find(|it| it["name"] == "cluster");
        let query = text(&variable.expect("the dashboard has a cluster variable")["query"]);
        let arguments = query.strip_prefix("label_values(").and_then(|rest| rest.strip_suffix(')')?.split_once(", "));
        let (metric, label) = arguments.expect("the variable lists a label's values");
        self.strings(&format!("label/{label}/values"), &[("match[]", metric)])
    }

    fn run(&self, target: &Target<'_>, cluster: &str) -> Result<Vec<Value>, String> {
        let query = target.expression.replace("$cluster", cluster);
        let query = VARIABLES.iter().fold(query, |query, &(name, value)| query.replace(name, value));
        let reply = if target.is_instant {
            self.prometheus.get("query", &[("query", &query)])
        } else {
            let now = SystemTime::now().duration_since(UNIX_EPOCH).expect("the clock is past 1970").as_secs();
            let [start, end] = [now - RANGE_SECONDS, now].map(|seconds| seconds.to_string());
            self.prometheus.get("query_range", &[("query", &query), ("start", &start), ("end", &end), ("step", "1")])
        };
        Ok(items(&reply?["result"]).to_vec())
    }

    /// A label in a selector must be that metric's, and any other must be of some metric in the expression.
    fn unknown_names(&self, expression: &str, metrics: &BTreeSet<String>) -> BTreeSet<String> {
        let (mut unknown, mut all_labels, mut others) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
        for (name, selected_by) in names(expression) {
            if metrics.contains(&name) {
                let labels = self.strings("labels", &[("match[]", &name)]);
                let lacking = selected_by.iter().filter(|&label| !labels.contains(label));
                unknown.extend(lacking.map(|label| format!("{label} in {name}")));
                all_labels.extend(labels);
            } else {
                others.insert(name);
            }
        }
        unknown.extend(others.difference(&all_labels).cloned());
        unknown
    }

    fn strings(&self, route: &str, parameters: &[(&str, &str)]) -> BTreeSet<String> {
        let list = self.prometheus.get(route, parameters).expect("list names");
        items(&list).iter().map(|name| text(name).to_owned()).collect()
    }
}

/// The metrics and grouping labels of an expression, each with the labels in the braces after it.
fn names(expression: &str) -> Vec<(String, Vec<String>)> {
    let unquoted: String = expression.split('"').step_by(2).collect();
    let is_in_word = |letter: char| letter.is_ascii_alphanumeric() || matches!(letter, '_' | '$');
    let mut names: Vec<(String, Vec<String>)> = Vec::new();
    let mut is_in_braces = false;
    // Each piece is a word, perhaps empty, and the character that ends it.
    for piece in unquoted.split_inclusive(|letter| !is_in_word(letter)) {
        let word = piece.trim_end_matches(|letter| !is_in_word(letter));
        let is_function = piece.ends_with('(');
        if word.starts_with(|letter: char| letter.is_ascii_alphabetic()) && !is_function && !KEYWORDS.contains(&word) {
            match names.last_mut() {
                Some((_, labels)) if is_in_braces => labels.push(word.to_owned()),
                _ => names.push((word.to_owned(), Vec::new())),
            }
        }
        is_in_braces = piece.ends_with('{') || (is_in_braces && !piece.ends_with('}'));
    }
    names
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is no string"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_leave_out_functions_keywords_strings_durations_and_variables() {
        for (expression, expected) in [
            ("up", "up[]"),
            (r#"sum by (a, b) (rate(m{c="x{y",d=~"z"}[5m])) > 0.9"#, "a[] b[] m[c d]"),
            ("topk($top, m[$__range] @ end()) unless on (a) n == 0", "m[] a[] n[]"),
        ] {
            let found = names(expression).into_iter().map(|(name, labels)| format!("{name}[{}]", labels.join(" ")));
            assert_eq!(found.collect::<Vec<_>>().join(" "), expected);
        }
    }
}
