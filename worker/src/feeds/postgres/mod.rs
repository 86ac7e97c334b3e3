//! PostgreSQL's log, through a `pgoutput` slot and a publication of the wanted tables.

mod checks;
mod pgoutput;
mod publication;
mod reader;
mod table;
mod wire;

use std::{fmt, time::Duration};

use serde::{Deserialize, Serialize};
use sqlx::FromRow;
use url::Url;

pub(super) use self::reader::Reader;
use self::{pgoutput::Decoder, wire::Streamed};
use super::{Interest, Lag, Point, Start, Wanted, WantedTable, feed::Outlet, lost};
use crate::platform::{
    Code, Error, Result, SqlState,
    postgres::{Db, Limits, column, quoted},
    sha256,
};

/// One each for marking or copying, for measuring, and for a console's fresh measurement.
const CONNECTIONS: u32 = 3;
const LONGEST_NAME: usize = 63;
const STATUS_EVERY: Duration = Duration::from_secs(1);

/// A place in the write-ahead log.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Lsn(pub(super) u64);

pub struct Slot {
    db: Db,
    url: Url,
    wanted: Wanted,
    /// Of the slot, and of its publication.
    name: String,
}

/// What the server says of the slot and its publication.
#[derive(FromRow)]
struct Standing {
    end_lsn: i64,
    /// `None` if there is no slot, or the WAL that it needs has been removed.
    confirmed_lsn: Option<i64>,
    restart_lsn: Option<i64>,
    is_published: bool,
}

impl Slot {
    pub(super) fn new(url: &str, wanted: Wanted, reader: &str) -> Result<Self> {
        let setting = wanted.url_setting();
        Ok(Self {
            db: Db::new(&setting, url, "public", CONNECTIONS)?,
            url: url.parse().map_err(|why| Error::setting(&setting, why))?,
            wanted,
            name: slot_name(reader),
        })
    }

    /// As SQL.
    fn tables(&self) -> Vec<String> {
        self.wanted.tables.iter().map(table_sql).collect()
    }

    async fn standing(&self) -> Result<Standing> {
        self.db
            .rows(include_str!("standing.sql"))
            .bind(&self.name)
            .bind(column(&self.wanted.tables, schema_of))
            .bind(column(&self.wanted.tables, |table| table.name.as_str()))
            .bind(self.wanted.interest == Interest::Changes)
            .fetch_one(&self.db.pool)
            .await
            .map_err(|error| self.blame(error))
    }

    pub(super) async fn mark(&self, start: Start) -> Result<Lsn> {
        self.check_columns().await?;
        let standing = self.standing().await?;
        // The publication must be older than the slot, which reads it as it was at each change.
        if !standing.is_published {
            self.publish().await?;
        }
        let usable = standing.confirmed_lsn.filter(|_| standing.is_published);
        match (usable, start) {
            (Some(confirmed), Start::First | Start::Oldest) => Ok(Lsn(confirmed as u64)),
            (Some(confirmed), Start::Now) => Ok(Lsn(standing.end_lsn.max(confirmed) as u64)),
            (None, _) => self.create_slot().await.map_err(|error| self.blame(error)),
        }
    }

    async fn create_slot(&self) -> Result<Lsn> {
        remove_slot(&self.db, &self.name).await?;
        let mut tx = self.db.begin_under(Limits::SLOW).await?;
        let created = self
            .db
            .value::<i64>(
                "SELECT (lsn - '0/0')::bigint
                 FROM pg_create_logical_replication_slot($1, 'pgoutput')",
            )
            .bind(&self.name)
            .fetch_one(&mut *tx)
            .await;
        match created {
            Err(error) if SqlState::of(&error) == Some(SqlState::LockNotAvailable) => {
                Err(Error::outage(
                    "a slot cannot be made until the transactions that are open have ended",
                ))
            }
            created => Ok(Lsn(created? as u64)),
        }
    }

    pub(super) async fn lag(&self, lsn: Lsn) -> Result<Lag> {
        let standing = self.standing().await?;
        self.confirmed(&standing, lsn)?;
        let end = standing.end_lsn as u64;
        Ok(Lag {
            bytes: end.saturating_sub(lsn.0),
            place: lsn.0,
            end,
            retained_bytes: standing
                .restart_lsn
                .map(|kept| end.saturating_sub(kept as u64)),
        })
    }

    /// How far the slot has been moved. It fails unless the slot can still give the table's rows.
    fn confirmed(&self, standing: &Standing, lsn: Lsn) -> Result<Lsn> {
        let name = &self.name;
        let Some(confirmed) = standing.confirmed_lsn else {
            return Err(lost(format!(
                "the slot {name} is gone, or the server has removed its WAL after {lsn}"
            )));
        };
        if !standing.is_published {
            let tables = self.tables().join(", ");
            let what = match self.wanted.interest {
                Interest::Inserts => "insert into",
                Interest::Changes => "change to",
            };
            return Err(lost(format!(
                "the publication {name} no longer has every {what} {tables}"
            )));
        }
        Ok(Lsn(confirmed as u64))
    }

