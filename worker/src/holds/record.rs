//! A hold with its secrets, in the one shape that Redis's scripts and PostgreSQL's rows share.

use serde::{Deserialize, Serialize};
use sqlx::{FromRow, Row, postgres::PgRow, types::Json};
use subtle::ConstantTimeEq;
use waypost_shared::{
    Instant, Won,
    holds::{Adjustment, HeldItem, Hold, HoldState, When},
    ids::HoldId,
};

use super::ids::AttemptId;
use crate::platform::{Code, Error, Origin, Result, postgres::Db, redis::instant};

const LOST: &str = "lost:";

/// Times are in milliseconds. Absent values are left out, since Lua reads `null` as something.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Record {
    pub id: HoldId,
    pub token: String,
    pub holder: String,
    pub state: HoldState,
    /// Rises with each change, so a journal entry that is read twice counts once.
    pub revision: i32,
    pub items: Vec<HeldItem>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub adjustments: Vec<Adjustment>,
    pub created: i64,
    pub deadline: i64,
    /// Since when, if it does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub awaits_deposit: Option<i64>,
    /// A hash of the holder and the idempotency key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// A hash of the request that came with the key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<String>,
    /// Only Redis knows of pins.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pin: Option<Pin>,
    /// What its latest move changed, on the way from Redis to that move's event.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub moves: Vec<Move>,
    /// Of its latest change, on the way from Redis to that change's event.
    #[serde(default, skip_serializing_if = "Origin::is_empty")]
    pub origin: Origin,
}

/// A change to the time of one item.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Move {
    pub sku_id: String,
    /// `None` only in a hold that release 0.1 took.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<When>,
    pub to: When,
}

/// Keeps a hold from lapsing or being released while a payment for it is settled.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Pin {
    pub attempt: AttemptId,
    /// After this the attempt counts as abandoned. It is 0 once the attempt has itself given up.
    pub ends: i64,
}

/// A step in the life of a hold.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    sqlx::Type,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[sqlx(type_name = "text", rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Happening {
    Created,
    Extended,
    Adjusted,
    AwaitingDeposit,
    Moved,
    Released,
    Expired,
    Confirmed,
    PartlyCancelled,
    Cancelled,
    RefundRequired,
}

impl Record {
    /// The hold's row in PostgreSQL, which may be behind Redis or not written yet.
    pub async fn stored(db: &Db, id: HoldId) -> Result<Option<Self>> {
        let row = db
            .rows("SELECT * FROM @hold WHERE id = $1")
            .bind(id.0)
            .fetch_optional(&db.pool)
            .await?;
        Ok(row)
    }

    pub fn total(&self) -> Won {
        let costs = self.items.iter().map(HeldItem::cost);
        costs
            .chain(self.adjustments.iter().map(|it| it.amount))
            .sum()
    }

    pub fn sku_ids(&self) -> Vec<String> {
        self.items.iter().map(|item| item.sku_id.clone()).collect()
    }

    pub fn has_lost_its_token(&self) -> bool {
        self.token.starts_with(LOST)
    }

    pub fn check_token(&self, token: &str) -> Result<()> {
        let matches: bool = self.token.as_bytes().ct_eq(token.as_bytes()).into();
        if matches { Ok(()) } else { Err(wrong_token()) }
    }

    /// The hold as it stands at `now`. It is over at its deadline, whether or not that has been
    /// recorded yet.
    pub fn shown(&self, now: Instant) -> Hold {
        let expires_at = instant(self.deadline);
        let pinned = self.pin.is_some();
        let state = match self.state {
            HoldState::Held if !pinned && expires_at <= now => HoldState::Expired,
            recorded => recorded,
        };
        Hold {
            hold_id: self.id,
            holder: self.holder.clone(),
            state,
            pinned,
            awaits_deposit: state == HoldState::Held && self.awaits_deposit.is_some(),
            items: self.items.clone(),
            adjustments: self.adjustments.clone(),
            total: self.total(),
            created_at: instant(self.created),
            expires_at,
        }
    }

    /// A live hold of two units at 5,000 won.
    #[cfg(test)]
    pub fn example() -> Self {
        Self {
            id: HoldId(uuid::Uuid::nil()),
            token: "token".into(),
            holder: "holder".into(),
            state: HoldState::Held,
            revision: 1,
            items: vec![HeldItem {
                sku_id: "room".into(),
                quantity: 2,
                unit_price: 5000,
                ..HeldItem::default()
            }],
            adjustments: Vec::new(),
            awaits_deposit: None,
            moves: Vec::new(),
            origin: Origin::default(),
            created: 0,
            deadline: 900_000,
            key: None,
            request: None,
            pin: None,
        }
    }
}

impl FromRow<'_, PgRow> for Record {
    fn from_row(row: &PgRow) -> sqlx::Result<Self> {
        let state: &str = row.try_get("state")?;
        let Json(items) = row.try_get("items")?;
        let Json(adjustments) = row.try_get("adjustments")?;
        let awaits_deposit: Option<Instant> = row.try_get("awaits_deposit")?;
        let created_at: Instant = row.try_get("created_at")?;
        let expires_at: Instant = row.try_get("expires_at")?;
        Ok(Self {
            id: HoldId(row.try_get("id")?),
            token: row.try_get("token")?,
            holder: row.try_get("holder")?,
            state: state
                .parse()
                .map_err(|why: String| sqlx::Error::Decode(why.into()))?,
            revision: row.try_get("revision")?,
            items,
            adjustments,
            awaits_deposit: awaits_deposit.map(|since| since.timestamp_millis()),
            moves: Vec::new(),
            origin: Origin::default(),
            created: created_at.timestamp_millis(),
            deadline: expires_at.timestamp_millis(),
            key: row.try_get("idempotency_key")?,
            request: row.try_get("request_hash")?,
            pin: None,
        })
    }
}

/// For a hold that is known only from its events, which never have the token.
pub fn lost_token() -> String {
    format!("{LOST}{}", uuid::Uuid::new_v4().simple())
}

pub fn wrong_token() -> Error {
    Error::new(Code::WrongToken, "token: it is not this hold's token")
}

pub fn unknown_hold(id: HoldId) -> Error {
    Error::new(Code::UnknownHold, format!("there is no hold {id}"))
}

impl std::fmt::Display for Move {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.from {
            Some(from) => write!(f, "{} from {from} to {}", self.sku_id, self.to),
            None => write!(f, "{} to {}", self.sku_id, self.to),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hold_is_over_at_its_deadline_unless_it_is_pinned() {
        let mut hold = Record::example();
        let deadline = instant(hold.deadline);
        assert_eq!(
            hold.shown(instant(hold.deadline - 1)).state,
            HoldState::Held
        );
        assert_eq!(hold.shown(deadline).state, HoldState::Expired);

        hold.pin = Some(Pin {
            attempt: AttemptId::generate(),
            ends: 0,
        });
        assert_eq!(hold.shown(deadline).state, HoldState::Held);
    }
}
