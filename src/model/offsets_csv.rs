//! Offsets in the CSV of `kafka-consumer-groups`: `topic,partition,offset`, with or without a group column before them.

use std::collections::BTreeMap;

use csv::{ReaderBuilder, StringRecord, Writer};

use super::{PartitionId, Positions};

const MAX_BYTES: usize = 16 << 20;
const MAX_ROWS: usize = 200_000;
/// How much of a wrong cell an error repeats.
const QUOTED_CHARS: usize = 60;

/// One group's rows of a file.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct OffsetsFile {
    /// Each partition's offset, and the line that gave it.
    pub rows: BTreeMap<PartitionId, (i64, usize)>,
    /// How many rows were for other groups.
    pub of_other_groups: usize,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum CsvError {
    #[error("The file is over the limit of {} MiB or {MAX_ROWS} rows.", MAX_BYTES >> 20)]
    TooLarge,
    #[error("The file is not UTF-8 text. If it is UTF-16 or a workbook, save it as CSV in UTF-8.")]
    NotText,
    #[error("The file holds no offsets.")]
    Empty,
    #[error(
        "No row is for the group {wanted:?}; the first is for {found:?}. To copy offsets, leave out the group column."
    )]
    OtherGroup { wanted: String, found: String },
    #[error("Line {0}: {1}.")]
    Line(usize, String),
}

/// Which cell holds what.
struct Columns {
    group: Option<usize>,
    topic: usize,
    partition: usize,
    offset: usize,
    count: usize,
}

impl OffsetsFile {
    pub fn parse(text: &str, group: &str) -> Result<Self, CsvError> {
        let records = records(text)?;
        let (line, first) = records.first().ok_or(CsvError::Empty)?;
        let (columns, rows) = match Columns::named_by(first) {
            Some(columns) => (columns, &records[1..]),
            None => (Columns::of_kafka(first).map_err(|reason| CsvError::Line(*line, reason))?, &records[..]),
        };
        let owner = |record: &StringRecord| columns.group.map(|index| record.get(index).unwrap_or("").to_owned());
        // Spaces may be part of an id, so they count as padding only if no row names the group exactly.
        let exact = rows.iter().any(|(_, record)| owner(record).as_deref() == Some(group));

        let mut file = Self::default();
        for (line, record) in rows {
            let (id, offset) = columns.read(record).map_err(|reason| CsvError::Line(*line, reason))?;
            if owner(record).is_some_and(|owner| if exact { owner != group } else { owner.trim() != group }) {
                file.of_other_groups += 1;
                continue;
            }
            let &mut (earlier, earlier_line) = file.rows.entry(id.clone()).or_insert((offset, *line));
            if earlier != offset {
                return Err(CsvError::Line(
                    *line,
                    format!("{id} already has the offset {earlier} on line {earlier_line}"),
                ));
            }
        }
        match rows.first() {
            None => Err(CsvError::Empty),
            Some((_, record)) if file.rows.is_empty() => {
                Err(CsvError::OtherGroup { wanted: group.to_owned(), found: short(&owner(record).unwrap_or_default()) })
            }
            Some(_) => Ok(file),
        }
    }
}

/// Writes no header, since Kafka's tool reads none. `group` adds the group column.
pub fn offsets_csv(group: Option<&str>, commits: &Positions) -> Result<Vec<u8>, csv::Error> {
    let mut writer = Writer::from_writer(Vec::new());
    for (id, offset) in commits {
        writer.write_record(group.into_iter().chain([&*id.topic, &id.partition.to_string(), &offset.to_string()]))?;
    }
    writer.into_inner().map_err(|error| error.into_error().into())
}

/// The rows that are not blank, each with its line and without the empty cells at its end.
fn records(text: &str) -> Result<Vec<(usize, StringRecord)>, CsvError> {
    if text.len() > MAX_BYTES {
        return Err(CsvError::TooLarge);
    }
    if text.contains('\0') {
        return Err(CsvError::NotText);
    }
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    // The last cell of a row is a number or a heading, so the separator nearest the end is the file's own.
    let first = text.lines().find(|line| line.contains(char::is_alphanumeric)).unwrap_or("");
    let separator = first.trim_end().bytes().rfind(|byte| b",;\t".contains(byte)).unwrap_or(b',');
    let reader =
        ReaderBuilder::new().has_headers(false).flexible(true).delimiter(separator).from_reader(text.as_bytes());

    let (mut records, mut line, mut counted) = (Vec::new(), 1, 0);
    for record in reader.into_records() {
        let mut record = record.map_err(|error| CsvError::Line(line, error.to_string()))?;
        // The reader places a record at the blank lines before it.
        let from = record.position().and_then(|position| usize::try_from(position.byte()).ok()).unwrap_or(counted);
        let from = from + text.bytes().skip(from).take_while(|&byte| byte == b'\n').count();
        line += text.bytes().take(from).skip(counted).filter(|&byte| byte == b'\n').count();
        counted = from;
        record.truncate(record.len() - record.iter().rev().take_while(|cell| cell.trim().is_empty()).count());
        if !record.is_empty() {
            records.push((line, record));
        }
        if records.len() > MAX_ROWS {
            return Err(CsvError::TooLarge);
        }
    }
    Ok(records)
}

