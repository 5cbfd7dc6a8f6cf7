//! What the commands that work through a server's API share: its address, the token and the requests.

use std::fmt;
use std::time::Duration;

use cmak_http::{ClientConfig, ProxyPolicy, build_client, read_body, root_cause};
use reqwest::{Client, Method, StatusCode, Url};
use serde::de::DeserializeOwned;
use serde_json::Value;

/// A write may wait a minute for its turn, and then for Kafka.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(180);
const MAX_REPLY_BYTES: usize = 256 << 20;

#[derive(clap::Args)]
pub struct ServerArgs {
    /// The address of cmak. With a login, put an API token in the variable CMAK_TOKEN
    #[arg(long, value_name = "URL", default_value = "http://localhost:9000")]
    url: Url,
    /// The cluster's name in cmak
    #[arg(long, value_name = "NAME")]
    cluster: String,
}

/// The API of one cluster.
pub struct ClusterApi {
    client: Client,
    base: Url,
    token: Option<String>,
}

#[derive(Debug)]
pub struct ApiError {
    /// `None` if no answer came.
    pub status: Option<StatusCode>,
    message: String,
}

impl ClusterApi {
    pub fn new(args: &ServerArgs) -> Result<Self, String> {
        let mut base = args.url.clone();
        let is_http = matches!(base.scheme(), "http" | "https");
        let mut path =
            base.path_segments_mut().ok().filter(|_| is_http).ok_or("--url must begin with http:// or https://")?;
        path.pop_if_empty().extend(["api", "v1", "clusters", &args.cluster, ""]);
        drop(path);
        let client = build_client(ClientConfig::new(REQUEST_TIMEOUT, ProxyPolicy::FromEnvironment));
        let token =
            std::env::var("CMAK_TOKEN").ok().map(|token| token.trim().to_owned()).filter(|token| !token.is_empty());
        Ok(Self { client: client.map_err(|error| error.to_string())?, base, token })
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, ApiError> {
        self.send(Method::GET, path, None).await
    }

    /// `path` is below the cluster's, such as `brokers/1/demote`. An empty reply reads as `null`.
    pub async fn send<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: Option<Value>,
    ) -> Result<T, ApiError> {
        let unanswered = |cause: String| ApiError { status: None, message: format!("cmak did not answer: {cause}") };
        let url = self.base.join(path).map_err(|error| unanswered(error.to_string()))?;
        let mut request = self.client.request(method, url);
        if let Some(token) = &self.token {
            request = request.bearer_auth(token);
        }
        if let Some(body) = body {
            request = request.header("content-type", "application/json").body(body.to_string());
        }
        // The error's own text has the URL, which may hold a password.
        let cause = |error: reqwest::Error| {
            root_cause(&error).map_or_else(|| "the request failed".to_owned(), ToString::to_string)
        };
        let mut response = request.send().await.map_err(|error| unanswered(cause(error)))?;
        let bytes = read_body(&mut response, MAX_REPLY_BYTES)
            .await
            .map_err(|_| unanswered("its reply broke off".to_owned()))?;
        let status = response.status();
        let failure = |message| ApiError { status: Some(status), message };
        let not_ours = || failure(format!("the reply, with status {status}, is not one of cmak's API; check --url"));
        if !status.is_success() {
            let problem: Value = serde_json::from_slice(&bytes).map_err(|_| not_ours())?;
            return Err(problem["detail"].as_str().map_or_else(not_ours, |detail| failure(detail.to_owned())));
        }
        serde_json::from_slice(if bytes.is_empty() { b"null" } else { &bytes }).map_err(|_| not_ours())
    }
}

impl ApiError {
    /// Whether the same request may succeed later: the server is away, or the cluster is not ready for it.
    pub fn may_pass(&self) -> bool {
        self.status.is_none_or(|status| status.is_server_error() || status == StatusCode::CONFLICT)
    }
}

impl fmt::Display for ApiError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl From<ApiError> for String {
    fn from(error: ApiError) -> Self {
        error.message
    }
}