    pub(super) async fn follow(&self, from: Lsn, outlet: &Outlet) -> Result<()> {
        let standing = self.standing().await?;
        let confirmed = self.confirmed(&standing, from)?;
        // The server would begin at the later of the two, and say nothing.
        if confirmed > from || from.0 > standing.end_lsn as u64 {
            return Err(lost(format!(
                "the slot {} is at {confirmed}, which does not fit the stored position {from}, \
                 as after a restore of either database",
                self.name
            )));
        }
        let decoder = self.decoder().await.map_err(|error| self.blame(error))?;
        let streaming = self.stream(from, decoder, outlet);
        streaming.await.map_err(|error| self.blame(error))
    }

    async fn decoder(&self) -> Result<Decoder<'_>> {
        let (tables, binary_types): (Vec<i64>, Vec<i64>) = self
            .db
            .rows(
                "SELECT $1::regclass[]::oid[]::bigint[],
                        ARRAY(SELECT oid::bigint FROM pg_type WHERE typsend = 'byteasend'::regproc)",
            )
            .bind(self.tables())
            .fetch_one(&self.db.pool)
            .await?;
        Ok(Decoder::new(&self.wanted, tables, binary_types))
    }

    async fn stream(&self, from: Lsn, mut decoder: Decoder<'_>, outlet: &Outlet) -> Result<()> {
        let starting = wire::start(self.db.options(), &self.url, &self.name, from);
        let (mut incoming, mut outgoing) = starting.await?;
        outlet.open();

        let reading = async {
            let mut reached = from;
            loop {
                let between_transactions = match incoming.next().await? {
                    Streamed::Keepalive(sent) => decoder.is_between_transactions().then_some(sent),
                    Streamed::Change(bytes) => decoder.take(bytes, outlet).await?,
                };
                if let Some(lsn) = between_transactions.filter(|lsn| *lsn > reached) {
                    reached = lsn;
                    outlet.reach(Point::Wal(lsn));
                }
            }
        };
        // This goes on while the rows are not being taken, or the server would hang up.
        let confirming = async {
            loop {
                tokio::time::sleep(STATUS_EVERY).await;
                if let Point::Wal(stored) = outlet.stored() {
                    outgoing.confirm(stored).await?;
                }
            }
        };
        tokio::select! {
            failed = reading => failed,
            failed = confirming => failed,
        }
    }

    fn blame(&self, error: impl Into<Error>) -> Error {
        blame(&self.wanted.url_setting(), error.into())
    }
}

fn schema_of(table: &WantedTable) -> &str {
    table.schema.as_deref().unwrap_or("public")
}

fn table_sql(table: &WantedTable) -> String {
    format!("{}.{}", quoted(schema_of(table)), quoted(&table.name))
}

/// Names this server in an error, which would otherwise name the namespace's own.
fn blame(setting: &str, error: Error) -> Error {
    let cause = match error.cause::<sqlx::Error>() {
        Some(sqlx::Error::Database(refusal)) => refusal.message().into(),
        Some(other) => other.to_string(),
        None => error.message().into(),
    };
    let code = match error.code() {
        Code::NotMigrated => Code::Fault,
        code => code,
    };
    Error::new(code, format!("PostgreSQL ({setting}): {cause}"))
}

/// A slot's name takes only small letters, digits and `_`. One that had to be changed to fit ends in
/// a hash, so that two readers never share it.
fn slot_name(reader: &str) -> String {
    let wanted = format!("waypost_{reader}");
    let is_legal = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_';
    let mut name = wanted.replace(|c| !is_legal(c), "_");
    if name != wanted || name.len() > LONGEST_NAME {
        let [a, b, c, d, ..] = sha256(&wanted);
        name.truncate(LONGEST_NAME - 9);
        name = format!("{name}_{:08x}", u32::from_be_bytes([a, b, c, d]));
    }
    name
}

/// Returns whether there was such a slot. It fails if the slot is in use.
async fn remove_slot(db: &Db, name: &str) -> Result<bool> {
    let dropped = db
        .query(
            "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots
             WHERE slot_name = $1 AND database = current_database()",
        )
        .bind(name)
        .execute(&db.pool)
        .await?;
    Ok(dropped.rows_affected() > 0)
}

/// Drops a reader's slot, and its publication if this role may. Returns the slot's name if it was
/// there.
pub async fn drop_slot(setting: &str, url: &str, reader: &str) -> Result<Option<String>> {
    let db = Db::new(setting, url, "public", 1)?;
    let name = slot_name(reader);
    let removed = remove_slot(&db, &name).await;
    let was_there = removed.map_err(|error| blame(setting, error))?;
    // A publication that is left behind keeps no WAL.
    let _ = db
        .rehearse(&format!("DROP PUBLICATION IF EXISTS {name}"))
        .await;
    Ok(was_there.then_some(name))
}

impl fmt::Display for Lsn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:X}/{:X}", self.0 >> 32, self.0 as u32)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn readers_whose_names_do_not_fit_still_get_slots_of_their_own() {
        assert_eq!(slot_name("shop_orders"), "waypost_shop_orders");
        assert_ne!(slot_name("shop_주문"), slot_name("shop_결제"));
        let long = "x".repeat(70);
        assert_eq!(slot_name(&long).len(), LONGEST_NAME);
        assert_ne!(slot_name(&long), slot_name(&format!("{long}y")));
    }
}
