//! Rebuilding the whole index beside the live one, and switching to it.

use std::{cell::Cell, collections::HashMap, time::Duration};

use rig::{Api, Json, Servers, Shop, client, needs, redis_command, until};
use serde_json::{Value, json};

use super::{
    ROLES, all_indices, assert_index_equals_database, indexer_freezing_at, live_index, rename,
    shop, until_phase,
};

/// How many products are renamed and searched for while the index is rebuilt.
const PRODUCTS: u32 = 80;

/// Puts a rising number in the products' names, while some other products come and go.
async fn keep_writing(shop: &Shop, is_going: &Cell<bool>) {
    for round in (1..).take_while(|_| is_going.get()) {
        let renamed = format!("p{}", round % PRODUCTS + 1);
        rename(shop, &renamed, &format!("국밥 {round}")).await;

        let leaving = round % 5;
        let coming = round % 3;
        shop.sql(&format!(
            "DELETE FROM product WHERE id = 'x{leaving}';
             INSERT INTO product (id, category, name, region)
             VALUES ('x{coming}', 'food', '밀면 {round}', '부산')
             ON CONFLICT DO NOTHING"
        ))
        .await;
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

/// Asserts that each search finds every product, and none with a lower number than before.
async fn keep_searching(api: &Api, is_going: &Cell<bool>) {
    let mut newest = HashMap::new();
    while is_going.get() {
        let (status, reply) = api.get("/v1/search?q=국밥&limit=100").await;
        assert_eq!(status, 200, "{reply}");
        let hits = reply["hits"].list();
        assert_eq!(hits.len(), PRODUCTS as usize);

        for hit in hits {
            let number = hit["name"].text().strip_prefix("국밥 ").unwrap();
            let round: u32 = number.parse().unwrap();
            let before = newest.insert(hit["product_id"].to_string(), round);
            assert!(before <= Some(round), "{hit} went back in time");
        }
    }
}

#[tokio::test]
async fn through_rebuilds_and_a_rollback_no_search_fails_or_goes_back_in_time() {
    let shop = shop(PRODUCTS, &[]).await;
    let worker = shop.worker(ROLES).await;
    shop.caught_up().await;

    let is_going = Cell::new(true);
    let operate = async {
        let first = live_index(&shop).await;
        let run = shop.ask(&["reindex", "--wait"]).await;
        assert_eq!(run["index"], live_index(&shop).await);
        shop.ask(&["rollback"]).await;
        assert_eq!(live_index(&shop).await, first);
        shop.ask(&["reindex", "--wait"]).await;
        is_going.set(false);
    };
    tokio::join!(
        keep_writing(&shop, &is_going),
        keep_searching(&worker.api, &is_going),
        operate
    );

    // The previous index has been kept up to date too.
    assert_index_equals_database(&shop).await;
    shop.ask(&["rollback"]).await;
    assert_index_equals_database(&shop).await;
}

#[tokio::test]
#[cfg_attr(feature = "no-kafka", ignore = "needs real Kafka")]
async fn changes_made_after_the_export_are_in_the_new_index_and_a_second_rebuild_is_refused() {
    needs::kafka();
    let shop = shop(30, &[]).await;
    let _door = shop.worker("relay,search").await;
    let driver = indexer_freezing_at(&shop, "rebuild:after-load").await;
    shop.caught_up().await;
    shop.ask(&["reindex"]).await;
    driver.frozen().await;

    shop.cli(&["reindex", "--yes"])
        .await
        .exits(3)
        .says("Full_Indexing_Lock is held by")
        .says(&driver.pid().to_string());
    let locks = shop.status().await["locks"].to_string();
    assert!(locks.contains("Full_Indexing_Lock"), "{locks}");

    // One product changes, one goes, and one goes and comes back.
    shop.sql(
        "UPDATE product SET name = '밀면' WHERE id = 'p1';
         DELETE FROM product WHERE id IN ('p2', 'p3')",
    )
    .await;
    shop.sql(
        "INSERT INTO product (id, category, name, region)
         VALUES ('p3', 'food', '냉면', '부산')",
    )
    .await;
    driver.signal("CONT");
    until_phase(&shop, "done").await;
    assert_index_equals_database(&shop).await;
}

#[tokio::test]
#[cfg_attr(feature = "no-kafka", ignore = "needs real Kafka")]
async fn a_short_index_is_refused_and_a_cancelled_one_is_removed() {
    needs::kafka();
    let shop = shop(30, &[]).await;
    let _door = shop.worker("relay,search").await;
    let driver = indexer_freezing_at(&shop, "rebuild:before-verify").await;
    shop.caught_up().await;
    let live = live_index(&shop).await;

    // The new index loses a document just before it is counted.
    shop.ask(&["reindex"]).await;
    driver.frozen().await;
    let run = until_phase(&shop, "verify").await;
    let document = format!("{}/_doc/p1", run["index"].text());
    shop.engine("DELETE", &document, Value::Null).await;
    driver.signal("CONT");
    let run = until_phase(&shop, "failed").await;
    assert!(run["error"].text().contains("29 documents of 30"), "{run}");
    shop.cli(&["watch-rebuild"]).await.exits(1);

    // The pause keeps the next rebuild from finishing before it is cancelled.
    shop.ask(&["pause", "rebuild"]).await;
    until("it is paused", async || {
        let workers = shop.status().await["workers"].to_string();
        workers.contains("\"paused\"")
    })
    .await;
    shop.ask(&["reindex"]).await;
    shop.ask(&["cancel-rebuild"]).await;
    shop.until_count("search_index", 1).await;
    assert_eq!(all_indices(&shop).await, [live]);
}

#[tokio::test]
#[cfg_attr(feature = "no-kafka", ignore = "needs real Kafka")]
async fn when_the_rebuilding_worker_is_killed_another_finishes() {
    needs::kafka();
    let shop = shop(50, &[("kafka.properties.session_timeout_ms", "6000")]).await;
    let _door = shop.worker("relay,search").await;
    shop.ask(&["reindex"]).await;

    for point in ["rebuild:after-export", "rebuild:after-alias"] {
        let mut doomed = shop.spawn("indexing", &[("CRASH_AT", point)]);
        assert_eq!(doomed.exit_code().await, None);
        rename(&shop, "p1", point).await;
    }

    let _heir = shop.worker("indexing").await;
    let run = until_phase(&shop, "done").await;
    assert_eq!(run["index"], live_index(&shop).await);
    assert_index_equals_database(&shop).await;
}

/// Has the shop keep its parts in the stack's own object store.
fn keep_parts_in_s3(shop: &mut Shop) {
    let endpoint = format!("http://{}", Servers::address_in("main", "s3"));
    shop.set("indexing.s3.endpoint", &endpoint);
    shop.set("indexing.s3.bucket", "waypost");
    shop.set("indexing.s3.access_key_id", "waypost");
    shop.set("indexing.s3.secret_access_key", "waypost-local");
}

/// Whether the object store has the first part of the first rebuild.
async fn s3_has_first_part(shop: &Shop) -> bool {
    let filer = Servers::address_in("main", "s3_filer");
    let namespace = &shop.name;
    let url = format!("http://{filer}/buckets/waypost/{namespace}/rebuild-1/part-000000.csv");
    let response = client().get(url).send().await.unwrap();
    response.text().await.unwrap().starts_with("id,version,")
}

#[tokio::test]
#[cfg_attr(feature = "no-kafka", ignore = "needs real Kafka")]
async fn a_missed_night_is_made_up_once_through_s3_and_what_it_leaves_is_removed_in_time() {
    needs::kafka();
    let settings = [
        ("indexing.rebuild_cron", "0 2 * * *"),
        ("indexing.keep_previous_hours", "0"),
    ];
    let mut shop = shop(25, &settings).await;
    keep_parts_in_s3(&mut shop);
    let _workers = [shop.worker(ROLES).await, shop.worker("indexing").await];
    shop.caught_up().await;

    // Three nights are missed, and two workers could make them up.
    let scheduled = "schedule WHERE name = 'indexing.rebuild_cron'";
    shop.until_count(scheduled, 1).await;
    let miss_nights = "UPDATE schedule SET last_due = now() - interval '3 days'";
    shop.sql(miss_nights).await;
    let run = until_phase(&shop, "done").await;
    assert_eq!(run["requested_by"], "schedule");
    assert_eq!(run["loaded"], 25);
    assert_eq!(run["phases"].list().len(), 6);
    assert!(s3_has_first_part(&shop).await);

    // The old index is due at once, but goes only after its snapshot is whole.
    shop.until_count("search_index", 1).await;
    let snapshot = shop.ask(&["rebuilds"]).await[0]["snapshot"].take();
    assert_eq!(shop.count("rebuild").await, 1);

    // A restored index has the changes made since its snapshot.
    shop.sql(
        "UPDATE product SET name = '밀면' WHERE id = 'p1';
         DELETE FROM product WHERE id = 'p2'",
    )
    .await;
    shop.caught_up().await;
    let restore = shop.ask(&["restore", snapshot.text(), "--wait"]).await;
    assert_eq!(restore["index"], live_index(&shop).await);
    assert_index_equals_database(&shop).await;

    // After a month the parts and the snapshots are gone.
    let with_snapshots = "rebuild WHERE snapshot_state = 'taken'";
    shop.until_count(with_snapshots, 2).await;
    let a_month_passes = "UPDATE rebuild SET finished_at = now() - interval '30 days'";
    shop.sql(a_month_passes).await;
    let cleared = "rebuild WHERE parts_deleted AND snapshot_state = 'gone'";
    shop.until_count(cleared, 2).await;
    assert!(!s3_has_first_part(&shop).await);
    let listing = format!("_snapshot/{}/_all", shop.name);
    let repository = shop.engine("GET", &listing, Value::Null).await;
    assert_eq!(repository["snapshots"], json!([]));

    // After a year the record is gone too.
    let a_year_passes = "UPDATE rebuild SET finished_at = now() - interval '400 days' WHERE id = 1";
    shop.sql(a_year_passes).await;
    shop.until_count("rebuild", 1).await;
}

#[tokio::test]
#[cfg_attr(feature = "no-kafka", ignore = "needs real Kafka")]
async fn a_lock_can_be_taken_from_a_frozen_driver_and_index_commands_need_the_role() {
    needs::kafka();
    let shop = shop(5, &[]).await;
    let _door = shop.worker("relay").await;
    let comparison = shop.cli(&["compare", "p1"]).await;
    comparison.exits(1).says("no worker has the indexing role");

    let driver = indexer_freezing_at(&shop, "rebuild:before-verify").await;
    shop.caught_up().await;
    shop.ask(&["reindex"]).await;
    driver.frozen().await;

    // With an hour to live, the lock cannot be freed by anything but the command.
    let lock = shop.key("lock:Full_Indexing_Lock");
    let prolong = redis_command(&format!("EXPIRE {lock} 3600"));
    let was_held: bool = prolong.query_async(&mut shop.redis().await).await.unwrap();
    assert!(was_held);
    shop.ask(&["unlock", "Full_Indexing_Lock"]).await;

    let _heir = shop.worker("indexing").await;
    let run = until_phase(&shop, "done").await;
    driver.signal("CONT");
    assert_eq!(run["index"], live_index(&shop).await);
    assert_index_equals_database(&shop).await;
}
