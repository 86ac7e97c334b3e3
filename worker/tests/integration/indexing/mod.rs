//! Keeping the index true to the catalog.

mod chores;
mod partial;
mod rebuild;
mod restored;
mod standby;

use rig::{Json, Shop, Worker, until};
use serde_json::{Value, json};

const ROLES: &str = "http,relay,indexing,search";

/// Products `p1` to `pN`, all named 국밥, in parts of ten.
async fn shop(products: u32, settings: &[(&str, &str)]) -> Shop {
    let settings = [&[("indexing.part_size", "10")], settings].concat();
    let shop = Shop::with(&settings).await;
    shop.sql(&format!(
        "INSERT INTO product (id, category, name, region)
         SELECT 'p' || n, 'food', '국밥 0', '부산'
         FROM generate_series(1, {products}) AS n"
    ))
    .await;
    shop
}

/// A worker with the indexing role alone, which will freeze when it comes to that point.
async fn indexer_freezing_at(shop: &Shop, point: &str) -> Worker {
    shop.worker_with("indexing", &[("FREEZE_AT", point)]).await
}

async fn rename(shop: &Shop, id: &str, name: &str) {
    let update = format!("UPDATE product SET name = '{name}' WHERE id = '{id}'");
    shop.sql(&update).await;
}

/// The index that the alias points at.
async fn live_index(shop: &Shop) -> String {
    let indices = shop.engine("GET", "{}/_alias", Value::Null).await;
    indices.members().keys().next().unwrap().clone()
}

/// Every index of the namespace that the engine has.
async fn all_indices(shop: &Shop) -> Vec<String> {
    let indices = shop.engine("GET", "{}*/_alias", Value::Null).await;
    indices.members().keys().cloned().collect()
}

/// Reads the engine directly, so that it does not rely on the worker's own audit.
async fn assert_index_equals_database(shop: &Shop) {
    shop.caught_up().await;
    let query = json!({"size": 5000, "query": {"term": {"deleted": false}}, "sort": ["id"]});
    let reply = shop.engine("POST", "{}/_search", query).await;
    let id_and_name = |hit: &Value| json!([hit["_id"], hit["_source"]["name"]]);
    let indexed: Value = reply["hits"]["hits"]
        .list()
        .iter()
        .map(id_and_name)
        .collect();

    let stored = "SELECT jsonb_agg(ARRAY[id, name] ORDER BY id) FROM product";
    let stored = shop.value(stored).await;
    if indexed != stored {
        let versions = "SELECT jsonb_object_agg(product_id, version) FROM product_version";
        let versions = shop.value(versions).await;
        let ids = json!({"ids": Vec::from_iter(versions.members().keys())});
        let unrefreshed = shop.engine("POST", "{}/_mget?_source=name", ids).await;
        panic!("found {indexed}, not {stored} at {versions}; the engine has {unrefreshed}");
    }
}

/// Has an index refuse writes, or take them again.
async fn set_blocked(shop: &Shop, index: &str, is_blocked: bool) {
    let settings = json!({"index.blocks.write": is_blocked});
    shop.engine("PUT", &format!("{index}/_settings"), settings)
        .await;
}

/// Waits until the newest rebuild is in that phase, and returns it as the console has it.
async fn until_phase(shop: &Shop, phase: &str) -> Value {
    let newest = "SELECT phase FROM rebuild ORDER BY id DESC LIMIT 1";
    until(&format!("the rebuild is {phase}"), async || {
        shop.value(newest).await == phase
    })
    .await;
    shop.ask(&["rebuilds"]).await[0].take()
}
