//! What pages and the API share: queries, lists, links, uploads and downloads.

pub mod assets;
pub mod client;
pub mod column;
pub mod cookies;
pub mod exports;
pub mod extract;
pub mod list;
pub mod partition_list;
pub mod probes;
pub mod routes;
pub mod uploads;
pub mod urls;
pub mod zone;
