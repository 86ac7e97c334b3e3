//! Keeps a recovery of Redis and the confirmations under way from missing each other.
//!
//! A Redis that loses its data loses the pins too, and a pin is all that would tell it of a sale
//! whose worker dies. So a recovery first waits for each confirmation that is in its transaction,
//! and raises a count that turns away each one which was pinned but had not begun its own.

use crate::platform::{Result, postgres::Db};

const LOCK: &str = "recovery";

/// How many recoveries have begun.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, sqlx::Type)]
#[sqlx(transparent)]
pub struct Recoveries(i64);

/// The name of an advisory lock. A confirmation that takes it as shared keeps a recovery waiting
/// until its transaction ends, and must read the count after that.
pub fn lock_name(db: &Db) -> String {
    db.lock_name(LOCK)
}

/// After this, each confirmation that was pinned before it has committed, or it never will.
pub async fn begin(db: &Db) -> Result<()> {
    let mut tx = db.begin().await?;
    db.serialize(&mut tx, LOCK).await?;
    db.query("UPDATE @hold_recovery SET recoveries = recoveries + 1")
        .execute(&mut *tx)
        .await?;
    Ok(tx.commit().await?)
}
