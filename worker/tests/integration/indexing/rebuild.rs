use std::{cell::Cell, collections::HashMap};

use serde_json::{Value, json};

use super::{ROLES, assert_index_equals_database, live_index, shop, until_phase};
use rig::needs;
use rig::{Servers, until};

#[tokio::test]
async fn through_rebuilds_and_a_rollback_no_search_fails_or_goes_back_in_time() {
    let shop = shop(80, &[]).await;
    let worker = shop.worker(ROLES).await;
    shop.caught_up().await;
    let going = Cell::new(true);
    let write = async {
        for round in (1..).take_while(|_| going.get()) {
            shop.sql(&format!(
                "UPDATE product SET name = '국밥 {round}' WHERE id = 'p{}'",
                round % 80 + 1
            ))
            .await;
            let churn = format!(
                "DELETE FROM product WHERE id = 'x{}'; INSERT INTO product (id, category, name, region) VALUES ('x{}', 'food', '밀면 {round}', '부산') ON CONFLICT DO NOTHING",
                round % 5,
                round % 3
            );
            shop.sql(&churn).await;
            tokio::time::sleep(std::time::Duration::from_millis(10)).await;
        }
    };
    let search = async {
        let mut newest = HashMap::new();
        while going.get() {
            let (status, reply) = worker.api.get("/v1/search?q=국밥&limit=100").await;
            assert_eq!(
                (status, reply["hits"].as_array().map(Vec::len)),
                (200, Some(80))
            );
            for hit in reply["hits"].as_array().unwrap() {
                let round: u32 = hit["name"].as_str().unwrap()["국밥 ".len()..]
                    .parse()
                    .unwrap();
                assert!(
                    newest.insert(hit["product_id"].to_string(), round) <= Some(round),
                    "{hit} went back in time"
                );
            }
        }
    };
    let operate = async {
        let first = live_index(&shop).await;
        let run = shop.ask(&["reindex", "--wait"]).await;
        assert_eq!(run["index"], live_index(&shop).await);
        shop.ask(&["rollback"]).await;
        assert_eq!(live_index(&shop).await, first);
        shop.ask(&["reindex", "--wait"]).await;
        going.set(false);
    };
    tokio::join!(write, search, operate);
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
    let driver = shop
        .worker_with("indexing", &[("FREEZE_AT", "rebuild:after-load")])
        .await;
    shop.caught_up().await;
    shop.ask(&["reindex"]).await;
    driver.frozen().await;
    shop.cli(&["reindex", "--yes"])
        .await
        .exits(3)
        .says("Full_Indexing_Lock is held by")
        .says(&driver.pid().to_string());
    assert!(
        shop.status().await["locks"]
            .to_string()
            .contains("Full_Indexing_Lock")
    );
    shop.sql("UPDATE product SET name = '밀면' WHERE id = 'p1'; DELETE FROM product WHERE id IN ('p2', 'p3')").await;
    shop.sql(
        "INSERT INTO product (id, category, name, region) VALUES ('p3', 'food', '냉면', '부산')",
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
    let driver = shop
        .worker_with("indexing", &[("FREEZE_AT", "rebuild:before-verify")])
        .await;
    shop.caught_up().await;
    let live = live_index(&shop).await;
    shop.ask(&["reindex"]).await;
    driver.frozen().await;
    let new = until_phase(&shop, "verify").await["index"].take();
    shop.engine(
        "DELETE",
        &format!("{}/_doc/p1", new.as_str().unwrap()),
        Value::Null,
    )
    .await;
    driver.signal("CONT");
    assert!(
        until_phase(&shop, "failed").await["error"]
            .as_str()
            .unwrap()
            .contains("29 documents of 30")
    );
    shop.cli(&["watch-rebuild"]).await.exits(1);

    shop.ask(&["pause", "rebuild"]).await;
    until("it is paused", async || {
        shop.status().await["workers"]
            .to_string()
            .contains("\"paused\"")
    })
    .await;
    shop.ask(&["reindex"]).await;
    shop.ask(&["cancel-rebuild"]).await;
    shop.until_count("search_index", 1).await;
    assert_eq!(
        shop.engine("GET", "{}*/_alias", Value::Null)
            .await
            .as_object()
            .unwrap()
            .keys()
            .collect::<Vec<_>>(),
        [&live]
    );
}

#[tokio::test]
#[cfg_attr(feature = "no-kafka", ignore = "needs real Kafka")]
async fn when_the_rebuilding_worker_is_killed_another_finishes() {
    needs::kafka();
    let shop = shop(50, &[("kafka.properties.session_timeout_ms", "6000")]).await;
    let _door = shop.worker("relay,search").await;
    shop.ask(&["reindex"]).await;
    for point in ["rebuild:after-export", "rebuild:after-alias"] {
        assert_eq!(
            shop.spawn("indexing", &[("CRASH_AT", point)])
                .exit_code()
                .await,
            None
        );
        shop.sql(&format!(
            "UPDATE product SET name = '{point}' WHERE id = 'p1'"
        ))
        .await;
    }
    let _heir = shop.worker("indexing").await;
    assert_eq!(
        until_phase(&shop, "done").await["index"],
        live_index(&shop).await
    );
    assert_index_equals_database(&shop).await;
}

#[tokio::test]
#[cfg_attr(feature = "no-kafka", ignore = "needs real Kafka")]
async fn a_missed_night_is_made_up_once_through_s3_and_what_it_leaves_is_removed_in_time() {
    needs::kafka();
    let endpoint = format!("http://{}", Servers::address_in("main", "s3"));
    let s3 = [
        ("bucket", "waypost"),
        ("endpoint", &endpoint),
        ("access_key_id", "waypost"),
        ("secret_access_key", "waypost-local"),
    ];
    let mut shop = shop(
        25,
        &[
            ("indexing.rebuild_cron", "0 2 * * *"),
            ("indexing.keep_previous_hours", "0"),
        ],
    )
    .await;
    s3.iter()
        .for_each(|(name, value)| shop.set(&format!("indexing.s3.{name}"), value));
    let workers = [shop.worker(ROLES).await, shop.worker("indexing").await];
    shop.caught_up().await;
    shop.until_count("schedule WHERE name = 'indexing.rebuild_cron'", 1)
        .await;
    shop.sql("UPDATE schedule SET last_due = now() - interval '3 days'")
        .await;
    let run = until_phase(&shop, "done").await;
    assert_eq!(
        (
            &run["requested_by"],
            &run["loaded"],
            run["phases"].as_array().unwrap().len()
        ),
        (&json!("schedule"), &json!(25), 6)
    );
    let part = format!(
        "http://{}/buckets/waypost/{}/rebuild-1/part-000000.csv",
        Servers::address_in("main", "s3_filer"),
        shop.name
    );
    let fetch = async || {
        workers[0]
            .api
            .client
            .get(&part)
            .send()
            .await
            .unwrap()
            .text()
            .await
            .unwrap()
    };
    assert!(fetch().await.starts_with("id,version,"));

    // The old index is due at once, but goes only after its snapshot is whole.
    shop.until_count("search_index", 1).await;
    let snapshot = shop.ask(&["rebuilds"]).await[0]["snapshot"].take();
    assert_eq!(shop.count("rebuild").await, 1);
    shop.sql(
        "UPDATE product SET name = '밀면' WHERE id = 'p1'; DELETE FROM product WHERE id = 'p2'",
    )
    .await;
    shop.caught_up().await;
    assert_eq!(
        shop.ask(&["restore", snapshot.as_str().unwrap(), "--wait"])
            .await["index"],
        live_index(&shop).await
    );
    assert_index_equals_database(&shop).await;

    shop.until_count("rebuild WHERE snapshot_state = 'taken'", 2)
        .await;
    shop.sql("UPDATE rebuild SET finished_at = now() - interval '30 days'")
        .await;
    shop.until_count("rebuild WHERE parts_deleted AND snapshot_state = 'gone'", 2)
        .await;
    assert!(!fetch().await.starts_with("id,version,"));
    assert_eq!(
        shop.engine("GET", &format!("_snapshot/{}/_all", shop.name), Value::Null)
            .await["snapshots"],
        json!([])
    );
    shop.sql("UPDATE rebuild SET finished_at = now() - interval '400 days' WHERE id = 1")
        .await;
    shop.until_count("rebuild", 1).await;
}

#[tokio::test]
#[cfg_attr(feature = "no-kafka", ignore = "needs real Kafka")]
async fn a_lock_can_be_taken_from_a_frozen_driver_and_index_commands_need_the_role() {
    needs::kafka();
    let shop = shop(5, &[]).await;
    let _door = shop.worker("relay").await;
    shop.cli(&["compare", "p1"])
        .await
        .exits(1)
        .says("no worker has the indexing role");
    let driver = shop
        .worker_with("indexing", &[("FREEZE_AT", "rebuild:before-verify")])
        .await;
    shop.caught_up().await;
    shop.ask(&["reindex"]).await;
    driver.frozen().await;
    let lock = format!("{}:lock:Full_Indexing_Lock", shop.name);
    assert!(
        redis::cmd("EXPIRE")
            .arg(lock)
            .arg(3600)
            .query_async::<bool>(&mut shop.redis().await)
            .await
            .unwrap()
    );
    shop.ask(&["unlock", "Full_Indexing_Lock"]).await;
    let _heir = shop.worker("indexing").await;
    let run = until_phase(&shop, "done").await;
    driver.signal("CONT");
    assert_eq!(run["index"], live_index(&shop).await);
    assert_index_equals_database(&shop).await;
}
