//! Turns the messages of `pgoutput`, version 1, into the wanted table's rows.
//!
//! The server sends a transaction only once it has committed.

use bytes::{Buf, Bytes};
use waypost_shared::Instant;

use super::Lsn;
use crate::{
    feeds::{Cell, Row, Wanted, feed::Outlet},
    platform::Result,
};

/// PostgreSQL counts time from 2000.
pub const EPOCH_MICROS: i64 = 946_684_800_000_000;

pub struct Decoder<'a> {
    wanted: &'a Wanted,
    table_id: i64,
    /// `bytea`, and the domains over it.
    binary_types: Vec<i64>,
    relation: Option<Relation>,
    /// Set inside a transaction.
    committed_at: Option<Instant>,
}

/// The table's columns, as they were when the rows that follow were written.
struct Relation {
    id: u32,
    places: Vec<Option<usize>>,
    is_binary: Vec<bool>,
}

impl<'a> Decoder<'a> {
    pub fn new(wanted: &'a Wanted, table_id: i64, binary_types: Vec<i64>) -> Self {
        Self {
            wanted,
            table_id,
            binary_types,
            relation: None,
            committed_at: None,
        }
    }

    pub fn is_between_transactions(&self) -> bool {
        self.committed_at.is_none()
    }

    /// Returns where the transaction ends, if this message ends one.
    pub async fn take(&mut self, mut message: Bytes, outlet: &Outlet) -> Result<Option<Lsn>> {
        match message.get_u8() {
            b'B' => {
                let _commit_lsn = message.get_u64();
                let at = Instant::from_timestamp_micros(message.get_i64() + EPOCH_MICROS);
                self.committed_at = Some(at.unwrap_or_default());
            }
            b'R' => self.describe(message)?,
            b'I' => {
                if let Some(row) = self.row(message) {
                    outlet.give(row).await;
                }
            }
            b'C' => {
                self.committed_at = None;
                let _flags = message.get_u8();
                let _commit_lsn = message.get_u64();
                return Ok(Some(Lsn(message.get_u64())));
            }
            _ => {}
        }
        Ok(None)
    }

    fn describe(&mut self, mut message: Bytes) -> Result<()> {
        let id = message.get_u32();
        let schema = c_string(&mut message);
        let table = c_string(&mut message);
        // The name covers a table that was replaced since, and the id one that was renamed.
        let has_the_name = table == self.wanted.table
            && schema == self.wanted.schema.as_deref().unwrap_or("public");
        if !has_the_name && i64::from(id) != self.table_id {
            return Ok(());
        }

        let _replica_identity = message.get_u8();
        let mut names = Vec::new();
        let mut is_binary = Vec::new();
        for _ in 0..message.get_u16() {
            let _flags = message.get_u8();
            names.push(c_string(&mut message));
            is_binary.push(self.binary_types.contains(&message.get_u32().into()));
            let _modifier = message.get_i32();
        }
        let find = |name: &str| names.iter().position(|known| known == name);
        self.relation = Some(Relation {
            id,
            places: self.wanted.places(find)?,
            is_binary,
        });
        Ok(())
    }

    fn row(&self, mut message: Bytes) -> Option<Row> {
        let id = message.get_u32();
        let relation = self
            .relation
            .as_ref()
            .filter(|relation| relation.id == id)?;
        let _new_tuple = message.get_u8();
        let mut values = Vec::new();
        for _ in 0..message.get_u16() {
            let has_text = message.get_u8() == b't';
            let length = has_text.then(|| message.get_u32() as usize);
            values.push(length.map(|length| message.split_to(length)));
        }

        let cell = |place: &Option<usize>| {
            let Some((place, Some(text))) = place.map(|place| (place, &values[place])) else {
                return Cell::Null;
            };
            if relation.is_binary[place] {
                from_hex(text).map_or(Cell::Unknown, Cell::Bytes)
            } else {
                Cell::of_text(text.to_vec())
            }
        };
        Some(Row {
            cells: relation.places.iter().map(cell).collect(),
            committed_at: self.committed_at.unwrap_or_default(),
        })
    }
}

fn c_string(message: &mut Bytes) -> Bytes {
    let length = message.iter().take_while(|byte| **byte != 0).count();
    let text = message.split_to(length);
    message.advance(1);
    text
}

fn from_hex(text: &[u8]) -> Option<Vec<u8>> {
    hex::decode(text.strip_prefix(b"\\x")?).ok()
}
