//! Connections to PostgreSQL.
//!
//! Nothing is kept in a session, neither prepared statements nor `search_path`, so a transaction
//! pooler may sit in between. SQL instead writes `@` before each table, as in
//! `SELECT * FROM @product`, and [`Db`] puts the schema there.

use std::{fmt::Display, str::FromStr, sync::Arc, time::Duration};

use sqlx::{
    AssertSqlSafe, ConnectOptions, Connection, FromRow, Postgres,
    postgres::{PgArguments, PgConnectOptions, PgPoolOptions, PgRow},
    query::{Query, QueryAs, QueryScalar},
};

pub use super::pool::Tx;
use super::{
    Code, Error, Result,
    pool::Pool,
    settings::{Settings, required},
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(4);

#[derive(Clone)]
pub struct Db {
    pub pool: Pool,
    /// Quoted, with its trailing dot.
    schema: Arc<str>,
    setting: Arc<str>,
}

impl Db {
    pub fn own(settings: &Settings) -> Result<Self> {
        let url = required(
            "database_url",
            &settings.database_url,
            "postgres://user@host/database",
        )?;
        Self::new(
            "database_url",
            url,
            &settings.namespace.to_string(),
            settings.database_connections,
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
        let pool = PgPoolOptions::new()
            .max_connections(connections)
            .acquire_timeout(CONNECT_TIMEOUT)
            .idle_timeout(Duration::from_secs(60))
            .connect_lazy_with(options);
        Ok(Self {
            pool: Pool(pool),
            schema: format!("{}.", quoted(schema)).into(),
            setting: setting.into(),
        })
    }

    /// Connects once outside the pool, since the pool retries until its timeout and hides the
    /// cause.
    pub async fn probe(&self) -> Result<()> {
        let options = self.pool.options();
        let unusable = |cause: &dyn Display| {
            let host = options.get_host();
            let port = options.get_port();
            let why = format!("cannot use PostgreSQL at {host}:{port}: {cause}");
            Error::setting(&self.setting, why).recoded(Code::Unavailable)
        };
        match tokio::time::timeout(CONNECT_TIMEOUT, options.connect()).await {
            Ok(Ok(connection)) => Ok(connection.close().await?),
            Ok(Err(error)) => Err(unusable(&error).caused_by(error)),
            Err(_) => Err(unusable(&"no answer")),
        }
    }

    /// A transaction that the server ends if it sits idle for ten seconds.
    pub async fn begin(&self) -> Result<Tx> {
        Ok(self.pool.begin().await?)
    }

    /// A transaction for a person's command, which may pause on a slow file or server.
    pub async fn begin_patiently(&self) -> Result<Tx> {
        Ok(self.pool.begin_patiently().await?)
    }

    /// Waits for a lock that lasts until `tx` ends.
    pub async fn serialize(&self, tx: &mut Tx, purpose: &str) -> Result<()> {
        self.query("SELECT pg_advisory_xact_lock(hashtextextended($1, 0))")
            .bind(format!("{}{purpose}", self.schema))
            .execute(&mut **tx)
            .await?;
        Ok(())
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
