//! From a record's bytes to text. What cannot be decoded is shown as bytes, with the reason.

use std::sync::Arc;

use serde_json::Value;

use super::MessageQuery;
use crate::model::{
    Cause, Encoding, Message, OFFSETS_TOPIC, Payload, Record, describe_coordinator_record, describe_mirror_record,
};
use crate::schemas::{Registry, framed};

/// Binary keys often begin as if they named a schema, each another one, so one read gives up after this many.
const MAX_UNKNOWN_SCHEMAS: usize = 10;

pub(super) struct Decoder<'a> {
    registry: Option<Arc<Registry>>,
    query: &'a MessageQuery,
    /// For keys, and for values.
    misses: [usize; 2],
    /// Set once a record went undecoded because the registry could not be read.
    pub outage: Option<Cause>,
}

impl<'a> Decoder<'a> {
    pub fn new(registry: Option<Arc<Registry>>, query: &'a MessageQuery) -> Self {
        Self { registry, query, misses: [0; 2], outage: None }
    }

    pub async fn decode(&mut self, record: Record) -> Message {
        let Record { partition, offset, timestamp, key, value, headers } = record;
        let (topic, key, value) = (&*self.query.read.topic, key.as_deref(), value.as_deref());
        let [internal_key, internal_value] = match key.filter(|_| topic == OFFSETS_TOPIC) {
            Some(key) => describe_coordinator_record(key, value).map(Some),
            None => describe_mirror_record(topic, key, value)
                .map_or([None, None], |(key, value)| [Some(Ok(key)), Some(Ok(value))]),
        };
        Message {
            partition,
            offset,
            timestamp,
            key: self.payload(0, key, self.query.key_format, internal_key).await,
            value: self.payload(1, value, self.query.value_format, internal_value).await,
            headers: headers.into_iter().map(|(name, value)| (name, value.as_deref().map(Payload::guess))).collect(),
        }
    }

    async fn payload(
        &mut self,
        side: usize,
        bytes: Option<&[u8]>,
        format: Option<Encoding>,
        internal: Option<Result<Value, String>>,
    ) -> Option<Payload> {
        let bytes = bytes?;
        let decoded = match (format, internal, framed(bytes)) {
            (Some(format), ..) => Ok(Payload::plain(bytes, format)),
            (_, Some(json), _) => json.map(|json| Payload::new(bytes, Encoding::Internal, json.to_string())),
            (_, _, Some((id, body))) => self.by_schema(side, id, bytes, body).await,
            _ => Ok(Payload::guess(bytes)),
        };
        Some(decoded.unwrap_or_else(|reason| Payload::undecoded(bytes, reason)))
    }

    async fn by_schema(&mut self, side: usize, id: u32, whole: &[u8], body: &[u8]) -> Result<Payload, String> {
        let registry = self.registry.as_ref();
        let registry =
            registry.ok_or_else(|| format!("it may be written with schema {id}, and no schema registry is set"))?;
        let schema = match registry.cached(id) {
            Some(schema) => schema,
            None if self.misses[side] >= MAX_UNKNOWN_SCHEMAS => {
                return Err(format!("schema {id} was not looked up, as the registry lacked many others"));
            }
            None => registry.look_up(id).await.inspect_err(|_| match registry.outage() {
                None => self.misses[side] += 1,
                outage => self.outage = outage,
            }),
        };
        let payload = schema.map_err(|cause| cause.to_string())?.decode(whole, body);
        let payload = payload.map_err(|cause| format!("it does not fit schema {id}: {cause}"))?;
        Ok(Payload { schema_id: Some(id), ..payload })
    }
}
