//! JSON Lines, a list of records, or a list inside an envelope.

use std::io::{BufRead, BufReader, Read};

use serde_json::Value;
use struson::reader::{JsonReader, JsonStreamReader, ReaderSettings, ValueType};

use super::{
    Event, Outcome, Source,
    text::{Ration, Text},
};
use crate::catalog::import::mapping::Mappings;

/// How far objects and lists may be nested. It also bounds the recursion of [`Document`].
const DEEPEST: u32 = 32;
/// An envelope may have a `region` or a `name` of its own, but a record has this many known keys.
const FEWEST_RECORD_KEYS: usize = 3;

/// What the file's extension says.
#[derive(Clone, Copy, PartialEq)]
pub enum Named {
    JsonLines,
    Otherwise,
}

/// How the records are arranged in a file.
enum Shape {
    /// One on each line, so a line that is not JSON spoils only itself.
    Lines,
    /// One after another, laid out in any way.
    Sequence,
    /// In a list, or in lists somewhere inside an envelope.
    Lists,
}

/// Emits every record of the file.
pub fn read(source: &mut Source, text: Text<impl Read>, named: Named) -> Outcome {
    match shape(source.mappings, &text.head, named) {
        Shape::Lines => read_lines(source, text),
        Shape::Sequence => Document::begin(source, text)?.read_sequence(),
        Shape::Lists => Document::begin(source, text)?.read_lists(),
    }
}

fn shape(mappings: &Mappings, head: &str, named: Named) -> Shape {
    let first_line = head.trim_start().lines().next().unwrap_or_default().trim();
    let mut values = serde_json::Deserializer::from_str(head).into_iter::<Value>();
    let starts_with_record = match values.next() {
        Some(Ok(first)) => is_record(mappings, &first),
        _ => false,
    };

    let cannot_be_lines = first_line == "{" || first_line.starts_with('[');
    let looks_like_lines = starts_with_record && first_line.ends_with('}');
    if !cannot_be_lines && (named == Named::JsonLines || looks_like_lines) {
        Shape::Lines
    } else if starts_with_record {
        Shape::Sequence
    } else {
        Shape::Lists
    }
}

/// Whether a value at the top of a file is a record, and not an envelope around records.
fn is_record(mappings: &Mappings, value: &Value) -> bool {
    let Some(members) = value.as_object() else {
        return false;
    };
    // A product has a list of objects too, but under a known key: `skus`.
    let wraps_records = members.iter().any(|(key, member)| {
        let is_list_of_objects = member[0].is_object();
        is_list_of_objects && mappings.known([key.as_str()]) == 0
    });
    has_record_keys(mappings, value) && !wraps_records
}

fn has_record_keys(mappings: &Mappings, value: &Value) -> bool {
    let Some(members) = value.as_object() else {
        return false;
    };
    mappings.known(members.keys().map(String::as_str)) >= FEWEST_RECORD_KEYS
}

fn read_lines(source: &mut Source, text: Text<impl Read>) -> Outcome {
    source.emit(Event::Records { unit: "line" })?;
    for (number, line) in (1..).zip(BufReader::new(text.all).lines()) {
        let line = line.map_err(|error| format!("line {number}: {error}"))?;
        text.ration.renew();
        // Files that were joined end to end have a byte order mark where each began.
        let json = line.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        if json.is_empty() {
            continue;
        }
        let row = match serde_json::from_str(json) {
            Ok(value) => row(number, value),
            Err(error) => unreadable(number, line.into(), explain_line(&error)),
        };
        source.emit(row)?;
    }
    Ok(())
}

/// A file that is parsed as a stream, with one record in memory at a time.
struct Document<'s, 'a, R: Read> {
    source: &'s mut Source<'a>,
    reader: JsonStreamReader<R>,
    ration: Ration,
    records_read: u32,
}

/// What is known of a list's items.
#[derive(Clone, Copy, PartialEq)]
enum Items {
    Records,
    Unknown,
}

