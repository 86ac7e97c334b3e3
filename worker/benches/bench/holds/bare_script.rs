//! The Lua script under redis-benchmark, with no worker and one hold to each run.

use std::process::Command;

use redis::AsyncCommands;
use rig::{Servers, Shop};
use serde_json::{Value, json};

use super::{CLIENTS, LONG_LIFE_SECS, SKU, number_printed};

const SCRIPT: &str = concat!(
    include_str!("../../../src/holds/gate/lua/prelude.lua"),
    include_str!("../../../src/holds/gate/lua/claims.lua"),
    include_str!("../../../src/holds/gate/lua/rules.lua"),
    include_str!("../../../src/holds/gate/lua/take.lua")
);
const HOLDS: usize = 50_000;
/// `__rand_int__` is drawn from this many numbers, so that two holds hardly ever share an id.
const RANDOM_RANGE: u32 = 2_000_000_000;

/// Holds a second. The worker must have loaded the SKU's stock.
pub async fn rate(shop: &Shop) -> f64 {
    // Under a prefix of its own, so that the worker does not take these holds for real ones.
    let prefix = format!("{}:bare:", shop.name);
    let mut redis = shop.redis().await;
    for key in ["holds:epoch", &format!("stock:{SKU}")] {
        redis::cmd("COPY")
            .arg(format!("{}:{key}", shop.name))
            .arg(format!("{prefix}{key}"))
            .exec_async(&mut redis)
            .await
            .unwrap();
    }
    let epoch: String = redis.get(format!("{prefix}holds:epoch")).await.unwrap();
    let script = redis::Script::new(SCRIPT);
    let sha = script.load_async(&mut redis).await.unwrap();

    let address = Servers::address_in("main", "redis");
    let (_, port) = address.split_once(':').unwrap();
    let request = take_request().to_string();
    let mut benchmark = Command::new("redis-benchmark");
    benchmark
        .args(["-q", "-p", port])
        .args(["-c", &CLIENTS.to_string()])
        .args(["-n", &HOLDS.to_string()])
        .args(["-r", &RANDOM_RANGE.to_string()])
        .args(["EVALSHA", &sha, "0", &prefix, &epoch, &request]);
    let rate = number_printed(benchmark, "requests per second").await;

    // A refusal is quicker than a hold, and redis-benchmark counts it just the same.
    let journalled = redis.xlen(format!("{prefix}holds:journal")).await;
    assert_eq!(journalled, Ok(HOLDS), "the script refused some holds");
    rate
}

fn take_request() -> Value {
    let hold = json!({
        "id": "__rand_int__",
        "token": "t".repeat(32),
        "holder": "buyer-__rand_int__",
        "state": "held",
        "revision": 0,
        "items": [{"sku_id": SKU, "quantity": 1}],
    });
    json!({"takes": [{"hold": hold, "life_ms": LONG_LIFE_SECS * 1000}], "default_limit": 0})
}
