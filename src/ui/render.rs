//! Turning a page into a response.

use askama::Template;
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};

use super::forms::label_errors;
use super::submission::stamp;
use crate::app::Error;

pub fn render(status: StatusCode, view: &impl Template) -> Response {
    match view.render() {
        Ok(html) => (status, Html(stamp(label_errors(html)))).into_response(),
        Err(error) => {
            tracing::error!(%error, "a page could not be drawn");
            StatusCode::INTERNAL_SERVER_ERROR.into_response()
        }
    }
}

/// Marks a page that had no data to answer from, as in the first moments after a restart.
#[derive(Clone)]
pub struct NoDataMarker;

pub fn mark_if_unavailable(mut response: Response, error: &Error) -> Response {
    if matches!(error, Error::Unavailable { .. }) {
        response.extensions_mut().insert(NoDataMarker);
    }
    response
}
