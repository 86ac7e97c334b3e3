//! A payment, the ways that it can end, and the rule that picks one.

use std::fmt;

use serde::{Deserialize, Serialize};
use sqlx::FromRow;
use utoipa::ToSchema;
use waypost_shared::{Won, holds::HoldState, text::won};

use crate::{
    holds::{
        ids::{OrderNo, PaymentRef},
        record::Record,
    },
    platform::{Error, Result, label},
};

const LARGEST_AMOUNT: Won = 1_000_000_000_000_000;

#[derive(Debug, Clone, Serialize, FromRow)]
pub struct Payment {
    pub(in crate::holds) order_no: OrderNo,
    pub(in crate::holds) payment_ref: PaymentRef,
    pub(in crate::holds) amount: Won,
    /// `None` is the holder.
    pub(in crate::holds) payer: Option<String>,
}

impl Payment {
    /// Checks what a payment callback sent.
    pub fn new(
        order_no: &str,
        payment_ref: &str,
        amount: Won,
        payer: Option<&str>,
    ) -> Result<Self> {
        if !(0..=LARGEST_AMOUNT).contains(&amount) {
            return Err(Error::invalid("amount", "expected whole won, not below 0"));
        }
        Ok(Self {
            order_no: OrderNo::parse(order_no)?,
            payment_ref: PaymentRef::parse(payment_ref)?,
            amount,
            payer: payer.map(|payer| label("payer", payer)).transpose()?,
        })
    }
}

impl fmt::Display for Payment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let amount = won(self.amount);
        write!(
            f,
            "order {}, payment {} of {amount}",
            self.order_no, self.payment_ref
        )?;
        if let Some(payer) = &self.payer {
            write!(f, " by {payer}")?;
        }
        Ok(())
    }
}

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    ToSchema,
    sqlx::Type,
    strum::Display,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[sqlx(type_name = "text", rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum RefundReason {
    Duplicate,
    WrongAmount,
    Released,
    SoldOut,
    UnknownHold,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, ToSchema)]
#[serde(tag = "outcome", rename_all = "snake_case")]
pub enum Outcome {
    Confirmed,
    RefundRequired { reason: RefundReason },
}

/// Whether the gate is keeping a hold's items for this attempt.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Items {
    Pinned,
    Lost,
}

/// Why a payment for this hold must be refunded, if it must. `hold` is the row, under its lock.
pub fn refund_reason(hold: &Record, items: Items, payment: &Payment) -> Option<RefundReason> {
    match hold.state {
        HoldState::Confirmed => Some(RefundReason::Duplicate),
        HoldState::Released => Some(RefundReason::Released),
        _ if hold.total() != payment.amount => Some(RefundReason::WrongAmount),
        _ if items == Items::Lost => Some(RefundReason::SoldOut),
        // A late payment is ordinary: the pin has taken the items again.
        HoldState::Held | HoldState::Expired => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reason(state: HoldState, items: Items, amount: Won) -> Option<RefundReason> {
        let hold = Record {
            state,
            ..Record::example()
        };
        let payment = Payment::new("order-1", "pay-1", amount, None).unwrap();
        refund_reason(&hold, items, &payment)
    }

    #[test]
    fn a_late_payment_buys_the_items_only_if_they_could_be_taken_again() {
        assert_eq!(reason(HoldState::Expired, Items::Pinned, 10_000), None);
        assert_eq!(
            reason(HoldState::Expired, Items::Lost, 10_000),
            Some(RefundReason::SoldOut)
        );
    }

    #[test]
    fn any_amount_but_the_total_is_refunded() {
        for amount in [9_999, 10_001] {
            let found = reason(HoldState::Held, Items::Pinned, amount);
            assert_eq!(found, Some(RefundReason::WrongAmount));
        }
    }

    #[test]
    fn the_row_decides_whatever_the_gate_has_pinned() {
        let sold = reason(HoldState::Confirmed, Items::Pinned, 10_000);
        assert_eq!(sold, Some(RefundReason::Duplicate));
        let released = reason(HoldState::Released, Items::Pinned, 10_000);
        assert_eq!(released, Some(RefundReason::Released));
    }
}
