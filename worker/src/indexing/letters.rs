//! Products that could not be indexed.

use serde_json::json;
use sqlx::PgExecutor;

use super::Indexing;
use crate::{
    platform::{Result, letters::Queue, postgres::column},
    search::Entry,
};

pub struct Rejection {
    pub id: String,
    cause: String,
    detail: String,
    payload: String,
}

impl Rejection {
    pub fn new(entry: &Entry, cause: &str, detail: String) -> Self {
        let text = entry.product.as_ref().map(|product| product.text());
        let payload = json!({"product_id": entry.id, "version": entry.version, "skus": entry.offers.len(), "text": text});
        Self {
            id: entry.id.clone(),
            cause: cause.into(),
            detail,
            payload: payload.to_string(),
        }
    }
}

impl Indexing {
    pub(super) async fn park(
        &self,
        executor: impl PgExecutor<'_>,
        rejections: &[Rejection],
    ) -> Result<()> {
        if rejections.is_empty() {
            return Ok(());
        }
        rejections.iter().for_each(|bad| {
            tracing::warn!(
                product = bad.id,
                cause = bad.cause,
                "parked: {}",
                bad.detail
            )
        });
        let park = self.db().query(
            "INSERT INTO @index_dead_letter (product_id, cause, detail, payload)
             SELECT DISTINCT ON (a) * FROM unnest($1::text[], $2::text[], $3::text[], $4::text[]) AS r(a, b, c, d)
             ON CONFLICT (product_id) DO UPDATE
             SET cause = excluded.cause, detail = excluded.detail, payload = excluded.payload, parked_at = now()",
        );
        let park = park
            .bind(column(rejections, |bad| &*bad.id))
            .bind(column(rejections, |bad| &*bad.cause));
        park.bind(column(rejections, |bad| &*bad.detail))
            .bind(column(rejections, |bad| &*bad.payload))
            .execute(executor)
            .await?;
        Ok(())
    }

    /// Retrying announces the product again, so it is read afresh.
    pub fn dead_letters(&self) -> Queue {
        Queue {
            name: waypost_shared::queues::INDEXING_QUEUE.into(),
            db: self.db().clone(),
            table: "@index_dead_letter".into(),
            letters: "SELECT ctid AS address, product_id AS id, product_id AS key, '' AS family, cause, detail, parked_at, payload
                      FROM @index_dead_letter".into(),
            held_back: "SELECT '' AS family, '' AS key, 0::bigint AS held_back".into(),
            on_retry: "SELECT @announce_products(ARRAY(SELECT product_id FROM taken))".into(),
            on_discard: "SELECT".into(),
        }
    }
}
