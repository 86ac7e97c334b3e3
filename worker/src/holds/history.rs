//! Each change to a hold becomes a line of history and an outbox event, in the transaction that makes it.

use serde::Serialize;
use uuid::Uuid;
use waypost_shared::{Instant, Won, holds::HeldItem, named_enum};

use super::{Holds, Payment, RefundReason, record::Record};
use crate::{
    outbox::{self, NewEvent},
    platform::{
        Result,
        postgres::{Tx, column},
        redis::instant,
        task::Step,
    },
};

named_enum! {
    Happening {
        Created = "created", Extended = "extended", Released = "released", Expired = "expired",
        Confirmed = "confirmed", Cancelled = "cancelled", RefundRequired = "refund_required",
    }
}

impl Happening {
    fn event_type(self) -> &'static str {
        match self {
            Self::Created => "HoldCreated",
            Self::Extended => "HoldExtended",
            Self::Released => "HoldReleased",
            Self::Expired => "HoldExpired",
            Self::Confirmed => "OrderConfirmed",
            Self::Cancelled => "OrderCancelled",
            Self::RefundRequired => "RefundRequired",
        }
    }
}

/// The payload of an event. It never holds the token.
#[derive(Serialize)]
pub struct Change<'a> {
    event: Happening,
    hold_id: String,
    at: Instant,
    #[serde(flatten)]
    hold: Option<HoldFacts<'a>>,
    #[serde(flatten)]
    pub payment: Option<&'a Payment>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<RefundReason>,
    /// Who overruled the customer, and why.
    #[serde(skip_serializing_if = "str::is_empty")]
    pub note: &'a str,
}

#[derive(Serialize)]
struct HoldFacts<'a> {
    holder: &'a str,
    items: &'a [HeldItem],
    total: Won,
    expires_at: Instant,
}

impl<'a> Change<'a> {
    pub fn new(event: Happening, hold_id: String, hold: Option<&'a Record>, at: Instant) -> Self {
        let hold = hold.map(|hold| HoldFacts {
            holder: &hold.holder,
            items: &hold.items,
            total: hold.total(),
            expires_at: instant(hold.deadline),
        });
        Self {
            event,
            hold_id,
            at,
            hold,
            payment: None,
            reason: None,
            note: "",
        }
    }

    /// What the hold's row does not already say.
    fn detail(&self, holds: &Holds) -> String {
        let until = self
            .hold
            .as_ref()
            .filter(|_| self.event == Happening::Extended);
        let parts = [
            until.map(|hold| {
                format!(
                    "until {}",
                    holds.platform.settings.local_time(hold.expires_at)
                )
            }),
            self.reason.map(|reason| reason.to_string()),
            self.payment.map(ToString::to_string),
            Some(self.note.to_owned()).filter(|note| !note.is_empty()),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join("; ")
    }
}

impl Holds {
    /// All events go to one topic, keyed by hold, so that a consumer sees each hold's life in order.
    pub(super) async fn record(&self, tx: &mut Tx, changes: &[Change<'_>]) -> Result<()> {
        let known: Vec<_> = changes
            .iter()
            .filter(|change| change.hold.is_some())
            .collect();
        let history = self.db().query(
            "INSERT INTO @hold_history (hold_id, at, event, detail)
             SELECT * FROM unnest($1::uuid[], $2::timestamptz[], $3::text[], $4::text[])",
        );
        history
            .bind(column(&known, |change| {
                change.hold_id.parse::<Uuid>().unwrap_or_default()
            }))
            .bind(column(&known, |change| change.at))
            .bind(column(&known, |change| change.event.as_str()))
            .bind(column(&known, |change| change.detail(self)))
            .execute(&mut **tx)
            .await?;
        let event = |change: &Change| {
            NewEvent::new(
                outbox::Aggregate::Hold,
                change.hold_id.clone(),
                change.event.event_type(),
                change,
            )
        };
        outbox::append(
            self.db(),
            tx,
            &changes.iter().map(event).collect::<Result<Vec<_>>>()?,
        )
        .await
    }

    /// One step of the task that forgets old holds which sold nothing. Orders and payments are kept.
    pub async fn forget_old(&self) -> Result<Step> {
        // Hold ids begin with their time, so the primary key finds the old ones.
        let before = chrono::Utc::now()
            - chrono::Duration::days(self.platform.settings.retention.holds_days.into());
        let bound = Uuid::from_u128((before.timestamp_millis().max(0) as u128) << 80);
        let forget = self.db().value::<i64>(
            "WITH gone AS (
                 DELETE FROM @hold WHERE id IN (
                     SELECT id FROM @hold WHERE id < $1 AND state IN ('released', 'expired') ORDER BY id DESC LIMIT 5000)
                 RETURNING id
             ), history AS (DELETE FROM @hold_history WHERE hold_id IN (SELECT id FROM gone))
             SELECT count(*) FROM gone",
        );
        let forgotten = forget.bind(bound).fetch_one(&self.db().pool).await?;
        Ok(if forgotten > 0 {
            Step::Busy
        } else {
            Step::idle_ms(3_600_000)
        })
    }
}
