//! Settles a payment as an order or as a refund, once.

use std::time::{Duration, Instant};

use chrono::Utc;
use serde::Serialize;
use sqlx::{Acquire, FromRow, PgConnection, PgExecutor, Row};
use utoipa::ToSchema;
use uuid::Uuid;
use waypost_shared::{Won, holds::HoldState, ids::HoldId, named_enum, text::won};

use super::{
    Holds, gate,
    history::{Change, Happening},
    record::Record,
};
use crate::platform::{
    Code, Error, Result, crash, label,
    lock::Lock,
    postgres::{Tx, violated},
};

/// How long a callback waits for a rival before it is told to come back.
const PATIENCE: Duration = Duration::from_secs(3);

#[derive(Debug, Clone, Serialize, FromRow)]
pub struct Payment {
    pub order_no: String,
    pub payment_ref: String,
    pub amount: Won,
    /// `None` is the holder.
    pub payer: Option<String>,
}

impl std::fmt::Display for Payment {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "order {}, payment {} of {}",
            self.order_no,
            self.payment_ref,
            won(self.amount)
        )?;
        self.payer
            .iter()
            .try_for_each(|payer| write!(f, " by {payer}"))
    }
}

named_enum! {
    #[derive(ToSchema)]
    RefundReason {
        Duplicate = "duplicate", WrongAmount = "wrong_amount", Released = "released", SoldOut = "sold_out",
        UnknownHold = "unknown_hold",
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, ToSchema)]
#[serde(tag = "outcome", rename_all = "snake_case")]
pub enum Outcome {
    Confirmed,
    RefundRequired { reason: RefundReason },
}

/// A SKU's totals after a sale.
#[derive(Serialize, FromRow)]
pub(super) struct Sale {
    sold: i32,
    version: String,
    bought: i32,
}

/// One try at settling a payment.
struct Attempt<'a> {
    id: Uuid,
    hold_id: &'a str,
    payment: &'a Payment,
    /// As Redis has it, pinned by this attempt if its items could be kept.
    hold: Option<Record>,
}

impl Holds {
    /// `hold_id` may be any text: money taken for a hold that never existed must still be refunded.
    pub async fn confirm(&self, hold_id: &str, token: &str, payment: &Payment) -> Result<Outcome> {
        let id = hold_id.parse::<HoldId>().ok();
        let hold_id = &id.map_or_else(|| label("id", hold_id), |id| Ok(id.to_string()))?;
        if !(0..=1_000_000_000_000_000).contains(&payment.amount) {
            return Err(Error::invalid("amount", "expected whole won, not below 0"));
        }
        let mut payment = Payment {
            order_no: label("order_no", &payment.order_no)?,
            payment_ref: label("payment_ref", &payment.payment_ref)?,
            payer: payment
                .payer
                .as_deref()
                .map(|payer| label("payer", payer))
                .transpose()?,
            amount: payment.amount,
        };
        let hold = match id {
            Some(id) => self.recorded(id).await?,
            None => None,
        };
        if let Some(hold) = &hold {
            hold.check_token(token)?;
            payment.payer.get_or_insert_with(|| hold.holder.clone());
        }

        let attempt = Uuid::new_v4();
        let lock = Lock {
            redis: self.platform.redis.clone(),
            name: format!("confirm-seats:{}", payment.order_no),
            owner: format!(
                "{} {}",
                self.platform.worker_id,
                &attempt.simple().to_string()[..8]
            ),

            waiting: "other payments for this order",
        };
        let started = Instant::now();
        loop {
            if let Some(outcome) = self.outcome(&self.db().pool, hold_id, &payment).await? {
                return Ok(outcome);
            }
            if lock
                .take(&format!("settling payment {}", payment.payment_ref))
                .await?
            {
                crash::point("confirm:after-lock");
                let settled = self
                    .try_settle(Attempt {
                        id: attempt,
                        hold_id,
                        payment: &payment,
                        hold: hold.clone(),
                    })
                    .await;
                lock.release().await;
                if let Some(outcome) = settled? {
                    return Ok(outcome);
                }
            }
            if started.elapsed() > PATIENCE {
                return Err(undecided());
            }
            tokio::time::sleep(Duration::from_millis(10) + started.elapsed() / 10).await;
        }
    }

    /// The hold's row, which the journal may not have written yet.
    async fn recorded(&self, id: HoldId) -> Result<Option<Record>> {
        if let Some(row) = self.stored(id).await? {
            return Ok(Some(row));
        }
        self.flush_journal(&mut self.platform.redis.link().await?)
            .await?;
        self.stored(id).await
    }

