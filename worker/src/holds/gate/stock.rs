//! A SKU's stock on its way into Redis and out of it. The rules of `protocol` apply.

use std::collections::HashMap;

use chrono::NaiveDate;
use serde::{Deserialize, Serialize, Serializer};
use sqlx::FromRow;
use waypost_shared::{Won, holds::Sale};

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

/// What a SKU is sold for, when and to whom. `terms.sql` writes it, and `rules.lua` judges by it.
/// Only what is read in Rust is listed here. Times are in milliseconds.
#[derive(Debug, Default, Deserialize)]
pub struct Terms {
    pub date: NaiveDate,
    pub start: Option<String>,
    pub valid_until: Option<NaiveDate>,
    pub grade: Option<String>,
    pub section: Option<String>,
    pub price: Won,
    pub capacity: u32,
    pub opens: Option<i64>,
    pub closes: i64,
    /// The end of its last day.
    pub ends: i64,
    /// The other SKUs that draw on its stock.
    pub peers: Vec<String>,
    /// The other SKUs of its showing, if a limit per holder counts over them.
    pub mates: Vec<String>,
}

#[derive(Serialize, FromRow)]
pub struct TermsRequest {
    pub sku_id: String,
    pub version: Version,
    /// [`Terms`] as JSON, which Redis stores as it is.
    pub terms: String,
}

/// What is sold of a SKU at one version. After a sale it lists only what that sale changed.
#[derive(Serialize, FromRow)]
pub struct Count {
    pub sku_id: String,
    pub version: Version,
    /// Left out of all but the last part of a load.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sold: Option<i32>,
    /// Each seat with its state: 0 is unsold, 1 is sold and 2 is withheld.
    #[sqlx(json)]
    pub seats: Vec<(String, i32)>,
    /// All that each holder has bought.
    #[sqlx(json)]
    pub bought: Vec<(String, i32)>,
}

#[derive(Serialize)]
pub struct LoadRequest<'a> {
    pub count: Count,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last: Option<LastPart<'a>>,
}

#[derive(Serialize)]
pub struct LastPart<'a> {
    /// The digest of its [`SeatList`].
    pub layout: &'a str,
    /// The gate's opening before PostgreSQL was read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub opening: Option<&'a str>,
}

/// A SKU's seats in the catalog's order.
#[derive(Default, Serialize, Deserialize)]
pub struct SeatList {
    pub seats: Vec<String>,
    /// The seats after which an aisle runs.
    pub aisles: Vec<String>,
}

#[derive(Serialize)]
pub struct PruneRequest<'a> {
    pub sku_id: &'a str,
    /// `seats` or `bought`.
    pub hash: &'a str,
    /// How many fields the load wrote there.
    pub expected: usize,
    pub cursor: &'a str,
}

#[derive(Serialize)]
pub struct LookRequest<'a> {
    pub sku_id: &'a str,
    /// Both as the last reply gave them.
    pub edition: &'a str,
    pub cursors: &'a HashMap<String, String>,
    pub most: usize,
}

#[derive(Deserialize)]
pub struct LookReply {
    pub now: i64,
    /// [`Terms`] as JSON.
    pub terms: String,
    pub sale: Sale,
    /// The digest of its [`SeatList`].
    pub layout: String,
    /// Changes whenever all marks must be read again, and these are then the first of them.
    pub edition: String,
    pub cursors: HashMap<String, String>,
    #[serde(default)]
    pub marks: Vec<(String, Mark)>,
    /// `None` for a SKU that has seats.
    pub units: Option<Units>,
}

/// How much there is of counted stock.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
pub struct Units {
    pub sold: u32,
    pub held: u32,
    pub left: u32,
    /// The earliest deadline of its claims.
    pub next_release: Option<i64>,
}

/// A seat's state as one number, since a hall has thousands: the deadline of its hold, 0 if it has
/// none, or one of the two constants.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
pub struct Mark(pub i64);

impl Mark {
    pub const SOLD: Self = Self(-1);
    pub const WITHHELD: Self = Self(-2);

    /// Redis keeps a seat's key to the very end of its deadline's millisecond.
    pub fn is_free_at(self, now: i64) -> bool {
        (0..now).contains(&self.0)
    }
}
