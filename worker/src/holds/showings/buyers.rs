//! Finds everybody who holds or has bought some SKUs.

use serde_json::json;
use uuid::Uuid;
use waypost_shared::ids::HoldId;

use super::target::SKUS_OF_SHOWING;
use crate::{
    holds::{gate::Gate, journal::Flusher, stock::StockLoader, view::View},
    platform::{
        Code, Error, Platform, Result,
        postgres::{Db, Limits, column},
        redis::Redis,
    },
};

/// How many orders one transaction changes.
pub const ORDERS_AT_ONCE: usize = 200;

#[derive(Clone)]
pub struct Buyers {
    db: Db,
    redis: Redis,
    journal: Flusher,
    loader: StockLoader,
    view: View,
}

impl Buyers {
    pub fn new(platform: &Platform, journal: &Flusher, loader: &StockLoader, view: &View) -> Self {
        Self {
            db: platform.db.clone(),
            redis: platform.redis.clone(),
            journal: journal.clone(),
            loader: loader.clone(),
            view: view.clone(),
        }
    }

    /// The showings of those SKUs that anybody holds or has bought, each as all of its SKUs.
    pub async fn showings_among(&self, skus: &[String]) -> Result<Vec<Vec<String>>> {
        // After this, no hold is granted under the earlier terms.
        let gate = Gate::connect(&self.redis).await?;
        let wanted = gate.wanted_among(skus).await?;
        self.loader.load_terms(&gate, &wanted).await?;

        // A claim goes only after its sale is stored, so Redis is asked before PostgreSQL.
        let held = self.view.held(&column(skus, String::as_str)).await?;
        let showings = self.db.value(&format!(
            "SELECT DISTINCT {SKUS_OF_SHOWING}
             FROM @sku AS named
             WHERE id = ANY ($1) AND (sold > 0 OR id = ANY ($2))"
        ));
        let showings = showings.bind(skus).bind(Vec::from_iter(held.into_keys()));
        Ok(showings.fetch_all(&self.db.pool).await?)
    }

    /// Gives the gate these SKUs' terms as they now are, and returns the live holds that it may have
    /// granted under earlier ones.
    pub async fn holds_from_before(&self, skus: &[String]) -> Result<Vec<HoldId>> {
        let gate = Gate::connect(&self.redis).await?;
        self.loader.load_terms(&gate, skus).await?;
        self.holds(skus).await
    }

    pub async fn holds(&self, skus: &[String]) -> Result<Vec<HoldId>> {
        self.journal.flush().await?;
        let mut tx = self.db.begin_under(Limits::SLOW).await?;
        let ids: Vec<Uuid> = self
            .db
            .value("SELECT id FROM @hold WHERE state = 'held' AND items @> ANY ($1)")
            .bind(column(skus, |sku| json!([{ "sku_id": sku }])))
            .fetch_all(&mut *tx)
            .await?;
        tx.commit().await?;
        Ok(ids.into_iter().map(HoldId).collect())
    }

    /// Whether a live hold has another time for one of these SKUs than the catalog does.
    pub async fn has_untold_hold(&self, skus: &[String]) -> Result<bool> {
        let holds = self.holds(skus).await?;
        let untold = self.db.value(
            "SELECT EXISTS (
                 SELECT
                 FROM @hold,
                      jsonb_to_recordset(items) AS item (sku_id text, date date, start text, valid_until date)
                      JOIN @sku AS sku ON sku.id = item.sku_id
                 WHERE hold.id = ANY ($1) AND sku.id = ANY ($2)
                   AND (item.date, item.start, item.valid_until)
                       IS DISTINCT FROM (sku.date, to_char(sku.start, 'HH24:MI'), sku.valid_until)
             )",
        );
        let untold = untold.bind(column(&holds, |id| id.0)).bind(skus);
        Ok(untold.fetch_one(&self.db.pool).await?)
    }

    /// The numbers of the orders in which any of these SKUs still stands.
    pub async fn orders(&self, skus: &[String]) -> Result<Vec<String>> {
        let numbers = self.db.value(
            "SELECT DISTINCT order_no FROM @order_item WHERE sku_id = ANY ($1) AND cancelled < quantity",
        );
        Ok(numbers.bind(skus).fetch_all(&self.db.pool).await?)
    }
}

/// Passes over a hold that is sold or being paid for. It will be among the orders, or else its row
/// will show that it needs another try.
pub fn unless_being_bought<T>(change: Result<T>) -> Result<()> {
    match change {
        Err(error) if !matches!(error.code(), Code::AlreadySold | Code::BeingPaid) => Err(error),
        _ => Ok(()),
    }
}

/// Does `work` on many orders at a time. One that PostgreSQL refuses fails alone, and is named in the
/// error once all the others are done.
pub async fn in_batches<'a, F>(orders: &'a [String], work: impl Fn(&'a [String]) -> F) -> Result<()>
where
    F: Future<Output = Result<()>>,
{
    let mut outcome = Ok(());
    let mut parts: Vec<_> = orders.chunks(ORDERS_AT_ONCE).collect();
    while let Some(part) = parts.pop() {
        match (work(part).await, part) {
            (Ok(()), _) => {}
            (Err(error), _) if error.is_passing() => return Err(error),
            (Err(error), [order]) => {
                outcome = Err(Error::fault_in(format!("order {order}"), error))
            }
            (Err(_), _) => parts.extend(part.chunks(part.len().div_ceil(2))),
        }
    }
    outcome
}
