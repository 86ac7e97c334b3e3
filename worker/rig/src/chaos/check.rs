//! The promises, checked from outside: against what buyers were told, what Kafka holds and what the engine returns.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use super::{Verdict, load::Load};
use crate::{Received, Shop};

const STANDING: &str = "orders JOIN hold ON hold.id = hold_id, jsonb_to_recordset(items) AS item(sku_id text, quantity int, seats text[]) WHERE cancelled_at IS NULL";

pub async fn verdict(shop: &Shop, load: &Load<'_>) -> Verdict {
    let mut violations = Vec::from_iter(settle(shop).await);
    stock(shop, load, &mut violations).await;
    let (holds, counters) = (
        first_deliveries(shop, "hold").await,
        first_deliveries(shop, "counter").await,
    );
    payments(shop, load, &holds, &mut violations).await;
    events(shop, &holds, &counters, &mut violations).await;
    index(shop, &mut violations).await;
    let mut work = vec![
        ("events", (holds.len() + counters.len()) as i64),
        ("searches", load.searches.get()),
    ];
    for (name, rows) in [
        ("holds", "hold"),
        ("orders", "orders"),
        ("refunds", "payment WHERE refund_reason IS NOT NULL"),
        ("plans", "plan_run"),
        ("rebuilds", "rebuild WHERE phase = 'done'"),
    ] {
        work.push((name, shop.count(rows).await));
    }
    Verdict { violations, work }
}

