//! Locks SKUs' rows so that one which stays locked keeps no other from being sold.
//!
//! Rows are taken in order of id, so no two takers can deadlock. One that has to wait for long lets
//! go of those that it already has.

use std::time::{Duration, Instant};

use sqlx::Executor;

use crate::platform::{
    Error, Result, SqlState,
    postgres::{Db, Limits, Tx},
};

/// Between two tries, in which others get their turn.
pub const PAUSE: Duration = Duration::from_millis(300);
const COMMAND_PATIENCE: Duration = Duration::from_secs(20);

/// A new transaction that has all of the rows, or `None` if one stayed locked for a moment.
pub async fn try_begin_with(db: &Db, skus: &[String]) -> Result<Option<Tx>> {
    let mut tx = db.begin_under(Limits::BRIEF.impatient()).await?;
    if !lock(db, &mut tx, skus).await? {
        return Ok(None);
    }
    tx.limit(Limits::BRIEF).await?;
    Ok(Some(tx))
}

/// Adds the rows to the transaction of an operator's command.
pub async fn lock_for_command(db: &Db, tx: &mut Tx, skus: &[String]) -> Result<()> {
    let began = Instant::now();
    tx.limit(Limits::COMMAND.impatient()).await?;
    tx.execute("SAVEPOINT unlocked").await?;
    while !lock(db, tx, skus).await? {
        tx.execute("ROLLBACK TO unlocked").await?;
        if began.elapsed() > COMMAND_PATIENCE {
            return Err(still_locked());
        }
        tokio::time::sleep(PAUSE).await;
    }
    Ok(tx.limit(Limits::COMMAND).await?)
}

/// False if the transaction's limit on waiting ran out, which spoils the transaction.
pub async fn lock(db: &Db, tx: &mut Tx, skus: &[String]) -> Result<bool> {
    let locking = db.query("SELECT FROM @sku WHERE id = ANY ($1) ORDER BY id FOR NO KEY UPDATE");
    match locking.bind(skus).execute(&mut **tx).await {
        Ok(_) => Ok(true),
        Err(error) if SqlState::of(&error) == Some(SqlState::LockNotAvailable) => Ok(false),
        Err(error) => Err(error.into()),
    }
}

pub fn still_locked() -> Error {
    Error::outage("another transaction in PostgreSQL keeps one of the SKUs locked; try again")
}
