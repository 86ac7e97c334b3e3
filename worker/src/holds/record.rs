//! A hold with its secrets, in the one shape that Redis's scripts and PostgreSQL's rows share.

use serde::{Deserialize, Serialize};
use sqlx::{FromRow, Row, postgres::PgRow, types::Json};
use subtle::ConstantTimeEq;
use waypost_shared::{
    Instant, Won,
    holds::{HeldItem, Hold, HoldState},
    ids::HoldId,
};

use super::ids::AttemptId;
use crate::platform::{Code, Error, Result, postgres::Db, redis::instant};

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
    pub created: i64,
    pub deadline: i64,
    /// A hash of the holder and the idempotency key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// A hash of the request that came with the key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<String>,
    /// Only Redis knows of pins.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pin: Option<Pin>,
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
    Released,
    Expired,
    Confirmed,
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
        let cost = |item: &HeldItem| item.unit_price * Won::from(item.quantity);
        self.items.iter().map(cost).sum()
    }

    pub fn sku_ids(&self) -> Vec<String> {
        self.items.iter().map(|item| item.sku_id.clone()).collect()
    }

    /// The order in which every transaction locks SKUs, so that no two can deadlock.
    pub fn items_in_lock_order(&self) -> Vec<&HeldItem> {
        let mut items: Vec<_> = self.items.iter().collect();
        items.sort_by_key(|item| &item.sku_id);
        items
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
            items: self.items.clone(),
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
                seats: Vec::new(),
                unit_price: 5000,
            }],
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
            created: created_at.timestamp_millis(),
            deadline: expires_at.timestamp_millis(),
            key: row.try_get("idempotency_key")?,
            request: row.try_get("request_hash")?,
            pin: None,
        })
    }
}

pub fn wrong_token() -> Error {
    Error::new(Code::WrongToken, "token: it is not this hold's token")
}

pub fn unknown_hold(id: HoldId) -> Error {
    Error::new(Code::UnknownHold, format!("there is no hold {id}"))
}

/// Such as `show-0814 A-1 A-2, room-0814 ×2`.
pub fn describe(items: &[HeldItem]) -> String {
    let each: Vec<_> = items.iter().map(ToString::to_string).collect();
    each.join(", ")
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
