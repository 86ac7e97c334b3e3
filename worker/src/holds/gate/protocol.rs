//! What each Lua script is asked, and what it may answer. Both travel as JSON.
//!
//! Lua reads `null` as a value and writes an empty list as `{}`. So what is absent or empty is
//! left out, in both directions.

use chrono::NaiveDate;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::RawValue;
use sqlx::{FromRow, types::Json};
use waypost_shared::{Won, ids::HoldId};

use super::RecoveryMarker;
use crate::holds::{ids::AttemptId, record::Record};

/// The deadline of a pinned claim, as in `prelude.lua`.
pub const NEVER: i64 = 9_000_000_000_000;

/// What an item must satisfy, besides being free.
#[derive(Serialize)]
pub struct Rules {
    /// A SKU dated before this cannot be had.
    pub today: NaiveDate,
    /// The limit for each holder, where a SKU has none of its own. 0 is no limit.
    pub default_limit: u32,
}

#[derive(Serialize)]
pub struct TakeRequest<'a> {
    /// The script fills in its times and prices.
    pub hold: &'a Record,
    pub life_ms: u64,
    pub rules: Rules,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TakeReply {
    Held(Box<Record>),
    /// The idempotency key was used before, for this hold.
    Replay(HoldId),
    JournalFull,
    Refused(Vec<Obstacle>),
}

/// Why one item cannot be had. It is also one of the `items` in a problem document.
#[derive(Debug, Serialize, Deserialize)]
pub struct Obstacle {
    #[serde(skip_serializing)]
    pub kind: ObstacleKind,
    pub sku_id: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub seats: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub free: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limit: Option<u32>,
}

/// In the order of reporting: a mistake in the request comes ahead of what is merely taken.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ObstacleKind {
    UnknownSeat,
    OffSale,
    DatePassed,
    HolderLimit,
    NotTogether,
    Taken,
    /// A quantity was asked of a seated SKU, so the caller must name seats.
    ChooseSeats,
}

#[derive(Serialize)]
pub struct ChangeRequest<'a> {
    pub id: HoldId,
    /// An operator needs none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token: Option<&'a str>,
    pub note: &'a str,
    #[serde(flatten)]
    pub action: ChangeAction,
}

#[derive(Clone, Copy, Serialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum ChangeAction {
    Release,
    Extend { life_ms: u64, cap_ms: u64 },
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeReply {
    /// The hold afterwards. One that is pinned or has ended is left as it was.
    Hold(Box<Record>),
    Missing,
    WrongToken,
}

#[derive(Serialize)]
pub struct PinRequest<'a> {
    /// The hold's row, in case Redis has let the hold go.
    pub stored: &'a Record,
    pub attempt: AttemptId,
    pub life_ms: u64,
    pub rules: Rules,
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

#[derive(Serialize)]
pub struct SellRequest<'a> {
    pub hold: &'a Record,
    /// May be empty if the stock has been loaded since the sale.
    pub sales: &'a [Sale],
}

/// A SKU's totals after one item of it was sold.
#[derive(Serialize, FromRow)]
pub struct Sale {
    sku_id: String,
    version: Version,
    sold: i32,
    /// The seats of this sale.
    seats: Vec<String>,
    /// All that the holder has bought of the SKU.
    bought: i32,
}

/// The version of a SKU's stock, which rises with each sale and edit.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, sqlx::Type)]
#[sqlx(transparent)]
pub struct Version(pub(super) i64);

/// As text, since Lua would write a large number with an exponent.
impl Serialize for Version {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}

/// A SKU's stock at one version.
#[derive(Serialize, FromRow)]
pub struct LoadRequest {
    pub sku_id: String,
    pub version: Version,
    date: NaiveDate,
    price: Won,
    capacity: i32,
    sold: i32,
    holder_limit: i32,
    seated: bool,
    off_sale: bool,
    /// The seats in the catalog's order, as JSON text that Redis stores unread.
    seat_order: String,
    /// 1 for each seat that is sold, and 0 for each that is not.
    seats: Json<Box<RawValue>>,
    /// The quantity that each holder has bought.
    bought: Json<Box<RawValue>>,
    /// The gate's opening before PostgreSQL was read.
    #[sqlx(skip)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub opening: Option<String>,
}

#[derive(Serialize)]
pub struct SkuRequest<'a> {
    pub sku_id: &'a str,
}

#[derive(Deserialize)]
pub struct AvailabilityReply {
    pub date: NaiveDate,
    pub price: Won,
    pub capacity: u32,
    pub sold: u32,
    pub held: u32,
    pub off_sale: bool,
    /// The earliest deadline of its claims.
    pub next_release: Option<i64>,
    #[serde(default)]
    pub seats: Vec<(String, SeatMark)>,
}

/// A seat's state. It travels as one number, since a hall has thousands.
#[derive(Deserialize)]
#[serde(from = "i64")]
pub enum SeatMark {
    Sold,
    Free,
    Held { deadline: i64 },
}

impl From<i64> for SeatMark {
    fn from(mark: i64) -> Self {
        match mark {
            ..0 => Self::Sold,
            0 => Self::Free,
            deadline => Self::Held { deadline },
        }
    }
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
