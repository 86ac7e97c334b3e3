//! Outboxes that are read from MySQL's binary log and from a PostgreSQL slot.

mod mysql;
mod mysql_servers;
mod operating;
mod postgres;
mod reading;

use rig::{Engine, Output, Servers, Shop, Topic, Upstream, Worker, needs, until};
use serde_json::Value;

use super::values;

/// A shop whose source `orders` is read from a log. Its topic has one partition, and so one order.
struct Feed {
    upstream: Upstream,
    shop: Shop,
    topic: Topic,
}

impl Feed {
    /// With an outbox of Debezium's columns.
    async fn new(engine: Engine) -> Self {
        let feed = Self::without_table(engine).await;
        feed.upstream.create_outbox().await;
        feed
    }

    async fn without_table(engine: Engine) -> Self {
        Self::at(engine, Servers::address_in("main", engine.service())).await
    }

    async fn at(engine: Engine, address: String) -> Self {
        needs::kafka();
        let mut shop = Shop::new().await;
        let upstream = Upstream::at(engine, address, &shop).await;
        upstream.add_to(&mut shop, "orders", "log");
        let topic = format!("{}.orders.order", shop.name);
        shop.create_topic(&topic, 1, &[]).await;
        Self {
            topic: shop.topic(&topic).await,
            upstream,
            shop,
        }
    }

    fn set(&mut self, setting: &str, value: &str) {
        self.shop
            .set(&format!("outbox.sources.orders.{setting}"), value);
    }

    /// Starts a worker, and waits until the source has a position.
    async fn start(&self) -> Worker {
        let worker = self.shop.worker("relay").await;
        let begun = "feed WHERE position IS NOT NULL AND NOT owes_existing_rows";
        self.shop.until_count(begun, 1).await;
        worker
    }

    async fn set_position(&self, args: &[&str]) -> Output {
        let args = [&["set-position", "--source", "orders"], args].concat();
        self.shop.admin(&args).await.exits(0)
    }

    async fn sql(&self, sql: &str) {
        self.upstream.sql(sql).await;
    }

    async fn emit(&self, key: &str, number: u32) {
        self.sql(&event(key, number)).await;
    }

    /// The next messages must be these, as `key=payload`.
    async fn expect(&self, expected: &[&str]) {
        assert_eq!(values(&self.topic.take(expected.len()).await), expected);
    }

    /// Waits until the position is past this many events, so that a kill repeats none of them.
    async fn until_read(&self, count: u32) {
        self.shop
            .until_count(&format!("feed WHERE seq = {count}"), 1)
            .await;
    }

    async fn status(&self) -> Value {
        self.shop.status().await["sources"][1].take()
    }

    async fn until_caught_up(&self) {
        until("the source has caught up", async || {
            let source = self.status().await;
            source["backlog"] == 0 && source["reachable"] == true && source["error_since"].is_null()
        })
        .await;
    }
}

/// The insert of an event whose id is `key-number`.
fn event(key: &str, number: u32) -> String {
    format!(
        "INSERT INTO outbox (id, aggregatetype, aggregateid, type, payload)
         VALUES ('{key}-{number}', 'order', '{key}', 'Tested', '{number}');"
    )
}

async fn stop(mut worker: Worker) {
    worker.signal("TERM");
    assert_eq!(worker.exit_code().await, Some(0));
}
