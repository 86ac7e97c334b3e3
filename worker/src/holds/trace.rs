//! Answers "what happened to this?" for an order, a hold, a payment or a seat.

use std::sync::Arc;

use chrono::Utc;
use serde_json::json;
use sqlx::FromRow;
use uuid::Uuid;
use waypost_shared::{
    Instant,
    holds::{HeldItem, HoldState, SeatState, Step, Trace},
    orders::{Order, OrderState},
    text::{listed, span, won},
    topic::Topic,
};

use super::{
    Payment, RefundReason,
    halls::Halls,
    journal::Flusher,
    orders::StoredOrder,
    record::{Happening, Record},
};
use crate::platform::{
    Code, Error, Platform, Result, label,
    postgres::{Db, column},
    redis::instant,
    settings::Settings,
};

#[derive(Clone)]
pub struct Tracer {
    db: Db,
    settings: Arc<Settings>,
    journal: Flusher,
    halls: Halls,
}

/// A payment and how it ended.
#[derive(FromRow)]
struct Settled {
    #[sqlx(flatten)]
    payment: Payment,
    hold_id: String,
    refund_reason: Option<RefundReason>,
    at: Instant,
}

#[derive(FromRow)]
struct HistoryLine {
    at: Instant,
    /// As text, since a later release may know of more.
    event: String,
    detail: String,
}

impl Tracer {
    pub fn new(platform: &Platform, journal: &Flusher, halls: &Halls) -> Self {
        Self {
            db: platform.db.clone(),
            settings: platform.settings.clone(),
            journal: journal.clone(),
            halls: halls.clone(),
        }
    }

    pub async fn trace(&self, id: &str, seat: Option<&str>) -> Result<Trace> {
        let id = label("id", id.trim())?;
        self.journal.flush().await?;

        let holds = match seat {
            Some(seat) => self.holds_of_seat(&id, seat).await?,
            None => self.holds_known_as(&id).await?,
        };
        let payments = self.payments(&id, &holds).await?;
        let numbers = column(&payments, |paid| paid.payment.order_no.as_str());
        let orders = StoredOrder::all(&self.db, &self.db.pool, &numbers).await?;

        let verdict = if let Some(seat) = seat {
            self.seat_verdict(&id, seat, &holds, &orders).await?
        } else if !payments.is_empty() {
            let sentences: Vec<_> = payments
                .iter()
                .map(|paid| payment_verdict(paid, &holds, &orders))
                .collect();
            sentences.join(" ")
        } else if let Some(hold) = holds.first() {
            self.unpaid_verdict(hold)
        } else {
            let message = format!(
                "no order, hold or payment is known as {id:?}, nor any product or recent event; \
                 for a seat, give the SKU and the seat"
            );
            return Err(Error::new(Code::UnknownId, message));
        };
        Ok(Trace {
            verdict,
            timeline: self.timeline(&holds, &payments).await?,
            related: related(&holds, &payments),
        })
    }

    /// The latest ten under any of its prices, newest first.
    async fn holds_of_seat(&self, sku: &str, seat: &str) -> Result<Vec<Record>> {
        let seat = label("seat", seat)?;
        let hall = self.halls.fresh(sku).await?.snapshot();
        let skus = hall
            .summary
            .shared_with
            .iter()
            .map(String::as_str)
            .chain([sku]);
        let items = skus.map(|sku| json!([{ "sku_id": sku, "seats": [seat] }]));
        let holds = self
            .db
            .rows("SELECT * FROM @hold WHERE items @> ANY ($1) ORDER BY id DESC LIMIT 10")
            .bind(Vec::from_iter(items))
            .fetch_all(&self.db.pool)
            .await?;
        Ok(holds)
    }

    /// The hold with this id, and those that an order or a payment of this name was for.
    async fn holds_known_as(&self, id: &str) -> Result<Vec<Record>> {
        let mut names: Vec<String> = self
            .db
            .value("SELECT hold_id FROM @payment WHERE order_no = $1 OR payment_ref = $1")
            .bind(id)
            .fetch_all(&self.db.pool)
            .await?;
        names.push(id.to_owned());
        let ids: Vec<Uuid> = names.iter().filter_map(|name| name.parse().ok()).collect();

        let holds = self
            .db
            .rows("SELECT * FROM @hold WHERE id = ANY ($1) ORDER BY id DESC")
            .bind(ids)
            .fetch_all(&self.db.pool)
            .await?;
        Ok(holds)
    }

