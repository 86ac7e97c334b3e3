//! MySQL's row binary log, read as a replica reads it.

mod checks;
mod columns;
mod gtids;
mod json;
mod layout;
mod reader;
mod server;
mod spool;
mod standing;
mod statement;
mod stream;
mod table;
mod tracker;

use std::{
    io,
    path::{Path, PathBuf},
    sync::atomic::{AtomicU32, Ordering},
};

use futures_util::TryStreamExt;
use mysql_async::{BinlogStream, BinlogStreamRequest, prelude::Queryable};

use self::{
    columns::Columns,
    server::{PATIENCE, Server},
    standing::{Resumption, Standing},
    stream::Stream,
};
pub(super) use self::{reader::Reader, server::quoted, standing::BinlogPoint};
use super::{Lag, Start, Wanted, WantedTable, feed::Outlet};
use crate::platform::{Error, Result};

/// A heartbeat each second, under its old name and its new. The server also waits long for a reader
/// that is held up by Kafka.
const SESSION: &str = "
    SET @master_heartbeat_period = 1000000000, @source_heartbeat_period = 1000000000,
        net_write_timeout = 600";

/// How often the wait for an event may be doubled.
const MOST_DOUBLINGS: u32 = 3;

pub struct Binlog {
    server: Server,
    wanted: Wanted,
    tables: Vec<Table>,
    spool_folder: PathBuf,
    /// How many readings in a row have met silence before passing a transaction. One huge event
    /// looks like silence until its last byte has come.
    silences: AtomicU32,
}

/// A wanted table, whose database is known.
struct Table {
    /// Its place among the wanted tables.
    index: usize,
    database: String,
    wanted: WantedTable,
}

impl Table {
    fn sql(&self) -> String {
        format!("{}.{}", quoted(&self.database), quoted(&self.wanted.name))
    }
}

impl Binlog {
    pub(super) fn new(url: &str, wanted: Wanted, spool_folder: &Path) -> Result<Self> {
        let setting = wanted.url_setting();
        let server = Server::new(&setting, url)?;
        let mut tables = Vec::new();
        for (index, table) in wanted.tables.iter().enumerate() {
            let database = table.schema.as_deref().or(server.database());
            let database = database.filter(|name| !name.is_empty()).ok_or_else(|| {
                let why = "it names no database; expected mysql://user@host/database";
                Error::setting(&setting, why)
            })?;
            tables.push(Table {
                index,
                database: database.into(),
                wanted: table.clone(),
            });
        }
        Ok(Self {
            server,
            wanted,
            tables,
            spool_folder: spool_folder.into(),
            silences: AtomicU32::new(0),
        })
    }

    pub(super) fn setup_sql(&self, user: Option<&str>) -> String {
        let user = user.unwrap_or(self.server.user());
        let (user, host) = user.rsplit_once('@').unwrap_or((user, "%"));
        let account = format!("{}@{}", quoted(user), quoted(host));
        let mut sql = format!(
            "-- The server needs log_bin and binlog_format = ROW, which are its defaults.\n\
             GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO {account};\n"
        );
        for table in &self.tables {
            sql += &format!("GRANT SELECT ON {} TO {account};\n", table.sql());
        }
        sql
    }

    pub(super) async fn mark(&self, start: Start) -> Result<BinlogPoint> {
        let before = self.usable_columns().await?;
        let standing = Standing::of(&self.server).await?;
        if start == Start::Oldest {
            return Ok(standing.start());
        }
        if self.usable_columns().await? != before {
            return Err(self.server.outage("a table is being altered"));
        }
        Ok(BinlogPoint {
            tables: before,
            ..standing.end()
        })
    }

    /// Each table's columns as they are now. It fails if a wanted one is missing.
    async fn usable_columns(&self) -> Result<Vec<Columns>> {
        let mut all = Vec::new();
        for table in &self.tables {
            let columns = self.current_columns(table).await?.columns;
            table.wanted.places(|name| columns.find(name))?;
            all.push(columns);
        }
        Ok(all)
    }

    pub(super) async fn lag(&self, point: &BinlogPoint) -> Result<Lag> {
        let standing = Standing::of(&self.server).await?;
        self.demand_rows(&standing)?;
        standing.lag(point)
    }

    pub(super) async fn follow(&self, mut point: BinlogPoint, outlet: &Outlet) -> Result<()> {
        // If this fails, so does the first transaction that needs the folder, and says why.
        let _ = std::fs::create_dir_all(&self.spool_folder);
        let standing = Standing::of(&self.server).await?;
        let mut events = self.request(&point, &standing).await?;
        let end = standing.end();
        match standing.resumption(&point)? {
            Resumption::ByGtids(_) => {
                outlet.skip_nothing();
                point.server = end.server;
                point.file.clear();
            }
            // The server may have been given GTIDs since the point was first taken.
            Resumption::ByFile if point.gtids.is_none() && point.place() == end.place() => {
                point.gtids = end.gtids;
            }
            Resumption::ByFile => {}
        }

        let mut stream = Stream::new(self, outlet, point, standing.ignores_case());
        let patience = PATIENCE * (1 << self.silences.load(Ordering::Relaxed).min(MOST_DOUBLINGS));
        let mut has_passed_any = false;
        loop {
            let asked_at = std::time::Instant::now();
            let event = match self.server.wait_up_to(patience, events.try_next()).await {
                Ok(Some(event)) => event,
                Ok(None) => return Err(self.server.outage("it has ended the log's stream")),
                Err(error) => {
                    if !has_passed_any && asked_at.elapsed() >= patience {
                        self.silences.fetch_add(1, Ordering::Relaxed);
                    }
                    return Err(error);
                }
            };
            if stream.take(&event).await? && !has_passed_any {
                has_passed_any = true;
                self.silences.store(0, Ordering::Relaxed);
            }
        }
    }

    async fn request(&self, point: &BinlogPoint, standing: &Standing) -> Result<BinlogStream> {
        // A server drops the older of two readers that have one id.
        let request = BinlogStreamRequest::new(fastrand::u32(1 << 30..));
        let request = match standing.resumption(point)? {
            Resumption::ByFile => request
                .with_filename(point.file.as_bytes())
                .with_pos(point.offset),
            Resumption::ByGtids(gtids) => request.with_gtid().with_gtid_set(gtids.sids()),
        };
        let mut connection = self.server.connect().await?;
        self.server.wait(connection.query_drop(SESSION)).await?;
        self.server
            .wait(Box::pin(connection.get_binlog_stream(request)))
            .await
    }
}

fn unreadable(error: io::Error) -> Error {
    Error::fault_in("the binary log cannot be decoded", error)
}
