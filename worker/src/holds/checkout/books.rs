//! The transactions that write payments, orders and sold counts.
//!
//! Each locks the hold's row first, and then its SKUs in order of id. PostgreSQL's own constraints
//! refuse an oversale whatever Redis has said.

use chrono::Utc;
use sqlx::{Executor, FromRow};
use waypost_shared::{holds::HoldState, ids::HoldId};

use super::{
    payment::{Items, Outcome, Payment, RefundReason, refund_reason},
    refunds::LatestPayments,
    undecided,
};
use crate::{
    catalog,
    holds::{
        gate::Sale,
        history::{Change, History},
        ids::{AttemptId, OrderNo},
        record::{Happening, Record},
        recoveries::{self, Recoveries},
    },
    platform::{
        Code, Error, Result, crash,
        postgres::{Db, Tx, violated},
    },
};

#[derive(Clone)]
pub struct Books {
    db: Db,
    history: History,
    pub latest: LatestPayments,
}

/// One request's try at settling a payment.
pub struct Attempt {
    pub id: AttemptId,
    /// What the payment says that it is for, which may be no hold at all.
    pub hold_id: String,
    /// The hold's row as it was when the attempt began.
    pub hold: Option<Record>,
    pub payment: Payment,
}

pub enum Settlement {
    Sold(Box<Order>),
    Refund(RefundReason),
    /// Another attempt has the same hold or payment, or a recovery came between, and this one wrote
    /// nothing.
    RivalAtWork,
}

/// What the gate must be told of a sale.
pub struct Order {
    pub hold: Record,
    pub sales: Vec<Sale>,
}

#[derive(FromRow)]
struct LockedHold {
    #[sqlx(flatten)]
    hold: Record,
    /// The sweeper has lifted this attempt's pin.
    is_void: bool,
    recoveries: Recoveries,
}

#[derive(FromRow)]
struct StoredPayment {
    /// `None` if there is no such payment.
    hold_id: Option<String>,
    refund_reason: Option<RefundReason>,
    recoveries: Recoveries,
}

/// Where a payment stands.
pub enum Standing {
    Settled(Outcome),
    /// With the count that its settling must find unchanged.
    Open(Recoveries),
}

impl Books {
    pub fn new(db: &Db, history: &History) -> Self {
        Self {
            db: db.clone(),
            history: history.clone(),
            latest: LatestPayments::default(),
        }
    }

    pub async fn standing(&self, attempt: &Attempt) -> Result<Standing> {
        let payment_ref = attempt.payment.payment_ref.as_str();
        let stored: StoredPayment = self
            .db
            .rows(
                "SELECT hold_id, refund_reason, recoveries
                 FROM @hold_recovery LEFT JOIN @payment ON payment_ref = $1",
            )
            .bind(payment_ref)
            .fetch_one(&self.db.pool)
            .await?;
        let Some(other) = stored.hold_id else {
            return Ok(Standing::Open(stored.recoveries));
        };

        if other != attempt.hold_id {
            let message =
                format!("payment_ref: {payment_ref:?} was settled for another hold, {other}");
            return Err(Error::new(Code::PaymentRefReused, message));
        }
        Ok(Standing::Settled(match stored.refund_reason {
            None => Outcome::Confirmed,
            Some(reason) => Outcome::RefundRequired { reason },
        }))
    }

