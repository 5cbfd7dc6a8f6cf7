//! Reading and setting the login's cookies.

use std::time::Duration;

use axum::http::{HeaderMap, HeaderValue, header};
use axum::response::Response;

use crate::web::cookies;

/// Browsers keep 4096 bytes of a cookie's name and value. A longer value goes into several.
const PIECE_BYTES: usize = 3900;
const MAX_PIECES: usize = 4;
/// Ends each piece that another follows. Values hold no such character.
const MORE: char = '~';

/// The cookies of one request, and those that its reply is to set.
pub struct CookieJar {
    sent: Vec<(String, String)>,
    is_secure: bool,
    changes: Vec<String>,
}

impl CookieJar {
    pub fn new(headers: &HeaderMap, is_secure: bool) -> Self {
        Self { sent: cookies::copied(headers), is_secure, changes: Vec::new() }
    }

    pub fn is_secure(&self) -> bool {
        self.is_secure
    }

    /// Of cookies with one name the first counts, which is the one with the longest path.
    pub fn get(&self, name: &str) -> Option<String> {
        let mut whole = String::new();
        for name in piece_names(name) {
            let (_, piece) = self.sent.iter().find(|(sent, _)| *sent == name)?;
            match piece.strip_suffix(MORE) {
                Some(piece) => whole.push_str(piece),
                None => return Some(whole + piece),
            }
        }
        None
    }

    /// `value` is base64url, or a JWT. One that is too long is not set, and gives false.
    pub fn set(&mut self, name: &str, value: &str, path: &str, life: Duration) -> bool {
        let pieces: Vec<_> = value.as_bytes().chunks(PIECE_BYTES).map(String::from_utf8_lossy).collect();
        if pieces.len() > MAX_PIECES {
            return false;
        }
        for (index, name) in piece_names(name).enumerate() {
            match pieces.get(index) {
                Some(piece) if index + 1 < pieces.len() => self.write(&name, &format!("{piece}{MORE}"), path, life),
                Some(piece) => self.write(&name, piece, path, life),
                None if self.sent.iter().any(|(sent, _)| *sent == name) => self.write(&name, "", path, Duration::ZERO),
                None => {}
            }
        }
        true
    }

    pub fn remove(&mut self, name: &str, path: &str) {
        self.set(name, "", path, Duration::ZERO);
    }

    pub fn apply(self, mut response: Response) -> Response {
        // A shared cache would hand the cookie to others along with the file.
        let cache = response.headers().get(header::CACHE_CONTROL);
        if !cache.is_some_and(|cache| cache.as_bytes().starts_with(b"public")) {
            let changes = self.changes.into_iter().filter_map(|change| HeaderValue::try_from(change).ok());
            for change in changes {
                response.headers_mut().append(header::SET_COOKIE, change);
            }
        }
        response
    }

    pub fn fits_in_one(value: &str) -> bool {
        value.len() <= PIECE_BYTES
    }

    /// With `Strict`, a link from a chat or an alert, and the way back from the provider, would come without it.
    fn write(&mut self, name: &str, value: &str, path: &str, life: Duration) {
        let seconds = life.as_secs();
        let secure = if self.is_secure { "; Secure" } else { "" };
        self.changes.push(format!("{name}={value}; Max-Age={seconds}; Path={path}; HttpOnly; SameSite=Lax{secure}"));
    }
}

fn piece_names(name: &str) -> impl Iterator<Item = String> {
    (1..=MAX_PIECES).map(move |number| if number == 1 { name.to_owned() } else { format!("{name}-{number}") })
}

#[cfg(test)]
mod tests {
    use cmak_fuzz::Fuzzer;

    use super::*;

    #[test]
    fn a_long_value_goes_in_pieces() {
        for length in [1, PIECE_BYTES, PIECE_BYTES + 1, MAX_PIECES * PIECE_BYTES, MAX_PIECES * PIECE_BYTES + 1] {
            let value = "x".repeat(length);
            let mut jar = CookieJar::new(&HeaderMap::new(), false);
            let is_set = jar.set("c", &value, "/", Duration::from_secs(1));
            assert_eq!(is_set, length <= MAX_PIECES * PIECE_BYTES);
            let pairs: Vec<_> = jar.changes.iter().filter_map(|change| change.split(';').next()).collect();
            let line = HeaderValue::from_bytes(&[b"other=\xff; ", pairs.join("; ").as_bytes()].concat()).unwrap();
            let jar = CookieJar::new(&HeaderMap::from_iter([(header::COOKIE, line)]), false);
            assert_eq!(jar.get("c"), is_set.then_some(value));
        }
    }

    #[test]
    fn fuzz_cookie_headers() {
        Fuzzer::new(&["a=b; c=one~; c-2=two~;c-3=three"]).tokens(&[";", "=", "~", "; c=", "; c-4="]).text(|text| {
            let Ok(line) = HeaderValue::from_bytes(text.as_bytes()) else { return false };
            let value = CookieJar::new(&HeaderMap::from_iter([(header::COOKIE, line)]), false).get("c");
            value.inspect(|value| assert!(value.len() < text.len() && !value.contains(';'))).is_some()
        });
    }
}
