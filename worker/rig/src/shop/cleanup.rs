//! Removing a namespace from the servers.
//!
//! Each step is tried whatever became of the others, since a test's own servers may be gone.

use std::{path::Path, time::Duration};

use serde_json::{Map, Value};
use sqlx::{AssertSqlSafe, Connection, PgConnection};

use crate::{Shop, client, kafka};

/// A test that failed may have left the engine's address on a proxy of its own, which cannot answer
/// while the test's thread waits here.
const ENGINE_PATIENCE: Duration = Duration::from_secs(20);

impl Drop for Shop {
    fn drop(&mut self) {
        // The test's runtime cannot be blocked on from inside, so this takes a thread and another.
        let clean = || {
            let mut runtime = tokio::runtime::Builder::new_current_thread();
            runtime.enable_all().build().unwrap().block_on(remove(self));
        };
        std::thread::scope(|scope| {
            scope.spawn(clean);
        });
    }
}

async fn remove(shop: &Shop) {
    let Shop { name, env, .. } = shop;
    let parts = Path::new(&env["WAYPOST_STATE_DIR"]).join("parts");

    let indices = delete_indices(&env["WAYPOST_SEARCH_URL"], name);
    let _ = tokio::time::timeout(ENGINE_PATIENCE, indices).await;
    let _ = drop_schema(&env["WAYPOST_DATABASE_URL"], name).await;
    let _ = delete_keys(&env["WAYPOST_REDIS_URL"], name);
    let _ = std::fs::remove_dir_all(parts.join(name));
    kafka::delete_topics(&env["WAYPOST_KAFKA_BROKERS"], name).await;
}

/// One at a time, since an engine may refuse to delete by a pattern.
async fn delete_indices(url: &str, namespace: &str) -> reqwest::Result<()> {
    let listing = client().get(format!("{url}/{namespace}-products*/_alias"));
    let indices: Map<String, Value> = listing.send().await?.json().await?;

    // The members of an error's reply are not indices.
    for index in indices.keys().filter(|key| key.starts_with(namespace)) {
        let _ = client().delete(format!("{url}/{index}")).send().await;
    }
    Ok(())
}

async fn drop_schema(url: &str, namespace: &str) -> sqlx::Result<()> {
    let mut db = PgConnection::connect(url).await?;
    let sql = format!(
        "SET lock_timeout = '2s';
         DROP SCHEMA {namespace} CASCADE;
         DROP ROLE IF EXISTS {namespace}"
    );
    sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut db).await?;
    Ok(())
}

fn delete_keys(url: &str, namespace: &str) -> redis::RedisResult<()> {
    let unlink_matching = "
        for _, key in ipairs(redis.call('KEYS', ARGV[1])) do
          redis.call('UNLINK', key)
        end";
    redis::cmd("EVAL")
        .arg(unlink_matching)
        .arg(0)
        .arg(format!("{namespace}:*"))
        .exec(&mut redis::Client::open(url)?)
}
