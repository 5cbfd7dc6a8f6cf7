//! `?csv=TABLE` on any page. Its handler runs as ever, with the same rights, and that table is sent in place of the page.

use std::sync::Arc;

use axum::extract::Request;
use axum::http::StatusCode;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use jiff::tz::TimeZone;
use parking_lot::Mutex;

use super::parts::Sheet;
use crate::web::extract::QueryParams;
use crate::web::uploads::{CSV, download, file_name};
use crate::web::zone;

const PARAMETER: &str = "csv";

/// Where a page's parts leave what belongs in the file.
#[derive(Clone)]
pub struct CsvDownload {
    table: Arc<str>,
    content: Arc<Mutex<CsvDownloadContent>>,
}

#[derive(Default)]
struct CsvDownloadContent {
    /// The table, or why it has no rows.
    sheet: Option<Result<Sheet, String>>,
    warnings: Vec<String>,
    /// What is wrong with the table's parameters.
    complaints: Vec<String>,
}

pub async fn serve_csv(params: QueryParams, mut request: Request, next: Next) -> Response {
    let Some(table) = params.get(PARAMETER).filter(|_| request.method().is_safe()) else {
        return next.run(request).await;
    };
    let wanted = CsvDownload { table: table.into(), content: Arc::default() };
    request.extensions_mut().insert(wanted.clone());
    let place: Vec<_> = request.uri().path().split('/').filter(|part| !["", "clusters"].contains(part)).collect();
    let name = file_name(&[place, vec![table]].concat().join("-"));
    let page = zone::scope(TimeZone::UTC, next.run(request)).await;
    let CsvDownloadContent { sheet, warnings, complaints } = &*wanted.content.lock();
    match sheet {
        _ if page.status() != StatusCode::OK => page,
        _ if !complaints.is_empty() => {
            (StatusCode::BAD_REQUEST, format!("{}\n", complaints.join(". "))).into_response()
        }
        // A page that explains a failure has status 200, and must not be saved as the table.
        None => {
            (StatusCode::NOT_FOUND, format!("This page has no table {table:?} now. Open it without csv= to see why.\n"))
                .into_response()
        }
        Some(Err(why)) if !warnings.is_empty() => {
            (StatusCode::SERVICE_UNAVAILABLE, format!("{why} But: {}\n", warnings.join(" "))).into_response()
        }
        Some(Err(why)) => (StatusCode::NOT_FOUND, format!("{why}\n")).into_response(),
        // With no row to carry the warnings, the file would say that all is well.
        Some(Ok(sheet)) if sheet.is_empty() && !warnings.is_empty() => {
            (StatusCode::SERVICE_UNAVAILABLE, format!("No row matches, but: {}\n", warnings.join(" "))).into_response()
        }
        Some(Ok(sheet)) => match sheet.to_csv(warnings) {
            Ok(csv) => download(CSV, &format!("{name}-{}.csv", jiff::Timestamp::now().strftime("%Y%m%dT%H%M%SZ")), csv),
            Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
        },
    }
}

/// The link from a page with these parameters to one of its tables.
pub fn href(params: &QueryParams, table: &str) -> String {
    let mut query = form_urlencoded::Serializer::for_suffix("?".to_owned(), 1);
    query.extend_pairs(&params.0).append_pair(PARAMETER, table).finish()
}

impl CsvDownload {
    pub fn is_of(&self, table: &str) -> bool {
        *self.table == *table
    }

    pub fn fill(&self, sheet: Result<Sheet, String>) {
        self.content.lock().sheet = Some(sheet);
    }

    /// Any complaint makes the reply a 400.
    pub fn complain(&self, complaints: Vec<String>) {
        self.content.lock().complaints = complaints;
    }

    pub fn warn(&self, warning: String) {
        self.content.lock().warnings.push(warning);
    }
}
