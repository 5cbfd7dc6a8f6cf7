//! The keys in a stretch of the offsets topic, in the message formats from before Kafka 0.11.

use std::io::Read;

use bytes::Buf;
use flate2::Crc;
use flate2::read::MultiGzDecoder;

/// The most that one message may take, compressed or not. Compressed messages nest one deep.
const MAX_MESSAGE_BYTES: usize = 32 << 20;
/// Each message follows its offset and its length.
const PREFIX_BYTES: usize = 12;

const XERIAL_MAGIC: &[u8] = b"\x82SNAPPY\0";
const LZ4_MAGIC: u32 = 0x184d_2204;

/// A group has committed on a partition, or that commit has been removed.
#[derive(Debug, PartialEq, Eq)]
pub struct CommitKey<'a> {
    /// Where in the log it was found.
    pub at: i64,
    pub group: &'a str,
    pub topic: &'a str,
    pub partition: i32,
    pub removed: bool,
}

/// How far a stretch of the log reached.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Reached {
    /// The offset after its last whole message.
    pub next: Option<i64>,
    /// The size of a message that was cut off at its end.
    pub cut: Option<usize>,
}

pub fn read_keys(set: &[u8], found: &mut dyn FnMut(CommitKey<'_>)) -> Result<Reached, &'static str> {
    read_set(set, None, found)
}

/// The messages within a compressed one count as lying at its offset, `outer`.
fn read_set(mut set: &[u8], outer: Option<i64>, found: &mut dyn FnMut(CommitKey<'_>)) -> Result<Reached, &'static str> {
    let mut reached = Reached::default();
    while let (Ok(offset), Ok(length)) = (set.try_get_i64(), set.try_get_u32()) {
        if length as usize > MAX_MESSAGE_BYTES {
            return Err("a message is over the limit of 32 MiB");
        }
        let Some(message) = set.split_off(..length as usize) else {
            reached.cut = Some(length as usize + PREFIX_BYTES);
            break;
        };
        let at = outer.unwrap_or(offset);
        match fields(message).ok_or("a message is damaged")? {
            (0, key, value) => {
                key.and_then(|key| commit_key(at, key, value.is_none())).into_iter().for_each(&mut *found)
            }
            (_, _, _) if outer.is_some() => return Err("a compressed message holds another"),
            (codec, _, value) => {
                let inner = decompress(codec, value.unwrap_or_default());
                read_set(&inner.ok_or("a compressed message is damaged or over 32 MiB")?, Some(at), found)?;
            }
        }
        reached.next = Some(offset.saturating_add(1));
    }
    Ok(reached)
}

/// A message's codec, key and value.
type Fields<'a> = (u8, Option<&'a [u8]>, Option<&'a [u8]>);

fn fields(mut message: &[u8]) -> Option<Fields<'_>> {
    let (claimed, mut crc) = (message.try_get_u32().ok()?, Crc::new());
    crc.update(message);
    let (magic, attributes) = (message.try_get_u8().ok()?, message.try_get_u8().ok()?);
    if crc.sum() != claimed || magic > 1 {
        return None;
    }
    if magic == 1 {
        let _timestamp = message.try_get_i64().ok()?;
    }
    Some((attributes & 7, take_bytes(&mut message)?, take_bytes(&mut message)?))
}

/// Keys of version 2 are of groups' members, which coordinators list by themselves.
fn commit_key(at: i64, mut key: &[u8], removed: bool) -> Option<CommitKey<'_>> {
    key.try_get_i16().ok().filter(|version| matches!(version, 0 | 1))?;
    let (group, topic) = (take_string(&mut key)?, take_string(&mut key)?);
    Some(CommitKey { at, group, topic, partition: key.try_get_i32().ok()?, removed })
}

fn take_string<'a>(bytes: &mut &'a [u8]) -> Option<&'a str> {
    let length = usize::try_from(bytes.try_get_i16().ok()?).ok()?;
    str::from_utf8(bytes.split_off(..length)?).ok()
}

/// The inner `None` is Kafka's null.
fn take_bytes<'a>(bytes: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
    match usize::try_from(bytes.try_get_i32().ok()?) {
        Ok(length) => bytes.split_off(..length).map(Some),
        Err(_) => Some(None),
    }
}

fn decompress(codec: u8, bytes: &[u8]) -> Option<Vec<u8>> {
    let mut plain = Vec::new();
    match codec {
        1 => drop(MultiGzDecoder::new(bytes).take(MAX_MESSAGE_BYTES as u64 + 1).read_to_end(&mut plain).ok()?),
        2 => snappy(bytes, &mut plain)?,
        3 => lz4(bytes, &mut plain)?,
        _ => return None,
    }
    (plain.len() <= MAX_MESSAGE_BYTES).then_some(plain)
}

/// Java writes blocks behind a header of its own.
fn snappy(bytes: &[u8], plain: &mut Vec<u8>) -> Option<()> {
    let mut block = |block: &[u8]| {
        snap::raw::decompress_len(block).ok().filter(|&length| length <= MAX_MESSAGE_BYTES - plain.len())?;
        plain.extend(snap::raw::Decoder::new().decompress_vec(block).ok()?);
        Some(())
    };
    let Some(mut framed) = bytes.strip_prefix(XERIAL_MAGIC) else { return block(bytes) };
    let _versions = framed.try_get_i64().ok()?;
    while !framed.is_empty() {
        block(take_bytes(&mut framed)??)?;
    }
    Some(())
}

