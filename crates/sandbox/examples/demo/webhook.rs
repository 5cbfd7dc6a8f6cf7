//! A webhook that prints the alert messages that it gets, and keeps them.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::sync::{Arc, Mutex};

use sandbox::{Server, locked};
use serde_json::Value;

const MAX_REQUEST_BYTES: u64 = 16 << 20;
const SUMMARY_LETTERS: usize = 160;

pub struct Webhook {
    server: Server,
    messages: Arc<Mutex<Vec<Value>>>,
}

impl Webhook {
    pub fn start() -> Self {
        let messages = Arc::<Mutex<Vec<Value>>>::default();
        let received = Arc::clone(&messages);
        let server = Server::start(move |mut stream| {
            let Ok(message) = serde_json::from_slice::<Value>(&read_body(&stream)?) else {
                return reply(&mut stream, "400 Bad Request");
            };
            println!("{}", describe(&message, 1));
            locked(&received).push(message);
            reply(&mut stream, "200 OK")
        });
        Self { server, messages }
    }

    pub fn url(&self) -> String {
        format!("http://{}/", self.server.address())
    }

    /// Every message with all its alerts, the oldest first.
    pub fn list(&self) -> String {
        let all: Vec<_> = locked(&self.messages).iter().map(|message| describe(message, usize::MAX)).collect();
        if all.is_empty() { "The webhook has received no message yet.".to_owned() } else { all.join("\n") }
    }
}

fn read_body(stream: &TcpStream) -> io::Result<Vec<u8>> {
    let mut reader = BufReader::new(stream.take(MAX_REQUEST_BYTES));
    let mut head = String::new();
    while reader.read_line(&mut head)? > "\r\n".len() {}
    let head = head.to_ascii_lowercase();
    let length = head.lines().find_map(|line| line.strip_prefix("content-length:")?.trim().parse().ok());
    let mut body = Vec::new();
    reader.take(length.unwrap_or(0)).read_to_end(&mut body)?;
    Ok(body)
}

fn reply(stream: &mut TcpStream, status: &str) -> io::Result<()> {
    write!(stream, "HTTP/1.1 {status}\r\ncontent-length: 0\r\nconnection: close\r\n\r\n")
}

/// A line for a message in cmak's `json` format, and one for each of its first alerts.
fn describe(message: &Value, most_alerts: usize) -> String {
    let alerts = message["alerts"].as_array().map(Vec::as_slice).unwrap_or_default();
    let at = text(&message["at"]);
    let clock = at.get(11..19).unwrap_or_default();
    let status = text(&message["status"]).to_uppercase();
    let cluster = text(&message["cluster"]);
    let place = if cluster.is_empty() { cluster } else { format!(" on {cluster}") };
    let noun = if alerts.len() == 1 { "alert" } else { "alerts" };
    let mut lines = vec![format!("{clock} UTC {status}{place}: {} {noun}", alerts.len())];
    for alert in alerts.iter().take(most_alerts) {
        let [level, kind, subject, summary] = ["level", "kind", "subject", "summary"].map(|key| text(&alert[key]));
        let summary: String = summary.chars().take(SUMMARY_LETTERS).collect();
        lines.push(format!("  {level} {kind} {subject}: {summary}"));
    }
    lines.join("\n")
}

/// A group's id can hold letters that would steer the terminal.
fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().replace(char::is_control, " ")
}

#[cfg(test)]
mod tests {
    use sandbox::Request;
    use serde_json::json;

    use super::*;

    #[test]
    fn lists_the_messages_and_refuses_what_is_no_json() {
        let webhook = Webhook::start();
        let alert = json!({"level": "critical", "kind": "lag:stuck", "subject": "group:a\u{1b}b", "summary": "late"});
        let at = "2026-03-01T09:30:40.120Z";
        let message = json!({"status": "firing", "cluster": "shop", "at": at, "alerts": [alert, alert]});
        assert_eq!(Request::new("POST", &webhook.url()).json(&message).send().status, 200);
        assert_eq!(Request::new("POST", &webhook.url()).body("text/plain", "{").send().status, 400);
        let line = "\n  critical lag:stuck group:a b: late";
        assert_eq!(webhook.list(), format!("09:30:40 UTC FIRING on shop: 2 alerts{line}{line}"));
        assert_eq!(describe(&message, 1).lines().count(), 2);
    }
}
