//! Writes the journal's entries as holds' rows, history and events, each once.

use std::collections::{BTreeMap, HashMap};

use sqlx::types::Json;
use uuid::Uuid;
use waypost_shared::{holds::HoldState, ids::HoldId};

use crate::{
    holds::{
        gate::JournalEntry,
        history::{Change, History},
        record::Record,
    },
    platform::{
        Result,
        postgres::{Db, Tx, column},
        redis::instant,
    },
};

#[derive(Clone)]
pub struct Rows {
    db: Db,
    history: History,
}

/// How far a hold has come in PostgreSQL.
#[derive(Clone, Copy)]
struct Progress {
    revision: i32,
    has_ended: bool,
}

impl Rows {
    pub fn new(db: &Db, history: &History) -> Self {
        Self {
            db: db.clone(),
            history: history.clone(),
        }
    }

    pub async fn write(&self, tx: &mut Tx, entries: &[JournalEntry]) -> Result<()> {
        let stored = self.lock_rows(tx, entries).await?;
        self.reload_misjudged(tx, entries, &stored).await?;

        let news = news(entries, stored);
        self.write_rows(tx, &news).await?;
        let changes: Vec<_> = news
            .iter()
            .map(|entry| {
                Change::of(entry.happening, &entry.hold, entry.at)
                    .noting(&entry.note)
                    .asked_by(&entry.hold.origin)
            })
            .collect();
        self.history.record(tx, &changes).await
    }

    /// A Redis that frees a hold which has ended here may have missed its sale, as when the sale was
    /// told to a master that was being replaced. The stock is then read again.
    async fn reload_misjudged(
        &self,
        tx: &mut Tx,
        entries: &[JournalEntry],
        stored: &HashMap<HoldId, Progress>,
    ) -> Result<()> {
        let skus: Vec<String> = entries
            .iter()
            .map(|entry| &entry.hold)
            .filter(|hold| hold.state != HoldState::Held)
            .filter(|hold| stored.get(&hold.id).is_some_and(|row| row.has_ended))
            .flat_map(Record::sku_ids)
            .collect();
        if !skus.is_empty() {
            self.db
                .query("INSERT INTO @stock_change (sku_id) SELECT DISTINCT unnest($1::text[])")
                .bind(skus)
                .execute(&mut **tx)
                .await?;
        }
        Ok(())
    }

    /// Takes the same row locks as a confirmation, so that the two never cross.
    async fn lock_rows(
        &self,
        tx: &mut Tx,
        entries: &[JournalEntry],
    ) -> Result<HashMap<HoldId, Progress>> {
        let rows: Vec<(Uuid, i32, bool)> = self
            .db
            .rows(
                "SELECT id, revision, state <> 'held'
                 FROM @hold
                 WHERE id = ANY ($1)
                 ORDER BY id
                 FOR NO KEY UPDATE",
            )
            .bind(column(entries, |entry| entry.hold.id.0))
            .fetch_all(&mut **tx)
            .await?;
        let by_id = rows.into_iter().map(|(id, revision, has_ended)| {
            (
                HoldId(id),
                Progress {
                    revision,
                    has_ended,
                },
            )
        });
        Ok(by_id.collect())
    }

    /// Writes each hold as its last entry has it.
    async fn write_rows(&self, tx: &mut Tx, entries: &[&JournalEntry]) -> Result<()> {
        let mut latest = BTreeMap::new();
        for entry in entries {
            latest.insert(entry.hold.id, &entry.hold);
        }
        let holds: Vec<&Record> = latest.into_values().collect();
        write_holds(&self.db, tx, &holds).await
    }
}

/// Adds or replaces these holds' rows. A row keeps its token.
pub async fn write_holds(db: &Db, tx: &mut Tx, holds: &[&Record]) -> Result<()> {
    db.query(
        "INSERT INTO @hold (
                 id, token, holder, state, revision, items, total,
                 created_at, expires_at, idempotency_key, request_hash, adjustments,
                 awaits_deposit
             )
             SELECT * FROM unnest(
                 $1::uuid[], $2::text[], $3::text[], $4::text[], $5::integer[], $6::jsonb[],
                 $7::bigint[], $8::timestamptz[], $9::timestamptz[], $10::text[], $11::text[],
                 $12::jsonb[], $13::timestamptz[]
             )
             ON CONFLICT (id) DO UPDATE
             SET state = excluded.state,
                 revision = excluded.revision,
                 items = excluded.items,
                 adjustments = excluded.adjustments,
                 total = excluded.total,
                 awaits_deposit = excluded.awaits_deposit,
                 expires_at = excluded.expires_at",
    )
    .bind(column(holds, |hold| hold.id.0))
    .bind(column(holds, |hold| hold.token.as_str()))
    .bind(column(holds, |hold| hold.holder.as_str()))
    .bind(column(holds, |hold| hold.state.as_str()))
    .bind(column(holds, |hold| hold.revision))
    .bind(column(holds, |hold| Json(&hold.items)))
    .bind(column(holds, |hold| hold.total()))
    .bind(column(holds, |hold| instant(hold.created)))
    .bind(column(holds, |hold| instant(hold.deadline)))
    .bind(column(holds, |hold| hold.key.as_deref()))
    .bind(column(holds, |hold| hold.request.as_deref()))
    .bind(column(holds, |hold| Json(&hold.adjustments)))
    .bind(column(holds, |hold| hold.awaits_deposit.map(instant)))
    .execute(&mut **tx)
    .await?;
    Ok(())
}

/// The entries that PostgreSQL has yet to hear of, in order.
///
/// An ended hold stays ended, whatever a Redis that was restored from an older file says of it.
fn news(entries: &[JournalEntry], mut stored: HashMap<HoldId, Progress>) -> Vec<&JournalEntry> {
    let mut news = Vec::new();
    for entry in entries {
        let hold = &entry.hold;
        if let Some(known) = stored.get(&hold.id)
            && (known.has_ended || known.revision >= hold.revision)
        {
            continue;
        }
        let progress = Progress {
            revision: hold.revision,
            has_ended: hold.state != HoldState::Held,
        };
        stored.insert(hold.id, progress);
        news.push(entry);
    }
    news
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::holds::record::Happening;

    fn entry(revision: i32, state: HoldState) -> JournalEntry {
        JournalEntry {
            happening: Happening::Extended,
            at: instant(0),
            note: String::new(),
            hold: Record {
                revision,
                state,
                ..Record::example()
            },
        }
    }

    fn revisions_of_news(entries: &[JournalEntry], stored: Option<Progress>) -> Vec<i32> {
        let stored = stored.map(|progress| (Record::example().id, progress));
        let news = news(entries, stored.into_iter().collect());
        news.iter().map(|entry| entry.hold.revision).collect()
    }

    #[test]
    fn an_entry_that_is_read_twice_counts_once() {
        let entries = [1, 2, 3].map(|revision| entry(revision, HoldState::Held));
        let stored = Progress {
            revision: 2,
            has_ended: false,
        };
        assert_eq!(revisions_of_news(&entries, Some(stored)), [3]);
    }

    #[test]
    fn nothing_follows_the_end_of_a_hold() {
        let entries = [
            entry(1, HoldState::Held),
            entry(2, HoldState::Released),
            entry(3, HoldState::Expired),
        ];
        assert_eq!(revisions_of_news(&entries, None), [1, 2]);
    }
}
