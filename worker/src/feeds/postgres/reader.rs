//! Runs the shop's own queries on PostgreSQL, in transactions that cannot write.

use std::time::Duration;

use chrono_tz::Tz;
use futures_util::TryStreamExt;
use serde_json::Value;
use sqlx::{
    AssertSqlSafe, Column as _, Executor, Postgres, Row,
    postgres::{PgArguments, PgRow, types::Oid},
};

use super::{Lsn, blame};
use crate::{
    feeds::{
        Cell,
        query::{Allowance, Column, Fetched, Kind, Statement},
    },
    platform::{
        Result,
        postgres::{Db, Limits, Tx},
    },
};

/// The name and category of each type in `$1`. A result gives a domain as its base type.
const TYPES: &str = "
    SELECT format_type(oid, -1), typcategory::text
    FROM unnest($1::oid[]) WITH ORDINALITY AS given (oid, place) JOIN pg_type USING (oid)
    ORDER BY place";

/// With these off, a plan reads a table whole only if it has no other way.
const BY_INDEX: &str = "
    SET LOCAL enable_seqscan = off; SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off";

pub struct Reader {
    db: Db,
    setting: String,
    /// What each transaction begins with.
    session: String,
}

impl Reader {
    pub fn new(setting: &str, url: &str, zone: Tz, connections: usize) -> Result<Self> {
        Ok(Self {
            db: Db::new(setting, url, "public", connections as u32)?,
            setting: setting.into(),
            session: format!(
                "SET TRANSACTION READ ONLY; SET LOCAL TimeZone = '{zone}';
                 SET LOCAL DateStyle = ISO; SET LOCAL jit = off"
            ),
        })
    }

    /// The SQL that gives a column's values as cells.
    pub fn selection(name: &str, column: &Column) -> String {
        match column.kind {
            Kind::Bytes => name.into(),
            Kind::Json => format!("to_json({name})::text"),
            Kind::Instant => format!("{name}::timestamp::text"),
            _ => format!("{name}::text"),
        }
    }

    /// The SQL of a parameter that is sent as text and compared with this column.
    pub fn parameter(number: usize, column: &Column) -> String {
        match column.kind {
            // An id that is too large for a narrower column must only find nothing.
            Kind::Integer => format!("${number}::text::bigint"),
            _ => format!("${number}::text::{}", column.sql_type),
        }
    }

    async fn begin(&self, time: Duration) -> Result<Tx> {
        let limits = if time > Duration::from_secs(30) {
            Limits::BACKLOG
        } else {
            Limits::SLOW
        };
        let mut tx = self.db.begin_under(limits).await?;
        tx.execute(AssertSqlSafe(self.session.clone())).await?;
        Ok(tx)
    }

