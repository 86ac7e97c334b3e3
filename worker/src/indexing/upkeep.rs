//! The one row of `index_upkeep`: who does the housekeeping, and whether the database may have lost
//! changes that the index has.

use crate::platform::{
    Platform, Result,
    lease::{Custody, FenceRow, Lease},
    postgres::Db,
};

pub fn housekeeping_lease(platform: &Platform) -> Lease {
    let row = FenceRow {
        db: platform.db.clone(),
        table: "@index_upkeep".into(),
        condition: "true".into(),
        work: "housekeeping".into(),
    };
    Lease::new(row, Custody::InRow(platform.worker_id.clone()))
}

/// Has some worker compare every document with its row.
pub async fn call_for_audit(db: &Db) -> Result<()> {
    let forget = db.query("UPDATE @index_upkeep SET audited_run = NULL");
    forget.execute(&db.pool).await?;
    Ok(())
}

/// True for one worker, after a call for an audit and after each restart, failover or restore of
/// the database.
pub async fn claim_audit(db: &Db) -> Result<bool> {
    let claim = db.query(
        "UPDATE @index_upkeep SET audited_run = @database_run()
         WHERE audited_run IS DISTINCT FROM @database_run()",
    );
    Ok(claim.execute(&db.pool).await?.rows_affected() > 0)
}
