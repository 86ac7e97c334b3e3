//! Brings Redis into line with PostgreSQL: after Redis has lost data, and on a timer in case it
//! has done so unnoticed.

use std::{collections::BTreeSet, time::Duration};

use sqlx::Row;
use uuid::Uuid;
use waypost_shared::holds::HoldState;

use super::{
    gate::{Gate, OpenReply, OpenRequest, Repair, RestoreRequest, SkuRequest},
    journal::Journal,
    record::Record,
    recoveries,
    stock::StockLoader,
};
use crate::platform::{
    Error, Platform, Result, audit,
    postgres::{Db, column, readable},
    redis::Redis,
    task::{Pulse, Step, Task},
};

/// Small, so that no script keeps buyers waiting.
const BATCH: i64 = 200;

#[derive(Clone)]
pub struct Reconciler {
    db: Db,
    redis: Redis,
    journal: Journal,
    loader: StockLoader,
}

impl Reconciler {
    pub fn new(platform: &Platform, journal: &Journal, loader: &StockLoader) -> Self {
        Self {
            db: platform.db.clone(),
            redis: platform.redis.clone(),
            journal: journal.clone(),
            loader: loader.clone(),
        }
    }

    /// Brings back live holds, and only then opens the gate. Sold stock comes back on demand.
    pub async fn recover(&self) -> Result<()> {
        // On a task of its own, so that it is finished even if the request that began it gives up.
        let reconciler = self.clone();
        tokio::spawn(async move { reconciler.recover_now().await }).await?
    }

    async fn recover_now(&self) -> Result<()> {
        let _turn = self.loader.turn().await?;
        let gate = Gate::verified(&self.redis).await?;
        if gate.is_recovered().await? {
            return Ok(());
        }
        let is_restart = gate.was_ever_open().await?;

        let marker = gate.mark_recovery().await?;
        recoveries::begin(&self.db).await?;
        let restored = self.reconcile_holds(&gate).await?;
        if let OpenReply::EmptiedAgain = gate.open(&OpenRequest { marker }).await? {
            return Err(Error::outage(
                "Redis was emptied again while holds were being brought back",
            ));
        }

        // A first start with no holds is nothing to tell of.
        if restored > 0 || is_restart {
            let outcome = format!(
                "Redis had restarted or lost data; {restored} holds were set right from PostgreSQL"
            );
            audit::note(&self.db, &self.db.pool, "recover holds", &outcome).await?;
        }
        Ok(())
    }

    /// Compares every live hold and every loaded SKU, and returns how many were repaired.
    pub async fn check(&self) -> Result<u64> {
        self.recover().await?;
        let gate = Gate::verified(&self.redis).await?;
        let holds = self.reconcile_holds(&gate).await?;
        let skus = self.reconcile_stock(&gate).await?;

        let repaired = holds + skus;
        if repaired > 0 {
            metrics::counter!("waypost_holds_repaired_total").increment(repaired);
            let outcome =
                format!("Redis differed from PostgreSQL; repaired {holds} holds and {skus} SKUs");
            audit::note(&self.db, &self.db.pool, "check holds", &outcome).await?;
        }
        Ok(repaired)
    }

    async fn reconcile_holds(&self, gate: &Gate) -> Result<u64> {
        // PostgreSQL is the truth only once it has heard all that Redis has to tell.
        self.journal.flush_through(gate).await?;
        if drop_miscounted_claims(gate).await? {
            // A hold that was taken meanwhile has lost its claims too, and needs its row.
            self.journal.flush_through(gate).await?;
        }
        // Ended holds go first, so that their seats are free for the live ones.
        let ended = self.end_ended_holds(gate).await?;
        let restored = self.restore_live_holds(gate).await?;
        Ok(ended + restored)
    }

