//! Takes the binary log's events one by one, and gives the changes of each transaction that commits.

use std::{collections::HashMap, io};

use mysql_common::binlog::{
    consts::EventType,
    events::{Event, EventData, GtidEvent, RowsEventData},
};
use uuid::Uuid;
use waypost_shared::Instant;

use super::{
    Binlog,
    spool::Spool,
    standing::{BinlogPoint, FILE_START},
    tracker::Tracker,
    unreadable,
};
use crate::{
    feeds::{Interest, Point, Row, feed::Outlet, lost},
    platform::{Error, Result},
};

pub struct Stream<'a> {
    binlog: &'a Binlog,
    outlet: &'a Outlet,
    /// One for each wanted table.
    trackers: Vec<Tracker<'a>>,
    /// Just after the last event.
    point: BinlogPoint,
    /// False while the server is still passing over transactions that it knows we have had.
    is_placed: bool,
    transaction: Option<Transaction>,
    /// XA transactions that have changed rows and await their verdict, by their ids.
    prepared: HashMap<String, Spool>,
}

struct Transaction {
    gtid: GtidEvent,
    spool: Spool,
    /// Without a BEGIN, it is a single statement.
    has_begun: bool,
    xa_id: String,
}

impl<'a> Stream<'a> {
    pub fn new(
        binlog: &'a Binlog,
        outlet: &'a Outlet,
        mut point: BinlogPoint,
        ignores_case: bool,
    ) -> Self {
        let known = std::mem::take(&mut point.tables);
        let tracker = |table| Tracker::new(binlog, table, &known, ignores_case);
        Self {
            binlog,
            outlet,
            trackers: binlog.tables.iter().map(tracker).collect(),
            is_placed: !point.file.is_empty(),
            point,
            transaction: None,
            prepared: HashMap::new(),
        }
    }

    /// Returns whether the event shows headway, as the end of a transaction or a heartbeat does.
    pub async fn take(&mut self, event: &Event) -> Result<bool> {
        use EventType::*;
        let header = event.header();
        let is_headway = self.transaction.is_some() || header.event_type() == Ok(HEARTBEAT_EVENT);
        let wants_inserts = self.binlog.wanted.interest == Interest::Inserts;
        match header.event_type() {
            // Most of a busy server's log is of other tables, and is not worth decoding.
            Ok(UPDATE_ROWS_EVENT | DELETE_ROWS_EVENT | PARTIAL_UPDATE_ROWS_EVENT)
                if wants_inserts => {}
            Ok(ROWS_QUERY_EVENT | TRANSACTION_PAYLOAD_EVENT | PREVIOUS_GTIDS_EVENT) | Err(_) => {}
            Ok(TABLE_MAP_EVENT) => {
                for tracker in &mut self.trackers {
                    tracker.take_table_map(event).await?;
                }
            }
            Ok(HEARTBEAT_EVENT) => self.is_placed = true,
            Ok(_) => self.take_decoded(event).await?,
        }

        // The events inside a compressed transaction have no offset, nor have those that the server
        // makes up. An offset has 32 bits, so it wraps in a file that one transaction made huge.
        let offset = u64::from(header.log_pos());
        if offset != 0 && header.event_type() != Ok(ROTATE_EVENT) {
            let has_wrapped = self.point.offset > offset + u64::from(u32::MAX / 2);
            self.point.offset = self
                .point
                .offset
                .max(offset + (u64::from(has_wrapped) << 32));
        }
        if self.is_resumable() {
            let tables = self.trackers.iter().filter_map(|it| it.columns.clone());
            self.outlet.reach(Point::Binlog(BinlogPoint {
                tables: tables.collect(),
                ..self.point.clone()
            }));
        }
        Ok(is_headway && self.transaction.is_none())
    }

    /// Whether a reading that began here would miss nothing.
    fn is_resumable(&self) -> bool {
        let can_be_asked_for = self.point.offset <= u32::MAX.into();
        self.transaction.is_none() && self.prepared.is_empty() && self.is_placed && can_be_asked_for
    }

    async fn take_decoded(&mut self, event: &Event) -> Result<()> {
        match event.read_data().map_err(unreadable)? {
            Some(EventData::RotateEvent(rotation)) if rotation.name() != self.point.file => {
                // No transaction spans two files.
                self.transaction = None;
                self.point.file = rotation.name().into_owned();
                self.point.offset = FILE_START;
                self.point.file_began_at = None;
            }
            Some(EventData::FormatDescriptionEvent(_)) => {
                self.open_file(event.header().timestamp())?
            }
            Some(EventData::GtidEvent(gtid)) => self.begin(gtid),
            Some(EventData::AnonymousGtidEvent(anonymous)) => self.begin(anonymous.0),
            Some(EventData::QueryEvent(query)) => {
                self.take_query(&query.query(), &query.schema()).await?
            }
            Some(EventData::ExecuteLoadQueryEvent(load)) => {
                self.take_statement(&load.query(), &load.schema()).await?;
            }
            Some(EventData::RowsEvent(rows)) => self.take_rows(&rows)?,
            Some(EventData::XidEvent(_)) => self.commit().await?,
            Some(EventData::XaPrepareLogEvent(data)) if data.first() == Some(&1) => {
                self.commit().await?
            }
            Some(EventData::XaPrepareLogEvent(_)) => self.prepare(),
            Some(EventData::IncidentEvent(_)) => {
                let point = &self.point;
                return Err(lost(format!(
                    "the server notes at {point} that it failed to log some changes"
                )));
            }
            _ => {}
        }
        Ok(())
    }

