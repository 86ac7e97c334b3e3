//! A lease: the right of one worker at a time to do a piece of work and to record its progress.
//!
//! Holding a lease proves nothing, since a worker may freeze and wake after its term. So each
//! taking raises a fencing number in a PostgreSQL row, and progress is written only in a
//! [`Fenced`] transaction, which checks that number and keeps it from changing until the commit.

use std::sync::Arc;

use super::{
    Code, Error, Result, WorkerId,
    lock::{Lock, TERM},
    postgres::{Connection, Db, Limits, Tx},
};

/// The row whose `fence` column guards the work.
pub struct FenceRow {
    pub db: Db,
    /// The table, as SQL.
    pub table: String,
    /// SQL that picks the row for as long as the work is wanted.
    pub condition: String,
    /// Names the work in errors, such as `rebuild 7`.
    pub work: String,
}

/// Where it is recorded who holds the lease, and until when.
#[derive(Clone)]
pub enum Custody {
    /// In the row's `holder`, `lease_since` and `lease_until`, for work that must not need Redis.
    InRow(WorkerId),
    /// In a Redis lock, which the console shows and an operator can take away.
    InRedis(Box<Lock>),
}

/// It lasts for one [`TERM`] unless it is renewed.
#[derive(Clone)]
pub struct Lease {
    row: Arc<FenceRow>,
    custody: Custody,
}

/// One worker's time with a lease, from the taking until somebody takes it again.
#[derive(Clone)]
pub struct Tenure {
    row: Arc<FenceRow>,
    fence: i64,
}

/// A transaction that no later tenure overlaps. Whatever records progress takes one of these.
pub struct Fenced(Tx);

impl FenceRow {
    async fn raise_fence(&self, tx: &mut Tx) -> Result<Option<i64>> {
        let Self {
            db,
            table,
            condition,
            ..
        } = self;
        // An UPDATE alone would not wait for the fenced transactions that are under way.
        db.query(&format!("SELECT FROM {table} WHERE {condition} FOR UPDATE"))
            .execute(&mut **tx)
            .await?;
        let raising = db.value(&format!(
            "UPDATE {table} SET fence = fence + 1 WHERE {condition} RETURNING fence"
        ));
        Ok(raising.fetch_optional(&mut **tx).await?)
    }
}

impl Lease {
    pub fn new(row: FenceRow, custody: Custody) -> Self {
        Self {
            row: Arc::new(row),
            custody,
        }
    }

    /// Begins a tenure, unless another worker holds the lease or the work is no longer wanted.
    pub async fn take(&self) -> Result<Option<Tenure>> {
        let fence = match &self.custody {
            Custody::InRow(worker) => self.take_in_row(worker).await?,
            Custody::InRedis(lock) => self.take_in_redis(lock).await?,
        };
        Ok(fence.map(|fence| Tenure {
            row: self.row.clone(),
            fence,
        }))
    }

    async fn take_in_row(&self, worker: &WorkerId) -> Result<Option<i64>> {
        let FenceRow {
            db,
            table,
            condition,
            ..
        } = &*self.row;
        let mut tx = db.begin().await?;

        let free = db
            .query(&format!(
                "SELECT FROM {table}
                 WHERE {condition} AND (holder IS NULL OR holder = $1 OR lease_until < now())
                 FOR UPDATE"
            ))
            .bind(worker.as_str())
            .fetch_optional(&mut *tx)
            .await?;
        if free.is_none() {
            tx.commit().await?;
            return Ok(None);
        }

        db.query(&format!(
            "UPDATE {table}
             SET lease_since = CASE WHEN holder = $1 THEN lease_since ELSE now() END,
                 lease_until = now() + make_interval(secs => $2),
                 holder = $1
             WHERE {condition}"
        ))
        .bind(worker.as_str())
        .bind(TERM.as_secs_f64())
        .execute(&mut *tx)
        .await?;
        self.raise_fence(tx).await
    }

    async fn take_in_redis(&self, lock: &Lock) -> Result<Option<i64>> {
        if !lock.take("starting").await? {
            return Ok(None);
        }
        let fence = self.raise_fence(self.row.db.begin().await?).await?;
        if fence.is_none() {
            lock.release().await;
        }
        Ok(fence)
    }