    async fn end_ended_holds(&self, gate: &Gate) -> Result<u64> {
        let mut changed = 0;
        let mut next = Some(0);
        while let Some(cursor) = next {
            let page = gate.scan_unended(cursor).await?;
            next = page.next;
            let rows = self
                .db
                .query(
                    "SELECT *, 'hold ' || id AS name FROM @hold
                     WHERE id = ANY ($1) AND state <> 'held'",
                )
                .bind(column(&page.items, |id| id.0))
                .fetch_all(&self.db.pool)
                .await?;

            let ended: Vec<Record> = readable(&rows);

            // A sale's stock is written before its claims go, so it is never free in between.
            let sold = ended.iter().filter(|it| it.state == HoldState::Confirmed);
            let skus: BTreeSet<_> = sold.flat_map(Record::sku_ids).collect();
            self.loader.load(gate, &Vec::from_iter(skus)).await?;
            changed += gate
                .restore(&RestoreRequest { rows: &ended })
                .await?
                .changed;
        }
        Ok(changed)
    }

    async fn restore_live_holds(&self, gate: &Gate) -> Result<u64> {
        let mut changed = 0;
        let mut after = Uuid::nil();
        loop {
            let rows = self
                .db
                .query(
                    "SELECT *, 'hold ' || id AS name FROM @hold
                     WHERE state = 'held' AND id > $1
                     ORDER BY id LIMIT $2",
                )
                .bind(after)
                .bind(BATCH)
                .fetch_all(&self.db.pool)
                .await?;
            let Some(last) = rows.last() else {
                return Ok(changed);
            };
            after = last.try_get("id")?;
            let live: Vec<Record> = readable(&rows);
            changed += gate.restore(&RestoreRequest { rows: &live }).await?.changed;
        }
    }

    async fn reconcile_stock(&self, gate: &Gate) -> Result<u64> {
        let mut repaired = 0;
        let mut next = Some(0);
        while let Some(cursor) = next {
            let page = gate.scan_loaded(cursor).await?;
            next = page.next;
            let current = self.unload_past(gate, page.items).await?;

            repaired += self.loader.load(gate, &current).await?.repaired;
        }
        Ok(repaired)
    }

    /// Unloads the SKUs whose last day and sale are both over, and returns the others.
    async fn unload_past(&self, gate: &Gate, skus: Vec<String>) -> Result<Vec<String>> {
        let now = gate.now().await?.timestamp_millis();
        let all_terms = gate.terms(&skus).await?;
        let mut current = Vec::new();
        for (sku, terms) in skus.into_iter().zip(all_terms) {
            if terms.is_some_and(|terms| terms.ends.max(terms.closes) <= now) {
                gate.unload(&sku).await?;
            } else {
                current.push(sku);
            }
        }
        Ok(current)
    }
}

/// Returns whether there were any. The holds that had them must then be restored.
async fn drop_miscounted_claims(gate: &Gate) -> Result<bool> {
    let mut has_dropped = false;
    let mut next = Some(0);
    while let Some(cursor) = next {
        let page = gate.scan_loaded(cursor).await?;
        next = page.next;
        for sku_id in &page.items {
            has_dropped |= gate.recount(&SkuRequest { sku_id }).await? == Repair::Repaired;
        }
    }
    Ok(has_dropped)
}

/// The task that has one worker run the check in each period.
#[derive(Clone)]
pub struct PeriodicCheck {
    redis: Redis,
    period: Duration,
    reconciler: Reconciler,
}

impl PeriodicCheck {
    pub fn new(platform: &Platform, reconciler: &Reconciler) -> Self {
        Self {
            redis: platform.redis.clone(),
            period: Duration::from_secs(platform.settings.holds.check_secs),
            reconciler: reconciler.clone(),
        }
    }
}

impl Task for PeriodicCheck {
    async fn step(&mut self, _: &Pulse) -> Result<Step> {
        if self.redis.take_turn("holds:checked", self.period).await? {
            self.reconciler.check().await?;
        }
        Ok(Step::idle_ms(1000))
    }
}
