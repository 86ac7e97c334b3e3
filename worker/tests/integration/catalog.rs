use serde_json::json;

use crate::rig::{DATE, Shop};

#[tokio::test]
async fn seeding_twice_adds_nothing_and_labels_everything_as_fictional() {
    let shop = Shop::new().await;
    shop.admin(&["seed", "--days", "7"]).await.exits(0).says("900 fictional products");
    let events = shop.count("outbox").await;
    shop.admin(&["seed", "--days", "7"]).await.exits(0).says("0 fictional products and 0 SKUs");
    assert_eq!(
        (shop.count("outbox").await, shop.count("product WHERE description NOT LIKE '%fictional%'").await),
        (events, 0)
    );
    assert!(shop.count("sku WHERE cardinality(seats) = 60").await > 0);
}

#[tokio::test]
async fn import_adds_and_updates_by_id_and_reads_files_as_people_save_them() {
    let shop = Shop::new().await;
    let mut product = json!({"id": "bs-17", "category": "food", "name": "송정 돼지국밥", "region": "부산", "lat": 35.18, "lng": 129.2,
        "hours": {"mon": [], "tue": [["11:00", "15:00"]]}, "skus": [{"id": "s", "date": DATE, "price": 11_000, "start": "19:30", "seats": ["A-1"]}]});
    shop.import(&[product.clone()]).await.exits(0).says("Products: 1 added");
    let (events, line) = (
        shop.count("outbox").await,
        unicode_normalization::UnicodeNormalization::nfd(&*product.to_string()).collect::<String>(),
    );
    let saved = format!("\u{feff}\r\n{line}\r\n\r\n");
    for bytes in [saved.clone().into_bytes(), saved.encode_utf16().flat_map(u16::to_le_bytes).collect()] {
        shop.admin(&["import", &shop.file("saved.jsonl", bytes)])
            .await
            .exits(0)
            .says("0 added, 0 changed, 1 unchanged. SKUs: 0 added, 0 changed");
    }
    assert_eq!(shop.count("outbox").await, events);
    product["skus"][0]["price"] = 12_000.into();
    shop.admin(&["import", "--dry-run", &shop.file("dry.jsonl", product.to_string())])
        .await
        .exits(0)
        .says("SKUs: 0 added, 1 changed");
    assert_eq!(shop.value("SELECT price FROM sku").await, 11_000);
    shop.import(&[product]).await.exits(0);
    assert_eq!(shop.value("SELECT price FROM sku").await, 12_000);
}

#[tokio::test]
async fn a_file_with_a_bad_line_changes_nothing_and_names_the_cause() {
    let shop = Shop::new().await;
    let good = json!({"id": "a", "category": "food", "name": "n", "region": "부산"});
    for (field, value, named) in [
        ("category", json!("boat"), "line 2: category: unknown variant `boat`"),
        ("lat", json!("35,18"), "line 2: lat"),
        ("id", json!("a"), "also on line 1"),
        ("hours", json!({"mon": [["9", "25:00"]]}), "line 2: hours.mon[0][0]"),
        ("skus", json!([{"id": "s", "date": DATE, "price": -1, "capacity": 1}]), "skus[0].price: -1"),
        ("skus", json!([{"id": "s", "date": DATE, "price": 1}]), "give capacity or seats"),
    ] {
        let mut bad = good.clone();
        bad["id"] = "b".into();
        bad[field] = value;
        shop.import(&[good.clone(), bad]).await.exits(3).says(named);
    }
    shop.admin(&["import", &shop.file("cp949.jsonl", b"{\"id\": \"\xba\xce\xbb\xea\"}")])
        .await
        .exits(3)
        .says("not UTF-8");
    shop.admin(&["import", "missing.jsonl"]).await.exits(1).says("missing.jsonl");
    assert_eq!(shop.count("product").await, 0);
}

#[tokio::test]
async fn versions_survive_deletion_ignore_sales_and_truncate_is_refused() {
    let shop = Shop::new().await;
    let make = "INSERT INTO product (id, category, name, region) VALUES ('a', 'food', 'n', '부산')";
    shop.sql(&format!("{make}; DELETE FROM product; {make}; UPDATE product SET name = name")).await;
    shop.sql(&format!("INSERT INTO sku (id, product_id, date, price, capacity) VALUES ('s', 'a', '{DATE}', 1, 5); UPDATE sku SET sold = 1")).await;
    assert_eq!(
        shop.value("SELECT jsonb_agg(payload -> 'version' ORDER BY seq) FROM outbox").await,
        json!([1, 2, 3, 4])
    );
    assert!(shop.try_sql("TRUNCATE product CASCADE").await.unwrap_err().to_string().contains("use DELETE"));
}
