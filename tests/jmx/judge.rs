//! Comparing our meters with those that Java's client reads.

use sandbox::JmxPort;
use serde_json::Value;

use crate::support::Api;

/// Our names for the meters, and Kafka's.
const METERS: [(&str, &str); 6] = [
    ("messagesIn", "MessagesInPerSec"),
    ("bytesIn", "BytesInPerSec"),
    ("bytesOut", "BytesOutPerSec"),
    ("bytesRejected", "BytesRejectedPerSec"),
    ("failedFetchRequests", "FailedFetchRequestsPerSec"),
    ("failedProduceRequests", "FailedProduceRequestsPerSec"),
];
const ATTRIBUTES: [(&str, &str); 5] = [
    ("count", "Count"),
    ("meanRate", "MeanRate"),
    ("oneMinuteRate", "OneMinuteRate"),
    ("fiveMinuteRate", "FiveMinuteRate"),
    ("fifteenMinuteRate", "FifteenMinuteRate"),
];

/// Checks every figure of a lone broker and of one of its topics, whose traffic must have ended. From then on counts
/// stand and rates only fall, so Java's reading has to lie between one of ours from before it and one from after.
pub fn check_against_java(api: &Api, port: &JmxPort, topic: &str, quoted_names: bool) {
    let read = || {
        // Topics are read after the broker's own figures, so it takes a few readings until all is new.
        let mut broker = api.get("/brokers/1");
        for _ in 0..3 {
            let last = broker["metrics"]["readAt"].clone();
            broker = api.wait_for("/brokers/1", |now| now["metrics"].is_object() && now["metrics"]["readAt"] != last);
        }
        [broker["metrics"].take(), api.get(&format!("/topics/{topic}"))["metrics"].take()]
    };
    let before = sandbox::wait_until("the moving averages to take in all the traffic", || {
        let [first, second] = [api.get(&format!("/topics/{topic}"))["metrics"].take(), read()[1].take()];
        let has_fallen =
            |meter: &&str| number(&second[meter]["oneMinuteRate"]) < number(&first[meter]["oneMinuteRate"]);
        let busy = METERS.map(|(ours, _)| ours).into_iter().filter(|meter| second[meter]["count"].as_i64() > Some(0));
        let settled = first.is_object() && busy.clone().count() > 0 && busy.into_iter().all(|meter| has_fallen(&meter));
        if settled { Ok(read()) } else { Err(second) }
    });
    let java = port.read_with_java(match quoted_names {
        true => r#""kafka.server":type="BrokerTopicMetrics",*"#,
        false => "kafka.server:type=BrokerTopicMetrics,*",
    });
    let after = read();

    for (index, topic) in [None, Some(topic)].into_iter().enumerate() {
        for (ours, theirs) in METERS {
            let bean = match (quoted_names, topic) {
                (false, None) => format!("kafka.server:type=BrokerTopicMetrics,name={theirs}"),
                (false, Some(topic)) => format!("kafka.server:type=BrokerTopicMetrics,name={theirs},topic={topic}"),
                (true, None) => format!(r#""kafka.server":type="BrokerTopicMetrics",name="AllTopics{theirs}""#),
                (true, Some(topic)) => format!(r#""kafka.server":type="BrokerTopicMetrics",name="{topic}-{theirs}""#),
            };
            let (before, after) = (&before[index][ours], &after[index][ours]);
            if !java.contains_key(&format!("{bean}:Count")) {
                assert!(ours != "messagesIn" && (after.is_null() || after["noTraffic"] == true), "{bean}: {java:?}");
                continue;
            }
            for (field, attribute) in ATTRIBUTES {
                let (high, judged, low) =
                    (number(&before[field]), java[&format!("{bean}:{attribute}")], number(&after[field]));
                // Reading JSON can change a number's last bit.
                let slack = judged * 1e-12;
                assert!((low - slack..=high + slack).contains(&judged), "{bean}:{attribute}: {high} {judged} {low}");
            }
        }
    }
}

#[track_caller]
pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}
