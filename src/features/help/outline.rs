//! A Markdown page as its headings, each with its anchor and the plain text under it.

use std::collections::BTreeSet;

use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag, TagEnd};

pub struct Section {
    pub level: HeadingLevel,
    pub heading: String,
    /// As GitHub makes it, so that one link serves there and here.
    pub anchor: String,
    /// Up to the next heading of any level.
    pub text: String,
}

pub fn parse(markdown: &str) -> Parser<'_> {
    Parser::new_ext(markdown, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH)
}

pub fn sections(markdown: &str) -> Vec<Section> {
    let mut sections = Vec::new();
    let mut is_in_heading = false;
    for event in parse(markdown) {
        match event {
            Event::Start(Tag::Heading { level, .. }) => {
                sections.push(Section { level, heading: String::new(), anchor: String::new(), text: String::new() });
                is_in_heading = true;
            }
            Event::End(TagEnd::Heading(_)) => is_in_heading = false,
            other => match sections.last_mut() {
                Some(section) if is_in_heading => section.heading.push_str(plain_text(&other)),
                Some(section) => section.text.push_str(plain_text(&other)),
                None => {}
            },
        }
    }
    let mut taken = BTreeSet::new();
    for section in &mut sections {
        section.anchor = free_anchor(&section.heading, &taken);
        taken.insert(section.anchor.clone());
    }
    sections
}

/// The first section, if its heading is the page's title.
pub fn title(sections: &[Section]) -> Option<&Section> {
    sections.first().filter(|section| section.level == HeadingLevel::H1)
}

fn plain_text<'a>(event: &'a Event<'_>) -> &'a str {
    match event {
        Event::Text(text) | Event::Code(text) | Event::Html(text) | Event::InlineHtml(text) => text,
        Event::SoftBreak | Event::HardBreak | Event::End(TagEnd::Paragraph | TagEnd::Item) => " ",
        Event::End(TagEnd::TableCell) => " · ",
        _ => "",
    }
}

fn free_anchor(heading: &str, taken: &BTreeSet<String>) -> String {
    let is_kept = |letter: char| letter.is_alphanumeric() || matches!(letter, ' ' | '-' | '_');
    let plain = heading.to_lowercase().replace(|letter| !is_kept(letter), "").replace(' ', "-");
    let mut anchor = plain.clone();
    let mut repeats = 0;
    while taken.contains(&anchor) {
        repeats += 1;
        anchor = format!("{plain}-{repeats}");
    }
    anchor
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn anchors_are_githubs() {
        for (markdown, anchors) in [
            ("# CMAK's API", &["cmaks-api"][..]),
            ("## Can it be *stopped* now?", &["can-it-be-stopped-now"]),
            ("## `cmak.poll_lag` & [more](a.md)", &["cmakpoll_lag--more"]),
            ("## Größe 0.8", &["größe-08"]),
            ("# API\n## API\n## API 1\n## API", &["api", "api-1", "api-1-1", "api-2"]),
            ("```\n# a comment\n```", &[]),
        ] {
            let found: Vec<_> = sections(markdown).into_iter().map(|section| section.anchor).collect();
            assert_eq!(found, anchors, "{markdown}");
        }
    }

    #[test]
    fn a_section_has_the_text_up_to_the_next_heading() {
        let sections = sections("# One\n\nA *first*\nline.\n\n### Two\n\n| a | `b` |\n|---|---|\n");
        let texts: Vec<_> = sections.iter().map(|section| (section.heading.as_str(), section.text.as_str())).collect();
        assert_eq!(texts, [("One", "A first line. "), ("Two", "a · b · ")]);
    }
}
