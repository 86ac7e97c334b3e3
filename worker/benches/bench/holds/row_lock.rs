//! The baseline: a hold as one PostgreSQL transaction, under pgbench.
//!
//! It commits each hold before it answers, where Waypost answers from Redis and stores the hold a
//! moment later. In its favour, it has no HTTP, and writes neither the history nor the event.

use rig::Shop;

use super::{CAPACITY, PRICE, SKU, connections::PAYING_TIME, pgbench};

const TIMED_SECS: u32 = 10;
const PROBED_SECS: u32 = 3;

/// The baseline's two tables, in a shop's schema.
pub struct RowLock<'a> {
    shop: &'a Shop,
}

impl<'a> RowLock<'a> {
    /// Its holds have the same columns and indexes as Waypost's.
    pub async fn create(shop: &'a Shop) -> Self {
        shop.sql(&format!(
            "CREATE TABLE locked_stock AS SELECT '{SKU}' AS id, {CAPACITY} AS free;
             CREATE TABLE locked_hold (LIKE hold INCLUDING ALL)"
        ))
        .await;
        Self { shop }
    }

    /// Holds a second.
    pub async fn rate(&self) -> f64 {
        self.take_holds(TIMED_SECS).await
    }

    /// The same load, for a probe to look at.
    pub async fn run_briefly(&self) {
        self.take_holds(PROBED_SECS).await;
    }

    /// The probe's control: each client takes one hold, and keeps its transaction open while the
    /// customer pays. It does not lock the stock, or the clients would pay one after another.
    pub async fn stay_open_until_paid(&self) {
        let insert = self.insert_hold();
        let paying_secs = PAYING_TIME.as_secs();
        let script = format!(
            r"BEGIN;
              {insert};
              \sleep {paying_secs} s
              COMMIT;"
        );
        pgbench(self.shop, &script, "--transactions=1").await;
    }

    async fn take_holds(&self, seconds: u32) -> f64 {
        let schema = &self.shop.name;
        let insert = self.insert_hold();
        let script = format!(
            "BEGIN;
             UPDATE {schema}.locked_stock SET free = free - 1 WHERE id = '{SKU}' AND free > 0;
             {insert};
             COMMIT;"
        );
        pgbench(self.shop, &script, &format!("--time={seconds}")).await
    }

    fn insert_hold(&self) -> String {
        let schema = &self.shop.name;
        format!(
            "INSERT INTO {schema}.locked_hold (
                 id, token, holder, state, revision, items, total, created_at, expires_at
             )
             VALUES (uuidv7(), 'token', 'buyer', 'held', 1, '[]', {PRICE}, now(), now() + '15 min')"
        )
    }
}
