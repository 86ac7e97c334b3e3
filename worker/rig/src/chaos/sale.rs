//! An operator who stops, moves and cancels showings while they sell, and the checks of that.

use serde_json::json;

use super::load::Load;
use crate::{DATE, Shop};

/// The payments that bought nothing, or whose order is cancelled whole, and are not owed back to the
/// won.
pub const MISREFUNDED: &str = "payment LEFT JOIN orders USING (payment_ref)
    WHERE (refund_reason IS NOT NULL OR cancelled_at IS NOT NULL)
      AND amount IS DISTINCT FROM (
          SELECT sum(amount) FROM refund WHERE refund.payment_ref = payment.payment_ref
      )";

/// Each is a kind of row that must not exist once all is at rest, and what it would mean.
const WRONG_ROWS: [(&str, &str); 6] = [
    (
        MISREFUNDED,
        "payments are not refunded to the won",
    ),
    (
        "orders JOIN hold ON hold.id = hold_id WHERE orders.total <> hold.total",
        "orders were paid for at another total than their hold's",
    ),
    (
        "orders
         WHERE (SELECT count(*) FROM refund WHERE refund.order_no = orders.order_no AND items IS NOT NULL)
               <> (SELECT count(*) FROM hold_history AS history
                   WHERE history.hold_id = orders.hold_id AND event LIKE '%cancelled')",
        "orders do not have one event for each cancellation",
    ),
    (
        "sku WHERE cancelled AND sold > 0",
        "cancelled showings still have orders",
    ),
    (
        "order_item JOIN orders USING (order_no) JOIN hold ON hold.id = hold_id JOIN sku ON sku.id = sku_id
         WHERE order_item.cancelled < quantity AND start IS NOT NULL
           AND NOT items @> jsonb_build_array(
               jsonb_build_object('sku_id', sku_id, 'start', to_char(start, 'HH24:MI')))",
        "buyers were not told that their showing has moved",
    ),
    (
        "(SELECT detail, lag(detail) OVER (PARTITION BY hold_id ORDER BY seq) AS before
          FROM hold_history WHERE event = 'moved') AS told
         WHERE detail = before",
        "moves were announced twice",
    ),
];

pub struct Operator<'a> {
    pub shop: &'a Shop,
    pub load: &'a Load<'a>,
    /// Makes this run's names its own.
    pub run: u64,
}

impl Operator<'_> {
    /// Any of it may fail, or take effect with no answer.
    pub async fn act(&self, round: u64) {
        match round % 4 {
            0 => self.cancel_a_showing(round).await,
            1 => {
                let start = format!("{}:{}", 10 + round / 60 % 12, round % 60);
                let moving =
                    format!("UPDATE sku SET start = '{start}' WHERE product_id = 'contested'");
                let _ = self.shop.try_sql(&moving).await;
            }
            2 => {
                self.command(&["stop-sale", "show"]).await;
                self.command(&["resume-sale", "contested"]).await;
            }
            _ => {
                let seat = format!("A-{}", 1 + self.load.below(3));
                self.command(&["withhold", "show", &seat]).await;
                self.command(&["put-back", "child", "A-1", "A-2", "A-3"])
                    .await;
            }
        }
    }

    async fn command(&self, args: &[&str]) {
        self.shop
            .cli(&[args, &["--yes", "--timeout", "3"]].concat())
            .await;
    }

    /// It has an order, a live hold, and a payment that races its cancellation.
    async fn cancel_a_showing(&self, round: u64) {
        let sku = format!("doomed-{:x}-{round}", self.run);
        let adding = format!(
            "INSERT INTO product (id, category, name, region) VALUES ('{sku}-show', 'performance', 'doomed', '서울');
             INSERT INTO sku (id, product_id, date, price, capacity) VALUES ('{sku}', '{sku}-show', '{DATE}', 100, 9)"
        );
        let _ = self.shop.try_sql(&adding).await;

        let hold = async || {
            let items = json!([{"sku_id": sku, "quantity": 1}]);
            let (status, hold) = self.load.any_api().try_hold(&sku, items, 5).await;
            (status == 201).then_some(hold)
        };
        let buy = async |payment: String, delay_ms| {
            if let Some(hold) = hold().await {
                tokio::time::sleep(std::time::Duration::from_millis(delay_ms)).await;
                self.load.pay(&hold, &payment).await;
            }
        };
        buy(format!("{sku}-early"), 0).await;
        hold().await;
        let cancellation = ["cancel-show", &sku];
        let racing = buy(format!("{sku}-racing"), self.load.below(60));
        tokio::join!(racing, self.command(&cancellation));
    }
}

pub async fn violations(shop: &Shop, load: &Load<'_>) -> Vec<String> {
    let mut violations = Vec::new();
    for (rows, meaning) in WRONG_ROWS {
        match shop.count(rows).await {
            0 => {}
            count => violations.push(format!("{count} {meaning}")),
        }
    }

    let deposits = load.deposits.borrow().join(",");
    let lost = format!(
        "unnest('{{{deposits}}}'::uuid[]) AS id LEFT JOIN hold USING (id) WHERE awaits_deposit IS NULL"
    );
    match shop.count(&lost).await {
        0 => {}
        count => violations.push(format!("{count} deposits were acknowledged and lost")),
    }
    violations
}
