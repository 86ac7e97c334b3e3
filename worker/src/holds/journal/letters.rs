//! The journal's entries that PostgreSQL would not take.
//!
//! They are tried again by themselves, since a buyer may be about to pay for the hold.

use waypost_shared::queues::HOLDS_QUEUE;

use crate::{
    holds::gate::RawEntry,
    platform::{
        Error, Result,
        letters::Queue,
        postgres::{Db, Tx},
    },
};

#[derive(Clone)]
pub struct Letters {
    db: Db,
}

impl Letters {
    pub fn new(db: &Db) -> Self {
        Self { db: db.clone() }
    }

    pub async fn count(&self) -> Result<u64> {
        let count = self.db.value("SELECT count(*) FROM @hold_dead_letter");
        let count: i64 = count.fetch_one(&self.db.pool).await?;
        Ok(count as u64)
    }

    /// Some of the holds whose time to be tried again has come.
    pub async fn due(&self) -> Result<Vec<String>> {
        let holds = self.db.value(
            "SELECT hold_id FROM @hold_dead_letter
             WHERE retry_at <= now()
             ORDER BY retry_at
             LIMIT 200",
        );
        Ok(holds.fetch_all(&self.db.pool).await?)
    }

    /// The parked entries of these holds, in the journal's order.
    pub async fn of(&self, tx: &mut Tx, holds: &[String]) -> Result<Vec<RawEntry>> {
        let entries = self.db.rows(
            "SELECT entry_id AS id, fields FROM @hold_dead_letter
             WHERE hold_id = ANY ($1)
             ORDER BY string_to_array(entry_id, '-')::numeric[]",
        );
        Ok(entries.bind(holds).fetch_all(&mut **tx).await?)
    }

    pub async fn park(
        &self,
        tx: &mut Tx,
        hold: &str,
        entries: &[RawEntry],
        why: &Error,
    ) -> Result<()> {
        for entry in entries {
            let is_new = self
                .db
                .value(
                    "INSERT INTO @hold_dead_letter AS letter (entry_id, hold_id, fields, detail, retry_at)
                     VALUES ($1, $2, $3, $4, now() + interval '10 seconds')
                     ON CONFLICT (entry_id) DO UPDATE
                     SET detail = excluded.detail, retry_at = excluded.retry_at,
                         parked_at = CASE letter.retry_at WHEN 'epoch' THEN now() ELSE letter.parked_at END
                     RETURNING parked_at = now()",
                )
                .bind(&entry.id)
                .bind(hold)
                .bind(&entry.fields)
                .bind(why.message())
                .fetch_one(&mut **tx)
                .await?;
            if is_new {
                tracing::warn!(hold, "parked: {why}");
            }
        }
        Ok(())
    }

    pub async fn remove(&self, tx: &mut Tx, hold: &str) -> Result<()> {
        self.db
            .query("DELETE FROM @hold_dead_letter WHERE hold_id = $1")
            .bind(hold)
            .execute(&mut **tx)
            .await?;
        Ok(())
    }

    pub fn queue(&self) -> Queue {
        Queue {
            name: HOLDS_QUEUE.into(),
            db: self.db.clone(),
            table: "@hold_dead_letter".into(),
            // Whoever may read dead letters must not learn a hold's token.
            letters: r#"
                SELECT ctid AS address, entry_id AS id, hold_id AS key, '' AS family,
                       'not_stored' AS cause, detail, parked_at,
                       regexp_replace(array_to_string(fields, ' '), '"token":"[^"]*"', '"token":null')
                           AS payload
                FROM @hold_dead_letter"#
                .into(),
            // A hold's later changes are letters themselves.
            held_back: "SELECT '' AS family, '' AS key, 0::bigint AS held_back".into(),
            // It is due at once, and counts as parked anew if it fails again.
            on_retry: "
                INSERT INTO @hold_dead_letter (entry_id, hold_id, fields, detail, parked_at, retry_at)
                SELECT entry_id, hold_id, fields, detail, parked_at, 'epoch' FROM taken
                RETURNING entry_id"
                .into(),
            on_discard: "SELECT".into(),
        }
    }
}
