//! Turns the messages of `pgoutput`, version 1, into the wanted tables' rows.
//!
//! The server sends a transaction only once it has committed.

use std::collections::HashMap;

use bytes::{Buf, Bytes};
use waypost_shared::Instant;

use super::{Lsn, schema_of};
use crate::{
    feeds::{Cell, Change, Interest, Row, Wanted, WantedTable, feed::Outlet, row::fill_unchanged},
    platform::Result,
};

/// PostgreSQL counts time from 2000.
pub const EPOCH_MICROS: i64 = 946_684_800_000_000;

pub struct Decoder<'a> {
    wanted: &'a Wanted,
    /// One for each wanted table.
    table_ids: Vec<i64>,
    /// `bytea`, and the domains over it.
    binary_types: Vec<i64>,
    /// Of the wanted tables, by their ids.
    relations: HashMap<u32, Relation>,
    /// Set inside a transaction.
    committed_at: Option<Instant>,
}

/// A table's columns, as they were when the rows that follow were written.
struct Relation {
    /// Its place among the wanted tables.
    table: usize,
    places: Vec<Option<usize>>,
    is_binary: Vec<bool>,
    /// The places of the columns that the log has of a row before it changes. `None` is all.
    identity: Option<Vec<usize>>,
}

/// One column of a row in the log.
#[derive(Clone)]
enum Datum {
    Null,
    /// A long value that an update did not change, or an old value outside the identity.
    LeftOut,
    Text(Bytes),
}

impl<'a> Decoder<'a> {
    pub fn new(wanted: &'a Wanted, table_ids: Vec<i64>, binary_types: Vec<i64>) -> Self {
        Self {
            wanted,
            table_ids,
            binary_types,
            relations: HashMap::new(),
            committed_at: None,
        }
    }

    pub fn is_between_transactions(&self) -> bool {
        self.committed_at.is_none()
    }

    /// Returns where the transaction ends, if this message ends one.
    pub async fn take(&mut self, mut message: Bytes, outlet: &Outlet) -> Result<Option<Lsn>> {
        let wants_changes = self.wanted.interest == Interest::Changes;
        match message.get_u8() {
            b'B' => {
                let _commit_lsn = message.get_u64();
                let at = Instant::from_timestamp_micros(message.get_i64() + EPOCH_MICROS);
                self.committed_at = Some(at.unwrap_or_default());
            }
            b'R' => self.describe(message)?,
            b'I' => self.take_insert(message, outlet).await,
            b'U' | b'D' if wants_changes => self.take_change(message, outlet).await,
            b'T' if wants_changes => self.take_truncation(message, outlet).await,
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
        let is_it = |(wanted, wanted_id): (&WantedTable, &i64)| {
            (table == wanted.name && schema == schema_of(wanted)) || i64::from(id) == *wanted_id
        };
        let mut wanted = self.wanted.tables.iter().zip(&self.table_ids);
        let Some(table) = wanted.position(is_it) else {
            return Ok(());
        };

        let is_identity_full = message.get_u8() == b'f';
        let mut identity = Vec::new();
        let mut names = Vec::new();
        let mut is_binary = Vec::new();
        for place in 0..message.get_u16() {
            if message.get_u8() == 1 {
                identity.push(place.into());
            }
            names.push(c_string(&mut message));
            is_binary.push(self.binary_types.contains(&message.get_u32().into()));
            let _modifier = message.get_i32();
        }
        let find = |name: &str| names.iter().position(|known| known == name);
        let relation = Relation {
            table,
            places: self.wanted.tables[table].places(find)?,
            is_binary,
            identity: (!is_identity_full).then_some(identity),
        };
        self.relations.insert(id, relation);
        Ok(())
    }

    fn row(&self, relation: &Relation, change: Change, cells: Vec<Cell>) -> Row {
        Row {
            table: relation.table,
            change,
            cells,
            committed_at: self.committed_at.unwrap_or_default(),
        }
    }

    async fn take_insert(&self, mut message: Bytes, outlet: &Outlet) {
        if let Some(relation) = self.relations.get(&message.get_u32()) {
            let _new_tuple = message.get_u8();
            let cells = relation.cells(&tuple(&mut message));
            outlet.give(self.row(relation, Change::After, cells)).await;
        }
    }

    /// An update has the old row only if the identity is full or has changed. A delete has no new.
    async fn take_change(&self, mut message: Bytes, outlet: &Outlet) {
        let Some(relation) = self.relations.get(&message.get_u32()) else {
            return;
        };
        let is_old_whole = message[0] == b'O';
        let mut tuples = Vec::new();
        let mut has_new = false;
        while message.has_remaining() {
            has_new = message.get_u8() == b'N';
            tuples.push(tuple(&mut message));
        }

        let old = if is_old_whole {
            tuples[0].clone()
        } else {
            relation.identity_of(&tuples[0])
        };
        let before = relation.cells(&old);
        if let Some(new) = tuples.last().filter(|_| has_new) {
            let mut after = relation.cells(new);
            fill_unchanged(&mut after, &before);
            if after != before {
                outlet.give(self.row(relation, Change::After, after)).await;
            }
        }
        let key = match relation.identity.as_deref() {
            Some([only]) => relation.cell(&old, *only).into_id(),
            _ => None,
        };
        let row = self.row(relation, Change::Before { key }, before);
        outlet.give(row).await;
    }

    async fn take_truncation(&self, mut message: Bytes, outlet: &Outlet) {
        let count = message.get_u32();
        let _options = message.get_u8();
        for _ in 0..count {
            if let Some(relation) = self.relations.get(&message.get_u32()) {
                let row = self.row(relation, Change::Emptied, Vec::new());
                outlet.give(row).await;
            }
        }
    }
}

impl Relation {
    fn cells(&self, tuple: &[Datum]) -> Vec<Cell> {
        let cell =
            |place: &Option<usize>| place.map_or(Cell::Null, |place| self.cell(tuple, place));
        self.places.iter().map(cell).collect()
    }

    fn cell(&self, tuple: &[Datum], place: usize) -> Cell {
        match &tuple[place] {
            Datum::Null => Cell::Null,
            Datum::LeftOut => Cell::Unknown,
            Datum::Text(text) if self.is_binary[place] => {
                from_hex(text).map_or(Cell::Unknown, Cell::Bytes)
            }
            Datum::Text(text) => Cell::of_text(text.to_vec()),
        }
    }

    /// The tuple with only its identity's columns.
    fn identity_of(&self, tuple: &[Datum]) -> Vec<Datum> {
        let mut known = vec![Datum::LeftOut; tuple.len()];
        for place in self.identity.iter().flatten() {
            known[*place] = tuple[*place].clone();
        }
        known
    }
}

fn tuple(message: &mut Bytes) -> Vec<Datum> {
    let count = message.get_u16();
    let datum = |_| match message.get_u8() {
        b't' => {
            let length = message.get_u32() as usize;
            Datum::Text(message.split_to(length))
        }
        b'n' => Datum::Null,
        _ => Datum::LeftOut,
    };
    (0..count).map(datum).collect()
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
