//! Keeps a recovery of Redis and the confirmations under way from missing each other.
//!
//! A Redis that loses its data loses the pins too, and a pin is all that would tell it of a sale
//! whose worker dies. So a recovery first waits for each confirmation that is in its transaction,
//! and raises a count that turns away each one which was pinned but had not begun its own.

use crate::platform::{
    Result,
    postgres::{Db, Tx},
};

const LOCK: &str = "recovery";

/// How many recoveries have begun.
#[derive(Debug, Clone, Copy, PartialEq, Eq, sqlx::Type)]
#[sqlx(transparent)]
pub struct Recoveries(i64);

/// Keeps a recovery waiting until `tx` ends. The count must be read after this.
pub async fn hold_off(db: &Db, tx: &mut Tx) -> Result<()> {
    db.hold_off(tx, LOCK).await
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