    /// Ends every earlier tenure, and commits.
    async fn raise_fence(&self, mut tx: Tx) -> Result<Option<i64>> {
        let fence = self.row.raise_fence(&mut tx).await?;
        tx.commit().await?;
        Ok(fence)
    }

    /// Starts a new term. It fails with [`Code::Fenced`] if the lease was lost meanwhile.
    /// `progress` is what the console shows beside a Redis lock.
    pub async fn renew(&self, tenure: &Tenure, progress: &str) -> Result<()> {
        let is_ours = match &self.custody {
            Custody::InRow(worker) => self.renew_in_row(worker, tenure).await?,
            Custody::InRedis(lock) => lock.renew(progress).await?,
        };
        if is_ours { Ok(()) } else { Err(tenure.ended()) }
    }

    /// Does `work`, and renews the lease meanwhile. The work is dropped if the lease is lost.
    ///
    /// Each call that the work makes has a deadline, so this never renews for a worker that only
    /// waits. One whose work keeps failing gives way by its [`Stall`](super::stall::Stall).
    pub async fn renewing<T>(
        &self,
        tenure: &Tenure,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let renewals = async {
            loop {
                tokio::time::sleep(TERM / 3).await;
                self.renew(tenure, "").await?;
            }
        };
        tokio::select! {
            done = work => done,
            lost = renewals => lost,
        }
    }

    async fn renew_in_row(&self, worker: &WorkerId, tenure: &Tenure) -> Result<bool> {
        let FenceRow {
            db,
            table,
            condition,
            ..
        } = &*self.row;
        let renewed = db
            .query(&format!(
                "UPDATE {table}
                 SET lease_until = now() + make_interval(secs => $3)
                 WHERE {condition} AND holder = $1 AND fence = $2"
            ))
            .bind(worker.as_str())
            .bind(tenure.fence)
            .bind(TERM.as_secs_f64())
            .execute(&db.pool)
            .await?;
        Ok(renewed.rows_affected() > 0)
    }

    /// Lets another worker take over without waiting for the term to end.
    pub async fn release(&self) -> Result<()> {
        let FenceRow {
            db,
            table,
            condition,
            ..
        } = &*self.row;
        match &self.custody {
            Custody::InRow(worker) => {
                db.query(&format!(
                    "UPDATE {table}
                     SET holder = NULL, lease_until = NULL
                     WHERE {condition} AND holder = $1"
                ))
                .bind(worker.as_str())
                .execute(&db.pool)
                .await?;
            }
            Custody::InRedis(lock) => lock.release().await,
        }
        Ok(())
    }
}

impl Tenure {
    /// Ends whichever tenure there is, for an operator's change. Its holder may take the lease again
    /// once the change has committed.
    pub async fn usurp(row: FenceRow) -> Result<Fenced> {
        let mut tx = row.db.begin_under(Limits::BACKLOG).await?;
        row.raise_fence(&mut tx).await?;
        Ok(Fenced(tx))
    }

    /// Opens a transaction, or fails with [`Code::Fenced`] if this tenure is over.
    pub async fn begin(&self) -> Result<Fenced> {
        let FenceRow {
            db,
            table,
            condition,
            ..
        } = &*self.row;
        let mut tx = db.begin().await?;

        // KEY SHARE is the weakest row lock. It keeps out a takeover, which locks FOR UPDATE, but
        // neither a renewal nor another transaction of this tenure.
        let fence = self.fence;
        let check =
            format!("SELECT FROM {table} WHERE {condition} AND fence = {fence} FOR KEY SHARE");
        let found = sqlx::raw_sql(db.sql(&check)).execute(&mut *tx).await?;
        if found.rows_affected() == 0 {
            return Err(self.ended());
        }
        Ok(Fenced(tx))
    }

    fn ended(&self) -> Error {
        let message = format!("{} was cancelled or taken over", self.row.work);
        Error::new(Code::Fenced, message)
    }
}

impl Fenced {
    pub fn connection(&mut self) -> &mut Connection {
        &mut self.0
    }

    /// The transaction, for writes that others may also make without the lease.
    pub fn tx(&mut self) -> &mut Tx {
        &mut self.0
    }

    pub async fn commit(self) -> Result<()> {
        Ok(self.0.commit().await?)
    }
}
