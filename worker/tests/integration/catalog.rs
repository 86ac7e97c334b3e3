use serde_json::json;

use rig::{DATE, Shop};

#[tokio::test]
async fn seeding_twice_adds_nothing_and_labels_everything_as_fictional() {
    let shop = Shop::new().await;
    shop.admin(&["seed", "--days", "7"])
        .await
        .exits(0)
        .says("900 fictional products");
    let events = shop.count("outbox").await;
    shop.admin(&["seed", "--days", "7"])
        .await
        .exits(0)
        .says("0 fictional products and 0 SKUs");
    assert_eq!(
        (
            shop.count("outbox").await,
            shop.count("product WHERE description NOT LIKE '%fictional%'")
                .await
        ),
        (events, 0)
    );
    assert!(shop.count("sku WHERE cardinality(seats) = 60").await > 0);
}

#[tokio::test]
async fn versions_survive_deletion_ignore_sales_and_truncate_is_refused() {
    let shop = Shop::new().await;
    let make = "INSERT INTO product (id, category, name, region) VALUES ('a', 'food', 'n', '부산')";
    shop.sql(&format!(
        "{make}; DELETE FROM product; {make}; UPDATE product SET name = name"
    ))
    .await;
    shop.sql(&format!("INSERT INTO sku (id, product_id, date, price, capacity) VALUES ('s', 'a', '{DATE}', 1, 5); UPDATE sku SET sold = 1")).await;
    assert_eq!(
        shop.value("SELECT jsonb_agg(payload -> 'version' ORDER BY seq) FROM outbox")
            .await,
        json!([1, 2, 3, 4])
    );
    assert!(
        shop.try_sql("TRUNCATE product CASCADE")
            .await
            .unwrap_err()
            .to_string()
            .contains("use DELETE")
    );
}
