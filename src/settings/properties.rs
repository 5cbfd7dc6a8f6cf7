//! Java properties files.

use java_properties::{LineContent, PropertiesIter};

pub struct Entry {
    pub key: String,
    pub value: String,
    pub line: usize,
}

#[derive(Debug, thiserror::Error)]
#[error("a \\u escape is malformed; write \\\\ for a backslash")]
pub struct PropertiesError {
    pub line: usize,
}

/// Gives the entries in the order of the file, repeated keys included.
pub fn parse(text: &str) -> Result<Vec<Entry>, PropertiesError> {
    // The byte order mark makes the crate read UTF-8 instead of Latin-1.
    let marked = format!("\u{feff}{text}\n\n");
    let lines: Vec<_> = text.lines().collect();
    let mut entries = Vec::new();
    for item in PropertiesIter::new(marked.as_bytes()) {
        match item {
            Ok(item) => {
                let line = item.line_number();
                if let LineContent::KVPair(key, value) = item.consume_content() {
                    entries.push(Entry { key, value, line });
                }
            }
            Err(error) => {
                // Unlike Java, the crate looks for escapes in comments, where a Windows path may stand.
                let line = error.line_number().unwrap_or(1).max(1);
                if !lines.get(line - 1).is_some_and(|text| text.trim_start().starts_with(['#', '!'])) {
                    return Err(PropertiesError { line });
                }
            }
        }
    }
    Ok(entries)
}
