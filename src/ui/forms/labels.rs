//! Names each wrong field at the top of a page by the label that the field is drawn with further down.
//!
//! Templates escape all text, so the markup that is looked for here can only be that of `parts/fields.html`.

const SUMMARY_START: &str = r#"<span data-error-of=""#;

/// An error of a field that the page does not draw, as one that only scripts send, ends with the field's name.
pub fn label_errors(html: String) -> String {
    if !html.contains(SUMMARY_START) {
        return html;
    }
    let mut labelled = String::with_capacity(html.len());
    let mut rest = html.as_str();
    while let Some((before, name, message, after)) = next_summary(rest) {
        labelled.push_str(before);
        labelled.push_str(&match label_of(&html, name) {
            Some(label) => format!(r##"<a href="#{name}-error">{label}</a>: {message}"##),
            None => without_label(name, message),
        });
        rest = after;
    }
    labelled + rest
}

pub(super) fn without_label(name: &str, message: &str) -> String {
    format!("{message} (field {name})")
}

fn next_summary(html: &str) -> Option<(&str, &str, &str, &str)> {
    let (before, rest) = html.split_once(SUMMARY_START)?;
    let (name, rest) = rest.split_once(r#"">"#)?;
    let (message, after) = rest.split_once("</span>")?;
    Some((before, name, message, after))
}

fn label_of<'a>(html: &'a str, name: &str) -> Option<&'a str> {
    let (_, rest) = html.split_once(&format!(r#" id="{name}-error" data-label=""#))?;
    rest.split_once('"').map(|(label, _)| label)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_drawn_field_is_named_by_its_label_and_any_other_after_the_cause() {
        let at_field = r#"<span class="error" id="a[0]-error" data-label="Key">Too long.</span>"#;
        let top = r#"<span data-error-of="a[0]">Too long</span>, <span data-error-of="b">Wrong</span>"#;
        let expected = format!(r##"<a href="#a[0]-error">Key</a>: Too long, Wrong (field b){at_field}"##);
        assert_eq!(label_errors(format!("{top}{at_field}")), expected);
    }
}
