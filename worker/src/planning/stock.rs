//! What the planner reads from PostgreSQL and the gate: products and what is free of them now.

use std::collections::HashMap;

use chrono::NaiveDate;
use sqlx::types::Json;
use waypost_shared::plan::Conditions;

use super::{place::Place, window::Window};
use crate::{
    catalog::{self, Sku, places::spellings},
    holds::Holds,
    platform::{Result, postgres::Db},
    search::Ranked,
};

#[derive(Clone)]
pub struct Stock {
    db: Db,
    holds: Holds,
}

impl Stock {
    pub fn new(db: &Db, holds: &Holds) -> Self {
        Self {
            db: db.clone(),
            holds: holds.clone(),
        }
    }

    /// These products as they are now, by id, with their SKUs on these dates.
    pub async fn places(&self, ids: &[String], dates: Window) -> Result<Vec<Place>> {
        let (mut products, mut skus) = tokio::try_join!(
            catalog::products(&self.db, ids),
            catalog::skus_between(&self.db, ids, dates.first, dates.last),
        )?;
        self.subtract_holds(&mut skus).await?;

        let mut by_product = HashMap::<String, Vec<Sku>>::new();
        for sku in skus {
            by_product
                .entry(sku.product_id.clone())
                .or_default()
                .push(sku);
        }

        // A fixed order makes the same request give the same plans.
        products.sort_by(|a, b| a.id.cmp(&b.id));
        let places = products.into_iter().map(|product| {
            let mut skus = by_product.remove(&product.id).unwrap_or_default();
            skus.sort_by(|a, b| (a.date, a.price, &a.id).cmp(&(b.date, b.price, &b.id)));
            Place::new(product, skus)
        });
        Ok(places.collect())
    }

    async fn subtract_holds(&self, skus: &mut [Sku]) -> Result<()> {
        let ids: Vec<_> = skus.iter().map(|sku| sku.id.as_str()).collect();
        let held = self.holds.held(&ids).await?;
        for sku in skus {
            sku.unsold -= held.get(&sku.id).unwrap_or(&0);
        }
        Ok(())
    }

    /// The first date, from `from` on, on which the request's region has something on sale.
    pub async fn first_date(
        &self,
        conditions: &Conditions,
        from: NaiveDate,
    ) -> Result<Option<NaiveDate>> {
        // Every day of a plan needs a meal, so a sample of the restaurants speaks for the region.
        let first = self
            .db
            .value(
                "SELECT min((
                     SELECT min(date) FROM @sku
                     WHERE product_id = sample.id AND date >= $2 AND NOT withdrawn
                 ))
                 FROM (
                     SELECT id FROM @product
                     WHERE region = ANY ($1) AND category = 'food' AND NOT (hidden OR withdrawn)
                     LIMIT 200
                 ) AS sample",
            )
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
    ) -> Result<Vec<Ranked>> {
        let rows = self
            .db
            .value::<Json<Ranked>>(include_str!("cheapest.sql"))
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
