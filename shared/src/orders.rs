//! Orders, their cancellations, and the money that must go back.
//!
//! Doc comments on the types with an `openapi` derive are published in the OpenAPI document.

use serde::{Deserialize, Serialize};

use crate::{
    Instant, Won,
    holds::{Adjustment, HeldItem, Hold},
    ids::HoldId,
    named_enum,
};

named_enum! {
    #[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
    OrderState {
        Confirmed = "confirmed",
        PartlyCancelled = "partly_cancelled",
        Cancelled = "cancelled",
    }
}

/// An order as it now stands.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Order {
    pub order_no: String,
    pub hold_id: HoldId,
    pub holder: String,
    pub payer: String,
    pub payment_ref: String,
    pub state: OrderState,
    /// What has not been cancelled.
    pub items: Vec<HeldItem>,
    pub adjustments: Vec<Adjustment>,
    /// What was paid.
    #[cfg_attr(feature = "openapi", schema(value_type = i64))]
    pub total: Won,
    /// The sum of its cancellations.
    #[cfg_attr(feature = "openapi", schema(value_type = i64))]
    pub refund_amount: Won,
    /// The oldest first.
    pub cancellations: Vec<Refund>,
    #[cfg_attr(feature = "openapi", schema(value_type = String, format = DateTime))]
    pub created_at: Instant,
    /// When the last of it was cancelled.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>, format = DateTime))]
    pub cancelled_at: Option<Instant>,
}

/// A holder's orders, the newest first.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct OrderPage {
    pub orders: Vec<Order>,
    /// The `cursor` of the next page, if there is one.
    pub next: Option<String>,
}

/// A holder's live holds and latest orders.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Holdings {
    pub holds: Vec<Hold>,
    #[serde(flatten)]
    pub orders: OrderPage,
}

/// Seats, or a quantity, to take out of an order.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Unwanted {
    pub sku_id: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seats: Option<Vec<String>>,
    /// Of seats, it takes the last in the order's list.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quantity: Option<u32>,
}

/// Money that must go back, for a cancellation or for a payment that bought nothing.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Refund {
    pub id: i64,
    /// `cancelled`, `show_cancelled`, or the reason that the payment was given.
    pub reason: String,
    #[cfg_attr(feature = "openapi", schema(value_type = i64))]
    pub amount: Won,
    pub payment_ref: String,
    pub order_no: String,
    pub hold_id: String,
    pub payer: Option<String>,
    /// What was cancelled.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub items: Option<Vec<HeldItem>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cancel_ref: Option<String>,
    pub note: String,
    #[cfg_attr(feature = "openapi", schema(value_type = String, format = DateTime))]
    pub at: Instant,
    /// When the shop said that it had paid the money back.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>, format = DateTime))]
    pub refunded_at: Option<Instant>,
}

/// The refunds that are owed, the oldest first.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct RefundPage {
    /// Of all that are owed, and not only of this page.
    pub count: u64,
    #[cfg_attr(feature = "openapi", schema(value_type = i64))]
    pub amount: Won,
    pub refunds: Vec<Refund>,
    /// The `cursor` of the next page, if there is one.
    pub next: Option<String>,
}

/// What cancelling a showing would touch.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Stakes {
    /// Its name and time.
    pub showing: String,
    pub holds: u64,
    pub orders: u64,
    /// What would be refunded.
    pub amount: Won,
}

impl std::fmt::Display for Stakes {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        use crate::text::{counted, won};
        let orders = counted(self.orders, "order");
        let holds = counted(self.holds, "live hold");
        write!(
            f,
            "{orders} with {} to refund, and {holds}",
            won(self.amount)
        )
    }
}
