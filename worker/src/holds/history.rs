//! Each change to a hold becomes a line of history and an outbox event, in the transaction that
//! makes the change.

use std::sync::Arc;

use chrono::{TimeDelta, Utc};
use serde::Serialize;
use uuid::Uuid;
use waypost_shared::{
    Instant, Won,
    holds::{Adjustment, HeldItem},
    ids::HoldId,
    text::{listed, won},
};

use super::{
    Payment, RefundReason,
    record::{Happening, Move, Record},
};
use crate::{
    outbox::{self, Aggregate, NewEvent},
    platform::{
        Origin, Platform, Result,
        postgres::{Db, Tx, column},
        redis::instant,
        settings::Settings,
        task::{Pulse, Step, Task},
    },
};

/// The payload of an event. It never holds the token.
#[derive(Serialize)]
pub struct Change<'a> {
    event: Happening,
    hold_id: String,
    at: Instant,
    #[serde(flatten)]
    hold: Option<HoldFacts<'a>>,
    #[serde(flatten)]
    payment: Option<&'a Payment>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<RefundReason>,
    #[serde(flatten)]
    cancellation: Option<CancellationFacts<'a>>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    moves: &'a [Move],
    /// Who overruled the customer, and why.
    #[serde(skip_serializing_if = "str::is_empty")]
    note: &'a str,
    /// The API token that asked for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    caller: Option<&'a str>,
    /// It becomes a header.
    #[serde(skip)]
    traceparent: Option<&'a str>,
}

#[derive(Serialize)]
struct HoldFacts<'a> {
    #[serde(skip)]
    id: HoldId,
    holder: &'a str,
    items: &'a [HeldItem],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    adjustments: &'a [Adjustment],
    total: Won,
    expires_at: Instant,
}

/// What one cancellation takes out of an order.
#[derive(Serialize)]
pub struct CancellationFacts<'a> {
    pub cancelled_items: &'a [HeldItem],
    pub refund_amount: Won,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cancel_ref: Option<&'a str>,
    /// It is the shop that has called the showing off.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub show_cancelled: bool,
}

impl<'a> Change<'a> {
    pub fn of(event: Happening, hold: &'a Record, at: Instant) -> Self {
        let facts = HoldFacts {
            id: hold.id,
            holder: &hold.holder,
            items: &hold.items,
            adjustments: &hold.adjustments,
            total: hold.total(),
            expires_at: instant(hold.deadline),
        };
        Self {
            hold: Some(facts),
            moves: match event {
                Happening::Moved => &hold.moves,
                _ => &[],
            },
            ..Self::of_unknown_hold(event, hold.id.to_string(), at)
        }
    }

    /// It becomes an event, but there is no history to add it to.
    pub fn of_unknown_hold(event: Happening, hold_id: String, at: Instant) -> Self {
        Self {
            event,
            hold_id,
            at,
            hold: None,
            payment: None,
            reason: None,
            cancellation: None,
            moves: &[],
            note: "",
            caller: None,
            traceparent: None,
        }
    }

    pub fn noting(self, note: &'a str) -> Self {
        Self { note, ..self }
    }

    pub fn asked_by(self, origin: &'a Origin) -> Self {
        Self {
            caller: origin.caller.as_deref(),
            traceparent: origin.traceparent.as_deref(),
            ..self
        }
    }

    pub fn with_cancellation(self, facts: CancellationFacts<'a>) -> Self {
        Self {
            cancellation: Some(facts),
            ..self
        }
    }

    /// `reason` is why the payment must be refunded, if it must.
    pub fn with_payment(self, payment: &'a Payment, reason: Option<RefundReason>) -> Self {
        Self {
            payment: Some(payment),
            reason,
            ..self
        }
    }

    /// What the hold's row does not already say.
    fn detail(&self, settings: &Settings) -> String {
        let mut parts = Vec::new();
        match (self.event, &self.hold) {
            (Happening::Extended | Happening::AwaitingDeposit, Some(hold)) => {
                parts.push(format!("until {}", settings.local_time(hold.expires_at)));
            }
            (Happening::Created, Some(hold)) if hold.adjustments.is_empty() => {}
            (Happening::Created | Happening::Adjusted, Some(hold)) => {
                let lines = match hold.adjustments {
                    [] => "no adjustments".into(),
                    lines => listed(lines),
                };
                parts.push(format!("{lines}; total {}", won(hold.total)));
            }
            (Happening::Moved, _) => parts.push(listed(self.moves)),
            _ => {}
        }
        if let Some(facts) = &self.cancellation {
            let items = listed(facts.cancelled_items);
            parts.push(format!("{items}, {} to refund", won(facts.refund_amount)));
        }
        parts.extend(self.reason.map(|reason| reason.to_string()));
        parts.extend(self.payment.map(Payment::to_string));
        if !self.note.is_empty() {
            parts.push(self.note.to_owned());
        }
        parts.extend(self.caller.map(|name| format!("via {name}")));
        parts.join("; ")
    }

