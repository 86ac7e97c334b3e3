//! Payments and refunds as one list, and its totals.

use serde::{Deserialize, Serialize};

use crate::{Instant, Won, named_enum};

/// The outcome of a payment that became an order. Every other outcome is a refund's reason.
pub const CONFIRMED: &str = "confirmed";

named_enum! {
    #[derive(Default)]
    Scope {
        #[default]
        All = "all",
        Refunds = "refunds",
        /// The refunds that have not been paid back.
        Owed = "owed",
    }
}

named_enum! {
    #[derive(Default)]
    Grouping {
        #[default]
        Reason = "reason",
        Minute = "minute",
        Hour = "hour",
        Day = "day",
        Showing = "showing",
    }
}

/// Picks payments and refunds. Every condition given must hold.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PaymentFilter {
    pub scope: Scope,
    pub outcome: Option<String>,
    /// A SKU, for its showing.
    pub sku_id: Option<String>,
    pub since: Option<Instant>,
    pub until: Option<Instant>,
    /// Part of an order's number, a payment's reference, a payer or a product's name.
    pub text: String,
}

/// A payment that became an order, or money that must go back.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PaymentLine {
    pub at: Instant,
    /// [`CONFIRMED`], or the reason for the refund.
    pub outcome: String,
    pub amount: Won,
    pub payment_ref: String,
    pub order_no: String,
    pub hold_id: String,
    pub payer: Option<String>,
    pub refund_id: Option<i64>,
    pub refunded_at: Option<Instant>,
    /// The first of the SKUs that it was for.
    pub sku_id: Option<String>,
    /// That SKU's name and time.
    pub showing: Option<String>,
}

impl PaymentLine {
    pub fn is_owed(&self) -> bool {
        self.refund_id.is_some() && self.refunded_at.is_none() && self.amount > 0
    }
}

/// The newest first.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PaymentPage {
    pub payments: Vec<PaymentLine>,
    /// The `cursor` of the next page, if there is one.
    pub next: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Sum {
    pub count: u64,
    pub amount: Won,
}

/// The sums of some payments and refunds.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Total {
    pub label: String,
    pub confirmed: Sum,
    pub refunds: Sum,
    /// The part of `refunds` that has not been paid back.
    pub owed: Sum,
    /// Lists what it sums.
    pub filter: PaymentFilter,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Totals {
    pub all: Total,
    /// Times come newest first, and other groups largest first.
    pub groups: Vec<Total>,
}
