//! The first copy, and the log that keeps it true.

use rig::{Engine, Json, until};
use serde_json::json;

use super::{Mirror, stop};

on_both!(
    every_kind_of_change_is_followed_with_no_comparison,
    a_first_copy_is_resumed_and_loses_no_change_made_meanwhile,
);

async fn every_kind_of_change_is_followed_with_no_comparison(engine: Engine) {
    let mirror = Mirror::new(engine, 600).await;
    let shop = &mirror.shop;
    let worker = mirror.start("indexing").await;
    mirror.until_agreed("the first copy").await;
    let stored = "SELECT ARRAY[region, date::text, start::text]
                  FROM product JOIN sku ON product_id = product.id WHERE sku.id = '71'";
    assert_eq!(
        shop.value(stored).await,
        json!(["부산", "2099-08-14", "19:30:00"])
    );

    for change in [
        "UPDATE event SET title = '오페라의 유령' WHERE id = 1",
        "UPDATE venue SET name = '새 이름' WHERE code = 'big'",
        "UPDATE schedule SET event_id = 3 WHERE id = 21",
        "UPDATE schedule SET id = 29, price = 2000 WHERE id = 22",
        "UPDATE event SET status = 'draft' WHERE id = 4",
        "UPDATE event SET status = 'open' WHERE id = 4",
        "DELETE FROM schedule WHERE id = 51",
        "DELETE FROM event WHERE id = 6",
        "INSERT INTO venue VALUES ('x'' OR ''1''=''1; :code ?', 'odd', '제주', '');
         INSERT INTO event (id, venue, title) VALUES (9007199254740993, 'x'' OR ''1''=''1; :code ?', 'new')",
        "UPDATE venue SET name = 'odder' WHERE name = 'odd'",
    ] {
        mirror.change(change).await;
    }

    let versions =
        "SELECT ARRAY[(SELECT sum(version) FROM product_version WHERE product_id <> '1'),
                                 (SELECT sum(version) FROM sku)]";
    let before = shop.value(versions).await;
    mirror
        .change(
            "UPDATE event SET views = views + 1 WHERE id < 50;
             UPDATE venue SET phone = '051' WHERE code = 'big';
             UPDATE event SET title = 'last' WHERE id = 1",
        )
        .await;
    until("all is read", async || {
        mirror.status().await["waiting"] == 0
    })
    .await;
    assert_eq!(shop.value(versions).await, before);

    stop(worker).await;
    mirror
        .sql("UPDATE schedule SET seats = 5 WHERE event_id = 7")
        .await;
    let _worker = shop.worker("indexing").await;
    mirror.until_agreed("a change with no worker").await;
    assert_eq!(mirror.status().await["last_comparison"]["number"], 1);

    mirror.change("TRUNCATE TABLE schedule").await;
    assert_eq!(shop.count("sku").await, 0);
}

async fn a_first_copy_is_resumed_and_loses_no_change_made_meanwhile(engine: Engine) {
    let mut mirror = Mirror::new(engine, 900).await;
    mirror.set("products_per_second", "40");
    let worker = mirror.shop.worker("indexing").await;
    let mut progress = json!(null);
    until("some are copied", async || {
        progress = mirror.status().await["comparison"].take();
        progress["checked"].as_i64() > Some(20)
    })
    .await;
    assert_eq!(progress["expected"], 900);
    assert!(progress["seconds_left"].integer() > 0);
    mirror
        .shop
        .cli(&["queues"])
        .await
        .says("first copy: ")
        .says(" left");

    let own = json!({"id": "own", "category": "food", "name": "국밥", "region": "부산"});
    mirror.shop.import(&[own]).await.exits(0);
    mirror
        .sql("UPDATE event SET title = 'meanwhile' WHERE id IN (1, 899); DELETE FROM event WHERE id IN (2, 898)")
        .await;
    drop(worker);
    assert!(mirror.shop.count("product").await < 800);

    // The killed worker's lease need not be waited out.
    mirror
        .shop
        .sql("UPDATE catalog_source SET lease_until = now()")
        .await;
    mirror.set("products_per_second", "0");
    let _worker = mirror.start("indexing").await;
    mirror.until_agreed("the first copy").await;
    let report = mirror.status().await["last_comparison"].take();
    assert_eq!(report["number"], 1);
    assert!(report["checked"].integer() <= 900, "{report}");
}

#[tokio::test]
async fn a_log_that_lacks_old_values_or_is_lost_is_made_up_for_by_a_comparison() {
    let mirror = Mirror::new(Engine::Postgres, 5).await;
    mirror
        .sql("ALTER TABLE schedule REPLICA IDENTITY DEFAULT")
        .await;
    let worker = mirror.start("indexing").await;
    mirror.change("DELETE FROM schedule WHERE id = 11").await;
    mirror
        .change("UPDATE schedule SET event_id = 3 WHERE id = 21")
        .await;

    stop(worker).await;
    let drop_slot = "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots
                     WHERE database = current_database()";
    until("the slot is free", async || {
        mirror
            .upstream
            .session()
            .await
            .try_sql(drop_slot)
            .await
            .is_ok()
    })
    .await;
    mirror
        .sql("UPDATE event SET title = 'unlogged' WHERE id = 5")
        .await;
    let _worker = mirror.shop.worker("indexing").await;
    mirror.until_agreed("the loss of the slot").await;
    let told = "audit WHERE action LIKE '%its log could not be read on%is gone%'";
    mirror.shop.until_count(told, 1).await;
    mirror
        .change("UPDATE event SET title = 'logged' WHERE id = 5")
        .await;
}

#[tokio::test]
async fn the_printed_sql_covers_partitions_and_a_tiny_table_is_no_scan_to_warn_of() {
    let mut mirror = Mirror::new(Engine::Postgres, 0).await;
    mirror
        .sql(
            "CREATE TABLE tour (serial int PRIMARY KEY, id int, venue text) PARTITION BY RANGE (serial);
             CREATE TABLE tour_rest PARTITION OF tour DEFAULT;
             CREATE INDEX ON tour (id);
             INSERT INTO tour SELECT n, n, 'big' FROM generate_series(1, 200) AS n;
             ANALYZE",
        )
        .await;
    let products = "SELECT id, 'activity' AS category, name, city AS region
                    FROM tour JOIN venue ON code = venue";
    mirror.read("tour", products, "");
    let shop = &mirror.shop;
    let setup = shop.admin(&["source-sql", "--source", "events"]).await;
    mirror.sql(&setup.exits(0).stdout).await;
    let doctor = shop.admin(&["doctor"]).await.exits(0);
    assert!(!doctor.stdout.contains("scans the whole"), "{doctor:?}");

    let _worker = mirror.start("indexing").await;
    mirror.sql("DELETE FROM tour WHERE serial = 7").await;
    shop.until_count("product", 199).await;
    assert_eq!(mirror.status().await["last_comparison"]["number"], 1);
}
