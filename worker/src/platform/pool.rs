//! A connection pool that works behind any transaction pooler.
//!
//! sqlx parses a statement and runs it in two round trips, and a pooler may hand those to different
//! servers unless a transaction joins them. So each statement that is run on the pool gets a
//! transaction of its own.

use futures_util::{
    FutureExt, StreamExt, TryFutureExt, TryStreamExt, future::BoxFuture, stream, stream::BoxStream,
};
use sqlx::{
    Describe, Either, Execute, Executor, PgPool, Postgres, Result, SqlStr,
    postgres::{PgConnectOptions, PgQueryResult, PgRow, PgStatement, PgTypeInfo},
};

pub type Tx = sqlx::Transaction<'static, Postgres>;

/// If this process freezes, the server ends the transaction, so that its locks cannot stop the
/// other workers. Nor does it wait long for someone else's lock, or a few requests for one row
/// would take the whole pool.
const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL idle_in_transaction_session_timeout = '10s';
    SET LOCAL lock_timeout = '4s'";
const BEGIN_PATIENTLY: &str = "BEGIN ISOLATION LEVEL READ COMMITTED";

#[derive(Debug, Clone)]
pub struct Pool(pub(super) PgPool);

impl Pool {
    pub fn options(&self) -> std::sync::Arc<PgConnectOptions> {
        self.0.connect_options()
    }

    pub async fn begin(&self) -> Result<Tx> {
        self.begin_with(BEGIN).await
    }

    pub(super) async fn begin_patiently(&self) -> Result<Tx> {
        self.begin_with(BEGIN_PATIENTLY).await
    }

    /// It runs on a task of its own, because a `BEGIN` that is dropped halfway would return to the
    /// pool with the transaction still open.
    async fn begin_with(&self, statement: &'static str) -> Result<Tx> {
        let pool = self.0.clone();
        tokio::spawn(async move { pool.begin_with(statement).await })
            .await
            .map_err(|_| sqlx::Error::WorkerCrashed)?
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
            let mut tx = self.begin().await?;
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
        self.0.prepare_with(sql, parameters)
    }

    fn describe<'e>(self, sql: SqlStr) -> BoxFuture<'e, Result<Describe<Postgres>>>
    where
        'p: 'e,
    {
        self.0.describe(sql)
    }
}