/// The frame is taken apart here because Kafka long wrote a wrong checksum in its header, which readers refuse.
fn lz4(mut bytes: &[u8], plain: &mut Vec<u8>) -> Option<()> {
    const HAS_BLOCK_CHECKSUMS: u8 = 0x10;
    const HAS_CONTENT_SIZE: u8 = 0x08;
    const UNCOMPRESSED: u32 = 1 << 31;

    bytes.try_get_u32_le().ok().filter(|&magic| magic == LZ4_MAGIC)?;
    let (flags, sizes) = (bytes.try_get_u8().ok()?, bytes.try_get_u8().ok()?);
    bytes.split_off(..if flags & HAS_CONTENT_SIZE == 0 { 1 } else { 9 })?;
    let mut buffer = vec![0; 1 << (8 + 2 * ((sizes >> 4) & 7))];
    while let length @ 1.. = bytes.try_get_u32_le().ok().filter(|_| plain.len() <= MAX_MESSAGE_BYTES)? {
        let block = bytes.split_off(..(length & !UNCOMPRESSED) as usize)?;
        if length & UNCOMPRESSED == 0 {
            let written = lz4_flex::block::decompress_into(block, &mut buffer).ok()?;
            plain.extend_from_slice(&buffer[..written]);
        } else {
            plain.extend_from_slice(block);
        }
        bytes.split_off(..if flags & HAS_BLOCK_CHECKSUMS == 0 { 0 } else { 4 })?;
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use bytes::BufMut;
    use proptest::prelude::*;

    use super::*;
    use crate::model::fixtures::seeded;

    const KEY: &[u8] = b"\0\x01\0\x01g\0\x01t\0\0\0\x07";

    fn message(offset: i64, magic: u8, codec: u8, key: Option<&[u8]>, value: Option<&[u8]>) -> Vec<u8> {
        let mut body = vec![magic, codec];
        body.put_bytes(0, 8 * usize::from(magic));
        for field in [key, value] {
            body.put_i32(field.map_or(-1, |field| field.len() as i32));
            body.put_slice(field.unwrap_or_default());
        }
        let mut crc = Crc::new();
        crc.update(&body);
        [&offset.to_be_bytes()[..], &(body.len() as u32 + 4).to_be_bytes(), &crc.sum().to_be_bytes(), &body].concat()
    }

    fn gzip(bytes: &[u8]) -> Vec<u8> {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(bytes).unwrap();
        encoder.finish().unwrap()
    }

    fn read(set: &[u8]) -> Result<(Vec<(i64, bool)>, Reached), &'static str> {
        let mut keys = Vec::new();
        let reached = read_keys(set, &mut |key| {
            assert_eq!((key.group, key.topic, key.partition), ("g", "t", 7));
            keys.push((key.at, key.removed));
        })?;
        Ok((keys, reached))
    }

    #[test]
    fn commits_and_tombstones_are_found_across_gaps_and_up_to_a_cut() {
        let last = message(40, 0, 0, Some(KEY), Some(b"v"));
        let set = [
            message(3, 0, 0, Some(KEY), Some(b"v")),
            message(9, 1, 0, Some(b"\0\x02\0\x01g"), Some(b"members")),
            message(20, 1, 0, Some(KEY), None),
            last[..15].to_vec(),
        ];
        let reached = Reached { next: Some(21), cut: Some(last.len()) };
        assert_eq!(read(&set.concat()), Ok((vec![(3, false), (20, true)], reached)));
    }

    #[test]
    fn every_codec_is_read() {
        let inner = [message(0, 1, 0, Some(KEY), Some(b"v")), message(1, 1, 0, Some(KEY), None)].concat();
        let (snappy, lz4) =
            (snap::raw::Encoder::new().compress_vec(&inner).unwrap(), lz4_flex::block::compress(&inner));
        let xerial = [XERIAL_MAGIC, b"\0\0\0\x01\0\0\0\x01", &(snappy.len() as u32).to_be_bytes(), &snappy].concat();
        let frame = [&LZ4_MAGIC.to_le_bytes()[..], b"\x60\x40\x1a", &(lz4.len() as u32).to_le_bytes(), &lz4, &[0; 4]];
        for (codec, value) in [(1, gzip(&inner)), (2, snappy), (2, xerial), (3, frame.concat())] {
            let (keys, reached) = read(&message(51, 1, codec, None, Some(&value))).unwrap();
            assert_eq!((keys, reached.next), (vec![(51, false), (51, true)], Some(52)), "{codec}");
        }
    }

    #[test]
    fn the_limits_of_size_and_depth_hold() {
        let wrapped = |inner: &[u8]| message(0, 0, 1, None, Some(&gzip(inner)));
        assert_eq!(read(&wrapped(&wrapped(b""))), Err("a compressed message holds another"));
        assert_eq!(read(b"\0\0\0\0\0\0\0\0\x7f\0\0\0"), Err("a message is over the limit of 32 MiB"));
        assert_eq!(decompress(1, &gzip(&vec![0; 1 << 20]).repeat(33)), None);
        assert_eq!(decompress(2, b"\xff\xff\xff\xff\x07"), None);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn any_bytes_are_read_or_refused(codec in 0..5_u8, start in 0..3_usize, bytes: Vec<u8>) {
            let value = [[&[][..], XERIAL_MAGIC, &LZ4_MAGIC.to_le_bytes()][start], &bytes].concat();
            for set in [message(0, 0, codec, Some(&bytes), Some(&value)), bytes] {
                let mut keys = 0;
                let _ = read_keys(&set, &mut |_| keys += 1);
                prop_assert!(keys <= 1);
            }
        }
    }
}