    /// Writes the payment's outcome, its order if it has one, and its event, in one transaction.
    /// `before_pin` is the count of recoveries from before the gate was asked for `items`.
    pub async fn settle(
        &self,
        attempt: &Attempt,
        id: HoldId,
        items: Items,
        before_pin: Recoveries,
    ) -> Result<Settlement> {
        let mut tx = self.db.begin().await?;
        recoveries::hold_off(&self.db, &mut tx).await?;
        let LockedHold {
            hold, recoveries, ..
        } = self.lock_hold(&mut tx, id, attempt.id).await?;
        if recoveries != before_pin {
            return Ok(Settlement::RivalAtWork);
        }

        let refund = refund_reason(&hold, items, &attempt.payment);
        if !self.claim_payment(&mut tx, attempt, refund).await? {
            return Ok(Settlement::RivalAtWork);
        }

        let settlement = match refund {
            Some(reason) => Settlement::Refund(reason),
            None => self.sell(&mut tx, &hold, &attempt.payment).await?,
        };
        let (happening, refund) = match settlement {
            Settlement::Refund(reason) => (Happening::RefundRequired, Some(reason)),
            _ => (Happening::Confirmed, None),
        };
        let change = Change::of(happening, &hold, Utc::now());
        self.commit(tx, change, &attempt.payment, refund).await?;
        Ok(settlement)
    }

    /// Settles a payment for a hold that never existed.
    pub async fn refund_stray(&self, attempt: &Attempt) -> Result<Settlement> {
        let reason = RefundReason::UnknownHold;
        let mut tx = self.db.begin().await?;
        if !self.claim_payment(&mut tx, attempt, Some(reason)).await? {
            return Ok(Settlement::RivalAtWork);
        }
        let hold_id = attempt.hold_id.clone();
        let change = Change::of_unknown_hold(Happening::RefundRequired, hold_id, Utc::now());
        self.commit(tx, change, &attempt.payment, Some(reason))
            .await?;
        Ok(Settlement::Refund(reason))
    }

    /// Fails if the attempt was voided, since its items may have gone to somebody else by now.
    async fn lock_hold(&self, tx: &mut Tx, id: HoldId, attempt: AttemptId) -> Result<LockedHold> {
        let locked: LockedHold = self
            .db
            .rows(
                "SELECT *, $2 = ANY (voided) AS is_void,
                        (SELECT recoveries FROM @hold_recovery) AS recoveries FROM @hold WHERE id = $1 FOR NO KEY UPDATE",
            )
            .bind(id.0)
            .bind(attempt)
            .fetch_one(&mut **tx)
            .await?;
        if locked.is_void {
            return Err(undecided());
        }
        Ok(locked)
    }

    /// False if another attempt has stored this payment first.
    async fn claim_payment(
        &self,
        tx: &mut Tx,
        attempt: &Attempt,
        refund: Option<RefundReason>,
    ) -> Result<bool> {
        let payment = &attempt.payment;
        let claimed = self
            .db
            .query(
                "INSERT INTO @payment (payment_ref, hold_id, order_no, payer, amount, refund_reason)
                 VALUES ($1, $2, $3, $4, $5, $6)
                 ON CONFLICT DO NOTHING",
            )
            .bind(&payment.payment_ref)
            .bind(&attempt.hold_id)
            .bind(&payment.order_no)
            .bind(&payment.payer)
            .bind(payment.amount)
            .bind(refund.map(<&str>::from))
            .execute(&mut **tx)
            .await?;
        Ok(claimed.rows_affected() == 1)
    }

    /// Writes the order. If one of PostgreSQL's guards refuses it, the payment becomes a refund.
    async fn sell(&self, tx: &mut Tx, hold: &Record, payment: &Payment) -> Result<Settlement> {
        tx.execute("SAVEPOINT before_order").await?;
        let reason = match self.write_order(tx, hold, payment).await {
            Ok(Some(sales)) => {
                let hold = Record {
                    state: HoldState::Confirmed,
                    revision: hold.revision + 1,
                    ..hold.clone()
                };
                return Ok(Settlement::Sold(Box::new(Order { hold, sales })));
            }
            Ok(None) => RefundReason::SoldOut,
            Err(error) => match violated(&error) {
                Some("uk_sku_seat" | "sold_within_capacity") => RefundReason::SoldOut,
                Some("orders_pkey") => RefundReason::Duplicate,
                _ => return Err(error.into()),
            },
        };
        tx.execute("ROLLBACK TO before_order").await?;

        self.db
            .query("UPDATE @payment SET refund_reason = $2 WHERE payment_ref = $1")
            .bind(&payment.payment_ref)
            .bind(<&str>::from(reason))
            .execute(&mut **tx)
            .await?;
        Ok(Settlement::Refund(reason))
    }

