//! How sales are going: what is left, how fast it goes, and who has it.

use serde::{Deserialize, Serialize};

use crate::{
    Instant,
    holds::{Sale, Showing},
    ids::HoldId,
    topic::Topic,
};

/// The units of a showing. One that several prices share is counted once.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Stock {
    pub sold: u64,
    pub held: u64,
    /// Whether or not the sale is open.
    pub free: u64,
    pub withheld: u64,
}

impl Stock {
    pub fn capacity(self) -> u64 {
        self.sold + self.held + self.free + self.withheld
    }
}

impl std::ops::AddAssign for Stock {
    fn add_assign(&mut self, other: Self) {
        self.sold += other.sold;
        self.held += other.held;
        self.free += other.free;
        self.withheld += other.withheld;
    }
}

/// What happened in the last minute.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pace {
    /// Units.
    pub sold: u64,
    /// Units.
    pub held: u64,
    /// Requests for a hold.
    pub refused: u64,
}

/// A showing, and how its sale is going.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Selling {
    #[serde(flatten)]
    pub showing: Showing,
    pub stock: Stock,
    pub last_minute: Pace,
    /// How long all that is free or held would last at that pace, if anything is selling.
    pub sells_out_secs: Option<u64>,
}

impl Selling {
    /// One of its SKUs, by which commands name the showing.
    pub fn sku_id(&self) -> &str {
        let first = self.showing.grades.first();
        first.map_or("", |grade| &grade.sku_id)
    }

    /// Open if any grade is.
    pub fn sale(&self) -> Sale {
        let sales = self.showing.grades.iter().map(|grade| grade.sale);
        sales.min().unwrap_or_default()
    }

    /// When the first of its grades goes on sale.
    pub fn opens(&self) -> Option<Instant> {
        let grades = self.showing.grades.iter();
        grades.filter_map(|grade| grade.sale_from).min()
    }
}

/// The showings that buyers have lately come for, or that open soon. The busiest is first.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Board {
    pub showings: Vec<Selling>,
    /// How many quieter ones are left out, at least.
    pub more: u64,
}

/// A showing with the state of every seat.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Hall {
    #[serde(flatten)]
    pub selling: Selling,
    /// One for each SKU that has seats.
    pub maps: Vec<SeatStates>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SeatStates {
    pub sku_id: String,
    /// Names the [`SeatNames`] that the states belong to.
    pub layout: String,
    /// Base64 of two bits for each seat, starting from each byte's highest bits: 0 is free, 1 is
    /// held, 2 is sold and 3 is withheld.
    pub states: String,
}

/// A SKU's seats in the catalog's order.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SeatNames {
    pub layout: String,
    pub seats: Vec<String>,
    /// The seats after which an aisle runs.
    pub aisles: Vec<String>,
}

/// Who has a seat. It has no holder if it is free or withheld.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Occupant {
    pub holder: Option<String>,
    pub hold_id: Option<HoldId>,
    pub held_until: Option<Instant>,
    pub order_no: Option<String>,
}

impl Occupant {
    /// The order or the hold comes first.
    pub fn topics(&self) -> Vec<Topic> {
        let order = self.order_no.clone().map(|id| Topic::Order { id });
        let hold = self.hold_id.map(|id| Topic::Hold { id: id.to_string() });
        let holder = self.holder.clone().map(|id| Topic::Holder { id });
        [order, hold, holder].into_iter().flatten().collect()
    }
}

/// Those who have the most of a showing.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TopHolders {
    pub holders: Vec<Share>,
    /// When all its holders were last gone through to pick these. Their figures are current.
    pub picked_at: Instant,
}

/// The units of a showing that one holder has.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Share {
    pub holder: String,
    pub held: u64,
    pub bought: u64,
}

impl Share {
    pub fn units(&self) -> u64 {
        self.held + self.bought
    }
}

/// One holder with an unusual share of a showing.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Hoard {
    #[serde(flatten)]
    pub share: Share,
    pub sku_id: String,
    /// Its name and time.
    pub showing: String,
    pub capacity: u64,
}

/// A showing for which many of the latest payments bought nothing.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Refunding {
    pub sku_id: String,
    /// Its name and time.
    pub showing: String,
    pub payments: u64,
    /// Those of `payments` that have yet to be paid back.
    pub owed: u64,
    /// The commonest among them.
    pub reason: String,
}
