//! Requests and replies in Kafka's flexible encoding, for versions that are newer than the codec.

use bytes::{Buf, Bytes};
use kafka_protocol::protocol::buf::{ByteBuf, ByteBufMut};
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion, Message, Request, VersionRange};

use crate::kafka::Error;

/// The body of the request with this API key, in version 0 or 1.
#[derive(Debug, Default)]
pub struct Flexible<const KEY: i16>(pub Vec<u8>);

/// The body of a reply. Each read gives `None` when the body ends too soon, and nothing is reserved for a claimed length.
#[derive(Debug, Clone, Default)]
pub struct Fields(pub Bytes);

impl<const KEY: i16> Flexible<KEY> {
    /// The codec's encoding of a request that is laid out the same.
    pub fn like(request: &impl Encodable, version: i16) -> Result<Self, Error> {
        let mut body = Vec::new();
        request.encode(&mut body, version).map_err(|error| Error::Encode(error.to_string()))?;
        Ok(Self(body))
    }
}

impl Fields {
    pub fn i8(&mut self) -> Option<i8> {
        self.0.try_get_i8().ok()
    }

    pub fn i16(&mut self) -> Option<i16> {
        self.0.try_get_i16().ok()
    }

    pub fn i32(&mut self) -> Option<i32> {
        self.0.try_get_i32().ok()
    }

    pub fn i64(&mut self) -> Option<i64> {
        self.0.try_get_i64().ok()
    }

    pub fn skip(&mut self, length: usize) -> Option<()> {
        (length <= self.0.len()).then(|| self.0.advance(length))
    }

    pub fn string(&mut self) -> Option<String> {
        self.nullable_string()?
    }

    pub fn nullable_string(&mut self) -> Option<Option<String>> {
        let Some(length) = self.varint()?.checked_sub(1) else { return Some(None) };
        let text = String::from_utf8_lossy(self.0.get(..length)?).into_owned();
        self.skip(length).map(|()| Some(text))
    }

    /// A null array reads as an empty one. `read` must take at least a byte for each item.
    pub fn array<T>(&mut self, mut read: impl FnMut(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        (1..self.varint()?).map(|_| read(self)).collect()
    }

    /// Reads a structure's fields with `read`, and passes over its tagged ones.
    pub fn structure<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let value = read(self)?;
        for _ in 0..self.varint()? {
            let (_tag, length) = (self.varint()?, self.varint()?);
            self.skip(length)?;
        }
        Some(value)
    }

    pub fn structures<T>(&mut self, mut read: impl FnMut(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        self.array(|item| item.structure(&mut read))
    }

    pub fn nullable_structure<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<Option<T>> {
        if self.i8()? < 0 { Some(None) } else { self.structure(read).map(Some) }
    }

    fn varint(&mut self) -> Option<usize> {
        let mut value = 0_u64;
        for shift in [0, 7, 14, 21, 28] {
            let byte = self.0.try_get_u8().ok()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return value.try_into().ok();
            }
        }
        None
    }
}

impl<const KEY: i16> Request for Flexible<KEY> {
    const KEY: i16 = KEY;
    type Response = Fields;
}

/// What the codec asks of both a request and its reply, which here are only bytes.
macro_rules! bytes_message {
    ([$($generics:tt)*] $kind:ty, $header_version:literal) => {
        impl<$($generics)*> Message for $kind {
            const VERSIONS: VersionRange = VersionRange { min: 0, max: 1 };
            const DEPRECATED_VERSIONS: Option<VersionRange> = None;
        }

        impl<$($generics)*> HeaderVersion for $kind {
            fn header_version(_: i16) -> i16 {
                $header_version
            }
        }

        impl<$($generics)*> Encodable for $kind {
            fn encode<B: ByteBufMut>(&self, buffer: &mut B, _: i16) -> anyhow::Result<()> {
                buffer.put_slice(&self.0);
                Ok(())
            }

            fn compute_size(&self, _: i16) -> anyhow::Result<usize> {
                Ok(self.0.len())
            }
        }

        impl<$($generics)*> Decodable for $kind {
            fn decode<B: ByteBuf>(buffer: &mut B, _: i16) -> anyhow::Result<Self> {
                Ok(Self(buffer.copy_to_bytes(buffer.remaining()).into()))
            }
        }
    };
}

bytes_message!([const KEY: i16] Flexible<KEY>, 2);
bytes_message!([] Fields, 1);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_that_is_cut_anywhere_or_claims_too_much_is_refused() {
        // Two structures of a string and a structure that may be null. The first has a tagged field.
        let whole = b"\x03\x02a\xff\x01\x09\x02xy\x00\x01\x00\x07\x00\x00";
        let read = |bytes: &[u8]| {
            Fields(Bytes::copy_from_slice(bytes))
                .structures(|item| Some((item.nullable_string()?, item.nullable_structure(Fields::i16)?)))
        };
        assert_eq!(read(whole), Some(vec![(Some("a".to_owned()), None), (None, Some(7))]));
        assert!((0..whole.len()).all(|end| read(&whole[..end]).is_none()));
        assert_eq!(read(&[b"\xff\xff\xff\xff\x0f", &whole[1..]].concat()), None);
        assert_eq!(read(&[0xff; 12]), None);
    }
}
