//! Logkafka's entries, under CMAK's routes. The pages ask ZooKeeper when they are loaded.

mod forms;
mod views;

use std::ops::Deref;
use std::sync::Arc;

use axum::Router;
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::response::Response;
use axum::routing::{get, post};

use super::context::ClusterPage;
use crate::app::{App, LogkafkaTarget};
use crate::model::Role;
use crate::web::urls::encode;

/// The routes within a cluster.
pub fn routes() -> Router<Arc<App>> {
    Router::new()
        .route("/logkafkas", get(views::list))
        .route("/createLogkafka", get(forms::create_form))
        .route("/logkafkas/create", post(forms::create))
        .route("/logkafkas/delete", post(forms::delete))
        .route("/logkafkas/{collector}/{log}", get(views::entry))
        .route("/logkafkas/{collector}/{log}/updateConfig", get(forms::update_form).post(forms::update))
        .route("/logkafkas/{collector}/{log}/enableConfig", post(forms::enable))
        .route("/logkafkas/{collector}/{log}/disableConfig", post(forms::disable))
}

/// A page of a cluster that has Logkafka on.
struct LogkafkaPage(ClusterPage);

impl LogkafkaPage {
    fn target(&self, id: &str, log_path: &str) -> LogkafkaTarget {
        LogkafkaTarget { cluster: self.name().to_owned(), id: id.to_owned(), log_path: log_path.to_owned() }
    }

    fn target_in_path(&self) -> LogkafkaTarget {
        self.target(self.path("collector").unwrap_or(""), self.path("log").unwrap_or(""))
    }

    fn entry_url(&self, id: &str, log_path: &str) -> String {
        self.links.path(&format!("/logkafkas/{}/{}", encode(id), encode(log_path)))
    }
}

impl FromRequestParts<Arc<App>> for LogkafkaPage {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Response> {
        let page = ClusterPage::from_request_parts(parts, app).await?;
        match page.app.require(Role::Viewer, page.name()).and_then(|()| page.managed.require_logkafka()) {
            Ok(()) => Ok(Self(page)),
            // As in CMAK, a closed gate is a bare failure.
            Err(error) => Err(page.deref().fail(&error)),
        }
    }
}

impl Deref for LogkafkaPage {
    type Target = ClusterPage;

    fn deref(&self) -> &ClusterPage {
        &self.0
    }
}
