//! The promises, checked from outside: against what buyers were told, what Kafka holds and what
//! the engine returns. Each check returns the violations that it found.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use super::{Verdict, feeds::Feed, load::Load, sale};
use crate::{Api, Json, Received, Shop};

/// How long the workers have to finish their work, without load or faults.
const SETTLING: Duration = Duration::from_secs(180);

/// Kinds of work, each with the rows that it leaves.
pub const STORED_WORK: [(&str, &str); 9] = [
    ("holds", "hold"),
    ("orders", "orders"),
    ("refunds", "payment WHERE refund_reason IS NOT NULL"),
    ("deposits", "hold WHERE awaits_deposit IS NOT NULL"),
    (
        "part_cancellations",
        "hold_history WHERE event = 'partly_cancelled'",
    ),
    ("moves_told", "hold_history WHERE event = 'moved'"),
    ("cancelled_shows", "sku WHERE cancelled"),
    ("plans", "plan_run"),
    ("rebuilds", "rebuild WHERE phase = 'done'"),
];

pub async fn verdict(shop: &Shop, load: &Load<'_>) -> Verdict {
    // This comes first, since the other checks hold only once all is at rest.
    let mut violations = Vec::from_iter(settle(shop, load.feeds).await);

    violations.extend(nothing_was_oversold(shop).await);
    violations.extend(what_is_offered_matches_the_orders(shop, &load.api(0)).await);
    violations.extend(sale::violations(shop, load).await);

    let holds = first_deliveries(shop, &shop.event_topic("hold")).await;
    let counters = first_deliveries(shop, &shop.event_topic("counter")).await;
    violations.extend(each_payment_has_one_outcome(shop, load, &holds).await);
    let committed = shop
        .value("SELECT jsonb_object_agg(key, n) FROM counter")
        .await;
    violations.extend(counters_arrived_in_order("main", &committed, &counters));
    violations.extend(steps_of_holds_arrived_in_order(shop, &holds).await);
    violations.extend(the_index_matches_the_catalog(shop).await);

    let mut work = vec![
        ("events", (holds.len() + counters.len()) as i64),
        ("searches", load.searches.get()),
    ];
    for feed in load.feeds {
        let name = feed.name();
        let events = first_deliveries(shop, &format!("{}.{name}.counter", shop.name)).await;
        violations.extend(counters_arrived_in_order(
            name,
            &feed.counters().await,
            &events,
        ));
        work.push((
            feed.upstream.engine.pick("binlog_events", "slot_events"),
            events.len() as i64,
        ));
    }
    for (name, rows) in STORED_WORK {
        work.push((name, shop.count(rows).await));
    }
    Verdict {
        violations,
        work,
        slowest_recovery: Duration::ZERO,
    }
}

