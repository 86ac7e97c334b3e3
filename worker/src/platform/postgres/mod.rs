//! Connections to PostgreSQL.
//!
//! Nothing is kept in a session, neither prepared statements nor `search_path`, so a transaction
//! pooler may sit in between. SQL instead writes `@` before each table, as in
//! `SELECT * FROM @product`, and [`Db`] puts the schema there.

mod connection;
mod pool;
mod transaction;

use std::{str::FromStr, sync::Arc};

use sqlx::{
    AssertSqlSafe, ConnectOptions, FromRow, PgConnection, Postgres, Row,
    postgres::{PgArguments, PgConnectOptions, PgRow},
    query::{Query, QueryAs, QueryScalar},
};

use self::pool::Pool;
pub use self::{
    connection::Connection,
    transaction::{Limits, Tx},
};
use super::{
    Code, Dependency, Error, Result,
    settings::{Settings, required},
};

#[derive(Clone)]
pub struct Db {
    pub pool: Pool,
    /// Quoted, with its trailing dot.
    schema: Arc<str>,
    setting: Arc<str>,
}

impl Db {
    pub fn own(settings: &Settings) -> Result<Self> {
        Self::own_with(settings, settings.database_connections)
    }

    /// The namespace's database, through a pool of this size.
    pub fn own_with(settings: &Settings, connections: u32) -> Result<Self> {
        let url = required(
            "database_url",
            &settings.database_url,
            "postgres://user@host/database",
        )?;
        Self::new(
            "database_url",
            url,
            &settings.namespace.to_string(),
            connections,
        )
    }

    /// `setting` is the name that errors blame.
    pub fn new(setting: &str, url: &str, schema: &str, connections: u32) -> Result<Self> {
        if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
            return Err(Error::setting(
                setting,
                "expected a URL that starts with postgres://",
            ));
        }
        let options = PgConnectOptions::from_str(url)
            .map_err(|error| Error::setting(setting, &error).caused_by(error))?
            .application_name("waypost")
            .extra_float_digits(None)
            .disable_statement_logging();
        Ok(Self {
            pool: Pool::new(options, connections),
            schema: format!("{}.", quoted(schema)).into(),
            setting: setting.into(),
        })
    }

    pub fn options(&self) -> &PgConnectOptions {
        self.pool.options()
    }

    /// A connection outside the pool, with no deadline on what is sent through it.
    pub(super) async fn connect(&self) -> Result<PgConnection> {
        let options = self.pool.options();
        pool::connect(options).await.map_err(|error| {
            let host = options.get_host();
            let port = options.get_port();
            let why = format!("cannot use PostgreSQL at {host}:{port}: {error}");
            Error::setting(&self.setting, why)
                .recoded(Code::Unavailable)
                .at(Dependency::Postgres)
                .caused_by(error)
        })
    }

    /// Whether a new connection can be made, however busy the pool is.
    pub async fn probe(&self) -> Result<()> {
        Ok(sqlx::Connection::close(self.connect().await?).await?)
    }

    /// A transaction under [`Limits::BRIEF`].
    pub async fn begin(&self) -> Result<Tx> {
        self.begin_under(Limits::BRIEF).await
    }

    pub async fn begin_under(&self, limits: Limits) -> Result<Tx> {
        Ok(self.pool.begin(limits).await?)
    }

    /// Runs statements that touch no row, to learn whether the server would allow them.
    pub async fn rehearse(&self, statements: &str) -> Result<()> {
        let mut tx = self.begin().await?;
        sqlx::Executor::execute(&mut *tx, self.sql(statements)).await?;
        Ok(tx.commit().await?)
    }

    /// Deletes some of a table's rows whose `at` is more than `days` ago, and returns how many.
    pub async fn prune(&self, table: &str, days: u32) -> Result<u64> {
        let sql = format!(
            "DELETE FROM {table} WHERE id IN (
                 SELECT id FROM {table}
                 WHERE at < now() - make_interval(days => $1)
                 LIMIT 1000
                 FOR UPDATE SKIP LOCKED)"
        );
        let deleted = self
            .query(&sql)
            .bind(days as i32)
            .execute(&self.pool)
            .await?;
        Ok(deleted.rows_affected())
    }

    /// Waits for a lock that lasts until `tx` ends.
    pub async fn serialize(&self, tx: &mut Tx, purpose: &str) -> Result<()> {
        self.query("SELECT pg_advisory_xact_lock(hashtextextended($1, 0))")
            .bind(self.lock_name(purpose))
            .execute(&mut **tx)
            .await?;
        Ok(())
    }

    /// The text whose hash [`Self::serialize`] locks.
    pub fn lock_name(&self, purpose: &str) -> String {
        format!("{}{purpose}", self.schema)
    }

    /// Puts the schema in place of each `@` that comes before a table.
    pub fn sql(&self, text: &str) -> AssertSqlSafe<String> {
        let mut sql = String::with_capacity(text.len() + 64);
        for (index, piece) in text.split('@').enumerate() {
            // An `@` before anything but a name belongs to an operator.
            let names_a_table = piece.starts_with(|c: char| c.is_ascii_alphabetic() || c == '"');
            if index > 0 {
                sql.push_str(if names_a_table { &self.schema } else { "@" });
            }
            sql.push_str(piece);
        }
        AssertSqlSafe(sql)
    }

    pub fn query(&self, text: &str) -> Query<'static, Postgres, PgArguments> {
        sqlx::query(self.sql(text)).persistent(false)
    }

    pub fn rows<T: for<'r> FromRow<'r, PgRow>>(
        &self,
        text: &str,
    ) -> QueryAs<'static, Postgres, T, PgArguments> {
        sqlx::query_as(self.sql(text)).persistent(false)
    }

    pub fn value<T>(&self, text: &str) -> QueryScalar<'static, Postgres, T, PgArguments>
    where
        (T,): for<'r> FromRow<'r, PgRow>,
    {
        sqlx::query_scalar(self.sql(text)).persistent(false)
    }
}

pub fn quoted(identifier: &str) -> String {
    format!("\"{}\"", identifier.replace('"', "\"\""))
}

/// The name of the constraint that refused a statement.
pub fn violated(error: &sqlx::Error) -> Option<&str> {
    error.as_database_error()?.constraint()
}

/// One field of every row, for binding as an array to `unnest`.
pub fn column<'a, T, V>(rows: &'a [T], field: impl Fn(&'a T) -> V) -> Vec<V> {
    rows.iter().map(field).collect()
}

/// The rows that can be read as a `T`. Each of the others is logged by its `name` column, which must
/// be text, and does not stop the rest.
pub fn readable<T: for<'r> FromRow<'r, PgRow>>(rows: &[PgRow]) -> Vec<T> {
    let read = |row: &PgRow| {
        let unreadable = |error: &sqlx::Error| {
            let name: &str = row.try_get("name").unwrap_or("a row");
            tracing::warn!("{name} is passed over, since it cannot be read: {error}");
        };
        T::from_row(row).inspect_err(unreadable).ok()
    };
    rows.iter().filter_map(read).collect()
}