    fn open_file(&mut self, began_at: u32) -> Result<()> {
        if *self.point.file_began_at.get_or_insert(began_at) == began_at {
            self.outlet.open();
            return Ok(());
        }
        Err(lost(format!(
            "the binary log has been reset since {} was read",
            self.point
        )))
    }

    fn begin(&mut self, gtid: GtidEvent) {
        self.is_placed = true;
        self.transaction = Some(Transaction {
            gtid,
            spool: Spool::new(&self.binlog.spool_folder),
            has_begun: false,
            xa_id: String::new(),
        });
    }

    fn take_rows(&mut self, rows: &RowsEventData) -> Result<()> {
        let is_unwanted = self.binlog.wanted.interest == Interest::Inserts
            && rows.columns_before_image().is_some();
        let mut trackers = self.trackers.iter();
        let layout = trackers.find_map(|tracker| tracker.layout(rows.table_id()));
        let Some(layout) = layout.filter(|_| !is_unwanted) else {
            return Ok(());
        };
        let Some(transaction) = &mut self.transaction else {
            return Err(lost(format!(
                "{} is in the middle of a transaction",
                self.point
            )));
        };
        let added = transaction.spool.add(layout, rows);
        added.map_err(|error| self.spool_failed(error))
    }

    /// The server writes the statements that begin and end transactions itself, always alike.
    async fn take_query(&mut self, sql: &str, database: &str) -> Result<()> {
        let Some(transaction) = &mut self.transaction else {
            return self.take_statement(sql, database).await;
        };
        if sql == "BEGIN" {
            transaction.has_begun = true;
        } else if sql == "COMMIT" {
            self.commit().await?;
        } else if sql == "ROLLBACK" {
            self.end();
        } else if let Some(name) = sql.strip_prefix("SAVEPOINT ") {
            transaction.spool.save(name);
        } else if let Some(name) = sql.strip_prefix("ROLLBACK TO ") {
            let undone = transaction.spool.roll_back_to(name);
            undone.map_err(|error| self.spool_failed(error))?;
        } else if let Some(id) = sql.strip_prefix("XA START ") {
            transaction.has_begun = true;
            transaction.xa_id = id.into();
        } else if let Some(id) = sql.strip_prefix("XA COMMIT ") {
            if let Some(spool) = self.prepared.remove(id) {
                transaction.spool = spool;
            }
            self.commit().await?;
        } else if let Some(id) = sql.strip_prefix("XA ROLLBACK ") {
            self.prepared.remove(id);
            self.end();
        } else {
            // The rows of a CREATE TABLE … SELECT follow it in the same transaction.
            transaction.has_begun |=
                sql.starts_with("CREATE") && sql.ends_with("START TRANSACTION");
            let is_alone = !transaction.has_begun;
            self.take_statement(sql, database).await?;
            if is_alone {
                self.end();
            }
        }
        Ok(())
    }

    /// A change to a whole table does not wait for its commit, since it only has that table read.
    async fn take_statement(&mut self, sql: &str, database: &str) -> Result<()> {
        for (table, tracker) in self.trackers.iter_mut().enumerate() {
            if let Some(change) = tracker.take_statement(sql, database)? {
                let row = Row {
                    table,
                    change,
                    cells: Vec::new(),
                    committed_at: chrono::Utc::now(),
                };
                self.outlet.give(row).await;
            }
        }
        Ok(())
    }

    async fn commit(&mut self) -> Result<()> {
        let Some(Transaction { gtid, spool, .. }) = self.end() else {
            return Ok(());
        };
        let micros = gtid.immediate_commit_timestamp() as i64;
        let committed_at = Instant::from_timestamp_micros(micros).unwrap_or_default();
        spool
            .give_to(self.outlet, committed_at)
            .await
            .map_err(unreadable)
    }

    fn prepare(&mut self) {
        if let Some(transaction) = self.end().filter(|it| !it.spool.is_empty()) {
            self.prepared.insert(transaction.xa_id, transaction.spool);
        }
    }

    fn end(&mut self) -> Option<Transaction> {
        let transaction = self.transaction.take()?;
        let gtid = &transaction.gtid;
        match (&mut self.point.gtids, gtid.gno()) {
            (gtids, 0) => *gtids = None,
            (Some(gtids), number) => {
                let tag = gtid.tag().map_or("", |tag| tag.as_str());
                gtids.add(Uuid::from_bytes(gtid.sid()), tag, number, number);
            }
            (None, _) => {}
        }
        Some(transaction)
    }

    fn spool_failed(&self, error: io::Error) -> Error {
        let folder = self.binlog.spool_folder.display();
        Error::outage(format!(
            "cannot keep a large transaction in state_dir, {folder}: {error}"
        ))
    }
}
