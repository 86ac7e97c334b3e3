//! Decodes the rows of a change, by the description of the table that the log gives before them.

use std::io;

use chrono::DateTime;
use encoding_rs::Encoding;
use mysql_common::{
    Value,
    binlog::{
        events::{OptionalMetaExtractor, OptionalMetadataField, TableMapEvent},
        value::BinlogValue,
    },
    collations::Collation,
    constants::ColumnType,
    io::ParseBuf,
};

use super::{
    columns::{Column, Columns},
    json,
};
use crate::feeds::Cell;

pub struct Layout {
    /// Its place among the wanted tables.
    pub table: usize,
    fields: Vec<Field>,
    /// How many cells a row has.
    width: usize,
}

/// What a column that a row leaves out stands for.
#[derive(Clone, Copy, PartialEq)]
pub enum Unlogged {
    Default,
    Unknown,
}

/// One column of the table.
struct Field {
    kind: ColumnType,
    metadata: Vec<u8>,
    is_unsigned: bool,
    charset: Charset,
    column: Column,
    /// The cells that it fills. A column that is not wanted has none.
    cells: Vec<usize>,
}

#[derive(Clone, Copy)]
enum Charset {
    Binary,
    Utf8,
    Other(&'static Encoding),
    Unknown,
}

pub fn types(map: &TableMapEvent) -> io::Result<Vec<ColumnType>> {
    let type_at = |index| match map.get_column_type(index as usize) {
        Ok(Some(kind)) => Ok(kind),
        _ => Err(io::Error::other(format!(
            "column {index} has an unknown type"
        ))),
    };
    (0..map.columns_count()).map(type_at).collect()
}

/// The log's own names, which it has only with `binlog_row_metadata = FULL`.
pub fn names(map: &TableMapEvent) -> io::Result<Option<Vec<String>>> {
    for field in map.iter_optional_meta() {
        if let OptionalMetadataField::ColumnName(names) = field? {
            let names = names.iter_names().map(|name| Ok(name?.name().into_owned()));
            return names.collect::<io::Result<_>>().map(Some);
        }
    }
    Ok(None)
}

impl Layout {
    /// `places` has the column of each cell.
    pub fn new(
        table: usize,
        map: &TableMapEvent,
        columns: &Columns,
        places: &[Option<usize>],
    ) -> io::Result<Self> {
        let extras = OptionalMetaExtractor::new(map.iter_optional_meta())?;
        // Each of these lists only the columns that it applies to.
        let mut signs = extras.iter_signedness();
        let mut collations = extras.iter_charset();

        let mut fields = Vec::new();
        for (index, (kind, column)) in types(map)?.into_iter().zip(columns.list()).enumerate() {
            let has_collation = kind.is_character_type() || kind == ColumnType::MYSQL_TYPE_VECTOR;
            let collation = has_collation.then(|| collations.next()).flatten();
            fields.push(Field {
                kind,
                metadata: map.get_column_metadata(index).unwrap_or_default().into(),
                is_unsigned: kind.is_numeric_type() && signs.next() == Some(true),
                charset: collation.transpose()?.map_or(Charset::Utf8, Charset::of),
                column: column.clone(),
                cells: (0..places.len())
                    .filter(|cell| places[*cell] == Some(index))
                    .collect(),
            });
        }
        Ok(Self {
            table,
            fields,
            width: places.len(),
        })
    }

    pub fn column_count(&self) -> usize {
        self.fields.len()
    }

    /// Moves past what stands before the new row in an update of parts of JSON values.
    pub fn skip_partial_marks(&self, data: &mut ParseBuf) -> io::Result<()> {
        const HAS_MARKS: u8 = 1;
        if data.checked_eat_u8() == Some(HAS_MARKS) {
            let is_json = |field: &&Field| field.kind == ColumnType::MYSQL_TYPE_JSON;
            let marks = self.fields.iter().filter(is_json).count();
            let _: &[u8] = data.parse(marks.div_ceil(8))?;
        }
        Ok(())
    }

    /// Takes one row off `data`. `is_logged` has a 1 for each column that the rows have.
    pub fn row<'a>(
        &'a self,
        is_logged: &[u8],
        unlogged: Unlogged,
        data: &mut ParseBuf<'a>,
    ) -> io::Result<Vec<Cell>> {
        let logged = is_logged.iter().filter(|flag| **flag == 1).count();
        let nulls: &[u8] = data.parse(logged.div_ceil(8))?;
        let mut is_null = (0..logged).map(|bit| nulls[bit / 8] >> (bit % 8) & 1 == 1);

        let mut cells = vec![Cell::Null; self.width];
        for (field, is_logged) in self.fields.iter().zip(is_logged) {
            let cell = match is_logged {
                0 if unlogged == Unlogged::Default && field.column.defaults_to_null => Cell::Null,
                0 => Cell::Unknown,
                _ if is_null.next() == Some(true) => Cell::Null,
                _ => field.read(data)?,
            };
            if let Some((first, others)) = field.cells.split_first() {
                for other in others {
                    cells[*other] = cell.clone();
                }
                cells[*first] = cell;
            }
        }
        Ok(cells)
    }
}