    async fn payments(&self, id: &str, holds: &[Record]) -> Result<Vec<Settled>> {
        let payments = self
            .db
            .rows(
                "SELECT * FROM @payment AS paid
                 WHERE paid.hold_id = ANY ($2)
                    OR $1 IN (paid.order_no, paid.payment_ref, paid.hold_id)
                 ORDER BY paid.at",
            )
            .bind(id)
            .bind(column(holds, |hold| hold.id.to_string()))
            .fetch_all(&self.db.pool)
            .await?;
        Ok(payments)
    }

    async fn timeline(&self, holds: &[Record], payments: &[Settled]) -> Result<Vec<Step>> {
        let mut steps = Vec::new();
        for hold in holds {
            let lines: Vec<HistoryLine> = self
                .db
                .rows("SELECT at, event, detail FROM @hold_history WHERE hold_id = $1 ORDER BY seq")
                .bind(hold.id.0)
                .fetch_all(&self.db.pool)
                .await?;
            steps.extend(lines.into_iter().map(|line| step(hold, line)));
        }

        // A payment for a hold that never existed is in no hold's history.
        for paid in payments {
            if let Some(reason @ RefundReason::UnknownHold) = paid.refund_reason {
                steps.push(Step {
                    at: paid.at,
                    hold_id: paid.hold_id.clone(),
                    event: Happening::RefundRequired.to_string(),
                    detail: format!("{reason}; {}", paid.payment),
                });
            }
        }
        steps.sort_by_key(|step| step.at);
        Ok(steps)
    }

    fn unpaid_verdict(&self, hold: &Record) -> String {
        let items = listed(&hold.items);
        let deadline = instant(hold.deadline);
        match hold.shown(Utc::now()).state {
            HoldState::Held if hold.awaits_deposit.is_some() => format!(
                "Awaiting a deposit of {}: {items}, until {}.",
                won(hold.total()),
                self.settings.local_time(deadline)
            ),
            HoldState::Held => {
                format!(
                    "Held, not yet paid: {items}, for another {}.",
                    time_left(deadline)
                )
            }
            HoldState::Released => format!("Released, and no payment arrived: {items}."),
            HoldState::Expired | HoldState::Confirmed => {
                let deadline = self.settings.local_time(deadline);
                format!("Expired at {deadline}, and no payment arrived: {items}.")
            }
        }
    }

    async fn seat_verdict(
        &self,
        sku: &str,
        name: &str,
        holds: &[Record],
        orders: &[StoredOrder],
    ) -> Result<String> {
        let hall = self.halls.fresh(sku).await?.snapshot();
        let Some(seat) = hall.seat(&label("seat", name)?) else {
            return Err(Error::new(
                Code::UnknownSeat,
                format!("{sku} has no seat {name:?}"),
            ));
        };
        let live_hold = holds.iter().find(|hold| hold.state == HoldState::Held);
        let holder = live_hold.map_or("a buyer", |hold| &hold.holder);
        let mut sharers = hall.summary.shared_with.clone();
        sharers.push(sku.into());
        let order = orders.iter().find(|order| {
            let items = order.standing_of(&sharers);
            items.iter().any(|item| item.seats.contains(&seat.seat))
        });

        Ok(match (seat.state, seat.held_until) {
            _ if seat.withheld => {
                format!("Withheld: {sku} {name} is kept off sale by an operator.")
            }
            (SeatState::Free, _) if hall.summary.off_sale => {
                format!(
                    "Unsold: {sku} {name} cannot be held now ({}).",
                    hall.summary.sale
                )
            }
            (SeatState::Free, _) => format!("Free: {sku} {name} can be held now."),
            (SeatState::Held, Some(until)) => format!(
                "Held by {holder}: {sku} {name} frees up at {} (in {}) unless paid for.",
                self.settings.local_time(until),
                time_left(until)
            ),
            (SeatState::Held, None) => format!("Being paid for: {sku} {name}, by {holder}."),
            (SeatState::Sold, _) => match order {
                Some(order) => format!("Sold: {sku} {name}, {}.", order.payment),
                None => format!("Sold: {sku} {name}."),
            },
        })
    }
}

