//! Keeping the index true to the catalog.

mod partial;
mod rebuild;

use serde_json::{Value, json};

use rig::{Shop, until};

const ROLES: &str = "http,relay,indexing,search";

/// Products `p1` to `pN`, all named 국밥, in parts of ten.
async fn shop(products: u32, settings: &[(&str, &str)]) -> Shop {
    let shop = Shop::with(&[&[("indexing.part_size", "10")], settings].concat()).await;
    shop.sql(&format!("INSERT INTO product (id, category, name, region) SELECT 'p' || n, 'food', '국밥 0', '부산' FROM generate_series(1, {products}) AS n")).await;
    shop
}

async fn live_index(shop: &Shop) -> String {
    shop.engine("GET", "{}/_alias", Value::Null)
        .await
        .as_object()
        .unwrap()
        .keys()
        .next()
        .unwrap()
        .clone()
}

/// Reads the engine directly, so that it does not rely on the worker's own audit.
async fn assert_index_equals_database(shop: &Shop) {
    shop.caught_up().await;
    let query = json!({"size": 5000, "query": {"term": {"deleted": false}}, "sort": ["id"]});
    let hits = shop.engine("POST", "{}/_search", query).await["hits"]["hits"].take();
    let indexed: Vec<_> = hits
        .as_array()
        .unwrap()
        .iter()
        .map(|hit| json!([hit["_id"], hit["_source"]["name"]]))
        .collect();
    assert_eq!(
        json!(indexed),
        shop.value("SELECT jsonb_agg(ARRAY[id, name] ORDER BY id) FROM product")
            .await
    );
}

async fn until_phase(shop: &Shop, phase: &str) -> Value {
    until(&format!("the rebuild is {phase}"), async || {
        shop.value("SELECT phase FROM rebuild ORDER BY id DESC LIMIT 1")
            .await
            == phase
    })
    .await;
    shop.ask(&["rebuilds"]).await[0].take()
}
