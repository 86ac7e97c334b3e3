//! What the planner reads from PostgreSQL and the gate: products and what is free of them now.

use std::collections::HashMap;

use chrono::NaiveDate;
use sqlx::types::Json;
use waypost_shared::plan::Conditions;

use super::{place::Place, window::Window};
use crate::{
    catalog::{
        self, Sku,
        places::spellings,
        sale::{self, Moment, Offer},
    },
    holds::Holds,
    platform::{Result, postgres::Db},
    search::Ranked,
};

#[derive(Clone)]
pub struct Stock {
    db: Db,
    holds: Holds,
    /// What one holder may have of a SKU that has no limit of its own, or 0.
    default_limit: u32,
}

impl Stock {
    pub fn new(db: &Db, holds: &Holds, default_limit: u32) -> Self {
        Self {
            db: db.clone(),
            holds: holds.clone(),
            default_limit,
        }
    }

    /// These products as they are now, by id, with their SKUs on these dates that are on sale.
    pub async fn places(&self, ids: &[String], dates: Window, now: Moment) -> Result<Vec<Place>> {
        let (mut products, offers) = tokio::try_join!(
            catalog::described_products(&self.db, ids),
            sale::offers(
                &self.db,
                ids,
                dates.first,
                dates.last,
                now,
                self.default_limit
            ),
        )?;
        let skus = self.net_of_holds(offers).await?;

        let mut by_product = HashMap::<String, Vec<Sku>>::new();
        for sku in skus {
            by_product
                .entry(sku.product_id.clone())
                .or_default()
                .push(sku);
        }

        // A fixed order makes the same request give the same plans.
        products.sort_by(|a, b| a.product.id.cmp(&b.product.id));
        let places = products.into_iter().map(|described| {
            let mut skus = by_product.remove(&described.product.id).unwrap_or_default();
            skus.sort_by(|a, b| (a.date, a.price, &a.id).cmp(&(b.date, b.price, &b.id)));
            Place::new(described, skus)
        });
        Ok(places.collect())
    }

    /// Leaves as `unsold` what one buyer could hold now.
    async fn net_of_holds(&self, offers: Vec<Offer>) -> Result<Vec<Sku>> {
        let mut ids = Vec::new();
        for offer in &offers {
            ids.push(offer.sku.id.as_str());
            ids.extend(offer.peers.iter().map(String::as_str));
        }
        let held = self.holds.held(&ids).await?;
        let held = |id: &String| held.get(id).copied().unwrap_or(0);

        let net = |offer: Offer| {
            let mut sku = offer.sku;
            let own = held(&sku.id);
            sku.unsold -= own;
            // A peer's holds may be of seats that this SKU lacks, which errs on the safe side.
            let in_all = own + offer.peers.iter().map(held).sum::<i32>();
            let shared = offer.shared_unsold.map(|unsold| unsold - in_all);
            for most in [shared, offer.holder_limit].into_iter().flatten() {
                sku.unsold = sku.unsold.min(most);
            }
            sku
        };
        Ok(offers.into_iter().map(net).collect())
    }

    /// The first date, from `from` on, on which the request's region has something on sale.
    pub async fn first_date(
        &self,
        conditions: &Conditions,
        from: NaiveDate,
        now: Moment,
    ) -> Result<Option<NaiveDate>> {
        // Every day of a plan needs a meal, so a sample of the restaurants speaks for the region.
        let on_sale = sale::on_sale();
        let first = self
            .db
            .value(&format!(
                "SELECT min((
                     SELECT date FROM @sku AS s
                     WHERE product_id = p.id AND date >= $4 AND {on_sale}
                     ORDER BY date LIMIT 1
                 ))
                 FROM (
                     SELECT * FROM @product
                     WHERE region = ANY ($3) AND category = 'food' AND NOT (hidden OR withdrawn)
                     LIMIT 200
                 ) AS p"
            ))
            .bind(now.zone.name())
            .bind(now.at)
            .bind(spellings(conditions.region.as_deref().unwrap_or_default()))
            .bind(from)
            .fetch_one(&self.db.pool)
            .await?;
        Ok(first)
    }

    /// The products that cost this party least on these dates, up to `count` in each category.
    pub async fn cheapest(
        &self,
        conditions: &Conditions,
        dates: Window,
        count: u32,
        now: Moment,
    ) -> Result<Vec<Ranked>> {
        let sql = include_str!("cheapest.sql").replace("{on_sale}", &sale::on_sale());
        let rows = self
            .db
            .value::<Json<Ranked>>(&sql)
            .bind(now.zone.name())
            .bind(now.at)
            .bind(spellings(conditions.region.as_deref().unwrap_or_default()))
            .bind(dates.first)
            .bind(dates.last)
            .bind(i64::from(conditions.party()))
            .bind(i64::from(count))
            .fetch_all(&self.db.pool)
            .await?;
        Ok(rows.into_iter().map(|Json(product)| product).collect())
    }

    /// Whether the index has yet to take in some changes to the catalog.
    pub async fn is_ahead_of_index(&self) -> Result<bool> {
        let waiting = self.db.value("SELECT EXISTS (SELECT FROM @index_backlog)");
        Ok(waiting.fetch_one(&self.db.pool).await?)
    }
}
