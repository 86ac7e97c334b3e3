//! Answers "what happened to this?" for an order, a hold, a payment or a seat.

use chrono::Utc;
use serde_json::json;
use sqlx::FromRow;
use uuid::Uuid;
use waypost_shared::{
    Instant,
    holds::{HoldState, SeatState, Step, Trace},
    text::{span, won},
};

use super::{
    Holds, Payment,
    record::{Record, describe},
};
use crate::platform::{Code, Error, Result, label, redis::instant};

#[derive(FromRow)]
struct Settled {
    #[sqlx(flatten)]
    payment: Payment,
    hold_id: String,
    refund_reason: Option<String>,
    at: Instant,
    cancelled: bool,
}

impl Holds {
    pub async fn trace(&self, id: &str, seat: Option<&str>) -> Result<Trace> {
        let (db, id) = (self.db(), &label("id", id.trim())?);
        self.flush_journal(&mut self.platform.redis.link().await?)
            .await?;
        let holds: Vec<Record> = match seat {
            Some(seat) => {
                let holds =
                    db.rows("SELECT * FROM @hold WHERE items @> $1 ORDER BY id DESC LIMIT 10");
                holds
                    .bind(json!([{ "sku_id": id, "seats": [label("seat", seat)?] }]))
                    .fetch_all(&db.pool)
                    .await?
            }
            None => {
                let named = db.value::<String>(
                    "SELECT hold_id FROM @payment WHERE order_no = $1 OR payment_ref = $1",
                );
                let named = named.bind(id).fetch_all(&db.pool).await?;
                let ids: Vec<Uuid> = named
                    .iter()
                    .chain([id])
                    .filter_map(|id| id.parse().ok())
                    .collect();
                db.rows("SELECT * FROM @hold WHERE id = ANY ($1) ORDER BY id DESC")
                    .bind(ids)
                    .fetch_all(&db.pool)
                    .await?
            }
        };
        let payments = db.rows::<Settled>(
            "SELECT p.*, o.cancelled_at IS NOT NULL AS cancelled FROM @payment AS p LEFT JOIN @orders AS o USING (payment_ref)
             WHERE p.hold_id = ANY ($2) OR $1 IN (p.order_no, p.payment_ref, p.hold_id) ORDER BY p.at",
        );
        let hold_ids: Vec<_> = holds.iter().map(|hold| hold.id.to_string()).collect();
        let payments = payments
            .bind(id)
            .bind(&hold_ids)
            .fetch_all(&db.pool)
            .await?;

        let verdict = match (seat, holds.first()) {
            (Some(seat), _) => self.seat_verdict(id, seat, &holds, &payments).await?,
            (None, _) if !payments.is_empty() => payment_verdict(&payments, &holds),
            (None, Some(hold)) => self.hold_verdict(hold),
            (None, None) => {
                let message = format!(
                    "no order, hold or payment is known as {id:?}; for a seat, give the SKU and the seat"
                );
                return Err(Error::new(Code::UnknownId, message));
            }
        };
        Ok(Trace {
            verdict,
            timeline: self.timeline(&holds, &payments).await?,
        })
    }

    async fn timeline(&self, holds: &[Record], payments: &[Settled]) -> Result<Vec<Step>> {
        let mut steps = Vec::new();
        for hold in holds {
            let rows = self.db().rows::<(Instant, String, String)>(
                "SELECT at, event, detail FROM @hold_history WHERE hold_id = $1 ORDER BY seq",
            );
            for (at, event, mut detail) in rows.bind(hold.id.0).fetch_all(&self.db().pool).await? {
                if event == "created" {
                    detail = format!(
                        "{} holds {} for {}",
                        hold.holder,
                        describe(&hold.items),
                        won(hold.total())
                    );
                }
                steps.push(Step {
                    at,
                    hold_id: hold.id.to_string(),
                    event,
                    detail,
                });
            }
        }
        for stray in payments
            .iter()
            .filter(|paid| paid.refund_reason.as_deref() == Some("unknown_hold"))
        {
            let detail = format!("unknown_hold; {}", stray.payment);
            steps.push(Step {
                at: stray.at,
                hold_id: stray.hold_id.clone(),
                event: "refund_required".into(),
                detail,
            });
        }
        steps.sort_by_key(|step| step.at);
        Ok(steps)
    }

    fn hold_verdict(&self, hold: &Record) -> String {
        let (items, deadline) = (describe(&hold.items), instant(hold.deadline));
        match hold.shown(Utc::now()).state {
            HoldState::Held => {
                format!(
                    "Held, not yet paid: {items}, for another {}.",
                    span((deadline - Utc::now()).num_seconds())
                )
            }
            HoldState::Released => format!("Released, and no payment arrived: {items}."),
            _ => format!(
                "Expired at {}, and no payment arrived: {items}.",
                self.platform.settings.local_time(deadline)
            ),
        }
    }

    async fn seat_verdict(
        &self,
        sku: &str,
        name: &str,
        holds: &[Record],
        payments: &[Settled],
    ) -> Result<String> {
        let seat = self
            .availability(sku)
            .await?
            .seats
            .into_iter()
            .find(|seat| seat.seat == name);
        let seat = seat
            .ok_or_else(|| Error::new(Code::UnknownSeat, format!("{sku} has no seat {name:?}")))?;
        let holder = holds
            .iter()
            .find(|hold| hold.state == HoldState::Held)
            .map_or("a buyer", |hold| &hold.holder);
        let order = payments
            .iter()
            .find(|paid| paid.refund_reason.is_none() && !paid.cancelled);
        Ok(match (seat.state, seat.held_until, order) {
            (SeatState::Free, ..) => format!("Free: {sku} {name} can be held now."),
            (SeatState::Held, Some(until), _) => {
                let left = span((until - Utc::now()).num_seconds());
                format!(
                    "Held by {holder}: {sku} {name} frees up at {} (in {left}) unless paid for.",
                    self.platform.settings.local_time(until)
                )
            }
            (SeatState::Held, None, _) => format!("Being paid for: {sku} {name}, by {holder}."),
            (SeatState::Sold, _, Some(order)) => format!("Sold: {sku} {name}, {}.", order.payment),
            (SeatState::Sold, _, None) => format!("Sold: {sku} {name}."),
        })
    }
}

fn payment_verdict(payments: &[Settled], holds: &[Record]) -> String {
    let sentence = |paid: &Settled| {
        let hold = holds
            .iter()
            .find(|hold| hold.id.to_string() == paid.hold_id);
        let items = hold.map(|hold| describe(&hold.items)).unwrap_or_default();
        let why = match paid.refund_reason.as_deref() {
            None if paid.cancelled => {
                return format!(
                    "Cancelled: order {}; {items} went back on sale.",
                    paid.payment.order_no
                );
            }
            None => return format!("Confirmed: order {} has {items}.", paid.payment.order_no),
            Some("duplicate") => "it is a second payment for the same hold or order".into(),
            Some("wrong_amount") => {
                format!("the hold costs {}", won(hold.map_or(0, Record::total)))
            }
            Some("released") => "the hold had been released".into(),
            Some("sold_out") => format!("{items} could no longer be had"),
            Some(_) => "no such hold is known".into(),
        };
        format!(
            "Refund required: payment {} of {}, as {why}.",
            paid.payment.payment_ref,
            won(paid.payment.amount)
        )
    };
    payments.iter().map(sentence).collect::<Vec<_>>().join(" ")
}
