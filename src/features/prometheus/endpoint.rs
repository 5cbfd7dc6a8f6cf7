//! `/metrics`, in Prometheus's text format. It is written from the snapshots while it is sent, since a large cluster's
//! is tens of megabytes.

use std::io;
use std::time::Duration;

use axum::body::Body;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use futures_util::stream;
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::plans::{self, ClusterPlan};
use super::scrape::{Scrape, ScrapedCluster};
use super::text::{MetricsWriteResult, MetricsWriter};
use super::{brokers, exporter, health, min_isr, totals};
use crate::access::Access;
use crate::api::Problem;
use crate::web::extract::QueryParams;

const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";
/// A reader that stalls would keep old snapshots in memory.
const LIMIT: Duration = Duration::from_secs(120);

pub async fn serve(app: Access, params: QueryParams) -> Result<Response, Problem> {
    let mut names = Vec::new();
    let mut partitions = true;
    for (name, value) in &params.0 {
        match name.as_str() {
            "cluster" => names.push(value),
            "partitions" => {
                partitions = value.parse().map_err(|_| Problem::in_field(name, "expected true or false"))?
            }
            _ => return Err(Problem::in_field(name, "there is no such parameter; expected `cluster` or `partitions`")),
        }
    }
    names.sort();
    names.dedup();
    let clusters: Vec<ScrapedCluster> = if names.is_empty() {
        ScrapedCluster::all(&app)
    } else {
        (names.into_iter().map(|name| Ok(ScrapedCluster::of(&app, app.enabled_cluster(name)?))))
            .collect::<Result<_, Problem>>()?
    };
    let plans = clusters.iter().filter_map(|cluster| ClusterPlan::of(&app, cluster)).collect();
    let (sender, chunks) = mpsc::channel(1);
    tokio::spawn(timeout(LIMIT, write(Scrape { clusters, partitions, text: MetricsWriter::new(sender) }, plans)));
    // Text that stops short of its end must fail the scrape, or its missing series would pass for gone.
    let chunks = stream::unfold(Some(chunks), |chunks| async {
        let mut chunks = chunks?;
        match chunks.recv().await {
            Some(chunk) => Some((Ok(chunk?), Some(chunks))),
            None => Some((Err(io::Error::other("the metrics were cut short")), None)),
        }
    });
    let body = Body::from_stream(futures_util::StreamExt::fuse(chunks));
    Ok(([(header::CONTENT_TYPE, CONTENT_TYPE)], body).into_response())
}

async fn write(mut scrape: Scrape, plans: Vec<ClusterPlan>) -> MetricsWriteResult {
    health::write(&mut scrape).await?;
    brokers::write(&mut scrape).await?;
    plans::write(&mut scrape.text, &plans).await?;
    exporter::write(&mut scrape).await?;
    min_isr::write(&mut scrape).await?;
    totals::write(&mut scrape).await?;
    scrape.text.finish().await
}
