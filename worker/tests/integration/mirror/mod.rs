//! Catalogs that are mirrored from the shop's own MySQL or PostgreSQL.

mod comparing;
mod following;
mod operating;
mod rows;
mod selling;

use rig::{Engine, Output, Shop, Upstream, Worker, until};
use serde_json::Value;

/// A shop whose catalog source `events` reads the rig's venues, events and schedules.
struct Mirror {
    upstream: Upstream,
    shop: Shop,
}

impl Mirror {
    async fn new(engine: Engine, events: usize) -> Self {
        let mut shop = Shop::new().await;
        let upstream = Upstream::new(engine, &shop).await;
        upstream.create_events(events).await;
        upstream.mirror_in(&mut shop);
        Self { upstream, shop }
    }

    /// An empty value takes the setting away.
    fn set(&mut self, setting: &str, value: &str) {
        let name = format!("catalog.sources.events.{setting}");
        self.shop.set(&name, value);
    }

    /// Reads another table, of which each row is a product, in place of the rig's.
    fn read(&mut self, table: &str, products: &str, skus: &str) {
        for watched in ["event", "schedule", "venue"] {
            self.set(&format!("watch.{watched}"), "");
        }
        self.set(&format!("watch.{table}"), "id");
        self.set("products", products);
        self.set("skus", skus);
    }

    /// Starts a worker, and waits for the end of the first copy.
    async fn start(&self, roles: &str) -> Worker {
        let worker = self.shop.worker(roles).await;
        let copied = "catalog_source WHERE source = 'events' AND report IS NOT NULL";
        self.shop.until_count(copied, 1).await;
        worker
    }

    async fn sql(&self, sql: &str) {
        self.upstream.sql(sql).await;
    }

    /// Changes the source, and waits until the catalog agrees with it.
    async fn change(&self, sql: &str) {
        self.sql(sql).await;
        self.until_agreed(sql).await;
    }

    async fn until_agreed(&self, after: &str) {
        until(&format!("the catalog agrees after {after}"), async || {
            self.upstream.differences_in(&self.shop).await.is_empty()
        })
        .await;
    }

    async fn status(&self) -> Value {
        self.shop.status().await["catalog_sources"][0].take()
    }

    async fn compare(&self, flags: &[&str]) -> Output {
        let compare = [
            "compare-source",
            "events",
            "--wait",
            "--yes",
            "--reason",
            "testing",
        ];
        self.shop.cli(&[&compare, flags].concat()).await
    }

    /// The details of the parked rows, once there are this many.
    async fn parked(&self, count: i64) -> String {
        self.shop.until_count("catalog_parked", count).await;
        self.shop.ask(&["letters"]).await["letters"].to_string()
    }
}

async fn stop(mut worker: Worker) {
    worker.signal("TERM");
    assert_eq!(worker.exit_code().await, Some(0));
}
