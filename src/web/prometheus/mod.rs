//! `/metrics`, in Prometheus's text format. It is written from the snapshots while it is sent, since a large cluster's
//! is tens of megabytes.

mod exporter;
mod health;
mod text;
mod totals;

use std::io;
use std::time::Duration;

use axum::body::Body;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use futures_util::stream;
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::api::Problem;
use super::extract::Params;
use super::rows::ClusterFindings;
use crate::app::Access;
use crate::model::{Group, GroupTopic, Metadata, Offsets, Part, Topic};
use text::{Lines, Text, Written};

const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";
/// A reader that stalls would keep old snapshots in memory.
const LIMIT: Duration = Duration::from_secs(120);

/// A cluster as one scrape sees it.
type Site = ClusterFindings;

/// The clusters of one scrape, and the text that is made of them. The format wants each family's samples together, so
/// each family goes through all the clusters.
struct Scrape {
    sites: Vec<Site>,
    partitions: bool,
    text: Text,
}

pub async fn serve(app: Access, params: Params) -> Result<Response, Problem> {
    let (mut names, mut partitions) = (Vec::new(), true);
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
    let sites = match names.is_empty() {
        true => Site::all(&app),
        false => (names.into_iter().map(|name| Ok(Site::of(&app, app.enabled_cluster(name)?))))
            .collect::<Result<_, Problem>>()?,
    };
    let (sender, chunks) = mpsc::channel(1);
    tokio::spawn(timeout(LIMIT, Scrape { sites, partitions, text: Text::new(sender) }.write()));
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

impl Scrape {
    async fn write(mut self) -> Written {
        health::write(&mut self).await?;
        exporter::write(&mut self).await?;
        totals::write(&mut self).await?;
        self.text.finish().await
    }

    async fn clusters(&mut self, name: &'static str, help: &'static str, write: impl Fn(&Site, Lines)) -> Written {
        self.text.family(name, help);
        for site in &self.sites {
            write(site, self.text.lines(&[("cluster", site.managed.name())]));
            self.text.flush().await?;
        }
        Ok(())
    }

    async fn topics(
        &mut self,
        name: &'static str,
        help: &'static str,
        write: impl Fn(&Site, &Topic, Lines),
    ) -> Written {
        self.text.family(name, help);
        for site in &self.sites {
            let Some(metadata) = site.metadata() else { continue };
            for topic in metadata.topics.values().filter(|topic| !topic.partitions.is_empty()) {
                write(site, topic, self.text.lines(&[("cluster", site.managed.name()), ("topic", &topic.name)]));
                self.text.flush().await?;
            }
        }
        Ok(())
    }

    async fn groups(
        &mut self,
        name: &'static str,
        help: &'static str,
        write: impl Fn(&Offsets, &Group, Lines),
    ) -> Written {
        self.text.family(name, help);
        for site in &self.sites {
            let Some(offsets) = site.offsets() else { continue };
            for group in offsets.groups.values().chain(offsets.zk_groups.values()) {
                let labels = [("cluster", site.managed.name()), ("consumergroup", &group.report.id)];
                write(offsets, group, self.text.lines(&labels));
                self.text.flush().await?;
            }
        }
        Ok(())
    }

    /// Each topic of each group.
    async fn readings(
        &mut self,
        name: &'static str,
        help: &'static str,
        write: impl Fn(&Offsets, &Group, &GroupTopic, Lines),
    ) -> Written {
        let each = |offsets: &Offsets, group: &Group, mut lines: Lines| {
            for topic in &group.topics {
                write(offsets, group, topic, lines.with("topic", &topic.name));
            }
        };
        self.groups(name, help, each).await
    }
}

impl Site {
    fn metadata(&self) -> Option<&Metadata> {
        self.fresh(&self.snapshot.metadata)
    }

    fn offsets(&self) -> Option<&Offsets> {
        self.fresh(&self.snapshot.offsets)
    }

    /// A sample has no way to say that it is old, so stale data is left out. A slow poll fails only at its next turn,
    /// but is stale from when the metadata is.
    fn fresh<'a, T>(&self, part: &'a Part<T>) -> Option<&'a T> {
        part.get().filter(|_| part.freshness.failure.is_none() && self.snapshot.metadata.freshness.failure.is_none())
    }
}
