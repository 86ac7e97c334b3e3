//! After PostgreSQL is restored from a backup, the database wins.

use rig::{Json, Shop, until};
use serde_json::{Value, json};

use super::{ROLES, assert_index_equals_database, live_index, rename, shop};

async fn until_named(shop: &Shop, id: &str, name: &str) {
    until(&format!("{id} is indexed as {name}"), async || {
        let path = format!("{{}}/_doc/{id}");
        shop.engine("GET", &path, Value::Null).await["_source"]["name"] == name
    })
    .await;
}

#[tokio::test]
async fn a_change_that_reaches_a_version_which_the_index_has_replaces_the_lost_one() {
    let shop = shop(3, &[]).await;
    let _worker = shop.worker(ROLES).await;
    shop.caught_up().await;
    shop.ask(&["pause", "index-audit"]).await;
    let backup = shop.dump().await;

    // The index goes one version ahead for p1, and two for p2.
    shop.sql("UPDATE product SET name = 'lost' WHERE id <> 'p3'")
        .await;
    rename(&shop, "p2", "lost again").await;
    shop.caught_up().await;
    shop.restore(&backup).await;

    shop.sql("UPDATE product SET name = '밀면' WHERE id <> 'p3'")
        .await;
    assert_index_equals_database(&shop).await;
}

#[tokio::test]
async fn lost_changes_leave_the_index_unaided_even_across_a_rebuild() {
    let shop = shop(3, &[]).await;
    let _worker = shop.worker(ROLES).await;
    shop.caught_up().await;
    let backup = shop.dump().await;

    shop.ask(&["reindex", "--wait"]).await;
    shop.sql(
        "UPDATE product SET name = 'lost' WHERE id = 'p1';
         DELETE FROM product WHERE id = 'p2';
         INSERT INTO product (id, category, name, region) VALUES ('new', 'food', 'lost', '부산')",
    )
    .await;
    shop.caught_up().await;
    let searched = live_index(&shop).await;
    shop.restore(&backup).await;

    until_named(&shop, "p1", "국밥 0").await;
    assert_index_equals_database(&shop).await;
    let recorded = "SELECT name FROM search_index WHERE state = 'live'";
    assert_eq!(shop.value(recorded).await, searched);
    assert_eq!(shop.ask(&["reindex", "--wait"]).await["phase"], "done");
}

#[tokio::test]
async fn the_audit_finds_a_document_that_differs_at_the_same_version() {
    let shop = shop(3, &[]).await;
    let _worker = shop.worker(ROLES).await;
    shop.caught_up().await;

    let mut stored = shop.engine("GET", "{}/_doc/p1", Value::Null).await;
    stored["_source"]["name"] = json!("lost");
    let version = stored["_version"].integer();
    let path = format!("{{}}/_doc/p1?version={version}&version_type=external_gte&refresh");
    shop.engine("PUT", &path, stored["_source"].take()).await;

    assert_eq!(shop.ask(&["audit", "--repair"]).await["count"], 1);
    assert_index_equals_database(&shop).await;
}