impl Field {
    fn read<'a>(&'a self, data: &mut ParseBuf<'a>) -> io::Result<Cell> {
        if self.kind == ColumnType::MYSQL_TYPE_JSON {
            let length = u32::from_le_bytes(data.parse(())?);
            let binary: &[u8] = data.parse(length as usize)?;
            if self.cells.is_empty() {
                return Ok(Cell::Null);
            }
            return Ok(json::text_of(binary).map_or(Cell::Unknown, Cell::of_text));
        }
        match data.parse((self.kind, &self.metadata[..], self.is_unsigned, false))? {
            BinlogValue::Value(value) if !self.cells.is_empty() => {
                Ok(self.cell(value).unwrap_or(Cell::Unknown))
            }
            _ => Ok(Cell::Null),
        }
    }

    fn cell(&self, value: Value) -> Option<Cell> {
        use ColumnType::*;
        let text = match (self.kind, value) {
            (MYSQL_TYPE_SET, _) => return None,
            // A lax SQL mode stores a value that is not among the labels as 0.
            (MYSQL_TYPE_ENUM, Value::Int(0)) => String::new(),
            (MYSQL_TYPE_ENUM, Value::Int(number)) => {
                self.column.labels.get(number as usize - 1)?.clone()
            }
            // The decoder does not carry the sign of these three bytes over.
            (MYSQL_TYPE_INT24, Value::Int(number)) if !self.is_unsigned => {
                (number << 40 >> 40).to_string()
            }
            (MYSQL_TYPE_TIMESTAMP2, Value::Bytes(unix)) => {
                let unix = String::from_utf8(unix).ok()?;
                let (seconds, micros) = unix.split_once('.').unwrap_or((&unix, "0"));
                let at = DateTime::from_timestamp(seconds.parse().ok()?, 0)?;
                self.with_fraction(at.naive_utc().to_string(), micros.parse().ok()?)
            }
            (MYSQL_TYPE_BIT | MYSQL_TYPE_GEOMETRY, Value::Bytes(bytes)) => {
                return Some(Cell::Bytes(bytes));
            }
            (_, Value::Bytes(bytes)) => return self.string(bytes),
            (MYSQL_TYPE_DATETIME2, Value::Date(year, month, day, hour, minute, second, micros)) => {
                let whole =
                    format!("{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}");
                self.with_fraction(whole, micros)
            }
            (_, other) => other.as_sql(true).trim_matches('\'').into(),
        };
        Some(Cell::Text(text))
    }

    /// With as many digits as the column has, which is how MySQL prints a time.
    fn with_fraction(&self, whole: String, micros: u32) -> String {
        match self.metadata[0] as usize {
            0 => whole,
            digits => format!("{whole}.{:.digits$}", format!("{micros:06}")),
        }
    }

    fn string(&self, mut bytes: Vec<u8>) -> Option<Cell> {
        match self.charset {
            Charset::Utf8 => Some(Cell::of_text(bytes)),
            Charset::Binary => {
                // The log leaves out the zeros that a BINARY(n) ends with.
                if self.kind == ColumnType::MYSQL_TYPE_STRING {
                    bytes.resize(self.metadata[1].into(), 0);
                }
                Some(Cell::Bytes(bytes))
            }
            Charset::Other(encoding) => {
                let text = encoding.decode_without_bom_handling_and_without_replacement(&bytes)?;
                Some(Cell::Text(text.into_owned()))
            }
            Charset::Unknown => None,
        }
    }
}

impl Charset {
    fn of(collation: u16) -> Self {
        let collation = Collation::resolve(collation.into());
        let label = match collation.charset() {
            "binary" => return Self::Binary,
            "utf8mb4" | "utf8mb3" | "utf8" | "ascii" => return Self::Utf8,
            "euckr" => "euc-kr",
            "cp932" => "sjis",
            "ujis" | "eucjpms" => "euc-jp",
            "ucs2" | "utf16" => "utf-16be",
            "utf16le" => "utf-16le",
            same => same,
        };
        Encoding::for_label(label.as_bytes()).map_or(Self::Unknown, Self::Other)
    }
}
