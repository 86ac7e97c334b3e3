//! The seeded catalog, and the versions that the database gives each product.

use rig::{DATE, Shop};
use serde_json::json;

#[tokio::test]
async fn seeding_twice_adds_nothing_and_labels_everything_as_fictional() {
    let shop = Shop::new().await;
    let seed = ["seed", "--days", "7"];
    let first = shop.admin(&seed).await;
    first.exits(0).says("Added 900 fictional products");
    let events = shop.count("outbox").await;

    let second = shop.admin(&seed).await.exits(0);
    second.says("Added 0 fictional products and 0 SKUs");
    assert_eq!(shop.count("outbox").await, events);

    let unlabelled = "product WHERE (description LIKE '%fictional%') IS NOT TRUE";
    assert_eq!(shop.count(unlabelled).await, 0);
    assert!(shop.count("sku WHERE cardinality(seats) = 60").await > 0);
}

#[tokio::test]
async fn versions_survive_deletion_ignore_sales_and_truncate_is_refused() {
    let shop = Shop::new().await;
    let add_product = "
        INSERT INTO product (id, category, name, region)
        VALUES ('a', 'food', 'n', '부산')";

    // Three versions, and then an update that changes nothing.
    shop.sql(&format!(
        "{add_product};
         DELETE FROM product;
         {add_product};
         UPDATE product SET name = name"
    ))
    .await;
    // A fourth for the new SKU, and none for its sale.
    shop.sql(&format!(
        "INSERT INTO sku (id, product_id, date, price, capacity)
         VALUES ('s', 'a', '{DATE}', 1, 5);
         UPDATE sku SET sold = 1"
    ))
    .await;
    let versions = "SELECT jsonb_agg(payload -> 'version' ORDER BY seq) FROM outbox";
    assert_eq!(shop.value(versions).await, json!([1, 2, 3, 4]));

    let refusal = shop.try_sql("TRUNCATE product CASCADE").await.unwrap_err();
    assert!(refusal.to_string().contains("use DELETE"), "{refusal}");
}

#[tokio::test]
async fn an_export_names_the_product_whose_hours_cannot_be_read_and_loses_nothing() {
    let shop = Shop::new().await;
    shop.sql(
        r#"INSERT INTO product (id, category, name, region, hours) VALUES
               ('deep', 'food', 'n', '부산', (repeat('{"a":', 200) || 1 || repeat('}', 200))::jsonb),
               ('plain', 'food', 'n', '부산', NULL)"#,
    )
    .await;

    let path = shop.file("catalog.jsonl", "");
    let export = shop.admin(&["export", &path]).await;
    export.exits(3).says("product \"deep\", column hours");
    let written = std::fs::read_to_string(path).unwrap();
    assert_eq!(written.lines().count(), 2);
    assert_eq!(written.matches(r#"\"a\""#).count(), 200);
}