impl<'s, 'a, R: Read> Document<'s, 'a, R> {
    fn begin(source: &'s mut Source<'a>, text: Text<R>) -> Outcome<Self> {
        source.emit(Event::Records { unit: "record" })?;
        let settings = ReaderSettings {
            allow_multiple_top_level: true,
            max_nesting_depth: Some(DEEPEST),
            ..ReaderSettings::default()
        };
        Ok(Self {
            source,
            reader: JsonStreamReader::new_custom(text.all, settings),
            ration: text.ration,
            records_read: 0,
        })
    }

    fn read_sequence(&mut self) -> Outcome {
        loop {
            let value = self.next_value()?;
            self.ration.renew();
            self.emit(value)?;
            if !self.has_next()? {
                return Ok(());
            }
        }
    }

    fn read_lists(&mut self) -> Outcome {
        // A file that is a list is one of records whatever it holds, and may be empty.
        let items = match self.reader.peek().map_err(explain)? {
            ValueType::Array => Items::Records,
            _ => Items::Unknown,
        };
        self.search(items)?;
        while self.has_next()? {
            self.search(items)?;
        }
        if self.records_read == 0 && items == Items::Unknown {
            let why = "it holds no list of records with keys such as id, category, name and \
                       region; use --mapping";
            return Err(why.into());
        }
        Ok(())
    }

    /// Reads the next value, and every list of records in it. `items` applies if it is a list.
    fn search(&mut self, items: Items) -> Outcome {
        match self.reader.peek().map_err(explain)? {
            ValueType::Object => self.search_members(),
            ValueType::Array => self.read_list(items),
            _ => self.reader.skip_value().map_err(explain),
        }
    }

    fn search_members(&mut self) -> Outcome {
        self.reader.begin_object().map_err(explain)?;
        while self.has_next()? {
            self.reader.skip_name().map_err(explain)?;
            self.search(Items::Unknown)?;
        }
        self.reader.end_object().map_err(explain)
    }

    fn read_list(&mut self, mut items: Items) -> Outcome {
        self.reader.begin_array().map_err(explain)?;
        // Items wait here until the list proves to be one of records, so that a bad first record
        // is not lost. The ration is not renewed meanwhile, which bounds what waits.
        let mut waiting = Vec::new();
        while self.has_next()? {
            let value = self.next_value()?;
            if items == Items::Unknown && has_record_keys(self.source.mappings, &value) {
                items = Items::Records;
            }
            waiting.push(value);
            if items == Items::Records {
                self.ration.renew();
                for value in waiting.drain(..) {
                    self.emit(value)?;
                }
            }
        }
        if waiting.iter().any(Value::is_object) {
            let note = "a list of objects with other keys was not read";
            self.source.emit(Event::Note(note.into()))?;
        }
        self.reader.end_array().map_err(explain)
    }

    fn has_next(&mut self) -> Outcome<bool> {
        self.reader.has_next().map_err(explain)
    }

    fn next_value(&mut self) -> Outcome<Value> {
        self.reader.deserialize_next().map_err(explain)
    }

    fn emit(&mut self, value: Value) -> Outcome {
        self.records_read += 1;
        self.source.emit(row(self.records_read, value))
    }
}

fn row(number: u32, value: Value) -> Event {
    let Value::Object(record) = value else {
        return unreadable(number, value, "it is not a JSON object".into());
    };
    let (keys, cells) = record.into_iter().unzip();
    Event::Row {
        number,
        keys: Some(keys),
        cells,
        fault: None,
    }
}

/// A bad row whose one cell keeps what stood there, for the file of rejected rows.
fn unreadable(number: u32, value: Value, why: String) -> Event {
    Event::Row {
        number,
        keys: Some(vec!["text".into()]),
        cells: vec![value],
        fault: Some(why),
    }
}

/// The parser's words are cut short, since they may quote keys of any length.
fn explain(error: impl std::fmt::Display) -> String {
    format!("it cannot be read as JSON: {:.300}", error.to_string())
}

/// The parser saw the line alone, so its "line 1" would mislead.
fn explain_line(error: &serde_json::Error) -> String {
    let cause = error
        .to_string()
        .replace(" at line 1 column ", " at character ");
    format!("it is not one JSON object on one line: {cause}")
}
