//! The money that the shop owes back.

use sqlx::types::Json;
use waypost_shared::{
    orders::{Refund, RefundPage},
    text::won,
};

use super::page_size;
use crate::platform::{Code, Error, Origin, Result, audit, postgres::Db};

#[derive(Clone)]
pub struct Refunds {
    db: Db,
}

impl Refunds {
    pub fn new(db: &Db) -> Self {
        Self { db: db.clone() }
    }

    pub async fn owed(&self, limit: u32, cursor: Option<&str>) -> Result<RefundPage> {
        let limit = page_size(limit)?;
        let after: i64 = cursor
            .unwrap_or("0")
            .parse()
            .map_err(|_| Error::invalid("cursor", "expected the `next` of an earlier page"))?;
        let (count, amount, Json::<Vec<Refund>>(mut refunds)): (i64, i64, _) = self
            .db
            .rows(
                "WITH owed AS NOT MATERIALIZED (
                     SELECT * FROM @refund WHERE refunded_at IS NULL AND amount > 0
                 )
                 SELECT count(*),
                        least(coalesce(sum(amount), 0), 9e18)::bigint,
                        (
                            SELECT coalesce(json_agg(page ORDER BY id), '[]')
                            FROM (SELECT * FROM owed WHERE id > $1 ORDER BY id LIMIT $2 + 1) AS page
                        )
                 FROM owed",
            )
            .bind(after)
            .bind(limit as i64)
            .fetch_one(&self.db.pool)
            .await?;

        let has_more = refunds.len() > limit;
        refunds.truncate(limit);
        Ok(RefundPage {
            count: count as u64,
            amount,
            next: refunds
                .last()
                .filter(|_| has_more)
                .map(|it| it.id.to_string()),
            refunds,
        })
    }

    /// Marks all of them or none. One that is marked already keeps its time.
    pub async fn mark(&self, ids: &[i64]) -> Result<Vec<Refund>> {
        let mut tx = self.db.begin().await?;
        let marked: Vec<Json<Refund>> = self
            .db
            .value(
                "UPDATE @refund AS refund SET refunded_at = coalesce(refunded_at, now())
                 WHERE id = ANY ($1)
                 RETURNING to_json(refund)",
            )
            .bind(ids)
            .fetch_all(&mut *tx)
            .await?;
        if let Some(id) = ids.iter().find(|id| marked.iter().all(|it| it.id != **id)) {
            return Err(Error::new(
                Code::UnknownRefund,
                format!("there is no refund {id}"),
            ));
        }
        if let Some(caller) = Origin::current().caller {
            for Json(refund) in &marked {
                let action = format!("mark_refunded id={}", refund.id);
                let outcome = format!(
                    "{} of order {} was paid back.",
                    won(refund.amount),
                    refund.order_no
                );
                audit::note_by(&self.db, &mut *tx, &caller, &action, &outcome).await?;
            }
        }
        tx.commit().await?;
        Ok(marked.into_iter().map(|Json(refund)| refund).collect())
    }
}
