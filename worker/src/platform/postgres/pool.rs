//! A connection pool that works behind any transaction pooler.
//!
//! sqlx parses a statement and runs it in two round trips, and a pooler may hand those to different
//! servers unless a transaction joins them. So each statement that is run on the pool gets a
//! transaction of its own.

use std::time::Duration;

use deadpool::managed::{self, Manager, Metrics, PoolError, RecycleError, RecycleResult};
use futures_util::{
    FutureExt, StreamExt, TryFutureExt, TryStreamExt, future::BoxFuture, stream, stream::BoxStream,
};
use sqlx::{
    ConnectOptions, Describe, Either, Execute, Executor, PgConnection, Postgres, Result, SqlStr,
    postgres::{PgConnectOptions, PgQueryResult, PgRow, PgStatement, PgTypeInfo},
};
use tokio::time::timeout;

use super::{
    connection::{Connection, LastFailure, silence},
    transaction::{Limits, Tx},
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(4);

/// How long to wait for a connection that another transaction is using.
const LONGEST_QUEUE: Duration = Duration::from_secs(4);

const BUNDLE_ADVICE: &str = "only the first certificate of sslrootcert is read, so to trust a bundle, \
                             such as that of Amazon RDS, set SSL_CERT_FILE to its path";

const LONGEST_LIFE: Duration = Duration::from_secs(30 * 60);

#[derive(Debug, Clone)]
pub struct Pool(managed::Pool<Connector>);

#[derive(Debug)]
pub(super) struct Connector {
    options: PgConnectOptions,
    last_failure: LastFailure,
}

impl Manager for Connector {
    type Type = Connection;
    type Error = sqlx::Error;

    async fn create(&self) -> Result<Connection> {
        Ok(Connection::new(
            connect(&self.options).await?,
            &self.last_failure,
        ))
    }

    /// The server is not asked, since the `BEGIN` that follows shows whether it answers.
    async fn recycle(
        &self,
        connection: &mut Connection,
        metrics: &Metrics,
    ) -> RecycleResult<sqlx::Error> {
        if connection.is_suspect() || metrics.age() > LONGEST_LIFE {
            return Err(RecycleError::message("it is due to be replaced"));
        }
        Ok(())
    }
}

/// A connection outside any pool.
pub(super) async fn connect(options: &PgConnectOptions) -> Result<PgConnection> {
    // Connecting is rare and its future is large, so it is kept out of every caller's.
    let connected = timeout(CONNECT_TIMEOUT, Box::pin(options.connect())).await;
    match connected {
        Ok(Err(sqlx::Error::Tls(why))) if why.to_string().contains("certificate verify failed") => {
            Err(sqlx::Error::Tls(format!("{why}; {BUNDLE_ADVICE}").into()))
        }
        Ok(connected) => connected,
        Err(_elapsed) => Err(silence(CONNECT_TIMEOUT)),
    }
}

impl Pool {
    /// Nothing connects until it is first used.
    pub(super) fn new(options: PgConnectOptions, connections: u32) -> Self {
        let connector = Connector {
            options,
            last_failure: LastFailure::default(),
        };
        let pool = managed::Pool::builder(connector)
            .max_size(connections as usize)
            .wait_timeout(Some(LONGEST_QUEUE))
            .runtime(deadpool::Runtime::Tokio1)
            .build();
        Self(pool.expect("a pool with a timeout has been given a runtime"))
    }

    pub(super) fn options(&self) -> &PgConnectOptions {
        &self.0.manager().options
    }

    /// A connection may have died while it was idle. That makes all of its age suspect, so the
    /// second try is on a new one.
    pub(super) async fn begin(&self, limits: Limits) -> Result<Tx> {
        let mut tx = self.take().await?;
        if tx.begin(limits).await.is_err() {
            drop(tx);
            tx = self.take().await?;
            tx.begin(limits).await?;
        }
        Ok(tx)
    }

    async fn take(&self) -> Result<Tx> {
        match self.0.get().await {
            Ok(connection) => Ok(Tx::on(connection)),
            Err(PoolError::Backend(error)) => Err(error),
            Err(_) => Err(sqlx::Error::PoolTimedOut),
        }
    }
}

impl<'p> Executor<'p> for &'p Pool {
    type Database = Postgres;

    fn fetch_many<'e, 'q: 'e, E>(
        self,
        query: E,
    ) -> BoxStream<'e, Result<Either<PgQueryResult, PgRow>>>
    where
        'p: 'e,
        E: 'q + Execute<'q, Postgres>,
    {
        let all = async move {
            let mut tx = self.begin(Limits::BRIEF).await?;
            let results: Vec<_> = tx.fetch_many(query).try_collect().await?;
            tx.commit().await?;
            Ok(stream::iter(results).map(Ok))
        };
        all.try_flatten_stream().boxed()
    }

    fn fetch_optional<'e, 'q: 'e, E>(self, query: E) -> BoxFuture<'e, Result<Option<PgRow>>>
    where
        'p: 'e,
        E: 'q + Execute<'q, Postgres>,
    {
        self.fetch_all(query)
            .map_ok(|rows| rows.into_iter().next())
            .boxed()
    }

    fn prepare_with<'e>(
        self,
        sql: SqlStr,
        parameters: &'e [PgTypeInfo],
    ) -> BoxFuture<'e, Result<PgStatement>>
    where
        'p: 'e,
    {
        async move {
            let mut tx = self.begin(Limits::BRIEF).await?;
            tx.prepare_with(sql, parameters).await
        }
        .boxed()
    }

    fn describe<'e>(self, sql: SqlStr) -> BoxFuture<'e, Result<Describe<Postgres>>>
    where
        'p: 'e,
    {
        async move {
            let mut tx = self.begin(Limits::BRIEF).await?;
            tx.describe(sql).await
        }
        .boxed()
    }
}