    async fn blamed<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        work.await.map_err(|error| blame(&self.setting, error))
    }

    pub(in crate::feeds) async fn columns(&self, statement: &Statement) -> Result<Vec<Column>> {
        // The driver tells the columns of a row, so the statement is made to give one of NULLs.
        let none = statement.inside("*").sql;
        let sql = format!(
            "SELECT none.* FROM (SELECT) AS one LEFT JOIN ({none} LIMIT 0) AS none ON true"
        );
        self.blamed(async {
            let mut tx = self.begin(Duration::ZERO).await?;
            let row = bound(&sql, statement).fetch_one(&mut *tx).await?;
            let oids = row.columns().iter().map(|column| column.type_info().oid());
            let types: Vec<(String, String)> = self
                .db
                .rows(TYPES)
                .bind(Vec::<Oid>::from_iter(oids.flatten()))
                .fetch_all(&mut *tx)
                .await?;
            tx.commit().await?;

            let columns = row.columns().iter().zip(types);
            let columns = columns.map(|(column, (sql_type, category))| Column {
                name: column.name().into(),
                kind: kind(&sql_type, &category),
                sql_type,
            });
            Ok(columns.collect())
        })
        .await
    }

    pub(in crate::feeds) async fn fetch(
        &self,
        statement: &Statement,
        columns: &[Column],
        mut allowance: Allowance,
    ) -> Result<Fetched> {
        self.blamed(async {
            let mut tx = self.begin(allowance.time).await?;
            let mut results = bound(&statement.sql, statement).fetch(&mut *tx);
            let mut rows = Vec::new();
            while let Some(row) = results.try_next().await? {
                let cells = cells(&row, columns)?;
                if !allowance.take(&cells) {
                    return Ok(Fetched::TooMany);
                }
                rows.push(cells);
            }
            drop(results);
            tx.commit().await?;
            Ok(Fetched::Rows(rows))
        })
        .await
    }

    pub(in crate::feeds) async fn scanned_tables(
        &self,
        statement: &Statement,
    ) -> Result<Vec<String>> {
        let explain = format!("EXPLAIN (FORMAT JSON) {}", statement.sql);
        self.blamed(async {
            let mut tx = self.begin(Duration::ZERO).await?;
            tx.execute(BY_INDEX).await?;
            let row = bound(&explain, statement).fetch_one(&mut *tx).await?;
            let plans: Value = row.try_get(0)?;
            let mut tables = Vec::new();
            add_scanned(&plans[0]["Plan"], &mut tables);
            Ok(tables)
        })
        .await
    }

    pub(in crate::feeds) async fn has_reached(&self, lsn: Lsn) -> Result<bool> {
        let asking = self
            .db
            .value("SELECT NOT pg_is_in_recovery() OR pg_last_wal_replay_lsn() >= $1::pg_lsn")
            .bind(lsn.to_string());
        self.blamed(async { Ok(asking.fetch_one(&self.db.pool).await?) })
            .await
    }
}

/// The shop's SQL does not pass through [`Db::sql`], to which an `@` means something.
fn bound(sql: &str, statement: &Statement) -> sqlx::query::Query<'static, Postgres, PgArguments> {
    let mut query = sqlx::query(AssertSqlSafe(sql.to_owned())).persistent(false);
    for (_, value) in &statement.values {
        query = query.bind(value);
    }
    query
}

fn kind(sql_type: &str, category: &str) -> Kind {
    match (sql_type, category) {
        ("smallint" | "integer" | "bigint", _) => Kind::Integer,
        ("numeric" | "real" | "double precision", _) => Kind::Decimal,
        ("boolean", _) => Kind::Boolean,
        ("json" | "jsonb", _) | (_, "A" | "C") => Kind::Json,
        ("date" | "timestamp without time zone", _) => Kind::Date,
        ("timestamp with time zone", _) => Kind::Instant,
        ("uuid", _) => Kind::Uuid,
        ("bytea", _) => Kind::Bytes,
        _ => Kind::Text,
    }
}

fn cells(row: &PgRow, columns: &[Column]) -> Result<Vec<Cell>> {
    let cell = |(index, column): (usize, &Column)| {
        // Text is read as bytes, since a database may hold some that is not in its encoding.
        let bytes: Option<Vec<u8>> = row.try_get_unchecked(index)?;
        Ok(match (bytes, column.kind) {
            (None, _) => Cell::Null,
            (Some(bytes), Kind::Bytes) => Cell::Bytes(bytes),
            (Some(bytes), _) => Cell::of_text(bytes),
        })
    };
    columns.iter().enumerate().map(cell).collect()
}

fn add_scanned(plan: &Value, tables: &mut Vec<String>) {
    let is_bounded = plan["Index Cond"].is_string() || plan["Recheck Cond"].is_string();
    // The planner rightly reads a table of a few rows whole, whatever indexes it has.
    let is_tiny = plan["Filter"].is_null() && plan["Plan Rows"].as_f64() < Some(100.0);
    if let Some(table) = plan["Relation Name"].as_str()
        && !is_bounded
        && !is_tiny
    {
        tables.push(table.into());
    }
    for child in plan["Plans"].as_array().into_iter().flatten() {
        add_scanned(child, tables);
    }
}
