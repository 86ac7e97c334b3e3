//! JSON Lines, a list of records, or a list inside an envelope.

use std::{
    cell::Cell,
    io::{BufRead, BufReader, Read},
};

use serde_json::Value;
use struson::reader::{JsonReader, JsonStreamReader, ReaderSettings, ValueType};

use super::{Event, Outcome, Source, Text};

const DEEPEST: u32 = 32;

fn explain(error: impl std::fmt::Display) -> String {
    format!("it cannot be read as JSON: {:.300}", error.to_string())
}

impl Source<'_> {
    pub(super) fn json(&mut self, text: Text<impl Read>, named_lines: bool) -> Outcome {
        let first_line = text
            .head
            .trim_start()
            .lines()
            .next()
            .unwrap_or_default()
            .trim();
        let first = serde_json::Deserializer::from_str(&text.head)
            .into_iter::<Value>()
            .next()
            .and_then(Result::ok);
        let starts_with_record = first.as_ref().is_some_and(|first| self.is_record(first));
        let is_laid_out = first_line == "{" || first_line.starts_with('[');
        if !is_laid_out && (named_lines || starts_with_record && first_line.ends_with('}')) {
            return self.lines(text);
        }
        (self.sink)(Event::Records { unit: "record" })?;
        let settings = ReaderSettings {
            allow_multiple_top_level: true,
            max_nesting_depth: Some(DEEPEST),
            ..ReaderSettings::default()
        };
        let (mut reader, mut count) = (JsonStreamReader::new_custom(text.all, settings), 0);
        let is_list = reader.peek().map_err(explain)? == ValueType::Array;
        loop {
            if starts_with_record {
                count += 1;
                self.record(count, reader.deserialize_next().map_err(explain)?)?;
                text.used.set(0);
            } else {
                self.descend(&mut reader, is_list, &mut count, &text.used)?;
            }
            if !reader.has_next().map_err(explain)? {
                break;
            }
        }
        if count == 0 && !is_list {
            return Err(
                "it holds no list of records with keys such as id, category, name and region; use --mapping".into()
            );
        }
        Ok(())
    }

    /// An envelope may have a `region` or a `name` of its own, but a record has more.
    fn is_record(&self, value: &Value) -> bool {
        let Some(record) = value.as_object() else {
            return false;
        };
        let wraps = |(key, value): (&String, &Value)| {
            value[0].is_object() && self.mappings.known([key.as_str()]) == 0
        };
        self.names_in(value) >= 3 && !record.iter().any(wraps)
    }

    fn names_in(&self, value: &Value) -> usize {
        self.mappings.known(
            value
                .as_object()
                .into_iter()
                .flat_map(|record| record.keys().map(String::as_str)),
        )
    }

    /// Reads every list that begins with a record, or this one whatever it begins with if `is_wanted`.
    fn descend(
        &mut self,
        reader: &mut impl JsonReader,
        mut is_wanted: bool,
        count: &mut u32,
        used: &Cell<usize>,
    ) -> Outcome {
        match reader.peek().map_err(explain)? {
            ValueType::Object => {
                reader.begin_object().map_err(explain)?;
                while reader.has_next().map_err(explain)? {
                    reader.skip_name().map_err(explain)?;
                    self.descend(reader, false, count, used)?;
                }
                reader.end_object().map_err(explain)
            }
            ValueType::Array => {
                reader.begin_array().map_err(explain)?;
                // Held back until the list proves to be one of records, so that a bad first record is not lost.
                let mut before = Vec::new();
                while reader.has_next().map_err(explain)? {
                    let value: Value = reader.deserialize_next().map_err(explain)?;
                    is_wanted = is_wanted || self.names_in(&value) >= 3;
                    before.push(value);
                    if is_wanted {
                        used.set(0);
                        for value in before.drain(..) {
                            *count += 1;
                            self.record(*count, value)?;
                        }
                    }
                }
                if before.iter().any(Value::is_object) {
                    (self.sink)(Event::Note(
                        "a list of objects with other keys was not read".into(),
                    ))?;
                }
                reader.end_array().map_err(explain)
            }
            _ => reader.skip_value().map_err(explain),
        }
    }

    fn lines(&mut self, text: Text<impl Read>) -> Outcome {
        (self.sink)(Event::Records { unit: "line" })?;
        for (number, line) in (1..).zip(BufReader::new(text.all).lines()) {
            let line = line.map_err(|error| format!("line {number}: {error}"))?;
            text.used.set(0);
            match line.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}') {
                "" => {}
                json => match serde_json::from_str(json) {
                    Ok(value) => self.record(number, value)?,
                    Err(error) => {
                        let cause = error
                            .to_string()
                            .replace(" at line 1 column ", " at character ");
                        self.unreadable(
                            number,
                            line.into(),
                            format!("it is not one JSON object on one line: {cause}"),
                        )?;
                    }
                },
            }
        }
        Ok(())
    }

    fn record(&mut self, number: u32, value: Value) -> Outcome {
        let Value::Object(record) = value else {
            return self.unreadable(number, value, "it is not a JSON object".into());
        };
        let (keys, cells) = record.into_iter().unzip();
        (self.sink)(Event::Row {
            number,
            keys: Some(keys),
            cells,
            fault: None,
        })
    }

    fn unreadable(&mut self, number: u32, value: Value, why: String) -> Outcome {
        (self.sink)(Event::Row {
            number,
            keys: Some(vec!["text".into()]),
            cells: vec![value],
            fault: Some(why),
        })
    }
}
