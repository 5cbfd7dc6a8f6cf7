//! Markdown as HTML that fits the console: no markup from the text, no inline style, and no link that leads nowhere.

use std::vec;

use pulldown_cmark::{Alignment, CowStr, Event, HeadingLevel, LinkType, Tag, TagEnd, html};

use super::outline::{self, Section};

/// What scrolls sideways must be within reach of the keyboard.
const TABLE_START: &str = r#"<div class="scroll" tabindex="0" role="group" aria-label="Table">"#;
const CODE_START: &str = r#"<div class="scroll listing" tabindex="0" role="group" aria-label="Code">"#;
const EXTERNAL: [&str; 3] = ["https://", "http://", "mailto:"];

/// Draws all but the title, which the page shows in its own heading. `url_of` gives the URL of a relative link or
/// picture; without one, only its text is shown.
pub fn to_html(markdown: &str, url_of: &dyn Fn(&str) -> Option<String>) -> String {
    let mut sections = outline::sections(markdown);
    let mut events: Vec<_> = outline::parse(markdown).collect();
    if outline::title(&sections).is_some()
        && let Some(start) = events.iter().position(|event| matches!(event, Event::Start(Tag::Heading { .. })))
        && let Some(end) = events.iter().position(|event| matches!(event, Event::End(TagEnd::Heading(_))))
    {
        sections.remove(0);
        events.drain(start..=end);
    }
    let mut rewriter = Rewriter {
        url_of,
        sections: sections.into_iter(),
        alignments: Vec::new(),
        column: 0,
        is_in_table_head: false,
        open_links: Vec::new(),
    };
    let mut html = String::new();
    html::push_html(&mut html, events.into_iter().flat_map(|event| rewriter.rewrite(event)));
    html
}

struct Rewriter<'a> {
    url_of: &'a dyn Fn(&str) -> Option<String>,
    /// Those whose headings are still to come.
    sections: vec::IntoIter<Section>,
    alignments: Vec<Alignment>,
    column: usize,
    is_in_table_head: bool,
    /// For each link or picture that has begun, what was opened in its place and so has to be closed.
    open_links: Vec<Vec<TagEnd>>,
}

impl Rewriter<'_> {
    fn rewrite<'text>(&mut self, event: Event<'text>) -> Vec<Event<'text>> {
        match event {
            Event::Html(text) | Event::InlineHtml(text) => vec![Event::Text(text)],
            Event::Start(Tag::HtmlBlock) => vec![Event::Start(Tag::Paragraph)],
            Event::End(TagEnd::HtmlBlock) => vec![Event::End(TagEnd::Paragraph)],

            Event::Start(Tag::Heading { level, classes, attrs, .. }) => {
                let id = self.sections.next().map(|section| CowStr::from(section.anchor));
                vec![Event::Start(Tag::Heading { level: below_title(level), id, classes, attrs })]
            }
            Event::End(TagEnd::Heading(level)) => vec![Event::End(TagEnd::Heading(below_title(level)))],

            Event::Start(Tag::CodeBlock(_)) => vec![markup(CODE_START), event],
            Event::End(TagEnd::CodeBlock | TagEnd::Table) => vec![event, markup("</div>")],
            Event::Start(Tag::Table(alignments)) => {
                self.alignments = alignments;
                vec![markup(TABLE_START), Event::Start(Tag::Table(Vec::new()))]
            }
            Event::Start(Tag::TableHead | Tag::TableRow) => {
                self.is_in_table_head = matches!(event, Event::Start(Tag::TableHead));
                self.column = 0;
                vec![event]
            }
            Event::Start(Tag::TableCell) => vec![markup(self.next_cell())],

            Event::Start(Tag::Link { link_type, dest_url, .. }) => {
                let tags = self.link(link_type, &dest_url);
                self.open(tags)
            }
            Event::Start(Tag::Image { dest_url, .. }) => {
                let tags = self.picture(&dest_url);
                self.open(tags)
            }
            Event::End(TagEnd::Link | TagEnd::Image) => {
                self.open_links.pop().unwrap_or_default().into_iter().map(Event::End).collect()
            }
            other => vec![other],
        }
    }

    /// The crate would align a cell by an inline style, which the content security policy forbids.
    fn next_cell(&mut self) -> &'static str {
        let is_right_aligned = self.alignments.get(self.column) == Some(&Alignment::Right);
        self.column += 1;
        match (self.is_in_table_head, is_right_aligned) {
            (true, true) => r#"<th scope="col" class="n">"#,
            (true, false) => r#"<th scope="col">"#,
            (false, true) => r#"<td class="n">"#,
            (false, false) => "<td>",
        }
    }

    fn link<'text>(&self, link_type: LinkType, target: &str) -> Vec<Tag<'text>> {
        let url = if link_type == LinkType::Email {
            Some(format!("mailto:{target}"))
        } else if target.starts_with('#') || EXTERNAL.iter().any(|scheme| target.starts_with(scheme)) {
            Some(target.to_owned())
        } else {
            (self.url_of)(target)
        };
        url.map(link_to).into_iter().collect()
    }

    /// A picture links to its full size, unless it is in a link already.
    fn picture<'text>(&self, target: &str) -> Vec<Tag<'text>> {
        let Some(url) = (self.url_of)(target) else { return Vec::new() };
        let link = self.open_links.is_empty().then(|| link_to(url.clone()));
        let picture = Tag::Image { link_type: LinkType::Inline, dest_url: url.into(), title: "".into(), id: "".into() };
        link.into_iter().chain([picture]).collect()
    }

    fn open<'text>(&mut self, tags: Vec<Tag<'text>>) -> Vec<Event<'text>> {
        self.open_links.push(tags.iter().rev().map(Tag::to_end).collect());
        tags.into_iter().map(Event::Start).collect()
    }
}

