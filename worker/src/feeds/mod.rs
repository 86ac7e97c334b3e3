//! Someone else's database: the committed changes in its log, and the rows of its queries.
//!
//! Promise: changes come in commit order, and a [`Position`] that the server no longer has is never
//! skipped. Nothing is written to its tables. It uses only the platform.

mod feed;
mod mysql;
mod postgres;
mod query;
mod row;
mod unread;
mod wanted;

use std::{fmt, path::Path, sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};

pub use self::{
    feed::{Batch, Feed},
    postgres::drop_slot,
    query::{Column, Database, Fetched, Kind, Query},
    row::{Cell, Change, Row},
    unread::LogMeter,
    wanted::{Interest, Wanted, WantedColumn, WantedTable},
};
use self::{
    mysql::{Binlog, BinlogPoint},
    postgres::{Lsn, Slot},
};
use crate::platform::{Code, Error, Result, checkup::Check};

/// One server's log, and the tables to look for in it.
#[derive(Clone)]
pub enum Log {
    MySql(Arc<Binlog>),
    Postgres(Arc<Slot>),
}

/// How far a log has been read.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Position {
    point: Point,
    /// How many rows after the point have been given, so that a large transaction can be resumed.
    rows_past: u64,
}

/// A place between two transactions.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Point {
    Binlog(BinlogPoint),
    Wal(Lsn),
}

/// Where to begin reading.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Start {
    /// At the end of the log, unless an earlier try has made a slot already.
    First,
    Now,
    /// As far back as the server allows.
    Oldest,
}

/// How far a position is from the end of its log.
#[derive(Debug, Clone, Copy)]
pub struct Lag {
    pub bytes: u64,
    /// The position and the end of the log, as numbers that grow by one with each byte, or by
    /// more than [`Self::LEAP`] from one file to the next.
    pub place: u64,
    pub end: u64,
    /// The WAL that the server keeps for the slot's sake.
    pub retained_bytes: Option<u64>,
}

/// A commit is in the log a moment before it shows in its tables. Without this wait, one that was
/// under way when a position was taken would be in neither.
pub const COMMITS_TO_SHOW: Duration = Duration::from_millis(300);

impl Lag {
    pub const LEAP: u64 = 1 << 36;
}

impl Position {
    /// As [`Lag`] numbers it.
    pub fn place(&self) -> u64 {
        match &self.point {
            Point::Binlog(point) => point.place(),
            Point::Wal(lsn) => lsn.0,
        }
    }
}

impl Log {
    /// Nothing connects yet. `reader` is unique among the server's readers, and names a slot.
    /// A large transaction waits for its commit in `spool_folder`.
    pub fn new(url: &str, wanted: Wanted, reader: &str, spool_folder: &Path) -> Result<Self> {
        Ok(if is_mysql(url) {
            Self::MySql(Arc::new(Binlog::new(url, wanted, spool_folder)?))
        } else {
            Self::Postgres(Arc::new(Slot::new(url, wanted, reader)?))
        })
    }

    /// Makes what the server needs for the reading, and returns where it is to begin.
    pub async fn mark(&self, start: Start) -> Result<Position> {
        let point = match self {
            Self::MySql(binlog) => Point::Binlog(binlog.mark(start).await?),
            Self::Postgres(slot) => Point::Wal(slot.mark(start).await?),
        };
        Ok(Position {
            point,
            rows_past: 0,
        })
    }

    /// The wanted changes after the position. It returns once the server has answered.
    pub async fn follow(&self, from: &Position) -> Result<Feed> {
        let log = self.clone();
        let point = from.point.clone();
        let reading = async move |outlet| match (log, point) {
            (Self::MySql(binlog), Point::Binlog(point)) => binlog.follow(point, &outlet).await,
            (Self::Postgres(slot), Point::Wal(lsn)) => slot.follow(lsn, &outlet).await,
            _ => Err(other_kind_of_server()),
        };
        Feed::open(from, reading).await
    }

    /// The rows that are in the first table now, oldest first as far as that can be told. The feed
    /// ends after the last, and its positions mean nothing.
    pub async fn existing_rows(&self, at: &Position) -> Result<Feed> {
        let log = self.clone();
        let reading = async move |outlet| match log {
            Self::MySql(binlog) => binlog.read_table(&outlet).await,
            Self::Postgres(slot) => slot.read_table(&outlet).await,
        };
        Feed::open(at, reading).await
    }

    /// It fails if the server no longer has the position, or has stopped logging a table.
    pub async fn lag(&self, position: &Position) -> Result<Lag> {
        match (self, &position.point) {
            (Self::MySql(binlog), Point::Binlog(point)) => binlog.lag(point).await,
            (Self::Postgres(slot), Point::Wal(lsn)) => slot.lag(*lsn).await,
            _ => Err(other_kind_of_server()),
        }
    }

    /// Whether the server's settings, its grants and the tables are fit for the reading.
    pub async fn checks(&self) -> Vec<Check> {
        match self {
            Self::MySql(binlog) => binlog.checks().await,
            Self::Postgres(slot) => slot.checks().await,
        }
    }

    /// What an administrator must run. The grants go to `user`, or else to the URL's.
    pub fn setup_sql(&self, user: Option<&str>) -> String {
        match self {
            Self::MySql(binlog) => binlog.setup_sql(user),
            Self::Postgres(slot) => slot.setup_sql(user),
        }
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.point {
            Point::Binlog(point) => point.fmt(f),
            Point::Wal(lsn) => lsn.fmt(f),
        }
    }
}

pub fn is_mysql(url: &str) -> bool {
    url.starts_with("mysql://") || url.starts_with("mariadb://")
}

fn lost(why: impl fmt::Display) -> Error {
    Error::new(Code::PositionLost, why.to_string())
}

fn other_kind_of_server() -> Error {
    lost("the stored position is in the log of another kind of database")
}
