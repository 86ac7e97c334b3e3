//! The names of SKUs' products, for people who read holds.

use std::{collections::BTreeMap, time::Duration};

use waypost_shared::holds::HeldItem;

use crate::platform::{Result, postgres::Db};

/// Holds can be read while PostgreSQL is down, so they wait no longer than this for their names.
const PATIENCE: Duration = Duration::from_secs(1);

/// The names that one reading of holds has needed so far.
pub struct Names<'a> {
    db: &'a Db,
    by_sku: BTreeMap<String, String>,
    is_unreachable: bool,
}

impl<'a> Names<'a> {
    pub fn new(db: &'a Db) -> Self {
        Self {
            db,
            by_sku: BTreeMap::new(),
            is_unreachable: false,
        }
    }

    pub async fn learn(&mut self, mut skus: Vec<String>) {
        skus.sort_unstable();
        skus.dedup();
        skus.retain(|sku| !self.by_sku.contains_key(sku));
        if skus.is_empty() || self.is_unreachable {
            return;
        }
        let names = self.db.rows::<(String, String)>(
            "SELECT s.id, name FROM @sku AS s JOIN @product AS p ON p.id = product_id
             WHERE s.id = ANY ($1)",
        );
        let asking = names.bind(skus).fetch_all(&self.db.pool);
        match tokio::time::timeout(PATIENCE, asking).await {
            Ok(Ok(names)) => self.by_sku.extend(names),
            _ => self.is_unreachable = true,
        }
    }

    /// The item's showing as people write it, or nothing if its name is not known.
    pub fn title(&self, item: &HeldItem) -> String {
        match (self.by_sku.get(&item.sku_id), item.when()) {
            (Some(name), Some(when)) => format!("{name} ({when})"),
            (name, _) => name.cloned().unwrap_or_default(),
        }
    }

    /// Those of these SKUs that are known.
    pub fn of(mut self, skus: &[String]) -> BTreeMap<String, String> {
        self.by_sku.retain(|sku, _| skus.contains(sku));
        self.by_sku
    }
}

/// Those of the SKUs whose showing has this text in its name and time.
pub async fn skus_titled(db: &Db, skus: &[String], lowercase: &str) -> Result<Vec<String>> {
    let titled = db.value(
        "SELECT s.id FROM @sku AS s JOIN @product AS p ON p.id = product_id
         WHERE s.id = ANY ($1) AND strpos(lower(@showing_title(name, date, start)), $2) > 0",
    );
    Ok(titled
        .bind(skus)
        .bind(lowercase)
        .fetch_all(&db.pool)
        .await?)
}
