//! Moves the journal that the scripts write in Redis into PostgreSQL, in order and once.

use std::{collections::HashMap, time::Duration};

use redis::AsyncCommands;
use uuid::Uuid;
use waypost_shared::holds::HoldState;

use super::{
    Holds,
    history::{Change, Happening},
    record::Record,
};
use crate::platform::{
    Error, Result, crash,
    postgres::{Tx, column},
    redis::{Link, instant},
    task::Step,
};

/// Larger batches cost less for each hold, but keep Redis and this process from answering buyers for longer.
const BATCH: usize = 500;

struct Entry {
    event: Happening,
    at: i64,
    note: String,
    hold: Record,
}

impl Holds {
    pub async fn journal_length(&self) -> Result<u64> {
        Ok(self
            .platform
            .redis
            .link()
            .await?
            .xlen(self.key("holds:journal"))
            .await?)
    }

    /// One step of the journal task.
    pub async fn store_journal(&self) -> Result<Step> {
        if self.journal_length().await? == 0 {
            return Ok(Step::idle_ms(25));
        }
        let stored = self
            .store_batch(&mut self.platform.redis.link().await?)
            .await?;
        Ok(if stored == BATCH {
            Step::Busy
        } else {
            Step::Rest(Duration::from_millis(25))
        })
    }

    /// Returns once everything that was in the journal at the call is in PostgreSQL.
    pub(super) async fn flush_journal(&self, link: &mut Link) -> Result<()> {
        // Even with none: a batch that was read before Redis lost it may still be on its way, and the lock waits for it.
        for _ in 0..self.journal_length().await?.div_ceil(BATCH as u64).max(1) {
            self.store_batch(link).await?;
        }
        Ok(())
    }

    /// Reads under a lock, so that workers store batches in the journal's order.
    async fn store_batch(&self, link: &mut Link) -> Result<usize> {
        let (key, mut tx) = (self.key("holds:journal"), self.db().begin().await?);
        self.db().serialize(&mut tx, "journal").await?;
        let raw: Vec<(String, [String; 8])> = link.xrange_count(&key, "-", "+", BATCH).await?;
        let Some((last, _)) = raw.last() else {
            return Ok(0);
        };
        let entry = |(_, [_, event, _, at, _, note, _, hold]): &(String, [String; 8])| {
            let (event, at) = (
                event.parse().map_err(Error::fault)?,
                serde_json::from_str(at)?,
            );
            Ok(Entry {
                event,
                at,
                note: note.clone(),
                hold: serde_json::from_str(hold)?,
            })
        };
        self.apply(&mut tx, &raw.iter().map(entry).collect::<Result<Vec<_>>>()?)
            .await?;
        tx.commit().await?;
        crash::point("journal:after-commit");
        // Trimming is far cheaper than deleting by id, but keeps the entry it is given.
        redis::pipe()
            .cmd("XTRIM")
            .arg(&key)
            .arg("MINID")
            .arg(last)
            .xdel(&key, &[last])
            .exec_async(link)
            .await?;
        Ok(raw.len())
    }

    async fn apply(&self, tx: &mut Tx, entries: &[Entry]) -> Result<()> {
        let db = self.db();
        let rows = db.rows::<(Uuid, i32, bool)>(
            "SELECT id, revision, state = 'held' FROM @hold WHERE id = ANY ($1) ORDER BY id FOR NO KEY UPDATE",
        );
        let rows = rows
            .bind(column(entries, |entry| entry.hold.id.0))
            .fetch_all(&mut **tx)
            .await?;
        let mut stored: HashMap<_, _> = rows
            .into_iter()
            .map(|(id, revision, live)| (id, (revision, live)))
            .collect();

        let (mut latest, mut changes) = (HashMap::new(), Vec::new());
        for Entry {
            event,
            at,
            note,
            hold,
        } in entries
        {
            // An ended hold stays ended, whatever a Redis restored from an older file goes on to say of it.
            if stored
                .get(&hold.id.0)
                .is_some_and(|(revision, live)| !live || *revision >= hold.revision)
            {
                continue;
            }
            stored.insert(hold.id.0, (hold.revision, hold.state == HoldState::Held));
            latest.insert(hold.id, hold);
            let mut change = Change::new(*event, hold.id.to_string(), Some(hold), instant(*at));
            change.note = note;
            changes.push(change);
        }
        let mut holds: Vec<_> = latest.into_values().collect();
        holds.sort_unstable_by_key(|hold| hold.id);
        db.query(
            "INSERT INTO @hold (id, token, holder, state, revision, items, total, created_at, expires_at,
                                idempotency_key, request_hash)
             SELECT * FROM unnest($1::uuid[], $2::text[], $3::text[], $4::text[], $5::integer[], $6::jsonb[], $7::bigint[],
                                  $8::timestamptz[], $9::timestamptz[], $10::text[], $11::text[])
             ON CONFLICT (id) DO UPDATE
             SET state = excluded.state, revision = excluded.revision, expires_at = excluded.expires_at",
        )
        .bind(column(&holds, |hold| hold.id.0))
        .bind(column(&holds, |hold| hold.token.as_str()))
        .bind(column(&holds, |hold| hold.holder.as_str()))
        .bind(column(&holds, |hold| hold.state.as_str()))
        .bind(column(&holds, |hold| hold.revision))
        .bind(column(&holds, |hold| sqlx::types::Json(&hold.items)))
        .bind(column(&holds, |hold| hold.total()))
        .bind(column(&holds, |hold| instant(hold.created)))
        .bind(column(&holds, |hold| instant(hold.deadline)))
        .bind(column(&holds, |hold| hold.key.as_deref()))
        .bind(column(&holds, |hold| hold.request.as_deref()))
        .execute(&mut **tx)
        .await?;
        self.record(tx, &changes).await
    }
}
