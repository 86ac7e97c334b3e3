//! What each Lua script is asked, and what it may answer. Both travel as JSON.
//!
//! Lua reads `null` as a value and writes an empty list as `{}`. So what is absent or empty is
//! left out, in both directions.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use waypost_shared::{
    holds::{Adjustment, Sale},
    ids::HoldId,
};

use super::{Count, RecoveryMarker};
use crate::{
    holds::{ids::AttemptId, record::Record},
    platform::Origin,
};

/// The deadline of a pinned claim, as in `claims.lua`.
pub const NEVER: i64 = 9_000_000_000_000;

#[derive(Serialize)]
pub struct TakeRequest {
    /// Each is a [`Take`].
    pub takes: Vec<Box<RawValue>>,
    /// The limit for each holder, where a SKU has none of its own. 0 is no limit.
    pub default_limit: u32,
}

#[derive(Serialize)]
pub struct Take<'a> {
    /// The script fills in its times, prices and dates.
    pub hold: &'a Record,
    pub life_ms: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TakeReply {
    Held(Box<Record>),
    /// The idempotency key was used before, for this hold.
    Replay(HoldId),
    JournalFull,
    NegativeTotal,
    Refused(Vec<Obstacle>),
}

/// Why one item cannot be had.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Obstacle {
    pub kind: ObstacleKind,
    pub sku_id: String,
    pub seats: Vec<String>,
    pub free: Option<u32>,
    pub limit: Option<u32>,
    /// The sale's window, if it is not on sale.
    pub opens: Option<i64>,
    pub closes: Option<i64>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ObstacleKind {
    UnknownSeat,
    HolderLimit,
    ShowingLimit,
    NotTogether,
    #[default]
    Taken,
    /// A quantity was asked of a seated SKU, so the caller must name seats.
    ChooseSeats,
    #[serde(untagged)]
    NotOnSale(Sale),
}

#[derive(Serialize)]
pub struct ChangeRequest<'a> {
    pub id: HoldId,
    /// An operator needs none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token: Option<&'a str>,
    pub note: &'a str,
    #[serde(skip_serializing_if = "Origin::is_empty")]
    pub origin: Origin,
    #[serde(flatten)]
    pub action: ChangeAction<'a>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum ChangeAction<'a> {
    Release,
    Extend {
        life_ms: u64,
        cap_ms: u64,
    },
    /// Replaces the hold's adjustments.
    Adjust {
        adjustments: &'a [Adjustment],
    },
    AwaitDeposit {
        deadline: i64,
        cap_ms: u64,
        /// For each holder. 0 is no limit.
        limit: u32,
    },
    /// Gives the items of these SKUs the times that the SKUs now have. Each value is `true`.
    Move {
        sku_ids: &'a HashMap<String, bool>,
    },
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeReply {
    /// The hold afterwards. One that is pinned or has ended is left as it was.
    Hold(Box<Record>),
    Missing,
    WrongToken,
    NegativeTotal,
    AwaitingDeposit,
    /// A deposit's deadline has passed, or is after the `latest` that the cap and the show allow.
    BadDeadline {
        latest: i64,
    },
    TooManyDeposits,
}

#[derive(Serialize)]
pub struct PinRequest<'a> {
    /// The hold's row, in case Redis has let the hold go.
    pub stored: &'a Record,
    pub attempt: AttemptId,
    pub life_ms: u64,
    /// As in [`TakeRequest`].
    pub default_limit: u32,
}

/// `revision` is the hold's in Redis, which is ahead of its row while the journal has a backlog.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PinReply {
    Pinned {
        revision: i32,
    },
    /// The hold has ended, and its items cannot be taken again.
    Lost {
        revision: i32,
    },
    /// Another attempt has the pin.
    Busy,
}

#[derive(Serialize)]
pub struct UnpinRequest {
    pub id: HoldId,
    pub attempt: AttemptId,
}

#[derive(Default, Serialize)]
pub struct SellRequest {
    /// Those that are now confirmed.
    pub holds: Vec<Record>,
    /// May be empty if the stock has been loaded since the sale.
    pub counts: Vec<Count>,
}

#[derive(Serialize)]
pub struct SkuRequest<'a> {
    pub sku_id: &'a str,
}

#[derive(Serialize)]
pub struct HeldRequest<'a> {
    pub sku_ids: &'a [&'a str],
}

#[derive(Serialize)]
pub struct SweepRequest {
    pub most: usize,
}

#[derive(Deserialize)]
pub struct SweepReply {
    pub expired: usize,
    /// The holds whose pin has outlived its term.
    #[serde(default)]
    pub abandoned: Vec<Record>,
}

#[derive(Serialize)]
pub struct RestoreRequest<'a> {
    pub rows: &'a [Record],
}

#[derive(Deserialize)]
pub struct RestoreReply {
    pub changed: u64,
}

#[derive(Serialize)]
pub struct OpenRequest {
    pub marker: RecoveryMarker,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OpenReply {
    Opened,
    /// Redis lost the marker, and so perhaps what was restored after it.
    EmptiedAgain,
}

/// Whether Redis had been wrong.
#[derive(PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Repair {
    NotNeeded,
    Repaired,
}

/// The reply of a script that has one outcome.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Done {
    Done,
}