/// What is still stuck after three minutes without load or faults.
async fn settle(shop: &Shop) -> Option<String> {
    let started = Instant::now();
    loop {
        let status = shop.status().await;
        let locks = status["locks"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(|lock| lock["name"] != "outbox:main")
            .count();
        let rows = "(SELECT FROM hold WHERE state = 'held' UNION ALL SELECT FROM rebuild WHERE finished_at IS NULL UNION ALL SELECT FROM stock_change) AS open";
        let queues = &status["queues"];
        let open = json!([
            queues["outbox"],
            queues["indexing"],
            queues["journal"],
            queues["dead_letters"],
            status["holds"]["active"],
            locks,
            shop.count(rows).await
        ]);
        if open == json!([0, 0, 0, 0, 0, 0, 0]) {
            return None;
        } else if started.elapsed().as_secs() > 180 {
            return Some(format!(
                "stuck, as [outbox, indexing, journal, letters, holds, locks, rows]: {open}; {}",
                status["problems"]
            ));
        }
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
}

/// Orders are cancelled all along, so each is compared with those that stood at the moment it was made.
async fn stock(shop: &Shop, load: &Load<'_>, violations: &mut Vec<String>) {
    let all = STANDING.replace(" WHERE cancelled_at IS NULL", "");
    let oversold = format!(
        "SELECT jsonb_agg(DISTINCT unit) FROM (
             SELECT sku_id || coalesce(' ' || seat, '') AS unit, CASE WHEN seat IS NULL THEN (SELECT capacity FROM sku WHERE id = sku_id) ELSE 1 END AS most,
                    sum(sign * CASE WHEN seat IS NULL THEN quantity ELSE 1 END) OVER (PARTITION BY sku_id, seat ORDER BY at, sign) AS sold
             FROM {all} LEFT JOIN LATERAL unnest(seats) AS seat ON true,
                  LATERAL (SELECT 1 AS sign, (SELECT max(recorded_at) FROM hold_history AS h WHERE h.hold_id = hold.id AND event = 'confirmed') AS at
                           UNION ALL SELECT -1, cancelled_at WHERE cancelled_at IS NOT NULL) AS change
         ) AS running WHERE sold > most"
    );
    violations.extend(
        Some(shop.value(&oversold).await)
            .filter(|units| !units.is_null())
            .map(|units| format!("oversold: {units}")),
    );
    for sku in ["show", "room"] {
        let (sold, offered) = (
            shop.value(&format!(
                "SELECT coalesce(sum(quantity), 0) FROM {STANDING} AND sku_id = '{sku}'"
            ))
            .await,
            load.apis[0].stock(sku).await,
        );
        if offered["sold"] != sold || offered["held"] != 0 {
            violations.push(format!(
                "{sku} has {sold} sold, but is offered as {offered}"
            ));
        }
    }
}

async fn first_deliveries(shop: &Shop, aggregate: &str) -> Vec<Received> {
    let (mut all, mut seen) = (shop.events(aggregate).await.all().await, HashSet::new());
    all.retain(|event| seen.insert(event.headers["id"].clone()));
    all
}

async fn payments(shop: &Shop, load: &Load<'_>, events: &[Received], violations: &mut Vec<String>) {
    let stored = "SELECT jsonb_object_agg(p.payment_ref, CASE WHEN o.order_no IS NULL THEN refund_reason ELSE concat('confirmed', refund_reason) END)
                  FROM payment AS p LEFT JOIN orders AS o USING (payment_ref)";
    let (stored, mut announced) = (shop.value(stored).await, BTreeMap::<_, Vec<_>>::new());
    for event in events
        .iter()
        .filter(|event| ["OrderConfirmed", "RefundRequired"].contains(&&*event.headers["type"]))
    {
        let value = event.value.as_ref().unwrap();
        announced
            .entry(value["payment_ref"].as_str().unwrap())
            .or_default()
            .push(value["reason"].as_str().unwrap_or("confirmed"));
    }
    for (payment, answers) in load.answers.borrow().iter() {
        let (outcome, events) = (
            stored[payment].as_str().unwrap_or("none"),
            announced.remove(payment.as_str()).unwrap_or_default(),
        );
        if *answers != BTreeSet::from([outcome.into()]) || events != [outcome] {
            violations.push(format!(
                "payment {payment} was answered {answers:?}, stored as {outcome} and announced as {events:?}"
            ));
        }
    }
    violations.extend(
        announced
            .keys()
            .map(|payment| format!("payment {payment} was announced, and never made")),
    );
}

async fn events(
    shop: &Shop,
    holds: &[Received],
    counters: &[Received],
    violations: &mut Vec<String>,
) {
    for (key, last) in shop
        .value("SELECT jsonb_object_agg(key, n) FROM counter")
        .await
        .as_object()
        .unwrap()
    {
        let delivered = counters
            .iter()
            .filter(|event| event.key == *key)
            .map(|event| event.value.as_ref().and_then(Value::as_i64));
        if !delivered.eq((1..=last.as_i64().unwrap()).map(Some)) {
            violations.push(format!(
                "key {key} was not delivered as 1 to {last} in order"
            ));
        }
    }
    let mut by_hold = BTreeMap::<_, Vec<i64>>::new();
    holds.iter().for_each(|event| {
        by_hold
            .entry(&event.key)
            .or_default()
            .push(event.headers["sequence"].parse().unwrap())
    });
    for (hold, steps) in shop.value("SELECT jsonb_object_agg(hold_id, n) FROM (SELECT hold_id, count(*) AS n FROM hold_history GROUP BY 1) AS h").await.as_object().unwrap() {
        if !by_hold.get(hold).is_some_and(|sequences| *steps == sequences.len() && sequences.is_sorted()) {
            violations.push(format!("hold {hold} has {steps} steps, delivered as {:?}", by_hold.get(hold)));
        }
    }
}

async fn index(shop: &Shop, violations: &mut Vec<String>) {
    let found = shop
        .engine(
            "POST",
            "{}/_search",
            json!({"size": 10_000, "_source": ["name"], "query": {"term": {"deleted": false}}}),
        )
        .await;
    let indexed: Value = found["hits"]["hits"]
        .as_array()
        .unwrap()
        .iter()
        .map(|hit| (hit["_id"].as_str().unwrap(), hit["_source"]["name"].clone()))
        .collect();
    let stored = shop
        .value("SELECT jsonb_object_agg(id, name) FROM product")
        .await;
    let ids: BTreeSet<_> = [&indexed, &stored]
        .iter()
        .flat_map(|all| all.as_object().unwrap().keys())
        .collect();
    violations.extend(
        ids.into_iter()
            .filter(|id| indexed[id] != stored[id])
            .map(|id| {
                format!(
                    "product {id} is {}, and indexed as {}",
                    stored[id], indexed[id]
                )
            }),
    );
}
