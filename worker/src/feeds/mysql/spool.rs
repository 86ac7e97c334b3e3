//! Keeps a transaction's inserts until the log says how it ended.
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

use super::layout::Layout;
use crate::feeds::{Row, feed::Outlet};

const MOST_IN_MEMORY: usize = 1 << 20;

pub struct Spool {
    /// A table cannot be altered while a transaction that has written to it is open.
    layout: Option<Arc<Layout>>,
    /// For each insert: its length, a byte for each column that says if it is logged, and its rows.
    file: SpooledTempFile,
    length: u64,
    savepoints: HashMap<String, u64>,
}

impl Spool {
    pub fn new(folder: &Path) -> Self {
        Self {
            layout: None,
            file: tempfile::spooled_tempfile_in(MOST_IN_MEMORY, folder),
            length: 0,
            savepoints: HashMap::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    pub fn add(&mut self, layout: &Arc<Layout>, insert: &RowsEventData) -> io::Result<()> {
        let is_logged = insert.columns_after_image().into_iter().flatten();
        let is_logged = is_logged
            .take(layout.column_count())
            .map(|bit| u8::from(*bit));
        let mut record = Vec::from_iter(is_logged);
        record.extend_from_slice(insert.rows_data());

        self.file.write_all(&(record.len() as u32).to_le_bytes())?;
        self.file.write_all(&record)?;
        self.length = self.file.stream_position()?;
        self.layout = Some(layout.clone());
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
        let Some(layout) = self.layout else {
            return Ok(());
        };
        self.file.rewind()?;
        let mut records = self.file.take(self.length);
        while records.limit() > 0 {
            let mut length = [0; 4];
            records.read_exact(&mut length)?;
            let mut record = vec![0; u32::from_le_bytes(length) as usize];
            records.read_exact(&mut record)?;

            let (is_logged, rows) = record.split_at(layout.column_count());
            let mut rows = ParseBuf(rows);
            while !rows.is_empty() {
                let cells = layout.row(is_logged, &mut rows)?;
                outlet
                    .give(Row {
                        cells,
                        committed_at,
                    })
                    .await;
            }
        }
        Ok(())
    }
}
