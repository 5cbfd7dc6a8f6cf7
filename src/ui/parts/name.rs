//! A name with a mark on each character that could not be seen, so that two names never look alike.

use askama::Template;

/// Any further ones are left as they are, so that a hostile name cannot swell the page.
const MAX_MARKS: usize = 16;

/// The stylesheet draws the marks, so copying and searching still give the name itself.
#[derive(Template)]
#[template(path = "parts/name.html")]
pub struct MarkedName<'a> {
    /// The name in order. A piece with a mark is one character.
    pieces: Vec<(&'a str, Option<String>)>,
}

impl<'a> MarkedName<'a> {
    pub fn new(name: &'a str) -> Self {
        let mut pieces = Vec::new();
        let mut start = 0;
        let invisible = name.char_indices().filter(|&(index, character)| match character {
            ' ' => !separates_words(name, index),
            _ => is_invisible(character),
        });
        for (index, character) in invisible.take(MAX_MARKS) {
            pieces.push((&name[start..index], None));
            start = index + character.len_utf8();
            pieces.push((&name[index..start], Some(mark_of(character))));
        }
        pieces.push((&name[start..], None));
        Self { pieces }
    }
}

/// Whether the space at `index` stands alone between other characters.
fn separates_words(name: &str, index: usize) -> bool {
    let neighbours = [name[..index].chars().next_back(), name[index + 1..].chars().next()];
    neighbours.into_iter().all(|neighbour| neighbour.is_some_and(|neighbour| neighbour != ' '))
}

/// Controls, white space, the blank Braille pattern, and what Unicode calls default ignorable.
fn is_invisible(character: char) -> bool {
    character.is_control()
        || character.is_whitespace()
        || matches!(
            u32::from(character),
            0xAD | 0x34F
                | 0x61C
                | 0x115F..=0x1160
                | 0x17B4..=0x17B5
                | 0x180B..=0x180F
                | 0x200B..=0x200F
                | 0x202A..=0x202E
                | 0x2060..=0x206F
                | 0x2800
                | 0x3164
                | 0xFE00..=0xFE0F
                | 0xFEFF
                | 0xFFA0
                | 0xFFF0..=0xFFF8
                | 0x1BCA0..=0x1BCA3
                | 0x1D173..=0x1D17A
                | 0xE0000..=0xE0FFF
        )
}

fn mark_of(character: char) -> String {
    match character {
        ' ' => "space".to_owned(),
        '\t' => "tab".to_owned(),
        _ => format!("U+{:04X}", u32::from(character)),
    }
}

#[cfg(test)]
mod tests {
    use cmak_fuzz::Fuzzer;

    use super::*;

    #[test]
    fn what_cannot_be_seen_is_marked() {
        for (name, expected) in [
            ("User:bob", "User:bob"),
            ("CN=Bob Ü, O=组", "CN=Bob Ü, O=组"),
            ("User:bob ", "User:bob[space]"),
            (" a  b", "[space]a[space][space]b"),
            ("a\tb\n", "a[tab]b[U+000A]"),
            ("a\u{a0}b\u{200b}c\u{202e}", "a[U+00A0]b[U+200B]c[U+202E]"),
        ] {
            let shown = |(text, mark): (&str, Option<String>)| mark.map_or(text.to_owned(), |mark| format!("[{mark}]"));
            assert_eq!(String::from_iter(MarkedName::new(name).pieces.into_iter().map(shown)), expected);
        }
    }

    #[test]
    fn fuzz_names() {
        Fuzzer::new(&[" a <b>é\u{200b} "]).tokens(&[" ", "\u{feff}", "\t", "<"]).text(|name| {
            let marked = MarkedName::new(name);
            assert_eq!(String::from_iter(marked.pieces.iter().map(|piece| piece.0)), name);
            let marks = marked.pieces.iter().filter(|piece| piece.1.is_some()).count();
            assert!(marks <= MAX_MARKS);
            assert_eq!(marked.render().unwrap().matches('<').count(), 2 * marks);
            marks > 0
        });
    }
}
