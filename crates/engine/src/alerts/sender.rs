//! Posting to one webhook. Nothing that it returns holds any part of the URL, the headers or the reply's body.

use std::time::{Duration, SystemTime};

use cmak_http::HttpClient;
use cmak_model::HttpEndpoint;
use cmak_security::ClientOptions;
use reqwest::StatusCode;
use reqwest::header::RETRY_AFTER;
use serde_json::Value;

use super::{AlertSettings, DeliveryFailure, Notification, Webhook, bodies};

pub struct WebhookSender {
    pub webhook: Webhook,
    client: HttpClient,
}

impl WebhookSender {
    pub fn new(webhook: &Webhook, client: &ClientOptions) -> Self {
        Self {
            client: HttpClient::new(&HttpEndpoint::at(webhook.target.origin.clone()), client),
            webhook: webhook.clone(),
        }
    }

    pub async fn send(&self, message: &Notification, settings: &AlertSettings) -> Result<(), DeliveryFailure> {
        for (index, body) in bodies(&self.webhook, message, settings, SystemTime::now()).iter().enumerate() {
            self.post(body).await.map_err(|failure| DeliveryFailure { taken: index, ..failure })?;
        }
        Ok(())
    }

    async fn post(&self, body: &Value) -> Result<(), DeliveryFailure> {
        let target = &self.webhook.target;
        let reply = self.client.post_to_secret_url(target.url.clone(), target.headers.clone(), body).await;
        let (status, headers) =
            reply.map_err(|cause| DeliveryFailure { cause: cause.to_string(), ..DeliveryFailure::default() })?;
        if status.is_success() {
            return Ok(());
        }
        let seconds = headers.get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        Err(DeliveryFailure {
            cause: if status.is_redirection() {
                format!("the receiver redirects ({status}), which is not followed; give the final URL")
            } else {
                format!("the receiver answered {status}")
            },
            is_final: [StatusCode::BAD_REQUEST, StatusCode::PAYLOAD_TOO_LARGE, StatusCode::UNPROCESSABLE_ENTITY]
                .contains(&status),
            retry_after: seconds.map(Duration::from_secs),
            taken: 0,
        })
    }
}
