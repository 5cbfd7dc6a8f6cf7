//! The cookies that a request carries.

use axum::http::{HeaderMap, header};

/// Each name with its value, in the order sent. Another application's cookie may hold any bytes.
pub fn sent(headers: &HeaderMap) -> impl Iterator<Item = (&str, &str)> {
    let lines = headers.get_all(header::COOKIE).into_iter();
    let pairs = lines.flat_map(|line| line.as_bytes().split(|&byte| byte == b';'));
    pairs.filter_map(|pair| str::from_utf8(pair).ok()?.trim().split_once('='))
}

/// As [`sent`], to keep after the request's headers are gone.
pub fn copied(headers: &HeaderMap) -> Vec<(String, String)> {
    sent(headers).map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}