/// Everything that has an id in these holds and payments, each once.
fn related(holds: &[Record], payments: &[Settled]) -> Vec<Topic> {
    let mut all = Vec::new();
    for hold in holds {
        all.push(Topic::Holder {
            id: hold.holder.clone(),
        });
        all.push(Topic::Hold {
            id: hold.id.to_string(),
        });
    }
    for Settled {
        payment,
        refund_reason,
        ..
    } in payments
    {
        if refund_reason.is_none() {
            let id = payment.order_no.to_string();
            all.push(Topic::Order { id });
        }
        let id = payment.payment_ref.to_string();
        all.push(Topic::Payment { id });
        all.extend(payment.payer.clone().map(|id| Topic::Payer { id }));
    }
    let items = holds.iter().flat_map(|hold| &hold.items);
    all.extend(items.flat_map(HeldItem::topics));

    let mut distinct = Vec::new();
    for topic in all {
        if !distinct.contains(&topic) {
            distinct.push(topic);
        }
    }
    distinct
}

fn step(hold: &Record, line: HistoryLine) -> Step {
    let detail = match line.event.parse() {
        Ok(Happening::Created) => {
            let items = listed(&hold.items);
            // The adjustments may have changed since, so the line has those of its own time.
            let prices = hold.items.iter().map(HeldItem::cost).sum();
            let taken = format!("{} holds {items} for {}", hold.holder, won(prices));
            match line.detail.as_str() {
                "" => taken,
                adjustments => format!("{taken}; {adjustments}"),
            }
        }
        _ => line.detail,
    };
    Step {
        at: line.at,
        hold_id: hold.id.to_string(),
        event: line.event,
        detail,
    }
}

fn time_left(until: Instant) -> String {
    span((until - Utc::now()).num_seconds())
}

fn payment_verdict(paid: &Settled, holds: &[Record], orders: &[StoredOrder]) -> String {
    let Payment {
        payment_ref,
        amount,
        ..
    } = &paid.payment;
    let hold = holds
        .iter()
        .find(|hold| hold.id.to_string() == paid.hold_id);
    let items = hold.map(|hold| listed(&hold.items)).unwrap_or_default();

    let why = match paid.refund_reason {
        None => {
            let order = orders
                .iter()
                .find(|it| it.payment.payment_ref == *payment_ref);
            return order.map_or(String::new(), |order| order_verdict(&order.shown(), &items));
        }
        Some(RefundReason::Duplicate) => "it is a second payment for the same hold or order".into(),
        Some(RefundReason::WrongAmount) => {
            format!("the hold costs {}", won(hold.map_or(0, Record::total)))
        }
        Some(RefundReason::Released) => "the hold had been released".into(),
        Some(RefundReason::SoldOut) => format!("{items} could no longer be had"),
        Some(RefundReason::UnknownHold) => "no such hold is known".into(),
    };
    format!(
        "Refund required: payment {payment_ref} of {}, as {why}.",
        won(*amount)
    )
}

fn order_verdict(order: &Order, bought: &str) -> String {
    let number = &order.order_no;
    let standing = listed(&order.items);
    let refund = won(order.refund_amount);
    let is_called_off = order
        .cancellations
        .iter()
        .any(|it| it.reason != "cancelled");
    match order.state {
        OrderState::Confirmed => format!("Confirmed: order {number} has {standing}."),
        OrderState::PartlyCancelled => {
            format!(
                "Partly cancelled: order {number} still has {standing}; the refund is {refund}."
            )
        }
        OrderState::Cancelled if is_called_off => {
            format!(
                "Cancelled with its showing: order {number} had {bought}; the refund is {refund}."
            )
        }
        OrderState::Cancelled => {
            format!(
                "Cancelled: order {number}; {bought} went back on sale. The refund is {refund}."
            )
        }
    }
}