    /// `None` if a SKU or a seat has left the catalog since it was held.
    async fn write_order(
        &self,
        tx: &mut Tx,
        hold: &Record,
        payment: &Payment,
    ) -> sqlx::Result<Option<Vec<Sale>>> {
        self.db
            .query(
                "WITH ended AS (
                     UPDATE @hold SET state = 'confirmed', revision = revision + 1 WHERE id = $2
                 )
                 INSERT INTO @orders (order_no, hold_id, payment_ref, holder, payer, total)
                 VALUES ($1, $2, $3, $4, $5, $6)",
            )
            .bind(&payment.order_no)
            .bind(hold.id.0)
            .bind(&payment.payment_ref)
            .bind(&hold.holder)
            .bind(&payment.payer)
            .bind(payment.amount)
            .execute(&mut **tx)
            .await?;

        let mut sales = Vec::new();
        for item in hold.items_in_lock_order() {
            let sale = self
                .db
                .rows(include_str!("sell.sql"))
                .bind(&item.sku_id)
                .bind(item.quantity as i32)
                .bind(&item.seats)
                .bind(&payment.order_no)
                .bind(item.unit_price)
                .bind(&hold.holder)
                .fetch_optional(&mut **tx)
                .await?;
            let Some(sale) = sale else { return Ok(None) };
            sales.push(sale);
        }
        Ok(Some(sales))
    }

    async fn commit(
        &self,
        mut tx: Tx,
        change: Change<'_>,
        payment: &Payment,
        refund: Option<RefundReason>,
    ) -> Result<()> {
        let change = change.with_payment(payment, refund);
        self.history.record(&mut tx, &[change]).await?;
        crash::point("confirm:before-commit");
        tx.commit().await?;

        self.latest.add(refund.map(<&str>::from));
        let outcome = refund.map_or("confirmed", <&str>::from);
        metrics::counter!("waypost_payments_total", "outcome" => outcome).increment(1);
        Ok(())
    }

    /// Returns the order's hold, or `None` if the order was cancelled before.
    pub async fn cancel(&self, order_no: &OrderNo, note: &str) -> Result<Option<Record>> {
        let mut tx = self.db.begin().await?;
        let hold: Option<Record> = self
            .db
            .rows(
                "SELECT * FROM @hold
                 WHERE id = (SELECT hold_id FROM @orders WHERE order_no = $1)
                 FOR NO KEY UPDATE",
            )
            .bind(order_no)
            .fetch_optional(&mut *tx)
            .await?;
        let Some(hold) = hold else {
            let message = format!("there is no order {:?}", order_no.as_str());
            return Err(Error::new(Code::UnknownOrder, message));
        };

        let payment: Option<Payment> = self
            .db
            .rows(
                "UPDATE @orders SET cancelled_at = now()
                 WHERE order_no = $1 AND cancelled_at IS NULL
                 RETURNING order_no, payment_ref, total AS amount, payer",
            )
            .bind(order_no)
            .fetch_optional(&mut *tx)
            .await?;
        let Some(payment) = payment else {
            return Ok(None);
        };

        for item in hold.items_in_lock_order() {
            self.db
                .query(include_str!("unsell.sql"))
                .bind(&item.sku_id)
                .bind(item.quantity as i32)
                .bind(order_no)
                .bind(&hold.holder)
                .execute(&mut *tx)
                .await?;
        }
        catalog::shed_overbooking(&self.db, &mut tx, &hold.sku_ids()).await?;
        let change = Change::of(Happening::Cancelled, &hold, Utc::now())
            .with_payment(&payment, None)
            .noting(note);
        self.history.record(&mut tx, &[change]).await?;
        tx.commit().await?;
        Ok(Some(hold))
    }
}
