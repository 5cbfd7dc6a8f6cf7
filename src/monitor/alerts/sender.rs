//! Posting to one webhook. Nothing that it returns holds any part of the URL, the headers or the reply's body.

use std::time::{Duration, SystemTime};

use reqwest::StatusCode;
use reqwest::header::RETRY_AFTER;

use super::{Message, Refusal, body};
use crate::http::HttpClient;
use crate::model::Endpoint;
use crate::settings::{AlertSettings, Settings, Webhook};

pub struct Sender {
    pub webhook: Webhook,
    client: HttpClient,
}

impl Sender {
    pub fn new(webhook: &Webhook, settings: &Settings) -> Self {
        Self {
            client: HttpClient::new(&Endpoint::at(webhook.target.origin.clone()), settings),
            webhook: webhook.clone(),
        }
    }

    pub async fn send(&self, message: &Message, settings: &AlertSettings) -> Result<(), Refusal> {
        let (target, body) = (&self.webhook.target, body(self.webhook.format, message, settings, SystemTime::now()));
        let reply = self.client.post_unnamed(target.url.clone(), target.headers.clone(), &body).await;
        let (status, headers) = reply.map_err(|cause| Refusal { cause: cause.to_string(), ..Refusal::default() })?;
        if status.is_success() {
            return Ok(());
        }
        let seconds = headers.get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        Err(Refusal {
            cause: match status.is_redirection() {
                true => format!("the receiver redirects ({status}), which is not followed; give the final URL"),
                false => format!("the receiver answered {status}"),
            },
            is_final: [StatusCode::BAD_REQUEST, StatusCode::PAYLOAD_TOO_LARGE, StatusCode::UNPROCESSABLE_ENTITY]
                .contains(&status),
            retry_after: seconds.map(Duration::from_secs),
        })
    }
}
