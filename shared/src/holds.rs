//! Holds, stock and the story of an order, as people and storefronts see them.
//!
//! Doc comments on the types with an `openapi` derive are published in the OpenAPI document.

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};

use crate::{Instant, Won, ids::HoldId, named_enum};

named_enum! {
    #[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
    HoldState {
        Held = "held",
        Released = "released",
        Expired = "expired",
        Confirmed = "confirmed",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct HeldItem {
    pub sku_id: String,
    pub quantity: u32,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub seats: Vec<String>,
    #[cfg_attr(feature = "openapi", schema(value_type = i64))]
    pub unit_price: Won,
}

/// A hold without its token.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Hold {
    pub hold_id: HoldId,
    pub holder: String,
    pub state: HoldState,
    /// A payment is being settled, so the hold can neither lapse nor be released.
    pub pinned: bool,
    pub items: Vec<HeldItem>,
    #[cfg_attr(feature = "openapi", schema(value_type = i64))]
    pub total: Won,
    #[cfg_attr(feature = "openapi", schema(value_type = String, format = DateTime))]
    pub created_at: Instant,
    #[cfg_attr(feature = "openapi", schema(value_type = String, format = DateTime))]
    pub expires_at: Instant,
}

/// Live holds, soonest deadline first.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct HoldPage {
    pub total: u64,
    pub holds: Vec<Hold>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Availability {
    pub sku_id: String,
    pub date: NaiveDate,
    #[cfg_attr(feature = "openapi", schema(value_type = i64))]
    pub price: Won,
    pub capacity: u32,
    /// Its product is hidden, or its source no longer has it. Nothing of it is then free.
    #[serde(default)]
    pub off_sale: bool,
    pub free: u32,
    pub held: u32,
    pub sold: u32,
    /// When the first of its holds lapses.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>, format = DateTime))]
    pub next_release: Option<Instant>,
    /// In the catalog's order; empty for counted stock.
    pub seats: Vec<Seat>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Seat {
    pub seat: String,
    pub state: SeatState,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>, format = DateTime))]
    pub held_until: Option<Instant>,
}

impl Seat {
    /// The row and the number in it: `B-12` is (`B-`, 12). A name that ends in no number is a row
    /// by itself.
    pub fn place(&self) -> (&str, Option<u32>) {
        let row = self.seat.trim_end_matches(|c: char| c.is_ascii_digit());
        let number = self.seat[row.len()..].parse().ok();
        (row, number)
    }
}

named_enum! {
    #[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
    SeatState {
        Free = "free",
        Held = "held",
        Sold = "sold",
    }
}

/// What happened to an order, a hold, a payment or a seat.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Trace {
    pub verdict: String,
    pub timeline: Vec<Step>,
}

/// One event in a [`Trace`].
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Step {
    pub at: Instant,
    pub hold_id: String,
    pub event: String,
    pub detail: String,
}

impl std::fmt::Display for HeldItem {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.seats[..] {
            [] => write!(f, "{} ×{}", self.sku_id, self.quantity),
            seats => write!(f, "{} {}", self.sku_id, seats.join(" ")),
        }
    }
}
