//! Turns a file, as an editor or a shell saved it, into plain text.

use std::borrow::Cow;

use super::{MAX_FILE_BYTES, ReadError};

/// Decodes UTF-8 or UTF-16. Bytes that are neither can only matter in a prompt or a config value, since Kafka's names are
/// ASCII, so they become replacement characters.
pub fn decode(file: &[u8]) -> Result<Cow<'_, str>, ReadError> {
    if file.len() > MAX_FILE_BYTES {
        return Err(ReadError::TooLarge);
    }
    let text = match file {
        [0xff, 0xfe, ..] | [1..=255, 0, ..] => utf16(file, u16::from_le_bytes),
        [0xfe, 0xff, ..] | [0, 1..=255, ..] => utf16(file, u16::from_be_bytes),
        _ => str::from_utf8(file).map_or_else(|_| String::from_utf8_lossy(file), Cow::Borrowed),
    };
    let plain = text.is_ascii() && !text.contains('\r') && !text.contains('\x1b');
    Ok(if plain { text } else { Cow::Owned(tidy(&text)) })
}

fn utf16(file: &[u8], unit: fn([u8; 2]) -> u16) -> Cow<'static, str> {
    let units = file.as_chunks().0.iter().map(|&pair| unit(pair));
    char::decode_utf16(units).map(|decoded| decoded.unwrap_or(char::REPLACEMENT_CHARACTER)).collect()
}

/// Makes every line end in `\n` and every unusual space a plain one, and drops invisible marks and terminal colours.
fn tidy(text: &str) -> String {
    let mut tidied = String::with_capacity(text.len());
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            '\r' if matches!(characters.peek(), Some('\r' | '\n')) => {}
            '\r' => tidied.push('\n'),
            '\u{feff}' | '\u{200b}' => {}
            '\x1b' if characters.next_if_eq(&'[').is_some() => {
                while characters.next_if(|next| matches!(next, '0'..='?')).is_some() {}
                characters.next_if(char::is_ascii_alphabetic);
            }
            _ if !character.is_ascii() && character.is_whitespace() => tidied.push(' '),
            _ => tidied.push(character),
        }
    }
    tidied
}
