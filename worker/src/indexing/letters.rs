//! Products that could not be indexed.

use serde_json::json;
use waypost_shared::queues::INDEXING_QUEUE;

use crate::{
    platform::{
        Platform, Result,
        letters::Queue,
        postgres::{Db, column},
    },
    search::Entry,
};

/// A product that an index will never take as it is.
pub struct Rejection {
    pub product_id: String,
    cause: String,
    detail: String,
    payload: String,
}

impl Rejection {
    pub fn new(entry: &Entry, cause: &str, detail: String) -> Self {
        let payload = json!({
            "product_id": entry.id,
            "version": entry.version,
            "skus": entry.offers.len(),
            "text": entry.product.as_ref().map(|product| product.text()),
        });
        Self {
            product_id: entry.id.clone(),
            cause: cause.into(),
            detail,
            payload: payload.to_string(),
        }
    }
}

#[derive(Clone)]
pub struct Letters {
    db: Db,
}

impl Letters {
    pub fn new(platform: &Platform) -> Self {
        Self {
            db: platform.db.clone(),
        }
    }

    /// A product has one letter, however many indices rejected it.
    pub async fn park(&self, rejections: &[Rejection]) -> Result<()> {
        if rejections.is_empty() {
            return Ok(());
        }
        for bad in rejections {
            tracing::warn!(
                product = bad.product_id,
                cause = bad.cause,
                "parked: {}",
                bad.detail
            );
        }
        self.db
            .query(
                "INSERT INTO @index_dead_letter (product_id, cause, detail, payload)
                 SELECT DISTINCT ON (product_id) product_id, cause, detail, payload
                 FROM unnest($1::text[], $2::text[], $3::text[], $4::text[])
                      AS rejection (product_id, cause, detail, payload)
                 ON CONFLICT (product_id) DO UPDATE
                 SET cause = excluded.cause,
                     detail = excluded.detail,
                     payload = excluded.payload,
                     parked_at = now()",
            )
            .bind(column(rejections, |bad| bad.product_id.as_str()))
            .bind(column(rejections, |bad| bad.cause.as_str()))
            .bind(column(rejections, |bad| bad.detail.as_str()))
            .bind(column(rejections, |bad| bad.payload.as_str()))
            .execute(&self.db.pool)
            .await?;
        Ok(())
    }

    pub fn queue(&self) -> Queue {
        Queue {
            name: INDEXING_QUEUE.into(),
            db: self.db.clone(),
            table: "@index_dead_letter".into(),
            letters: "SELECT ctid AS address, product_id AS id, product_id AS key, '' AS family,
                             cause, detail, parked_at, payload
                      FROM @index_dead_letter"
                .into(),
            // A parked product holds nothing back.
            held_back: "SELECT '' AS family, '' AS key, 0::bigint AS held_back".into(),
            // Retrying announces the product again, so it is read afresh.
            on_retry: "SELECT @announce_products(ARRAY(SELECT product_id FROM taken))".into(),
            on_discard: "SELECT".into(),
        }
    }
}
