//! Copies SKUs' stock from PostgreSQL to Redis, as absolute values under each SKU's version.

use redis::AsyncCommands;
use serde_json::json;

use super::{Holds, gate};
use crate::platform::{Code, Error, Result, redis::Link, task::Step};

impl Holds {
    /// Loads stock that a script found missing. A SKU that PostgreSQL lacks too is the caller's mistake.
    pub(super) async fn load_missing(&self, skus: &[String]) -> Result<()> {
        let _turn = self.loading_turn().await?;
        let mut link = self.platform.redis.verified_link().await?;
        let epochs: Vec<Option<String>> = self.stock_field(&mut link, skus, "epoch").await?;
        let missing = skus
            .iter()
            .zip(epochs)
            .filter(|(_, epoch)| epoch.as_deref() != Some(&link.epoch));
        let missing: Vec<_> = missing.map(|(sku, _)| sku.clone()).collect();
        match self.load(&mut link, &missing).await?.unknown.first() {
            Some(sku) => Err(Error::new(
                Code::UnknownSku,
                format!("sku_id: there is no SKU {sku:?}"),
            )
            .with(json!({ "field": "sku_id", "sku_id": sku }))),
            None => Ok(()),
        }
    }

    pub(super) async fn stock_field<T: redis::FromRedisValue>(
        &self,
        link: &mut Link,
        skus: &[String],
        field: &str,
    ) -> Result<Vec<T>> {
        let mut reads = redis::pipe();
        for sku in skus {
            reads.hget(self.key(&format!("stock:{sku}")), field);
        }
        Ok(if skus.is_empty() {
            Vec::new()
        } else {
            reads.query_async(link).await?
        })
    }

    pub(super) async fn load(&self, link: &mut Link, skus: &[String]) -> Result<Loaded> {
        let mut loaded = Loaded::default();
        if skus.is_empty() {
            return Ok(loaded);
        }
        let () = link.sadd(self.key("holds:skus"), skus).await?;
        let earlier: Vec<Option<i64>> = self.stock_field(link, skus, "version").await?;
        let rows = self
            .db()
            .rows::<(String, i64, String)>(include_str!("stock.sql"));
        let rows = rows.bind(skus).fetch_all(&self.db().pool).await?;
        for (sku, earlier) in skus.iter().zip(earlier) {
            let row = rows.iter().find(|(id, ..)| id == sku);
            // Redis was read first, so it can be ahead only if PostgreSQL was restored from a backup.
            if row.is_none_or(|(_, version, _)| Some(*version) < earlier) {
                self.unload(link, sku).await?;
            }
            match row {
                Some((.., json)) => {
                    loaded.repaired +=
                        u64::from(!self.call(link, &gate::LOAD, json).await?.body.is_empty())
                }
                None => loaded.unknown.push(sku.clone()),
            }
        }
        Ok(loaded)
    }

    pub(super) async fn unload(&self, link: &mut Link, sku: &str) -> Result<()> {
        let keys = ["stock", "seats", "bought"].map(|kind| self.key(&format!("{kind}:{sku}")));
        Ok(redis::pipe()
            .atomic()
            .del(&keys)
            .srem(self.key("holds:skus"), sku)
            .exec_async(link)
            .await?)
    }

    /// One step of the task that carries SQL edits and cancellations over to Redis.
    pub async fn propagate_stock(&self) -> Result<Step> {
        let db = self.db();
        let changes = db
            .rows::<(i64, String)>("SELECT seq, sku_id FROM @stock_change ORDER BY seq LIMIT 1000");
        let (done, mut skus): (Vec<_>, Vec<_>) =
            changes.fetch_all(&db.pool).await?.into_iter().unzip();
        if done.is_empty() {
            return Ok(Step::idle_ms(100));
        }
        skus.sort_unstable();
        skus.dedup();
        // Stock that nobody has asked for stays out of Redis. A first load in flight has already listed its SKU.
        let mut link = self.platform.redis.link().await?;
        let listed: Vec<bool> = link.smismember(self.key("holds:skus"), &skus).await?;
        // The list itself may have been evicted.
        let versions: Vec<Option<i64>> = self.stock_field(&mut link, &skus, "version").await?;
        let is_loaded = listed
            .into_iter()
            .zip(versions)
            .map(|(listed, version)| listed || version.is_some());
        let skus: Vec<_> = skus
            .into_iter()
            .zip(is_loaded)
            .filter_map(|(sku, loaded)| loaded.then_some(sku))
            .collect();
        self.load(&mut link, &skus).await?;
        db.query("DELETE FROM @stock_change WHERE seq = ANY ($1)")
            .bind(done)
            .execute(&db.pool)
            .await?;
        Ok(Step::Busy)
    }
}

#[derive(Default)]
pub struct Loaded {
    pub unknown: Vec<String>,
    pub repaired: u64,
}