    async fn outcome(
        &self,
        executor: impl PgExecutor<'_>,
        hold_id: &str,
        payment: &Payment,
    ) -> Result<Option<Outcome>> {
        let stored = self.db().rows::<(String, Option<String>)>(
            "SELECT hold_id, refund_reason FROM @payment WHERE payment_ref = $1",
        );
        match stored
            .bind(&payment.payment_ref)
            .fetch_optional(executor)
            .await?
        {
            None => Ok(None),
            Some((other, _)) if other != hold_id => Err(Error::new(
                Code::PaymentRefReused,
                format!(
                    "payment_ref: {:?} was settled for another hold, {other}",
                    payment.payment_ref
                ),
            )),
            Some((_, None)) => Ok(Some(Outcome::Confirmed)),
            Some((_, Some(reason))) => Ok(Some(Outcome::RefundRequired {
                reason: reason.parse().map_err(Error::fault)?,
            })),
        }
    }

    /// `None` if a rival is at work on the same hold or payment.
    async fn try_settle(&self, mut attempt: Attempt<'_>) -> Result<Option<Outcome>> {
        if let Some(row) = attempt.hold.take() {
            let (pin_ms, limit) = (
                self.settings().pin_secs * 1000,
                self.settings().limit_per_holder,
            );
            let arguments = (
                attempt.hold_id,
                attempt.id.to_string(),
                pin_ms,
                serde_json::to_string(&row)?,
                limit,
                self.platform.settings.today().to_string(),
            );
            let hold: Record = match self.ask(&gate::PIN, &arguments).await {
                Ok(answer) if answer.status == "busy" => return Ok(None),
                Ok(answer) => answer.json()?,
                Err(error) if error.code() == Code::UnknownSku => row.clone(),
                Err(error) => return Err(error),
            };
            // Its earlier events must be in the outbox before this one's.
            if hold.revision > row.revision {
                self.flush_journal(&mut self.platform.redis.link().await?)
                    .await?;
            }
            attempt.hold = Some(hold);
        }
        crash::point("confirm:after-pin");
        // After an error the commit is in doubt, so the pin stays for the sweeper, which asks PostgreSQL.
        let (outcome, sold) = self.commit(&attempt).await?;
        crash::point("confirm:after-commit");

        let told = async {
            let mut link = self.platform.redis.link().await?;
            match &sold {
                Some((hold, sales)) => self.mark_sold(&mut link, hold, sales).await,
                None => self
                    .call(
                        &mut link,
                        &gate::UNPIN,
                        &(attempt.hold_id, attempt.id.to_string()),
                    )
                    .await
                    .map(drop),
            }
        };
        if let Err(error) = told.await {
            tracing::warn!(
                hold = attempt.hold_id,
                "{error}; the sweeper will tell Redis the outcome"
            );
        }
        Ok(outcome)
    }

    pub(super) async fn mark_sold(
        &self,
        link: &mut crate::platform::redis::Link,
        hold: &Record,
        sales: &[Sale],
    ) -> Result<()> {
        self.call(
            link,
            &gate::SELL,
            &(serde_json::to_string(hold)?, serde_json::to_string(sales)?),
        )
        .await
        .map(drop)
    }

