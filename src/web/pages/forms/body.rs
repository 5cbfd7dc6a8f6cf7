//! Reading a posted form, which as in CMAK may be URL-encoded, multipart or JSON.
//!
//! Its size is bounded by its route's body limit, and JSON's depth by `serde_json`, at 128.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Multipart, Request};
use axum::http::{StatusCode, header};
use axum::response::Response;
use serde_json::Value;

use super::Form;
use crate::app::App;
use crate::web::pages::context::Page;
use crate::web::uploads::too_large;

/// Flattening repeats each key in all those below it, so without this a small body could take much memory.
const MAX_NAME_BYTES: usize = 512;

type Fields = Vec<(String, String)>;

impl FromRequest<Arc<App>> for Form {
    type Rejection = Response;

    async fn from_request(request: Request, app: &Arc<App>) -> Result<Self, Response> {
        let too_large = too_large(&request, app);
        let (mut parts, body) = request.into_parts();
        let Ok(page) = Page::from_request_parts(&mut parts, app).await;
        let fields = read(Request::from_parts(parts, body)).await.map_err(|(status, reason)| match status {
            StatusCode::PAYLOAD_TOO_LARGE => page.refuse(status, format!("The form {too_large}")),
            _ => page.refuse(status, format!("The form cannot be read: {reason}")),
        })?;
        Ok(fields.into_iter().collect())
    }
}

async fn read(request: Request) -> Result<Fields, (StatusCode, String)> {
    let content_type = request
        .headers()
        .get(header::CONTENT_TYPE)
        .and_then(|value| value.to_str().ok())
        .unwrap_or("")
        .to_ascii_lowercase();
    let mut fields = Vec::new();
    if content_type.starts_with("multipart/form-data") {
        let mut parts =
            Multipart::from_request(request, &()).await.map_err(|error| (error.status(), error.body_text()))?;
        while let Some(part) = parts.next_field().await.map_err(|error| (error.status(), error.body_text()))? {
            let name = part.name().unwrap_or("").to_owned();
            fields.push((name, part.text().await.map_err(|error| (error.status(), error.body_text()))?));
        }
        return Ok(fields);
    }
    let bytes = Bytes::from_request(request, &()).await.map_err(|error| (error.status(), error.body_text()))?;
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    if !content_type.contains("json") {
        return Ok(form_urlencoded::parse(bytes).into_owned().collect());
    }
    let json = serde_json::from_slice(bytes)
        .map_err(|error| (StatusCode::BAD_REQUEST, format!("it is not valid JSON ({error})")))?;
    flatten(String::new(), json, &mut fields).map_err(|reason| (StatusCode::BAD_REQUEST, reason))?;
    Ok(fields)
}

/// Turns `{"configs":[{"name":"x"}]}` into `configs[0].name=x`.
fn flatten(name: String, value: Value, fields: &mut Fields) -> Result<(), String> {
    if name.len() > MAX_NAME_BYTES {
        return Err(format!("a field's name is longer than {MAX_NAME_BYTES} bytes"));
    }
    match value {
        Value::Null => {}
        Value::String(text) => fields.push((name, text)),
        Value::Array(items) => items
            .into_iter()
            .enumerate()
            .try_for_each(|(index, item)| flatten(format!("{name}[{index}]"), item, fields))?,
        Value::Object(members) => {
            let prefix = if name.is_empty() { name } else { name + "." };
            members.into_iter().try_for_each(|(key, item)| flatten(format!("{prefix}{key}"), item, fields))?;
        }
        scalar => fields.push((name, scalar.to_string())),
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fuzz::{Fuzzer, JSON};

    #[test]
    fn json_is_flattened_as_play_flattens_it() {
        let mut fields = Vec::new();
        flatten(String::new(), json!({"a": [{"b": i64::MAX}, true], "c": {"d": "x"}, "e": null}), &mut fields).unwrap();
        let shown: Vec<_> = fields.iter().map(|(name, value)| format!("{name}={value}")).collect();
        assert_eq!(shown, ["a[0].b=9223372036854775807", "a[1]=true", "c.d=x"]);
        assert!(flatten(String::new(), json!({"k".repeat(600): [1]}), &mut fields).is_err());
    }

    #[test]
    fn fuzz_bodies() {
        let multipart = "--b\r\nContent-Disposition: form-data; name=\"a\"\r\n\r\none\r\n--b--\r\n";
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        for (content_type, seed) in [
            ("application/x-www-form-urlencoded", "a%5B0%5D.b=1+2&c="),
            ("application/json", r#"{"a":[{"b":1},true],"c":{"d":"x"}}"#),
            ("multipart/form-data; boundary=b", multipart),
        ] {
            Fuzzer::new(&[seed]).tokens(JSON).tokens(&["&", "%", "\r\n", "--b"]).slow(2).text(|body| {
                let request =
                    Request::builder().header(header::CONTENT_TYPE, content_type).body(body.to_owned().into());
                runtime.block_on(read(request.unwrap())).inspect(|fields| assert!(fields.len() <= body.len())).is_ok()
            });
        }
    }
}
