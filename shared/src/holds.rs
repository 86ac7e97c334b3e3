//! Holds, stock and the story of an order, as people and storefronts see them.
//!
//! Doc comments on the types with an `openapi` derive are published in the OpenAPI document.

use std::collections::BTreeMap;

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};

use crate::{Instant, Won, ids::HoldId, named_enum, seats, text::won, topic::Topic};

named_enum! {
    #[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
    HoldState {
        Held = "held",
        Released = "released",
        Expired = "expired",
        Confirmed = "confirmed",
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct HeldItem {
    pub sku_id: String,
    pub quantity: u32,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub seats: Vec<String>,
    #[cfg_attr(feature = "openapi", schema(value_type = i64))]
    pub unit_price: Won,
    /// As the buyer was last told.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub date: Option<NaiveDate>,
    /// Such as `19:30`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub start: Option<String>,
    /// The last day of a pass.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub valid_until: Option<NaiveDate>,
}

/// When a SKU takes place.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct When {
    pub date: NaiveDate,
    /// Such as `19:30`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub start: Option<String>,
    /// The last day of a pass.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub valid_until: Option<NaiveDate>,
}

/// A coupon, points or a fee.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Adjustment {
    pub label: String,
    /// A discount is negative.
    #[cfg_attr(feature = "openapi", schema(value_type = i64))]
    pub amount: Won,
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
    /// It is kept until a bank deposit arrives, or until `expires_at`.
    #[serde(default)]
    pub awaits_deposit: bool,
    pub items: Vec<HeldItem>,
    #[serde(default)]
    pub adjustments: Vec<Adjustment>,
    /// With the adjustments.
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
    /// The name of each SKU's product, as far as PostgreSQL has answered.
    #[serde(default)]
    pub names: BTreeMap<String, String>,
}

named_enum! {
    /// Whether a SKU is on sale, and if not, why.
    #[derive(Default)]
    #[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
    Sale {
        #[default]
        Open = "open",
        Cancelled = "cancelled",
        /// Its product is hidden, or its source no longer has it.
        OffSale = "off_sale",
        Stopped = "sale_stopped",
        DatePassed = "date_passed",
        Closed = "sale_closed",
        NotYet = "not_on_sale_yet",
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Availability {
    pub sku_id: String,
    pub date: NaiveDate,
    /// Such as `19:30`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub start: Option<String>,
    /// The last day of a pass.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub valid_until: Option<NaiveDate>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub grade: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub section: Option<String>,
    #[cfg_attr(feature = "openapi", schema(value_type = i64))]
    pub price: Won,
    pub capacity: u32,
    /// It cannot be held now, for the reason in `sale`. Nothing of it is then free.
    #[serde(default)]
    pub off_sale: bool,
    #[serde(default)]
    pub sale: Sale,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>, format = DateTime))]
    pub sale_from: Option<Instant>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>, format = DateTime))]
    pub sale_until: Option<Instant>,
    /// What can be held now.
    pub free: u32,
    /// What is neither held, sold nor withheld, whether or not the sale is open.
    #[serde(default)]
    pub left: u32,
    pub held: u32,
    pub sold: u32,
    #[serde(default)]
    pub withheld: u32,
    /// The other SKUs that draw on its seats or its capacity.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub shared_with: Vec<String>,
    /// When the first of its holds lapses.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>, format = DateTime))]
    pub next_release: Option<Instant>,
    /// In the catalog's order; empty for counted stock, and within a showing.
    pub seats: Vec<Seat>,
}

/// A product's SKUs at one date and time.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Showing {
    pub product_id: String,
    pub name: String,
    pub date: NaiveDate,
    /// Such as `19:30`.
    pub start: Option<String>,
    /// The most that one holder may have over all its grades.
    pub holder_limit: Option<u32>,
    /// The dearest first.
    pub grades: Vec<Availability>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Seat {
    pub seat: String,
    pub state: SeatState,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>, format = DateTime))]
    pub held_until: Option<Instant>,
    /// It is an operator who holds it, for no set time.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub withheld: bool,
}

impl Showing {
    pub fn when(&self) -> When {
        When {
            date: self.date,
            start: self.start.clone(),
            valid_until: None,
        }
    }

    /// Such as `달빛 (2027-08-14 19:30)`.
    pub fn title(&self) -> String {
        format!("{} ({})", self.name, self.when())
    }
}

impl Seat {
    /// The row and the number in it: `B-12` is (`B-`, 12). A name with no number is a row by
    /// itself.
    pub fn place(&self) -> (&str, Option<u32>) {
        let place = seats::Place::of(&self.seat);
        (place.row.0, place.number)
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
    /// What it speaks of.
    #[serde(default)]
    pub related: Vec<Topic>,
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
            seats if seats.iter().any(|seat| seat.contains(' ')) => {
                write!(f, "{} [{}]", self.sku_id, seats.join(", "))
            }
            seats => write!(f, "{} {}", self.sku_id, seats.join(" ")),
        }
    }
}

impl HeldItem {
    /// `None` only in a hold that release 0.1 took.
    pub fn when(&self) -> Option<When> {
        Some(When {
            date: self.date?,
            start: self.start.clone(),
            valid_until: self.valid_until,
        })
    }

    /// Its showing and its seats.
    pub fn topics(&self) -> impl Iterator<Item = Topic> {
        let id = self.sku_id.clone();
        let seats = self.seats.iter().map(|seat| Topic::Seat {
            sku_id: self.sku_id.clone(),
            seat: seat.clone(),
        });
        [Topic::Showing { id }].into_iter().chain(seats)
    }

    /// Before any adjustment.
    pub fn cost(&self) -> Won {
        self.unit_price * Won::from(self.quantity)
    }
}

impl std::fmt::Display for When {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}", self.date)?;
        if let Some(last) = self.valid_until {
            write!(f, " to {last}")?;
        }
        match &self.start {
            Some(start) => write!(f, " {start}"),
            None => Ok(()),
        }
    }
}

impl std::fmt::Display for Adjustment {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let sign = if self.amount < 0 { '-' } else { '+' };
        write!(f, "{} {sign}{}", self.label, won(self.amount.abs()))
    }
}