    async fn commit(
        &self,
        attempt: &Attempt<'_>,
    ) -> Result<(Option<Outcome>, Option<(Record, Vec<Sale>)>)> {
        let (db, payment) = (self.db(), attempt.payment);
        let mut tx = db.begin().await?;
        let mut row = None;
        if let Some(hold) = &attempt.hold {
            let lock = db.query(
                "SELECT *, $2 = ANY (voided) AS void FROM @hold WHERE id = $1 FOR NO KEY UPDATE",
            );
            let locked = lock
                .bind(hold.id.0)
                .bind(attempt.id)
                .fetch_one(&mut *tx)
                .await?;
            if locked.try_get("void")? {
                return Err(undecided());
            }
            row = Some(Record::from_row(&locked)?);
        }
        let mut refund = match (&row, &attempt.hold) {
            (Some(row), _) if row.state == HoldState::Confirmed => Some(RefundReason::Duplicate),
            (Some(row), _) if row.state == HoldState::Released => Some(RefundReason::Released),
            (Some(row), _) if row.total() != payment.amount => Some(RefundReason::WrongAmount),
            (Some(_), Some(hold)) => hold.pin.is_none().then_some(RefundReason::SoldOut),
            _ => Some(RefundReason::UnknownHold),
        };
        let claim =
            db.query("INSERT INTO @payment VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING");
        let claim = claim
            .bind(&payment.payment_ref)
            .bind(attempt.hold_id)
            .bind(&payment.order_no)
            .bind(&payment.payer);
        if claim
            .bind(payment.amount)
            .bind(refund.map(RefundReason::as_str))
            .execute(&mut *tx)
            .await?
            .rows_affected()
            == 0
        {
            return Ok((None, None));
        }

        let mut sold = None;
        if let (None, Some(row)) = (refund, &row) {
            match self.sell(&mut tx, row, payment).await? {
                Ok(sales) => {
                    sold = Some((
                        Record {
                            state: HoldState::Confirmed,
                            revision: row.revision + 1,
                            ..row.clone()
                        },
                        sales,
                    ))
                }
                Err(reason) => {
                    let update =
                        db.query("UPDATE @payment SET refund_reason = $2 WHERE payment_ref = $1");
                    update
                        .bind(&payment.payment_ref)
                        .bind(reason.as_str())
                        .execute(&mut *tx)
                        .await?;
                    refund = Some(reason);
                }
            }
        }
        let happening = if refund.is_some() {
            Happening::RefundRequired
        } else {
            Happening::Confirmed
        };
        let mut change = Change::new(happening, attempt.hold_id.into(), row.as_ref(), Utc::now());
        (change.payment, change.reason) = (Some(payment), refund);
        self.record(&mut tx, &[change]).await?;
        crash::point("confirm:before-commit");
        tx.commit().await?;
        metrics::counter!("waypost_payments_total", "outcome" => refund.map_or("confirmed", RefundReason::as_str))
            .increment(1);
        Ok((
            Some(
                refund.map_or(Outcome::Confirmed, |reason| Outcome::RefundRequired {
                    reason,
                }),
            ),
            sold,
        ))
    }

    /// Writes the order, or nothing if one of PostgreSQL's own guards refuses it.
    async fn sell(
        &self,
        tx: &mut Tx,
        hold: &Record,
        payment: &Payment,
    ) -> Result<Result<Vec<Sale>, RefundReason>> {
        let mut savepoint = tx.begin().await?;
        let reason = match self.write_order(&mut savepoint, hold, payment).await {
            Ok(Some(sales)) => return Ok(savepoint.commit().await.map(|()| Ok(sales))?),
            Ok(None) => RefundReason::SoldOut,
            Err(error) => match violated(&error) {
                Some("uk_sku_seat" | "sold_within_capacity") => RefundReason::SoldOut,
                Some("orders_pkey") => RefundReason::Duplicate,
                _ => return Err(error.into()),
            },
        };
        savepoint.rollback().await?;
        Ok(Err(reason))
    }

    /// `None` if a SKU or seat has left the catalog since it was held.
    async fn write_order(
        &self,
        tx: &mut PgConnection,
        hold: &Record,
        payment: &Payment,
    ) -> sqlx::Result<Option<Vec<Sale>>> {
        let db = self.db();
        let order = db.query(
            "WITH ended AS (UPDATE @hold SET state = 'confirmed', revision = revision + 1 WHERE id = $2)
             INSERT INTO @orders VALUES ($1, $2, $3, $4, $5, $6)",
        );
        let order = order
            .bind(&payment.order_no)
            .bind(hold.id.0)
            .bind(&payment.payment_ref)
            .bind(&hold.holder);
        order
            .bind(&payment.payer)
            .bind(payment.amount)
            .execute(&mut *tx)
            .await?;

        // By SKU, so that two orders never lock the same rows in opposite orders.
        let mut items: Vec<_> = hold.items.iter().enumerate().collect();
        items.sort_by_key(|(_, item)| &item.sku_id);
        let mut sales = Vec::new();
        for (index, item) in items {
            let sale = db
                .rows::<Sale>(include_str!("sell.sql"))
                .bind(&item.sku_id)
                .bind(item.quantity as i32)
                .bind(&item.seats);
            let sale = sale
                .bind(&payment.order_no)
                .bind(item.unit_price)
                .bind(&hold.holder);
            let Some(sale) = sale.fetch_optional(&mut *tx).await? else {
                return Ok(None);
            };
            sales.push((index, sale));
        }
        sales.sort_by_key(|(index, _)| *index);
        Ok(Some(sales.into_iter().map(|(_, sale)| sale).collect()))
    }
}

fn undecided() -> Error {
    Error::new(Code::Undecided, "this payment is not settled yet")
}
