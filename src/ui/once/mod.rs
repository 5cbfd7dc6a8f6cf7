//! The layer that lets each submission of a form act once, and shows a repeat the first outcome.
//!
//! A submission is a form's id together with the caller, the URL and the fields. So a form that is corrected and sent
//! again is a new one. A post without an id, as a script sends it, passes untouched.

mod receipts;
mod replies;
mod request;

use std::sync::Arc;
use std::time::Duration;

use axum::RequestPartsExt;
use axum::extract::{Request, State};
use axum::http::{Method, StatusCode, Uri};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use cmak_store::SubmissionKey;
use openssl::sha::Sha256;
use replies::{CachedReply, ReplyCache, ReplyCacheLookup, ReplySender};

use crate::app::App;
use crate::ui::forms::Form;
use crate::ui::page::Page;
use crate::ui::render::NoDataMarker;
use crate::ui::submission::{FORM_DAYS, FormId, ID_FIELD, SubmissionReceipt, today};
use crate::web::zone;

/// A browser shows only the second reply to a double click, so even a reply with a secret must be held for a moment.
const SECRET_HELD_FOR: Duration = Duration::from_secs(60);

pub struct IdempotencyState {
    app: Arc<App>,
    replies: ReplyCache,
}

pub async fn act_once(State(submissions): State<Arc<IdempotencyState>>, request: Request, next: Next) -> Response {
    if request.method() != Method::POST {
        return next.run(request).await;
    }
    let (mut parts, body) = request.into_parts();
    let Ok(page) = parts.extract_with_state::<Page, _>(&submissions.app).await;
    let (request, form) = match request::read_own_form(Request::from_parts(parts, body), &page).await {
        Ok((request, Some(form))) => (request, form),
        Ok((request, None)) => return next.run(request).await,
        Err(error) => return error.page(&page),
    };
    let Some(id) = FormId::parse(form.value(ID_FIELD)).filter(|id| id.is_current(today())) else {
        let message = format!(
            "Nothing was done: the form is more than {FORM_DAYS} days old, or its id is damaged. Go back to copy what \
             you typed, and open the form again."
        );
        return page.refuse(StatusCode::GONE, message);
    };
    let key = SubmissionKey { day: id.day, digest: digest(&page, request.uri(), form), drawn_here: id.is_ours() };
    let sender = loop {
        match submissions.replies.lookup_or_insert(&key.digest) {
            ReplyCacheLookup::First(sender) => break sender,
            ReplyCacheLookup::Repeat(first) => {
                if let Some(reply) = first.reply().await {
                    return reply.into_repeat_response();
                }
            }
        }
    };
    // A double click drops the first request, so that runs on a task of its own.
    let task = tokio::spawn(zone::scope(zone::current(), submissions.run_first(key, sender, page, request, next)));
    task.await.unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())
}

impl IdempotencyState {
    pub fn new(app: Arc<App>) -> Arc<Self> {
        Arc::new(Self { app, replies: ReplyCache::default() })
    }

    /// For a submission that this process has no reply to. The store knows whether it is the first anywhere.
    async fn run_first(
        self: Arc<Self>,
        key: SubmissionKey,
        sender: ReplySender,
        page: Page,
        request: Request,
        next: Next,
    ) -> Response {
        match self.app.claim_submission(&key, page.now).await {
            Ok(true) => {}
            Ok(false) => return receipts::show(&page, &key).await,
            Err(error) => return CachedReply::read(page.fail(&error), page.now).await.into_retry_response(),
        }
        let mut response = next.run(request).await;
        if page.app.was_forbidden() {
            *response.status_mut() = StatusCode::FORBIDDEN;
        }
        // Such a page does not give the fields back, so sending them again must stay possible.
        if response.extensions().get::<NoDataMarker>().is_some()
            && !page.app.has_executed()
            && self.app.store.release_submission(&key).await.is_ok()
        {
            return CachedReply::read(response, page.now).await.into_retry_response();
        }
        let receipt = SubmissionReceipt { sent_at: page.now, outcome: Some(receipts::outcome_of(&response)) };
        let reply = CachedReply::read(response, page.now).await;
        self.replies.complete(sender, reply.clone());
        if reply.holds_secret() {
            let submissions = self.clone();
            let digest = key.digest.clone();
            tokio::spawn(async move {
                tokio::time::sleep(SECRET_HELD_FOR).await;
                submissions.replies.remove(&digest);
            });
        }
        if let Err(error) = self.app.end_submission(&key, &receipt).await {
            tracing::warn!(%error, "the outcome of a form could not be stored");
        }
        reply.into_first_response()
    }
}

/// The form's id is among the fields and is stored nowhere, so the digest does not give away a password beside it.
fn digest(page: &Page, uri: &Uri, form: Form) -> String {
    let user = page.app.caller.user.as_deref();
    let name = user.map_or("", |user| user.id());
    let login = user.map_or("", |user| user.method.name());
    let target = [name, login, uri.path(), uri.query().unwrap_or("")];
    let mut hash = Sha256::new();
    for text in target.into_iter().chain(form.fields().flat_map(|(name, value)| [name, value])) {
        hash.update(&(text.len() as u64).to_be_bytes());
        hash.update(text.as_bytes());
    }
    hex::encode(&hash.finish()[..16])
}
