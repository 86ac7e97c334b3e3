//! Makes events of a log's rows, and keeps those that have to wait.

use uuid::Uuid;

use crate::{
    feeds::{Cell, Row, WantedColumn},
    outbox::{Source, event::Event, mapping::Mapping},
    platform::{Result, lease::Fenced, postgres::column},
};

/// In the order in which [`event`] takes them.
pub fn wanted_columns(mapping: &Mapping) -> Vec<WantedColumn> {
    const KIND: usize = 2;

    let wanted = |(index, name): (usize, &str)| WantedColumn {
        name: name.into(),
        is_optional: index == KIND && mapping.is_kind_optional,
    };
    mapping.columns().enumerate().map(wanted).collect()
}

/// Numbers the rows on from `seq`, and leaves that at the last.
pub fn events(rows: Vec<Row>, mapping: &Mapping, seq: &mut i64) -> Vec<Event> {
    let numbered = |row| {
        *seq += 1;
        event(row, mapping, *seq)
    };
    rows.into_iter().map(numbered).collect()
}

fn event(row: Row, mapping: &Mapping, seq: i64) -> Event {
    let mut cells = Cells {
        rest: row.cells.into_iter(),
        defect: None,
    };
    let id = cells.text(&mapping.id);
    let aggregate_id = cells.text(&mapping.aggregate_id);
    let kind = cells.text(&mapping.kind);
    let (payload, payload_bytes) = match cells.next(&mapping.payload) {
        Cell::Text(text) if !text.contains('\0') => (Some(text), None),
        // PostgreSQL's text cannot hold a NUL, so such a payload is kept as its bytes.
        Cell::Text(text) => (None, Some(text.into_bytes())),
        Cell::Bytes(bytes) => (None, Some(bytes)),
        Cell::Null | Cell::Unknown => (None, None),
    };
    let aggregate_type = mapping
        .aggregate_type
        .as_ref()
        .and_then(|name| cells.text(name));
    let extras = mapping.headers.iter();
    let extras = extras
        .filter_map(|it| Some((it.column.clone(), cells.text(&it.column)?)))
        .collect();

    Event {
        seq,
        defect: cells
            .defect
            .or_else(|| id.is_none().then(|| "its id is NULL".into())),
        id: id.unwrap_or_else(|| seq.to_string()),
        aggregate_type: aggregate_type.unwrap_or_default(),
        aggregate_id,
        is_untyped: kind.is_none(),
        kind,
        payload,
        payload_bytes,
        extras,
        written_at: row.committed_at,
    }
}

/// What is left of a row, and the last thing that was wrong with it.
struct Cells {
    rest: std::vec::IntoIter<Cell>,
    defect: Option<String>,
}

impl Cells {
    fn next(&mut self, column: &str) -> Cell {
        let cell = self.rest.next().unwrap_or(Cell::Unknown);
        if cell == Cell::Unknown {
            self.defect = Some(format!(
                "the log does not have its {column} in a form that can be read, \
                 as when binlog_row_image is not FULL"
            ));
        }
        cell
    }

    /// Sixteen bytes read as a UUID, and any other number as hex.
    fn text(&mut self, column: &str) -> Option<String> {
        match self.next(column) {
            Cell::Text(text) if text.contains('\0') => {
                self.defect = Some(format!("its {column} has a NUL character"));
                Some(text.replace('\0', "\u{fffd}"))
            }
            Cell::Text(text) => Some(text),
            Cell::Bytes(bytes) => Some(match Uuid::from_slice(&bytes) {
                Ok(uuid) => uuid.to_string(),
                Err(_) => hex::encode(bytes),
            }),
            Cell::Null | Cell::Unknown => None,
        }
    }
}

pub async fn keep(source: &Source, fenced: &mut Fenced, events: &[Event]) -> Result<()> {
    if events.is_empty() {
        return Ok(());
    }
    let extras = |event: &Event| {
        let members = event
            .extras
            .iter()
            .map(|(name, value)| (&**name, value.as_str()));
        (!event.extras.is_empty()).then(|| serde_json::Value::from_iter(members))
    };
    source
        .query(
            "INSERT INTO {outbox} (
                 {source_column} seq, id, aggregatetype, aggregateid, type,
                 payload, payload_bytes, extras, defect, written_at
             )
             SELECT {source_value} * FROM unnest(
                 $1::bigint[], $2::text[], $3::text[], $4::text[], $5::text[],
                 $6::text[], $7::bytea[], $8::jsonb[], $9::text[], $10::timestamptz[]
             )",
        )
        .bind(column(events, |event| event.seq))
        .bind(column(events, |event| event.id.as_str()))
        .bind(column(events, |event| event.aggregate_type.as_str()))
        .bind(column(events, |event| event.aggregate_id.as_deref()))
        .bind(column(events, |event| event.kind.as_deref()))
        .bind(column(events, |event| event.payload.as_deref()))
        .bind(column(events, |event| event.payload_bytes.as_deref()))
        .bind(column(events, extras))
        .bind(column(events, |event| event.defect.as_deref()))
        .bind(column(events, |event| event.written_at))
        .execute(fenced.connection())
        .await?;
    Ok(())
}
