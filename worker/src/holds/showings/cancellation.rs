//! Calls a showing off: ends its holds, and cancels it in every order.
//!
//! Marking its SKUs as cancelled takes their locks, so each payment either is an order before that
//! or is refunded after it. The rest is harmless to repeat, and any worker carries it on.

use sqlx::FromRow;
use waypost_shared::orders::Stakes;

use super::{
    buyers::{Buyers, ORDERS_AT_ONCE, in_batches, unless_being_bought},
    switches::Switches,
    target::Target,
};
use crate::{
    holds::{
        Authority, OrderNo,
        desk::Changes,
        orders::{Cancel, Canceller, Scope, StoredOrder},
    },
    platform::{
        Origin, Platform, Result, audit,
        postgres::{Db, Tx, column},
        task::{Pulse, Step, Task},
    },
};

#[derive(Clone)]
pub struct ShowCanceller {
    db: Db,
    buyers: Buyers,
    changes: Changes,
    canceller: Canceller,
    switches: Switches,
}

#[derive(FromRow)]
struct Unfinished {
    id: i64,
    sku_ids: Vec<String>,
    showing: String,
    note: String,
}

impl ShowCanceller {
    pub fn new(
        platform: &Platform,
        buyers: &Buyers,
        changes: &Changes,
        canceller: &Canceller,
        switches: &Switches,
    ) -> Self {
        Self {
            db: platform.db.clone(),
            buyers: buyers.clone(),
            changes: changes.clone(),
            canceller: canceller.clone(),
            switches: switches.clone(),
        }
    }

    pub async fn stakes(&self, sku_id: &str) -> Result<Stakes> {
        self.stakes_of(&Target::showing_of(&self.db, sku_id).await?)
            .await
    }

    async fn stakes_of(&self, target: &Target) -> Result<Stakes> {
        let skus = &target.sku_ids;
        let numbers = self.buyers.orders(skus).await?;
        let mut amount = 0;
        for some in column(&numbers, String::as_str).chunks(ORDERS_AT_ONCE) {
            for order in StoredOrder::all(&self.db, &self.db.pool, some).await? {
                amount += order.refund_for(&order.standing_of(skus));
            }
        }
        Ok(Stakes {
            showing: target.title.clone(),
            holds: self.buyers.holds(skus).await?.len() as u64,
            orders: numbers.len() as u64,
            amount,
        })
    }

    /// `note` says who asked and why.
    pub async fn begin(&self, tx: &mut Tx, sku_id: &str, note: &str) -> Result<Stakes> {
        let target = Target::showing_of(&self.db, sku_id).await?;
        self.switches.halt(tx, &target).await?;
        self.db
            .query(
                "WITH marked AS (UPDATE @sku SET cancelled = true WHERE id = ANY ($1))
                 INSERT INTO @show_cancellation (sku_ids, showing, note) VALUES ($1, $2, $3)",
            )
            .bind(&target.sku_ids)
            .bind(&target.title)
            .bind(format!("the showing is cancelled {note}"))
            .execute(&mut **tx)
            .await?;
        // No order can be added now, so this is what will be refunded.
        self.stakes_of(&target).await
    }

    /// Works on each cancellation that has begun, or only on that of one SKU's showing. Returns
    /// whether they are now finished.
    pub async fn carry_on(&self, sku_id: Option<&str>, beat: impl Fn(&str) + Sync) -> Result<bool> {
        let all: Vec<Unfinished> = self
            .db
            .rows(
                "SELECT id, sku_ids, showing, note FROM @show_cancellation
                 WHERE $1::text IS NULL OR normalize(trim($1)) = ANY (sku_ids)
                 ORDER BY id",
            )
            .bind(sku_id)
            .fetch_all(&self.db.pool)
            .await?;
        // One that fails must not keep the others waiting.
        let mut outcome = Ok(true);
        for job in all {
            let own = self.work_on(&job, &beat).await;
            outcome = outcome.and_then(|others| Ok(own? && others));
        }
        outcome
    }

    async fn work_on(&self, job: &Unfinished, beat: impl Fn(&str) + Sync) -> Result<bool> {
        let has_no_holds = self.end_holds(job, &beat).await;
        self.cancel_orders(job, &beat).await?;
        if !has_no_holds? {
            return Ok(false);
        }
        self.finish(job).await?;
        Ok(true)
    }

    async fn end_holds(&self, job: &Unfinished, beat: impl Fn(&str)) -> Result<bool> {
        for id in self.buyers.holds_from_before(&job.sku_ids).await? {
            beat("releasing holds");
            let release = self.changes.release(id, Authority::Operator(&job.note));
            unless_being_bought(release.await)?;
        }
        // Redis could still lose a release, which only its row shows that it has not.
        Ok(self.buyers.holds(&job.sku_ids).await?.is_empty())
    }

    async fn cancel_orders(&self, job: &Unfinished, beat: impl Fn(&str) + Sync) -> Result<()> {
        let numbers = self.buyers.orders(&job.sku_ids).await?;
        let beat = &beat;
        in_batches(&numbers, |some| async move {
            beat("cancelling orders");
            let request = |number: &String| {
                Ok(Cancel {
                    origin: Origin::default(),
                    order_no: OrderNo::parse(number)?,
                    scope: Scope::Showing(job.sku_ids.clone()),
                    cancel_ref: None,
                    note: job.note.clone(),
                })
            };
            let requests: Vec<_> = some.iter().map(request).collect::<Result<_>>()?;
            let replies = self.canceller.cancel(&job.sku_ids, &requests).await?;
            replies.into_iter().try_for_each(|reply| reply.map(drop))
        })
        .await
    }

    async fn finish(&self, job: &Unfinished) -> Result<()> {
        let mut tx = self.db.begin().await?;
        let finish = self
            .db
            .query("DELETE FROM @show_cancellation WHERE id = $1");
        if finish.bind(job.id).execute(&mut *tx).await?.rows_affected() > 0 {
            let outcome = format!("{} has no holds or orders left", job.showing);
            audit::note(&self.db, &mut *tx, "cancel show", &outcome).await?;
        }
        Ok(tx.commit().await?)
    }
}

impl Task for ShowCanceller {
    async fn step(&mut self, pulse: &Pulse) -> Result<Step> {
        let working = self.carry_on(None, |doing| pulse.beat(doing));
        pulse.stop.run_until_cancelled(working).await.transpose()?;
        Ok(Step::idle_ms(500))
    }
}
