//! A hold with its secrets, in the one shape that Redis's scripts and PostgreSQL's rows share.

use serde::{Deserialize, Serialize};
use sqlx::{FromRow, Row, postgres::PgRow, types::Json};
use subtle::ConstantTimeEq;
use uuid::Uuid;
use waypost_shared::{
    Instant, Won,
    holds::{HeldItem, Hold, HoldState},
    ids::HoldId,
};

use crate::platform::{Code, Error, Result, redis::instant};

/// Times are in milliseconds. Absent values are left out, since Lua reads `null` as something.
#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    pub id: HoldId,
    pub token: String,
    pub holder: String,
    pub state: HoldState,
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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pin: Option<Pin>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Pin {
    pub attempt: Uuid,
    pub ends: i64,
}

impl Record {
    pub fn total(&self) -> Won {
        self.items
            .iter()
            .map(|item| item.unit_price * Won::from(item.quantity))
            .sum()
    }

    pub fn sku_ids(&self) -> Vec<String> {
        self.items.iter().map(|item| item.sku_id.clone()).collect()
    }

    pub fn check_token(&self, token: &str) -> Result<()> {
        bool::from(self.token.as_bytes().ct_eq(token.as_bytes()))
            .then_some(())
            .ok_or_else(wrong_token)
    }

    /// As it stands at `now`: a hold is over at its deadline, whether or not that has been recorded yet.
    pub fn shown(&self, now: Instant) -> Hold {
        let lapsed =
            self.state == HoldState::Held && self.pin.is_none() && instant(self.deadline) <= now;
        Hold {
            hold_id: self.id,
            holder: self.holder.clone(),
            state: if lapsed {
                HoldState::Expired
            } else {
                self.state
            },
            pinned: self.pin.is_some(),
            items: self.items.clone(),
            total: self.total(),
            created_at: instant(self.created),
            expires_at: instant(self.deadline),
        }
    }
}

impl FromRow<'_, PgRow> for Record {
    fn from_row(row: &PgRow) -> sqlx::Result<Self> {
        Ok(Self {
            id: HoldId(row.try_get("id")?),
            token: row.try_get("token")?,
            holder: row.try_get("holder")?,
            state: row
                .try_get::<&str, _>("state")?
                .parse()
                .map_err(|why: String| sqlx::Error::Decode(why.into()))?,
            revision: row.try_get("revision")?,
            items: row.try_get::<Json<_>, _>("items")?.0,
            created: row.try_get::<Instant, _>("created_at")?.timestamp_millis(),
            deadline: row.try_get::<Instant, _>("expires_at")?.timestamp_millis(),
            key: row.try_get("idempotency_key")?,
            request: row.try_get("request_hash")?,
            pin: None,
        })
    }
}

pub fn wrong_token() -> Error {
    Error::new(Code::WrongToken, "token: it is not this hold's token")
}

pub fn unknown_hold(id: impl std::fmt::Display) -> Error {
    Error::new(Code::UnknownHold, format!("there is no hold {id}"))
}

/// Such as `show-0814 A-1 A-2, room-0814 ×2`.
pub fn describe(items: &[HeldItem]) -> String {
    items
        .iter()
        .map(ToString::to_string)
        .collect::<Vec<_>>()
        .join(", ")
}
