//! Cancels an order and returns its stock, once.

use chrono::Utc;

use super::{
    Holds, Payment,
    history::{Change, Happening},
    record::Record,
};
use crate::platform::{Code, Error, Result, label};

impl Holds {
    /// False if it was already cancelled. `note` says who asked and why.
    pub async fn cancel(&self, order_no: &str, note: &str) -> Result<bool> {
        let (db, order_no) = (self.db(), &label("order_no", order_no)?);
        let mut tx = db.begin().await?;
        let hold = db.rows::<Record>(
            "SELECT * FROM @hold WHERE id = (SELECT hold_id FROM @orders WHERE order_no = $1) FOR NO KEY UPDATE",
        );
        let hold = hold.bind(order_no).fetch_optional(&mut *tx).await?;
        let hold = hold.ok_or_else(|| {
            Error::new(
                Code::UnknownOrder,
                format!("there is no order {order_no:?}"),
            )
        })?;
        let cancel = db.rows::<Payment>(
            "UPDATE @orders SET cancelled_at = now() WHERE order_no = $1 AND cancelled_at IS NULL
             RETURNING order_no, payment_ref, total AS amount, payer",
        );
        let Some(payment) = cancel.bind(order_no).fetch_optional(&mut *tx).await? else {
            return Ok(false);
        };

        let mut items: Vec<_> = hold.items.iter().collect();
        items.sort_by_key(|item| &item.sku_id);
        for item in items {
            let give_back = db.query(
                "WITH counted AS (UPDATE @sku SET sold = sold - $2 WHERE id = $1 RETURNING id),
                      seats AS (DELETE FROM @order_seat WHERE order_no = $3 AND sku_id = (SELECT id FROM counted)),
                      bought AS (
                          UPDATE @purchase SET quantity = quantity - $2 WHERE holder = $4 AND sku_id = (SELECT id FROM counted))
                 INSERT INTO @stock_change (sku_id) SELECT id FROM counted",
            );
            give_back
                .bind(&item.sku_id)
                .bind(item.quantity as i32)
                .bind(order_no)
                .bind(&hold.holder)
                .execute(&mut *tx)
                .await?;
        }
        let mut change = Change::new(
            Happening::Cancelled,
            hold.id.to_string(),
            Some(&hold),
            Utc::now(),
        );
        (change.payment, change.note) = (Some(&payment), note);
        self.record(&mut tx, &[change]).await?;
        tx.commit().await?;

        let told = async {
            self.load(&mut self.platform.redis.link().await?, &hold.sku_ids())
                .await
        };
        if let Err(error) = told.await {
            tracing::warn!(
                order_no,
                "{error}; the stock will be freed when Redis answers"
            );
        }
        Ok(true)
    }
}
