//! JSON laid out as Jackson lays it out, since scripts pick CMAK's replies apart with grep.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};

pub fn to_vec(value: &impl Serialize) -> serde_json::Result<Vec<u8>> {
    let mut serializer = Serializer::with_formatter(Vec::new(), Jackson::default());
    value.serialize(&mut serializer)?;
    Ok(serializer.into_inner())
}

/// Each field has a line of its own, while arrays stay on one line and add no depth.
#[derive(Default)]
struct Jackson {
    depth: usize,
    has_fields: bool,
}

impl Jackson {
    fn new_line<W: Write + ?Sized>(&self, writer: &mut W) -> io::Result<()> {
        writer.write_all(b"\n")?;
        (0..self.depth).try_for_each(|_| writer.write_all(b"  "))
    }
}

impl Formatter for Jackson {
    fn begin_array_value<W: Write + ?Sized>(&mut self, writer: &mut W, first: bool) -> io::Result<()> {
        writer.write_all(if first { b" " } else { b", " })
    }

    fn end_array<W: Write + ?Sized>(&mut self, writer: &mut W) -> io::Result<()> {
        writer.write_all(b" ]")
    }

    fn begin_object<W: Write + ?Sized>(&mut self, writer: &mut W) -> io::Result<()> {
        (self.depth, self.has_fields) = (self.depth + 1, false);
        writer.write_all(b"{")
    }

    fn begin_object_key<W: Write + ?Sized>(&mut self, writer: &mut W, first: bool) -> io::Result<()> {
        writer.write_all(if first { b"" } else { b"," })?;
        self.new_line(writer)
    }

    fn begin_object_value<W: Write + ?Sized>(&mut self, writer: &mut W) -> io::Result<()> {
        writer.write_all(b" : ")
    }

    fn end_object_value<W: Write + ?Sized>(&mut self, _: &mut W) -> io::Result<()> {
        self.has_fields = true;
        Ok(())
    }

    fn end_object<W: Write + ?Sized>(&mut self, writer: &mut W) -> io::Result<()> {
        self.depth -= 1;
        if self.has_fields { self.new_line(writer) } else { writer.write_all(b" ") }?;
        writer.write_all(b"}")
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn layouts() {
        for (value, expected) in [
            (json!([]), "[ ]"),
            (json!([{}, {}]), "[ { }, { } ]"),
            (json!([["a", 1], [0.0]]), r#"[ [ "a", 1 ], [ 0.0 ] ]"#),
            (json!({"a": {}, "b": null}), "{\n  \"a\" : { },\n  \"b\" : null\n}"),
            (json!({"a": [{"b": 1}, {"b": {}}]}), "{\n  \"a\" : [ {\n    \"b\" : 1\n  }, {\n    \"b\" : { }\n  } ]\n}"),
        ] {
            assert_eq!(String::from_utf8(to_vec(&value).unwrap()).unwrap(), expected);
        }
    }
}
