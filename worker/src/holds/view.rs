//! Reading holds.

use std::collections::HashMap;

use chrono::Utc;
use waypost_shared::{
    holds::{Hold, HoldPage},
    ids::HoldId,
    text::listed,
};

use super::{
    gate::HeldRequest,
    journal::Flusher,
    keeper::Keeper,
    names::Names,
    record::{Record, unknown_hold},
};
use crate::platform::{Platform, Result, label, nfc, postgres::Db};

/// How many SKUs or holds one call to Redis asks about.
const BATCH: usize = 1000;
const LARGEST_PAGE: u32 = 500;

#[derive(Clone)]
pub struct View {
    db: Db,
    keeper: Keeper,
    journal: Flusher,
}

impl View {
    pub fn new(platform: &Platform, keeper: &Keeper, journal: &Flusher) -> Self {
        Self {
            db: platform.db.clone(),
            keeper: keeper.clone(),
            journal: journal.clone(),
        }
    }

    /// The hold as Redis has it, or as PostgreSQL does once Redis has let it go.
    pub async fn find(&self, id: HoldId) -> Result<Option<Record>> {
        match self
            .keeper
            .ask(|gate| async move { gate.hold(id).await })
            .await?
        {
            Some(hold) => Ok(Some(hold)),
            None => Record::stored(&self.db, id).await,
        }
    }

    pub async fn get(&self, id: HoldId) -> Result<Hold> {
        let hold = self.find(id).await?.ok_or_else(|| unknown_hold(id))?;
        Ok(hold.shown(Utc::now()))
    }

    /// A holder's live holds, soonest deadline first.
    pub async fn of_holder(&self, holder: &str) -> Result<Vec<Hold>> {
        let holder = label("holder", holder)?;
        self.journal.flush().await?;
        let holds: Vec<Record> = self
            .db
            .rows(
                "SELECT * FROM @hold
                 WHERE holder = $1 AND state = 'held' AND expires_at > now()
                 ORDER BY expires_at, id
                 LIMIT $2",
            )
            .bind(holder)
            .bind(BATCH as i64)
            .fetch_all(&self.db.pool)
            .await?;
        Ok(holds.iter().map(|hold| hold.shown(Utc::now())).collect())
    }

    pub async fn held(&self, skus: &[&str]) -> Result<HashMap<String, i32>> {
        let mut held = HashMap::new();
        for sku_ids in skus.chunks(BATCH) {
            let request = &HeldRequest { sku_ids };
            held.extend(
                self.keeper
                    .ask(|gate| async move { gate.held(request).await })
                    .await?,
            );
        }
        Ok(held)
    }

    pub async fn active(&self) -> Result<u64> {
        let gate = self.keeper.gate().await?;
        gate.count_live(gate.now().await?).await
    }

    /// With a filter, `total` stops counting once it is past the page.
    pub async fn page(&self, filter: &str, offset: u32, limit: u32) -> Result<HoldPage> {
        let filter = nfc(filter.trim()).to_lowercase();
        let limit = limit.clamp(1, LARGEST_PAGE);
        let gate = self.keeper.gate().await?;
        let now = gate.now().await?;

        let mut names = Names::new(&self.db);

        let (total, holds) = if filter.is_empty() {
            let page = gate.live(now, offset.into(), limit.into()).await?;
            (gate.count_live(now).await?, page.items)
        } else {
            let page_end = offset as usize + limit as usize;
            let mut found = Vec::new();
            let mut next = Some(0);
            while let Some(start) = next
                && found.len() <= page_end
            {
                let page = gate.live(now, start, BATCH as u64).await?;
                next = page.next;
                names.learn(skus_of(&page.items)).await;
                let holds = page.items.into_iter();
                found.extend(holds.filter(|hold| mentions(hold, &names, &filter)));
            }
            let total = found.len() as u64;
            let page = found.into_iter().take(page_end).skip(offset as usize);
            (total, page.collect())
        };

        let skus = skus_of(&holds);
        names.learn(skus.clone()).await;
        Ok(HoldPage {
            total,
            holds: holds.iter().map(|hold| hold.shown(now)).collect(),
            names: names.of(&skus),
        })
    }
}

fn skus_of(holds: &[Record]) -> Vec<String> {
    holds.iter().flat_map(Record::sku_ids).collect()
}

fn mentions(hold: &Record, names: &Names, lowercase: &str) -> bool {
    let titles = Vec::from_iter(hold.items.iter().map(|item| names.title(item)));
    let items = listed(&hold.items);
    let text = format!("{} {} {items} {}", hold.id, hold.holder, listed(&titles));
    text.to_lowercase().contains(lowercase)
}