impl Columns {
    fn named_by(header: &StringRecord) -> Option<Self> {
        let find = |name: &str| header.iter().position(|cell| bare(cell).eq_ignore_ascii_case(name));
        let (topic, partition, offset) = (find("topic")?, find("partition")?, find("offset")?);
        Some(Self { group: find("group"), topic, partition, offset, count: header.len() })
    }

    fn of_kafka(first: &StringRecord) -> Result<Self, String> {
        match first.len() {
            3 => Ok(Self { group: None, topic: 0, partition: 1, offset: 2, count: 3 }),
            4 => Ok(Self { group: Some(0), topic: 1, partition: 2, offset: 3, count: 4 }),
            _ => Err("expected topic,partition,offset or group,topic,partition,offset".to_owned()),
        }
    }

    fn read(&self, record: &StringRecord) -> Result<(PartitionId, i64), String> {
        let needed = self.topic.max(self.partition).max(self.offset) + 1;
        if !(needed..=self.count).contains(&record.len()) {
            return Err(format!("expected {} cells, as in the first row, but found {}", self.count, record.len()));
        }
        let cell = |index| bare(record.get(index).unwrap_or(""));
        let wrong =
            |what: &str, index| format!("the {what} must be a whole number, 0 or more, not {:?}", short(cell(index)));
        let partition = cell(self.partition).parse().ok().filter(|&partition: &i32| partition >= 0);
        let offset = cell(self.offset).parse().ok().filter(|&offset: &i64| offset >= 0);
        let id = PartitionId::new(cell(self.topic), partition.ok_or_else(|| wrong("partition", self.partition))?);
        Ok((id, offset.ok_or_else(|| wrong("offset", self.offset))?))
    }
}

/// A quote that follows a space is left in the cell by the reader, and is no part of a topic's name or a number.
fn bare(cell: &str) -> &str {
    let cell = cell.trim();
    cell.strip_prefix('"').and_then(|cell| cell.strip_suffix('"')).unwrap_or(cell)
}

fn short(text: &str) -> String {
    text.chars().take(QUOTED_CHARS).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::fixtures::seeded;

    fn offsets(text: &str, group: &str) -> Result<Positions, CsvError> {
        Ok(OffsetsFile::parse(text, group)?.rows.into_iter().map(|(id, (offset, _))| (id, offset)).collect())
    }

    #[test]
    fn files_as_people_save_them_read_like_clean_ones() {
        let expected = Positions::from([(PartitionId::new("a", 0), 5), (PartitionId::new("b", 1), i64::MAX)]);
        for text in [
            "a,0,5\nb,1,MAX\n\n",
            "\u{feff}\"a\",0,5\r\n\r\n b , 1 , \"MAX\" ",
            "a;0;5;;\r;;;;\rb;1;MAX;;\r",
            "Offset\tTopic\tPartition\n5\ta\t0\nMAX\tb\t1\n",
            "g,a,0,5\nother,a,0,6\n g,a,0,7\n\"g\",b,1,MAX\ng,a,0,5",
        ] {
            assert_eq!(offsets(&text.replace("MAX", &i64::MAX.to_string()), "g").as_ref(), Ok(&expected), "{text:?}");
        }
    }

    #[test]
    fn errors_name_the_line() {
        for (text, expected) in [
            (" \n", "The file holds no offsets."),
            ("topic,partition,offset\n", "The file holds no offsets."),
            ("\n\nMy offsets\na,0,5", "Line 3: expected topic,partition,offset or"),
            (
                "a,0,5\r\n\r\n\r\na,1,1.2E+07\r\n",
                "Line 4: the offset must be a whole number, 0 or more, not \"1.2E+07\".",
            ),
            ("a,-1,5", "Line 1: the partition must be"),
            ("a,0,5\na,1,1,000", "Line 2: expected 3 cells, as in the first row, but found 4."),
            ("a,0,5\na,1,", "Line 2: expected 3 cells"),
            ("a,0,5\n\na,0,6", "Line 3: a-0 already has the offset 5 on line 1."),
            ("other,a,0,5", "No row is for the group \"g\"; the first is for \"other\"."),
            ("a\0,\0", "The file is not UTF-8 text."),
            (&"a,0,5\n".repeat(MAX_ROWS + 1), "The file is over the limit of 16 MiB or 200000 rows."),
        ] {
            let error = offsets(text, "g").unwrap_err().to_string();
            assert!(error.starts_with(expected), "{error}");
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn an_export_reads_back(group in "[a-c ,;\t\"#%/é]{0,8}", with_group: bool, partition in 0..i32::MAX, offset in 0..i64::MAX) {
            let commits = Positions::from([(PartitionId::new("t.x", partition), offset)]);
            let text = String::from_utf8(offsets_csv(with_group.then_some(&*group), &commits).unwrap()).unwrap();
            prop_assert_eq!(offsets(&text, &group), Ok(commits));
        }

        #[test]
        fn any_text_gives_offsets_or_an_error(text in "[a1é,;\"\r\n \u{feff}-]{0,40}") {
            prop_assert!(offsets(&text, "a").map_or(true, |offsets| !offsets.is_empty()));
        }
    }
}