    /// All events go to one topic, keyed by hold, so that a consumer sees each hold's life in
    /// order.
    fn to_event(&self) -> Result<NewEvent> {
        let kind = match self.event {
            Happening::Created => "HoldCreated",
            Happening::Extended => "HoldExtended",
            Happening::Adjusted => "HoldAdjusted",
            Happening::AwaitingDeposit => "HoldAwaitingDeposit",
            Happening::Moved if self.payment.is_some() => "OrderMoved",
            Happening::Moved => "HoldMoved",
            Happening::PartlyCancelled => "OrderPartlyCancelled",
            Happening::Released => "HoldReleased",
            Happening::Expired => "HoldExpired",
            Happening::Confirmed => "OrderConfirmed",
            Happening::Cancelled => "OrderCancelled",
            Happening::RefundRequired => "RefundRequired",
        };
        let event = NewEvent::new(Aggregate::Hold, self.hold_id.clone(), kind, self)?;
        Ok(event.traced(self.traceparent))
    }
}

#[derive(Clone)]
pub struct History {
    db: Db,
    settings: Arc<Settings>,
}

impl History {
    pub fn new(platform: &Platform) -> Self {
        Self {
            db: platform.db.clone(),
            settings: platform.settings.clone(),
        }
    }

    /// The caller has locked the row of each hold, which keeps the hold's events in order.
    pub async fn record(&self, tx: &mut Tx, changes: &[Change<'_>]) -> Result<()> {
        let events: Vec<_> = changes
            .iter()
            .map(Change::to_event)
            .collect::<Result<_>>()?;
        self.write(tx, changes, &events).await
    }

    /// For changes whose events are in Kafka already.
    pub async fn record_sent(&self, tx: &mut Tx, changes: &[Change<'_>]) -> Result<()> {
        self.write(tx, changes, &[]).await
    }

    async fn write(&self, tx: &mut Tx, changes: &[Change<'_>], events: &[NewEvent]) -> Result<()> {
        let lines: Vec<_> = changes
            .iter()
            .filter_map(|change| Some((change.hold.as_ref()?.id, change)))
            .collect();
        let add_lines = "
            INSERT INTO @hold_history (hold_id, at, event, detail)
            SELECT * FROM unnest($6::uuid[], $7::timestamptz[], $8::text[], $9::text[])";
        outbox::append(&self.db, events, add_lines)
            .bind(column(&lines, |(id, _)| id.0))
            .bind(column(&lines, |(_, change)| change.at))
            .bind(column(&lines, |(_, change)| <&str>::from(change.event)))
            .bind(column(&lines, |(_, change)| change.detail(&self.settings)))
            .execute(&mut **tx)
            .await?;
        Ok(())
    }
}

/// The task that forgets old holds which sold nothing. Orders and payments are kept.
#[derive(Clone)]
pub struct HistoryPruner {
    db: Db,
    kept_for: TimeDelta,
}

impl HistoryPruner {
    pub fn new(platform: &Platform) -> Self {
        Self {
            db: platform.db.clone(),
            kept_for: TimeDelta::days(platform.settings.retention.holds_days.into()),
        }
    }
}

impl Task for HistoryPruner {
    async fn step(&mut self, _: &Pulse) -> Result<Step> {
        // A deposit may be reported late too, so its hold is kept for as long after its deadline.
        let cutoff = Utc::now() - self.kept_for;
        let forgotten: i64 = self
            .db
            .value(
                "WITH gone AS (
                     DELETE FROM @hold
                     WHERE id IN (
                         SELECT id FROM @hold
                         WHERE id < $1 AND state IN ('released', 'expired')
                           AND (awaits_deposit IS NULL OR expires_at < $2)
                         ORDER BY id DESC LIMIT 5000
                         FOR UPDATE SKIP LOCKED
                     )
                     RETURNING id
                 ),
                 history AS (DELETE FROM @hold_history WHERE hold_id IN (SELECT id FROM gone))
                 SELECT count(*) FROM gone",
            )
            .bind(lowest_id_at(cutoff))
            .bind(cutoff)
            .fetch_one(&self.db.pool)
            .await?;
        Ok(Step::after_pruning(forgotten as u64))
    }
}

/// A hold's id begins with 48 bits of milliseconds, so the primary key finds the old ones.
pub fn lowest_id_at(instant: Instant) -> Uuid {
    let millis = instant.timestamp_millis().max(0) as u128;
    Uuid::from_u128(millis << (128 - 48))
}
