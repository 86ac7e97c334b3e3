//! A transaction, and the limits that both ends keep on it.

use std::{
    ops::{Deref, DerefMut},
    time::Duration,
};

use deadpool::managed::Object;
use sqlx::{AssertSqlSafe, Executor, Result};

use super::{connection::Connection, pool::Connector};

/// The time allowed for `BEGIN` and `ROLLBACK`, which give the server no work.
const QUICK: Duration = Duration::from_secs(3);

/// The server cancels a slow statement this long before the worker would give the connection up.
const MARGIN: Duration = Duration::from_secs(1);

/// How long a transaction may take over each of its parts. Zero is no limit.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    statement: Duration,
    /// Between two statements. If this process freezes or is cut off, the server then ends the
    /// transaction, so that its locks cannot stop the other workers.
    idle: Duration,
    /// Waiting for someone else's lock. Without it, a few requests for one row would take the whole
    /// pool.
    lock: Duration,
}

impl Limits {
    /// For a request, or a step of a job.
    pub const BRIEF: Self = Self::secs(9, 10, 4);

    /// For a step of a job that reads a whole table, or waits on another server meanwhile.
    pub const SLOW: Self = Self::secs(30, 30, 4);

    /// For a statement that works on a whole backlog, at an operator's command.
    pub const BACKLOG: Self = Self::secs(300, 10, 4);

    /// For an operator's command, which may wait for such a statement.
    pub const COMMAND: Self = Self::secs(20, 330, 0);

    /// For a whole catalog, from or to a file that may be slow.
    pub const BULK: Self = Self::secs(3600, 0, 0);

    /// The same, but giving up on a lock so soon that those behind it hardly notice.
    pub const fn impatient(self) -> Self {
        Self {
            lock: Duration::from_millis(200),
            ..self
        }
    }

    const fn secs(statement: u64, idle: u64, lock: u64) -> Self {
        Self {
            statement: Duration::from_secs(statement),
            idle: Duration::from_secs(idle),
            lock: Duration::from_secs(lock),
        }
    }

    fn sql(self) -> String {
        format!(
            "SET LOCAL statement_timeout = {};
             SET LOCAL idle_in_transaction_session_timeout = {};
             SET LOCAL lock_timeout = {}",
            self.statement.as_millis(),
            self.idle.as_millis(),
            self.lock.as_millis(),
        )
    }
}

/// It is rolled back if it is dropped.
pub struct Tx(Option<Unfinished>);

/// A connection whose transaction may be open. Dropping it closes the connection.
struct Unfinished(Option<Object<Connector>>);

impl Tx {
    /// A transaction that has yet to begin.
    pub(super) fn on(connection: Object<Connector>) -> Self {
        Self(Some(Unfinished(Some(connection))))
    }

    pub(super) async fn begin(&mut self, limits: Limits) -> Result<()> {
        self.set_limits("BEGIN ISOLATION LEVEL READ COMMITTED;", limits)
            .await
    }

    /// Changes the limits for the rest of the transaction.
    pub async fn limit(&mut self, limits: Limits) -> Result<()> {
        self.set_limits("", limits).await
    }

    async fn set_limits(&mut self, before: &str, limits: Limits) -> Result<()> {
        self.set_patience(QUICK);
        let sql = format!("{before}{}", limits.sql());
        self.execute(AssertSqlSafe(sql)).await?;
        self.set_patience(limits.statement + MARGIN);
        Ok(())
    }

    /// Has the commit wait for the disk, even on a server whose commits do not.
    pub async fn wait_for_disk(&mut self) -> Result<()> {
        self.execute(
            "SELECT set_config('synchronous_commit', 'on', true)
             WHERE current_setting('synchronous_commit') = 'off'",
        )
        .await?;
        Ok(())
    }

    /// After an error, the transaction may or may not have committed.
    pub async fn commit(mut self) -> Result<()> {
        self.execute("COMMIT").await?;
        if let Some(ended) = self.0.take() {
            ended.return_to_pool();
        }
        Ok(())
    }
}

impl Drop for Tx {
    fn drop(&mut self) {
        if let Some(unfinished) = self.0.take()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            runtime.spawn(unfinished.roll_back());
        }
    }
}

impl Unfinished {
    /// A statement that was dropped halfway is answered first, so this too needs its deadline.
    async fn roll_back(mut self) {
        if let Some(connection) = &mut self.0
            && !connection.is_unfit()
        {
            connection.set_patience(QUICK);
            if connection.execute("ROLLBACK").await.is_ok() {
                self.return_to_pool();
            }
        }
    }

    fn return_to_pool(mut self) {
        drop(self.0.take());
    }
}

impl Drop for Unfinished {
    fn drop(&mut self) {
        drop(self.0.take().map(Object::take));
    }
}

const HELD_TO_THE_END: &str = "a transaction has its connection until it ends";

impl Deref for Tx {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        let unfinished = self.0.as_ref();
        unfinished
            .and_then(|it| it.0.as_ref())
            .expect(HELD_TO_THE_END)
    }
}

impl DerefMut for Tx {
    fn deref_mut(&mut self) -> &mut Connection {
        let unfinished = self.0.as_mut();
        unfinished
            .and_then(|it| it.0.as_mut())
            .expect(HELD_TO_THE_END)
    }
}
