//! Finds the sections of the manual that hold all the words of a query.

use std::cmp::Reverse;
use std::sync::LazyLock;

use regex::{Regex, RegexBuilder};

use super::files::File;
use super::outline;

const MAX_QUERY_BYTES: usize = 200;
const MAX_WORDS: usize = 10;
/// How much of the text is shown before and after the first match.
const BYTES_BEFORE: usize = 80;
const BYTES_AFTER: usize = 200;
/// A word in the text scores one each time, up to this. One in a heading counts for more than any number of those.
const MAX_TEXT_SCORE: usize = 5;
const TITLE_SCORE: usize = 6;
const HEADING_SCORE: usize = 12;

static MANUAL: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    File::of_manual().filter_map(|file| Some(entries(&file.url, file.markdown()?))).flatten().collect()
});

/// One section.
struct Entry {
    url: String,
    /// The title of its page.
    title: String,
    heading: String,
    text: String,
}

pub struct Query {
    pub text: String,
    words: Vec<Regex>,
    any_word: Regex,
}

pub struct Hit {
    /// Without the context path.
    pub url: String,
    pub place: String,
    /// Pieces of the text, each with whether it is a word of the query.
    pub excerpt: Vec<(String, bool)>,
}

fn entries(url: &str, markdown: &str) -> Vec<Entry> {
    let sections = outline::sections(markdown);
    let title = outline::title(&sections).map(|title| title.heading.clone()).unwrap_or_default();
    let entry = |section: outline::Section| Entry {
        url: if section.heading == title { url.to_owned() } else { format!("{url}#{}", section.anchor) },
        title: title.clone(),
        heading: section.heading,
        text: section.text,
    };
    sections.into_iter().map(entry).collect()
}

impl Query {
    /// `None` if it has no word. A word matches anywhere, in any case.
    pub fn new(text: &str) -> Option<Self> {
        let words: Vec<_> =
            text[..text.floor_char_boundary(MAX_QUERY_BYTES)].split_whitespace().take(MAX_WORDS).collect();
        if words.is_empty() {
            return None;
        }
        let patterns: Vec<_> = words.iter().copied().map(regex::escape).collect();
        let compile = |pattern: &str| RegexBuilder::new(pattern).case_insensitive(true).build().ok();
        Some(Self {
            text: words.join(" "),
            words: patterns.iter().map(|pattern| compile(pattern)).collect::<Option<_>>()?,
            any_word: compile(&patterns.join("|"))?,
        })
    }

    /// The best hit comes first.
    pub fn search_manual(&self) -> Vec<Hit> {
        self.search(&MANUAL)
    }

    fn search(&self, entries: &[Entry]) -> Vec<Hit> {
        let mut found: Vec<_> = entries.iter().filter_map(|entry| Some((self.score(entry)?, entry))).collect();
        found.sort_by_key(|&(score, _)| Reverse(score));
        found.into_iter().map(|(_, entry)| self.hit(entry)).collect()
    }

    /// `None` unless every word is there. A page's title alone does not make a hit of each of its sections.
    fn score(&self, entry: &Entry) -> Option<usize> {
        if !self.any_word.is_match(&entry.heading) && !self.any_word.is_match(&entry.text) {
            return None;
        }
        let score_of = |word: &Regex| {
            let score = word.find_iter(&entry.text).take(MAX_TEXT_SCORE).count()
                + TITLE_SCORE * usize::from(word.is_match(&entry.title))
                + HEADING_SCORE * usize::from(word.is_match(&entry.heading));
            (score > 0).then_some(score)
        };
        self.words.iter().map(score_of).sum()
    }

    fn hit(&self, entry: &Entry) -> Hit {
        let Entry { url, title, heading, text } = entry;
        let place = if heading == title { title.clone() } else { format!("{title} › {heading}") };
        let first_match = self.any_word.find(text).map_or(0, |found| found.start());
        Hit { url: url.clone(), place, excerpt: self.mark(&excerpt(text, first_match)) }
    }

    fn mark(&self, text: &str) -> Vec<(String, bool)> {
        let mut pieces = Vec::new();
        let mut done = 0;
        for found in self.any_word.find_iter(text) {
            pieces.push((text[done..found.start()].to_owned(), false));
            pieces.push((found.as_str().to_owned(), true));
            done = found.end();
        }
        pieces.push((text[done..].to_owned(), false));
        pieces
    }
}

/// The whole words around a place in the text.
fn excerpt(text: &str, at: usize) -> String {
    let earliest = text.floor_char_boundary(at.saturating_sub(BYTES_BEFORE));
    let latest = text.floor_char_boundary(at + BYTES_AFTER);
    let start = text[..earliest].rfind(' ').map_or(0, |space| space + 1);
    let end = text[latest..].find(' ').map_or(text.len(), |space| latest + space);
    let before = if start == 0 { "" } else { "… " };
    let after = if text[end..].trim().is_empty() { "" } else { " …" };
    format!("{before}{}{after}", text[start..end].trim())
}

#[cfg(test)]
mod tests {
    use cmak_fuzz::Fuzzer;

    use super::*;

    const PAGE: &str = "# Alerts\n\nA webhook gets them.\n\n## Silences\n\nEnd one (early).\n\n## Webhooks\n\nGröße.\n";

    fn search(query: &str, page: &str) -> Vec<Hit> {
        Query::new(query).map(|query| query.search(&entries("/help/alerts", page))).unwrap_or_default()
    }

    #[test]
    fn every_word_must_match_and_headings_come_first() {
        for (query, urls) in [
            ("WEBHOOK", &["/help/alerts#webhooks", "/help/alerts"][..]),
            ("alerts", &["/help/alerts"]),
            ("alerts early", &["/help/alerts#silences"]),
            ("(early)", &["/help/alerts#silences"]),
            ("GRÖ", &["/help/alerts#webhooks"]),
            ("webhook early", &[]),
            (".*", &[]),
            (" ", &[]),
        ] {
            let found: Vec<_> = search(query, PAGE).into_iter().map(|hit| hit.url).collect();
            assert_eq!(found, urls, "{query}");
        }
    }

    #[test]
    fn an_excerpt_is_whole_words_around_the_first_match() {
        let page = format!("# A\n\n{}Lag{}", "früher ".repeat(100), " später".repeat(100));
        let hits = search("lag", &page);
        let [(before, false), (word, true), (after, false)] = &hits[0].excerpt[..] else { panic!("one match") };
        assert!(before.starts_with("… früher ") && after.ends_with(" später …"), "{before}|{after}");
        assert_eq!(word, "Lag");
        assert!(before.len() + after.len() < 2 * BYTES_AFTER);
    }

    #[test]
    fn fuzz_queries() {
        Fuzzer::new(&["webhook", "alerts größe"]).slow(5).tokens(&["(", "|", "\\", "*"]).text(|query| {
            let hits = search(query, PAGE);
            assert!(hits.iter().flat_map(|hit| &hit.excerpt).all(|(piece, _)| PAGE.contains(piece.as_str())));
            !hits.is_empty()
        });
    }
}
