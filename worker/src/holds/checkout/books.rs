//! The transaction that writes a batch of payments, with their orders, sold counts and events.
//!
//! Like every transaction of holds, it locks SKUs before holds. PostgreSQL's own constraints refuse
//! an oversale whatever Redis has said.

use chrono::Utc;
use serde::Serialize;
use sqlx::FromRow;
use waypost_shared::{holds::HeldItem, past::Measure};

use super::{
    ledger::{Attempt, Ledger, LockedHold, Verdict},
    payment::{Payment, RefundReason},
    refunds::LatestPayments,
};
use crate::{
    holds::{
        gate::SellRequest,
        history::{Change, History},
        ids::{AttemptId, OrderNo},
        record::{Happening, Record},
        recoveries::{self, Recoveries},
    },
    platform::{
        Origin, Platform, Result, crash,
        past::{Figures, SHOP},
        postgres::{Db, Tx, column},
    },
};

#[derive(Clone)]
pub struct Books {
    db: Db,
    history: History,
    figures: Figures,
    pub latest: LatestPayments,
}

/// A batch that has been committed.
pub struct Booked {
    /// In the order of the attempts.
    pub verdicts: Vec<Verdict>,
    /// What the gate must be told.
    pub sales: SellRequest,
}

#[derive(FromRow)]
struct HoldRow {
    #[sqlx(flatten)]
    hold: Record,
    voided: Vec<AttemptId>,
}

#[derive(FromRow)]
struct TakenRow {
    recoveries: Recoveries,
    payments: Vec<String>,
    orders: Vec<String>,
    #[sqlx(json)]
    unsold_seats: Vec<(String, String)>,
}

/// A payment that has its outcome.
#[derive(Serialize)]
struct Settled<'a> {
    #[serde(flatten)]
    payment: &'a Payment,
    hold_id: &'a str,
    holder: Option<&'a str>,
    refund_reason: Option<RefundReason>,
    #[serde(skip)]
    hold: Option<&'a Record>,
    #[serde(skip)]
    origin: &'a Origin,
}

#[derive(Serialize)]
struct SoldItem<'a> {
    #[serde(flatten)]
    item: &'a HeldItem,
    order_no: &'a OrderNo,
    holder: &'a str,
    place: &'a str,
    has_moved: bool,
}

impl Books {
    pub fn new(platform: &Platform, history: &History) -> Self {
        Self {
            db: platform.db.clone(),
            figures: platform.figures.clone(),
            history: history.clone(),
            latest: LatestPayments::default(),
        }
    }

    /// `ledger` has the SKUs that `tx` has locked.
    pub async fn settle(
        &self,
        mut tx: Tx,
        mut ledger: Ledger,
        attempts: &[Attempt],
    ) -> Result<Booked> {
        self.complete(&mut tx, &mut ledger, attempts).await?;
        let verdicts: Vec<_> = attempts.iter().map(|it| ledger.enter(it)).collect();

        let mut settled = Vec::new();
        for (attempt, verdict) in attempts.iter().zip(&verdicts) {
            let refund_reason = match verdict {
                Verdict::Sell => None,
                Verdict::Refund(reason) => Some(*reason),
                _ => continue,
            };
            let hold = attempt.hold.as_ref().map(|it| &ledger.holds[&it.id].hold);
            settled.push(Settled {
                payment: &attempt.payment,
                hold_id: &attempt.hold_id,
                holder: hold.map(|hold| hold.holder.as_str()),
                refund_reason,
                hold,
                origin: &attempt.origin,
            });
        }
        let sales = match settled[..] {
            [] => SellRequest::default(),
            _ => self.write(&mut tx, &ledger, &settled).await?,
        };
        crash::point("confirm:before-commit");
        tx.commit().await?;

        settled.iter().for_each(|it| self.count(it));
        Ok(Booked { verdicts, sales })
    }

