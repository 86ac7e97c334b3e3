//! The events of holds, read back from Kafka.

use rdkafka::message::{Headers, Message, OwnedMessage};
use serde::Deserialize;
use waypost_shared::{
    Instant, Won,
    holds::{Adjustment, HeldItem, HoldState},
    ids::HoldId,
};

use crate::{
    holds::{
        Payment, RefundReason,
        record::{Happening, Move, Record, lost_token},
    },
    platform::{Error, Origin, Result},
};

/// The payload that `history::Change` wrote.
#[derive(Deserialize)]
pub struct Sent {
    #[serde(skip)]
    pub seq: i64,
    pub event: Happening,
    pub hold_id: String,
    pub at: Instant,
    #[serde(flatten)]
    facts: Option<Facts>,
    #[serde(flatten)]
    paid: Option<Paid>,
    pub reason: Option<RefundReason>,
    #[serde(flatten)]
    pub cancellation: Option<Cancellation>,
    #[serde(default)]
    moves: Vec<Move>,
    #[serde(default)]
    pub note: String,
    #[serde(flatten)]
    pub origin: Origin,
}

#[derive(Deserialize)]
struct Facts {
    holder: String,
    items: Vec<HeldItem>,
    #[serde(default)]
    adjustments: Vec<Adjustment>,
    expires_at: Instant,
}

#[derive(Deserialize)]
struct Paid {
    order_no: String,
    payment_ref: String,
    amount: Won,
    payer: Option<String>,
}

#[derive(Deserialize)]
pub struct Cancellation {
    pub cancelled_items: Vec<HeldItem>,
    pub refund_amount: Won,
    pub cancel_ref: Option<String>,
    #[serde(default)]
    pub show_cancelled: bool,
}

/// In the order in which they were written, so that a seat is given back before it is sold again.
pub fn in_order(messages: &[OwnedMessage]) -> Result<Vec<Sent>> {
    let mut events: Vec<Sent> = messages.iter().map(read).collect::<Result<_>>()?;
    events.sort_by_key(|event| event.seq);
    Ok(events)
}

fn read(message: &OwnedMessage) -> Result<Sent> {
    let place = || {
        format!(
            "offset {} of partition {}",
            message.offset(),
            message.partition()
        )
    };
    let mut headers = message.headers().into_iter().flat_map(Headers::iter);
    let seq = headers.find(|header| header.key == "sequence");
    let seq = seq.and_then(|header| serde_json::from_slice(header.value?).ok());
    let seq = seq.ok_or_else(|| Error::fault(format!("{} has no sequence header", place())))?;
    let event = serde_json::from_slice(message.payload().unwrap_or_default())
        .map_err(|error| Error::fault_in(format!("{} is no event of a hold", place()), error))?;
    Ok(Sent { seq, ..event })
}

impl Sent {
    /// The hold as the event left it, with no token. `None` for a payment that named no hold.
    pub fn hold(&self) -> Option<Record> {
        let facts = self.facts.as_ref()?;
        let id: HoldId = self.hold_id.parse().ok()?;
        let (seconds, nanoseconds) = id.0.get_timestamp()?.to_unix();
        let created = Instant::from_timestamp(seconds as i64, nanoseconds)?;
        let awaits_deposit = self.event == Happening::AwaitingDeposit;
        Some(Record {
            id,
            token: lost_token(),
            holder: facts.holder.clone(),
            state: match self.event {
                Happening::Released => HoldState::Released,
                Happening::Expired => HoldState::Expired,
                _ if self.paid.is_some() => HoldState::Confirmed,
                _ => HoldState::Held,
            },
            revision: 1,
            items: facts.items.clone(),
            adjustments: facts.adjustments.clone(),
            created: created.timestamp_millis(),
            deadline: facts.expires_at.timestamp_millis(),
            awaits_deposit: awaits_deposit.then(|| self.at.timestamp_millis()),
            key: None,
            request: None,
            pin: None,
            moves: self.moves.clone(),
            origin: Origin::default(),
        })
    }

    pub fn payment(&self) -> Result<Option<Payment>> {
        let checked = |paid: &Paid| {
            Payment::new(
                &paid.order_no,
                &paid.payment_ref,
                paid.amount,
                paid.payer.as_deref(),
            )
        };
        self.paid.as_ref().map(checked).transpose()
    }

    pub fn sells(&self, hold: HoldId) -> bool {
        self.event == Happening::Confirmed && self.hold_id == hold.to_string()
    }

    /// The order's number, or else the hold's id.
    pub fn subject(&self) -> String {
        match &self.paid {
            Some(paid) => format!("order {}", paid.order_no),
            None => format!("hold {}", self.hold_id),
        }
    }
}