/// Waits until no work is left, and says what is stuck if that does not come.
async fn settle(shop: &Shop, feeds: &[Feed]) -> Option<String> {
    let started = Instant::now();
    loop {
        let status = shop.status().await;
        let mut open = open_work(shop, &status).await;
        for feed in feeds {
            open[feed.name()] = shop.count(&feed.overdue(Duration::ZERO)).await.into();
        }
        if open.members().values().all(|count| *count == 0) {
            return None;
        }
        if started.elapsed() > SETTLING {
            return Some(format!("stuck: {open}; {}", status["problems"]));
        }
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
}

/// How much is unfinished, by kind. A figure that the workers do not know is null.
async fn open_work(shop: &Shop, status: &Value) -> Value {
    // A source's lease is kept even when it is idle.
    let locks = status["locks"].as_array().into_iter().flatten();
    let locks = locks
        .filter(|lock| !lock["name"].text().starts_with("outbox:"))
        .filter(|lock| !lock["name"].text().starts_with("catalog:"))
        .count();
    let queues = &status["queues"];
    json!({
        "outbox": queues["outbox"],
        "indexing": queues["indexing"],
        "journal": queues["journal"],
        "dead_letters": queues["dead_letters"],
        "active_holds": status["holds"]["active"],
        "locks": locks,
        "stored_holds": shop.count("hold WHERE state = 'held'").await,
        "rebuilds": shop.count("rebuild WHERE finished_at IS NULL").await,
        "stock_changes": shop.count("stock_change").await,
        "moves": shop.count("sku_move").await,
        "show_cancellations": shop.count("show_cancellation").await,
    })
}

async fn nothing_was_oversold(shop: &Shop) -> Option<String> {
    let units = shop.value(include_str!("oversold.sql")).await;
    (!units.is_null()).then(|| format!("oversold: {units}"))
}

async fn what_is_offered_matches_the_orders(shop: &Shop, api: &Api) -> Vec<String> {
    let mut violations = Vec::new();
    // A seat is shown as sold under each of its prices, and a room only under its own.
    for (sku, sold_as) in [
        ("show", "show,child"),
        ("child", "show,child"),
        ("room", "room"),
    ] {
        let in_standing_orders = format!(
            "SELECT coalesce(sum(quantity - cancelled), 0) FROM order_item
             WHERE sku_id = ANY ('{{{sold_as}}}')"
        );
        let sold = shop.value(&in_standing_orders).await;
        let offered = api.stock(sku).await;
        if offered["sold"] != sold || offered["held"] != 0 {
            violations.push(format!(
                "{sku} has {sold} sold, but is offered as {offered}"
            ));
        }
    }
    violations
}

/// A topic's events without their repeats, which the relay is allowed.
async fn first_deliveries(shop: &Shop, topic: &str) -> Vec<Received> {
    let mut events = shop.topic(topic).await.all().await;
    let mut seen = HashSet::new();
    events.retain(|event| seen.insert(event.headers["id"].clone()));
    events
}

/// Every answer to the gateway, the stored payment and its one event must say the same.
async fn each_payment_has_one_outcome(
    shop: &Shop,
    load: &Load<'_>,
    events: &[Received],
) -> Vec<String> {
    // A payment with both an order and a refund gets a word that matches no answer.
    let outcomes = "
        SELECT jsonb_object_agg(
            payment.payment_ref,
            CASE
                WHEN orders.order_no IS NULL THEN refund_reason
                ELSE concat('confirmed', refund_reason)
            END
        )
        FROM payment LEFT JOIN orders USING (payment_ref)";
    let stored = shop.value(outcomes).await;
    let mut announced = announced_outcomes(events);

    let mut violations = Vec::new();
    for (payment, answers) in load.answers.borrow().iter() {
        let outcome = stored[payment].as_str().unwrap_or("none");
        let events = announced.remove(payment.as_str()).unwrap_or_default();
        if *answers != BTreeSet::from([outcome.into()]) || events != [outcome] {
            violations.push(format!(
                "payment {payment} was answered {answers:?}, \
                 stored as {outcome} and announced as {events:?}"
            ));
        }
    }
    for payment in announced.keys() {
        violations.push(format!("payment {payment} was announced, and never made"));
    }
    violations
}

/// The outcomes that events gave, by payment.
fn announced_outcomes(events: &[Received]) -> BTreeMap<&str, Vec<&str>> {
    let mut announced = BTreeMap::<_, Vec<_>>::new();
    for event in events {
        if let "OrderConfirmed" | "RefundRequired" = event.headers["type"].as_str() {
            let payload = event.value.as_ref().unwrap();
            let payment = payload["payment_ref"].text();
            let outcome = payload["reason"].as_str().unwrap_or("confirmed");
            announced.entry(payment).or_default().push(outcome);
        }
    }
    announced
}

fn counters_arrived_in_order(
    source: &str,
    last_by_key: &Value,
    events: &[Received],
) -> Vec<String> {
    let mut violations = Vec::new();
    for (key, last) in last_by_key.members() {
        let delivered = events
            .iter()
            .filter(|event| event.key == *key)
            .map(|event| event.value.as_ref().and_then(Value::as_i64));
        let committed = (1..=last.integer()).map(Some);
        if !delivered.eq(committed) {
            violations.push(format!(
                "key {key} of {source} was not delivered as 1 to {last} in order"
            ));
        }
    }
    violations
}

async fn steps_of_holds_arrived_in_order(shop: &Shop, events: &[Received]) -> Vec<String> {
    let mut sequences = BTreeMap::<_, Vec<i64>>::new();
    for event in events {
        let sequence = event.headers["sequence"].parse().unwrap();
        sequences.entry(&*event.key).or_default().push(sequence);
    }

    let steps_by_hold = "
        SELECT jsonb_object_agg(hold_id, steps)
        FROM (SELECT hold_id, count(*) AS steps FROM hold_history GROUP BY hold_id) AS counted";
    let mut violations = Vec::new();
    for (hold, steps) in shop.value(steps_by_hold).await.members() {
        let delivered = sequences.remove(hold.as_str()).unwrap_or_default();
        if *steps != delivered.len() || !delivered.is_sorted() {
            violations.push(format!(
                "hold {hold} has {steps} steps, delivered as {delivered:?}"
            ));
        }
    }
    violations
}

async fn the_index_matches_the_catalog(shop: &Shop) -> Vec<String> {
    let everything = json!({
        "size": 10_000,
        "_source": ["name"],
        "query": {"term": {"deleted": false}},
    });
    let found = shop.engine("POST", "{}/_search", everything).await;
    let mut indexed = json!({});
    for hit in found["hits"]["hits"].list() {
        indexed[hit["_id"].text()] = hit["_source"]["name"].clone();
    }
    let names_by_id = "SELECT jsonb_object_agg(id, name) FROM product";
    let stored = shop.value(names_by_id).await;

    let mut ids = BTreeSet::from_iter(indexed.members().keys());
    ids.extend(stored.members().keys());
    let mut violations = Vec::new();
    for id in ids {
        if indexed[id] != stored[id] {
            violations.push(format!(
                "product {id} is {}, and indexed as {}",
                stored[id], indexed[id]
            ));
        }
    }
    violations
}