    fn count(&self, settled: &Settled) {
        let refund = settled.refund_reason.map(<&str>::from);
        self.latest.add(refund);
        let outcome = refund.unwrap_or("confirmed");
        metrics::counter!("waypost_payments_total", "outcome" => outcome).increment(1);

        let items = settled.hold.map_or(&[][..], |hold| &hold.items);
        if refund.is_some() {
            let subject = items.first().map_or(SHOP, |item| &item.sku_id);
            return self.figures.count(subject, Measure::Refunds, 1);
        }
        for item in items {
            let units = item.quantity.into();
            self.figures.count(&item.sku_id, Measure::Sold, units);
        }
    }

    /// Locks the holds, and reads what the attempts must be judged by.
    async fn complete(&self, tx: &mut Tx, ledger: &mut Ledger, attempts: &[Attempt]) -> Result<()> {
        let mut holds: Vec<_> = attempts.iter().filter_map(|it| it.hold.as_ref()).collect();
        holds.retain(|hold| ledger.blocker(hold).is_none());

        let rows: Vec<HoldRow> = self
            .db
            .rows(
                "SELECT hold.*
                 FROM pg_advisory_xact_lock_shared(hashtextextended($2, 0)), @hold AS hold
                 WHERE id = ANY ($1)
                 FOR NO KEY UPDATE OF hold SKIP LOCKED",
            )
            .bind(column(&holds, |hold| hold.id.0))
            .bind(recoveries::lock_name(&self.db))
            .fetch_all(&mut **tx)
            .await?;
        for HoldRow { hold, voided } in rows {
            ledger.holds.insert(hold.id, LockedHold { hold, voided });
        }

        // A statement of its own, so that it sees all that was committed before the locks.
        let items = holds.iter().flat_map(|hold| &hold.items);
        let seated: Vec<_> = items.filter(|item| !item.seats.is_empty()).collect();
        let seats: Vec<_> = seated.iter().flat_map(|item| &item.seats).collect();
        let taken: TakenRow = self
            .db
            .rows(include_str!("taken.sql"))
            .bind(column(attempts, |it| it.payment.payment_ref.as_str()))
            .bind(column(attempts, |it| it.payment.order_no.as_str()))
            .bind(column(&seated, |item| item.sku_id.as_str()))
            .bind(column(&seats, |seat| seat.as_str()))
            .fetch_one(&mut **tx)
            .await?;
        ledger.recoveries = taken.recoveries;
        ledger.payments.extend(taken.payments);
        ledger.orders.extend(taken.orders);
        ledger.unsold_seats.extend(taken.unsold_seats);
        Ok(())
    }

    async fn write(
        &self,
        tx: &mut Tx,
        ledger: &Ledger,
        all: &[Settled<'_>],
    ) -> Result<SellRequest> {
        let mut holds = Vec::new();
        let mut items = Vec::new();
        for settled in all {
            if let (Some(hold), None) = (settled.hold, settled.refund_reason) {
                holds.push(hold.clone());
                items.extend(hold.items.iter().map(|item| {
                    let shelf = &ledger.shelves[&item.sku_id];
                    SoldItem {
                        item,
                        order_no: &settled.payment.order_no,
                        holder: &hold.holder,
                        place: &shelf.place,
                        has_moved: item.when().is_some_and(|when| when != shelf.when),
                    }
                }));
            }
        }
        let counts = self
            .db
            .rows(include_str!("sell.sql"))
            .bind(serde_json::to_string(all)?)
            .bind(serde_json::to_string(&items)?)
            .fetch_all(&mut **tx)
            .await?;

        let changes: Vec<_> = all.iter().map(Settled::change).collect();
        self.history.record(tx, &changes).await?;
        Ok(SellRequest { holds, counts })
    }
}

impl Settled<'_> {
    fn change(&self) -> Change<'_> {
        let happening = match self.refund_reason {
            Some(_) => Happening::RefundRequired,
            None => Happening::Confirmed,
        };
        let change = match self.hold {
            Some(hold) => Change::of(happening, hold, Utc::now()),
            None => Change::of_unknown_hold(happening, self.hold_id.into(), Utc::now()),
        };
        change
            .with_payment(self.payment, self.refund_reason)
            .asked_by(self.origin)
    }
}
