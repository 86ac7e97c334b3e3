//! One connection, on which every wait for the server has a deadline.
//!
//! A failover can leave a socket open and silent, or attached to a server that takes no writes. A
//! connection that shows either is closed, and so are the others that were opened before then.

use std::{
    io,
    sync::Arc,
    time::{Duration, Instant},
};

use futures_util::{
    FutureExt, StreamExt, TryFutureExt, TryStreamExt,
    future::BoxFuture,
    stream::{self, BoxStream},
};
use parking_lot::Mutex;
use sqlx::{
    Describe, Either, Execute, Executor, PgConnection, Postgres, Result, SqlStr,
    postgres::{PgQueryResult, PgRow, PgStatement, PgTypeInfo},
};

use crate::platform::SqlState;

/// While the database stays read-only, a connection is replaced no more often than this.
const SHORTEST_LIFE: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub struct Connection {
    raw: PgConnection,
    watch: Watch,
}

/// When a connection of one pool last proved unfit.
#[derive(Debug, Clone, Default)]
pub(super) struct LastFailure(Arc<Mutex<Option<Instant>>>);

/// Times the server's replies, and judges the connection by them.
#[derive(Debug)]
struct Watch {
    patience: Duration,
    opened_at: Instant,
    is_unfit: bool,
    last_failure: LastFailure,
}

impl Connection {
    pub(super) fn new(raw: PgConnection, last_failure: &LastFailure) -> Self {
        let watch = Watch {
            patience: Duration::ZERO,
            opened_at: Instant::now(),
            is_unfit: false,
            last_failure: last_failure.clone(),
        };
        Self { raw, watch }
    }

    /// Sets how long the server may be silent while a reply is due.
    pub(super) fn set_patience(&mut self, patience: Duration) {
        self.watch.patience = patience;
    }

    /// Whether it has failed in a way that makes it useless.
    pub(super) fn is_unfit(&self) -> bool {
        self.watch.is_unfit
    }

    /// Whether another has failed since this one was opened. They most likely share the cause, and
    /// finding that out would cost a deadline for each.
    pub(super) fn is_suspect(&self) -> bool {
        let last_failure = *self.watch.last_failure.0.lock();
        last_failure.is_some_and(|at| at >= self.watch.opened_at)
    }

    /// Runs a `COPY … FROM STDIN` with these bytes as its input.
    pub async fn copy_in(&mut self, statement: &str, bytes: &[u8]) -> Result<()> {
        let copying = async {
            let mut copy = self.raw.copy_in_raw(statement).await?;
            copy.send(bytes).await?;
            copy.finish().await?;
            Ok(())
        };
        self.watch.wait_for(copying).await
    }
}

impl Watch {
    async fn wait_for<T>(&mut self, reply: impl Future<Output = Result<T>>) -> Result<T> {
        let reply = tokio::time::timeout(self.patience, reply).await;
        let reply = reply.unwrap_or_else(|_| Err(silence(self.patience)));
        if let Err(error) = &reply
            && self.is_ruined_by(error)
        {
            self.is_unfit = true;
            *self.last_failure.0.lock() = Some(Instant::now());
        }
        reply
    }

    fn is_ruined_by(&self, error: &sqlx::Error) -> bool {
        match SqlState::of(error) {
            Some(SqlState::ReadOnly) => self.opened_at.elapsed() > SHORTEST_LIFE,
            Some(SqlState::ConnectionEnded) => true,
            _ => matches!(
                error,
                sqlx::Error::Io(_) | sqlx::Error::Tls(_) | sqlx::Error::Protocol(_)
            ),
        }
    }
}

/// The error for a server that said nothing for this long.
pub(super) fn silence(waited: Duration) -> sqlx::Error {
    let message = format!("no answer within {} s", waited.as_secs());
    io::Error::new(io::ErrorKind::TimedOut, message).into()
}

impl<'c> Executor<'c> for &'c mut Connection {
    type Database = Postgres;

    /// The deadline is for each row, so a long result may take as long as it keeps coming.
    fn fetch_many<'e, 'q: 'e, E>(
        self,
        query: E,
    ) -> BoxStream<'e, Result<Either<PgQueryResult, PgRow>>>
    where
        'c: 'e,
        E: 'q + Execute<'q, Postgres>,
    {
        let state = (self.raw.fetch_many(query), &mut self.watch);
        stream::try_unfold(state, |(mut results, watch)| async move {
            let next = watch.wait_for(results.try_next()).await?;
            Ok(next.map(|result| (result, (results, watch))))
        })
        .boxed()
    }

    fn fetch_optional<'e, 'q: 'e, E>(self, query: E) -> BoxFuture<'e, Result<Option<PgRow>>>
    where
        'c: 'e,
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
        'c: 'e,
    {
        let preparing = self.raw.prepare_with(sql, parameters);
        self.watch.wait_for(preparing).boxed()
    }

    fn describe<'e>(self, sql: SqlStr) -> BoxFuture<'e, Result<Describe<Postgres>>>
    where
        'c: 'e,
    {
        self.watch.wait_for(self.raw.describe(sql)).boxed()
    }
}
