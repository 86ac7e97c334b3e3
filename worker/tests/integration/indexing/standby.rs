//! Whatever happens to an index that nobody searches, the live one stays fresh.

use std::sync::Arc;

use rig::{Json, Shop, Trouble, Worker, needs, until};
use serde_json::{Value, json};

use super::{
    ROLES, assert_index_equals_database, indexer_freezing_at, live_index, rename, set_blocked,
    shop, until_phase,
};

async fn until_found(shop: &Shop, name: &str, id: &str) {
    let is_found = async || shop.found(&[name]).await == [id];
    until(&format!("search finds {name}"), is_found).await;
}

/// Starts a rebuild, and blocks its index while its driver is frozen at the point.
async fn block_new_index_at(shop: &Shop, point: &str) -> (Worker, String) {
    let driver = indexer_freezing_at(shop, point).await;
    shop.caught_up().await;
    shop.ask(&["reindex"]).await;
    driver.frozen().await;
    let index = shop.value("SELECT index_name FROM rebuild").await;
    set_blocked(shop, index.text(), true).await;
    (driver, index.text().into())
}

#[tokio::test]
#[cfg_attr(feature = "no-kafka", ignore = "needs real Kafka")]
async fn a_new_index_that_is_blocked_in_its_catch_up_holds_no_change_back() {
    needs::kafka();
    let shop = shop(5, &[]).await;
    let _door = shop.worker("relay,search").await;
    let (driver, new) = block_new_index_at(&shop, "rebuild:after-load").await;
    shop.sql("INSERT INTO rebuild_queue (product_id) VALUES ('p1')")
        .await;
    driver.signal("CONT");
    until_phase(&shop, "catch_up").await;

    for (id, name) in [("p1", "밀면"), ("p2", "냉채")] {
        rename(&shop, id, name).await;
        until_found(&shop, name, id).await;
    }
    shop.problem(&format!("not taking writes to {new}")).await;

    set_blocked(&shop, &new, false).await;
    until_phase(&shop, "done").await;
    assert_eq!(live_index(&shop).await, new);
    assert_index_equals_database(&shop).await;
}

#[tokio::test]
#[cfg_attr(feature = "no-kafka", ignore = "needs real Kafka")]
async fn an_index_that_takes_no_writes_does_not_go_live() {
    needs::kafka();
    let shop = shop(5, &[]).await;
    let _door = shop.worker("relay,search").await;
    let (driver, new) = block_new_index_at(&shop, "rebuild:before-verify").await;
    let old = live_index(&shop).await;
    driver.signal("CONT");
    shop.problem(&format!("not taking writes to {new}")).await;
    assert_eq!(live_index(&shop).await, old);

    set_blocked(&shop, &new, false).await;
    until_phase(&shop, "done").await;

    // The same goes for a rollback.
    set_blocked(&shop, &old, true).await;
    let rollback = shop
        .cli(&["rollback", "--yes", "--reason", "testing"])
        .await;
    rollback.exits(1).says("not taking writes");
    assert_eq!(live_index(&shop).await, new);
}

#[tokio::test]
async fn a_write_that_the_previous_index_missed_is_made_up_and_rollback_works() {
    let shop = shop(5, &[]).await;
    let (proxy, url) = shop.proxy("WAYPOST_SEARCH_URL");
    let _worker = shop
        .worker_with(ROLES, &[("WAYPOST_SEARCH_URL", &url)])
        .await;
    shop.caught_up().await;
    let previous = live_index(&shop).await;
    shop.ask(&["reindex", "--wait"]).await;

    // The rollback itself must then make the missed change searchable.
    let never = json!({"index.refresh_interval": -1});
    shop.engine("PUT", &format!("{previous}/_settings"), never)
        .await;
    let start = format!("POST /{previous}");
    let writes_to_it = move |request: &[u8]| {
        let text = String::from_utf8_lossy(request);
        text.starts_with(&start) && text.contains("/_bulk")
    };
    proxy.cause(Trouble::OneResetAt(Arc::new(writes_to_it)));
    rename(&shop, "p1", "밀면").await;
    shop.caught_up().await;
    assert!(!proxy.is_troubled());

    shop.ask(&["rollback"]).await;
    assert_eq!(live_index(&shop).await, previous);
    assert_index_equals_database(&shop).await;
}

#[tokio::test]
async fn a_previous_index_that_is_deleted_is_given_up() {
    let shop = shop(5, &[]).await;
    let _worker = shop.worker(ROLES).await;
    shop.caught_up().await;
    let previous = live_index(&shop).await;
    shop.ask(&["reindex", "--wait"]).await;

    // The engine refuses while it takes the index's snapshot.
    until("it is deleted", async || {
        shop.engine("DELETE", &previous, Value::Null).await["acknowledged"] == true
    })
    .await;
    rename(&shop, "p1", "밀면").await;
    until_found(&shop, "밀면", "p1").await;
    shop.until_count("search_index WHERE state = 'previous'", 0)
        .await;
}
