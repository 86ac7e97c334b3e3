//! Keeps a transaction's changes until the log says how it ended.
//!
//! The log may have rows that were rolled back, and an XA transaction's rows come long before its
//! commit. A large transaction is kept in a file, so that it takes no more memory than a small one.

use std::{
    collections::HashMap,
    io::{self, Read, Seek, SeekFrom, Write},
    path::Path,
    sync::Arc,
};

use mysql_common::{binlog::events::RowsEventData, io::ParseBuf};
use tempfile::SpooledTempFile;
use waypost_shared::Instant;

use super::layout::{Layout, Unlogged};
use crate::feeds::{Change, Row, feed::Outlet, row::fill_unchanged};

const MOST_IN_MEMORY: usize = 1 << 20;

pub struct Spool {
    layouts: Vec<Arc<Layout>>,
    /// For each event: its length, its layout's place, its [`Verb`], a byte for each column of each
    /// of its two images that says if it is logged, and its rows.
    file: SpooledTempFile,
    length: u64,
    savepoints: HashMap<String, u64>,
}

#[derive(Clone, Copy, PartialEq, strum::FromRepr)]
#[repr(u8)]
enum Verb {
    Insert,
    Update,
    /// It gives only what changed inside a JSON value.
    PartialUpdate,
    Delete,
}

impl Verb {
    fn of(event: &RowsEventData) -> Self {
        use RowsEventData::*;
        match event {
            WriteRowsEvent(_) | WriteRowsEventV1(_) => Self::Insert,
            UpdateRowsEvent(_) | UpdateRowsEventV1(_) => Self::Update,
            PartialUpdateRowsEvent(_) => Self::PartialUpdate,
            DeleteRowsEvent(_) | DeleteRowsEventV1(_) => Self::Delete,
        }
    }
}

impl Spool {
    pub fn new(folder: &Path) -> Self {
        Self {
            layouts: Vec::new(),
            file: tempfile::spooled_tempfile_in(MOST_IN_MEMORY, folder),
            length: 0,
            savepoints: HashMap::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    pub fn add(&mut self, layout: &Arc<Layout>, event: &RowsEventData) -> io::Result<()> {
        let known = self.layouts.iter().position(|it| Arc::ptr_eq(it, layout));
        let place = known.unwrap_or_else(|| {
            self.layouts.push(layout.clone());
            self.layouts.len() - 1
        });

        let mut record = Vec::from((place as u32).to_le_bytes());
        record.push(Verb::of(event) as u8);
        for image in [event.columns_before_image(), event.columns_after_image()] {
            let is_logged = |column| image.is_some_and(|bits| bits[column]);
            record.extend((0..layout.column_count()).map(|column| u8::from(is_logged(column))));
        }
        record.extend_from_slice(event.rows_data());

        self.file.write_all(&(record.len() as u32).to_le_bytes())?;
        self.file.write_all(&record)?;
        self.length = self.file.stream_position()?;
        Ok(())
    }

    pub fn save(&mut self, savepoint: &str) {
        self.savepoints
            .insert(savepoint.to_lowercase(), self.length);
    }

    /// A savepoint that the log does not have was set before the transaction's first change.
    pub fn roll_back_to(&mut self, savepoint: &str) -> io::Result<()> {
        let saved = self.savepoints.get(&savepoint.to_lowercase());
        self.length = saved.copied().unwrap_or(0);
        self.file.seek(SeekFrom::Start(self.length))?;
        Ok(())
    }

    pub async fn give_to(mut self, outlet: &Outlet, committed_at: Instant) -> io::Result<()> {
        self.file.rewind()?;
        let mut records = self.file.take(self.length);
        while records.limit() > 0 {
            let mut length = [0; 4];
            records.read_exact(&mut length)?;
            let mut record = vec![0; u32::from_le_bytes(length) as usize];
            records.read_exact(&mut record)?;
            give_record(&self.layouts, ParseBuf(&record), outlet, committed_at).await?;
        }
        Ok(())
    }
}

async fn give_record<'a>(
    layouts: &'a [Arc<Layout>],
    mut record: ParseBuf<'a>,
    outlet: &Outlet,
    committed_at: Instant,
) -> io::Result<()> {
    let layout = &layouts[record.eat_u32_le() as usize];
    let verb = Verb::from_repr(record.eat_u8()).ok_or(io::ErrorKind::InvalidData)?;
    let in_before = record.eat(layout.column_count());
    let in_after = record.eat(layout.column_count());
    let written = |cells| Row::written(layout.table, cells, committed_at);

    while !record.is_empty() {
        if verb == Verb::Insert {
            let cells = layout.row(in_after, Unlogged::Default, &mut record)?;
            outlet.give(written(cells)).await;
            continue;
        }
        let before = layout.row(in_before, Unlogged::Unknown, &mut record)?;
        if verb == Verb::PartialUpdate {
            layout.skip_partial_marks(&mut record)?;
        }
        if verb != Verb::Delete {
            let mut after = layout.row(in_after, Unlogged::Unknown, &mut record)?;
            fill_unchanged(&mut after, &before);
            if after != before {
                outlet.give(written(after)).await;
            }
        }
        let row = Row {
            change: Change::Before { key: None },
            ..written(before)
        };
        outlet.give(row).await;
    }
    Ok(())
}
