//! The form for one new record.

use askama::Template;
use axum::response::Response;
use cmak_model::{NewRecord, PayloadEncoding};

use super::record_url;
use crate::access::Need;
use crate::features::records::reads::ProduceRecord;
use crate::ui::{ClusterPage, Form, Link, Shell, Tab, done, number, render};

const MAX_HEADERS: usize = 10_000;

#[derive(Template)]
#[template(path = "records/produce.html")]
struct ProduceForm<'a> {
    shell: Shell,
    form: Form,
    encodings: [&'static str; 3],
    cluster: &'a str,
    topic: &'a str,
    cancel: String,
}

pub async fn handle(page: ClusterPage, mut form: Form) -> Response {
    let topic = page.topic_name();
    if let Err(error) = page.app.require(Need::command::<ProduceRecord>(page.name())).and_then(|()| page.topic(topic)) {
        return page.fail(Tab::TOPICS, &error);
    }
    let shell = page.shell(Tab::TOPICS, "Produce a record").help("messages").under(topic, page.links.topic(topic));
    if let Some(record) = (!page.repeatable).then(|| read(topic, &mut form)).filter(|_| form.is_valid()) {
        // The producer makes copies of its own.
        form.empty_long_fields();
        match page.execute(ProduceRecord { cluster: page.name().to_owned(), record }).await {
            Ok((partition, offset)) => {
                let readable = page.app.reads_records(page.name(), topic);
                let see = readable.then(|| Link::new("See the record", record_url(&page, partition, offset)));
                let again = Link::new("Produce another", page.links.topic_form(topic, "produce"));
                let message = format!("Wrote offset {offset} of partition {partition}.");
                return done(shell, message, see.into_iter().chain([again]).collect());
            }
            Err(error) => form.fail(&error),
        }
    }
    let encodings = PayloadEncoding::PLAIN.map(PayloadEncoding::name);
    let cancel = page.links.topic(topic);
    let view = ProduceForm { shell, form, encodings, cluster: page.name(), topic, cancel };
    render(view.form.status(), &view)
}

fn read(topic: &str, form: &mut Form) -> NewRecord {
    let key = bytes(form, "key");
    let value = bytes(form, "value");
    let tombstone = form.flag("tombstone");
    if tombstone && !value.is_empty() {
        form.reject("value", "A tombstone has no value");
    }
    let header = |line: &str| {
        let (name, value) =
            line.split_once([':', '=']).filter(|(name, _)| !name.trim().is_empty() && !name.contains('\0'))?;
        Some((name.trim().to_owned(), Some(value.trim().into())))
    };
    let headers = form.optional("headers", |text| {
        let lines = text.lines().filter(|line| !line.trim().is_empty());
        if lines.clone().nth(MAX_HEADERS).is_some() {
            return Err(format!("A record can have at most {MAX_HEADERS} headers"));
        }
        lines
            .map(header)
            .collect::<Option<_>>()
            .ok_or_else(|| "Each line must be a name, a colon and a value".to_owned())
    });
    NewRecord {
        topic: topic.to_owned(),
        partition: form.optional("partition", number(0..=i32::MAX)),
        key: Some(key).filter(|key| !key.is_empty()),
        value: Some(value).filter(|_| !tombstone),
        headers: headers.unwrap_or_default(),
    }
}

fn bytes(form: &mut Form, name: &str) -> Vec<u8> {
    let encoding = form
        .optional(&format!("{name}Encoding"), |text| PayloadEncoding::typed(text).ok_or("Must be text, hex or base64"));
    // Browsers send every line break as CR LF.
    let bytes = encoding.unwrap_or(PayloadEncoding::Text).read(&form.value(name).replace("\r\n", "\n"));
    bytes.map_err(|cause| form.reject(name, format!("It {cause}"))).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use cmak_fuzz::Fuzzer;

    use super::*;

    #[test]
    fn fuzz_records() {
        let seeds = ["key=00+ff&keyEncoding=hex&value=YQ==&valueEncoding=base64&headers=a:+b%0D%0Ac=d&partition=1"];
        Fuzzer::new(&seeds).tokens(&["&", "=", ":", "%00", "%0A", "&tombstone=true"]).text(|query| {
            let mut form = Form::from(query);
            assert!(read("t", &mut form).headers.iter().all(|(name, _)| !name.is_empty() && !name.contains('\0')));
            form.is_valid()
        });
    }
}
