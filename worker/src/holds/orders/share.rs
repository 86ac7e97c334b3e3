//! The rule that shares an order's coupons, points and fees among its items. It is pure.

use waypost_shared::{Won, holds::HeldItem};

/// What has been refunded in all once only `left` of `bought` stands: the same share of what was
/// paid as the cancelled items have of the prices, rounded down to the won.
///
/// Each refund is the step from one such sum to the next. So none is negative, no rounding adds up,
/// and the last brings the sum to exactly what was paid.
pub fn refund_for(paid: Won, bought: &[HeldItem], left: &[HeldItem]) -> Won {
    // Where everything was free, and only a fee was paid, each unit has an equal share.
    let is_priced = bought.iter().any(|item| item.cost() > 0);
    let weight = |items: &[HeldItem]| -> i128 {
        let each = |item: &HeldItem| match is_priced {
            true => i128::from(item.cost()),
            false => i128::from(item.quantity),
        };
        items.iter().map(each).sum()
    };
    let whole = weight(bought);
    (i128::from(paid) * (whole - weight(left)) / whole.max(1)) as Won
}

#[cfg(test)]
mod tests {
    use super::*;

    fn item(quantity: u32, unit_price: Won) -> HeldItem {
        HeldItem {
            quantity,
            unit_price,
            ..HeldItem::default()
        }
    }

    #[test]
    fn a_coupon_is_shared_by_price() {
        let bought = [item(1, 100_000), item(2, 50_000)];
        let left = [item(1, 100_000), item(1, 50_000)];
        assert_eq!(refund_for(180_000, &bought, &left), 45_000);
    }

    #[test]
    fn the_refunds_of_any_order_add_up_to_what_was_paid_and_each_is_fair_to_a_won() {
        let mut random = fastrand::Rng::with_seed(16);
        for _ in 0..5000 {
            let dearest = [0, 7, 100_000, 1_000_000_000][random.usize(..4)];
            let bought: Vec<_> = (0..random.usize(1..5))
                .map(|_| item(random.u32(1..12), random.i64(0..=dearest)))
                .collect();
            let prices: Won = bought.iter().map(HeldItem::cost).sum();
            let paid = prices + random.i64(-prices..=5000);

            let mut left = bought.clone();
            let mut refunded = 0;
            while !left.is_empty() {
                let index = random.usize(..left.len());
                let gone = item(random.u32(1..=left[index].quantity), left[index].unit_price);
                left[index].quantity -= gone.quantity;
                left.retain(|item| item.quantity > 0);

                let refund = refund_for(paid, &bought, &left) - refunded;
                refunded += refund;
                assert!(refund >= 0, "{bought:?}");
                if prices > 0 {
                    let exact = paid as f64 * gone.cost() as f64 / prices as f64;
                    assert!((refund as f64 - exact).abs() < 1.001, "{bought:?}");
                }
            }
            assert_eq!(refunded, paid, "{bought:?}");
        }
    }
}