fn link_to<'text>(url: String) -> Tag<'text> {
    Tag::Link { link_type: LinkType::Inline, dest_url: url.into(), title: "".into(), id: "".into() }
}

fn markup(html: &str) -> Event<'_> {
    Event::Html(html.into())
}

/// A page has one `h1`.
fn below_title(level: HeadingLevel) -> HeadingLevel {
    level.max(HeadingLevel::H2)
}

#[cfg(test)]
mod tests {
    use cmak_fuzz::Fuzzer;

    use super::*;

    fn draw(markdown: &str) -> String {
        let url_of = |link: &str| ["a.md", "a.png"].contains(&link).then(|| format!("/help/{link}"));
        to_html(markdown, &url_of).replace('\n', "")
    }

    #[test]
    fn text_stays_text_and_links_lead_somewhere() {
        for (markdown, html) in [
            ("# Title\n## Title\n# Next", r#"<h2 id="title-1">Title</h2><h2 id="next">Next</h2>"#),
            ("<script>a()</script>", "<p>&lt;script&gt;a()&lt;/script&gt;</p>"),
            ("a <b>c", "<p>a &lt;b&gt;c</p>"),
            ("[a](a.md) [b](b.md) [c](#c)", r##"<p><a href="/help/a.md">a</a> b <a href="#c">c</a></p>"##),
            ("[a](https://a.example) [b](javascript:b())", r#"<p><a href="https://a.example">a</a> b</p>"#),
            ("<a@b.example>", r#"<p><a href="mailto:a@b.example">a@b.example</a></p>"#),
            ("![a](a.png)", r#"<p><a href="/help/a.png"><img src="/help/a.png" alt="a" /></a></p>"#),
            ("[![a](a.png)](a.md)", r#"<p><a href="/help/a.md"><img src="/help/a.png" alt="a" /></a></p>"#),
            ("![a](https://a.example/a.png)", "<p>a</p>"),
        ] {
            assert_eq!(draw(markdown), html);
        }
    }

    #[test]
    fn tables_and_code_scroll_without_a_style() {
        let head = r#"<thead><tr><th scope="col">a</th><th scope="col" class="n">b</th></tr></thead>"#;
        let body = r#"<tbody><tr><td>c</td><td class="n">1</td></tr></tbody>"#;
        assert_eq!(draw("| a | b |\n|:-:|--:|\n| c | 1 |"), format!("{TABLE_START}<table>{head}{body}</table></div>"));
        assert_eq!(draw("```\na\n```"), format!("{CODE_START}<pre><code>a</code></pre></div>"));
    }

    #[test]
    fn fuzz_pages() {
        let page =
            "# A\n\n## B\n\n[c](a.md) ![d](a.png) <script>\n\n| e | f |\n|---|--:|\n| `g` | h |\n\n```sh\ni\n```\n";
        Fuzzer::new(&[page]).tokens(&["<script>", "<h1>", "](", "![", "\n# ", "|", "```"]).text(|markdown| {
            let html = draw(markdown);
            assert!(!html.contains("<script") && !html.contains("<h1"), "{html}");
            assert_eq!(html.matches("<a ").count(), html.matches("</a>").count(), "{html}");
            !html.is_empty()
        });
    }
}
