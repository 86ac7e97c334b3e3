//! Each database's types, and rows that cannot be stored.

use rig::Engine;
use serde_json::json;

use super::Mirror;

on_both!(a_bad_row_is_parked_by_name_until_it_is_mended);

async fn a_bad_row_is_parked_by_name_until_it_is_mended(engine: Engine) {
    let mirror = Mirror::new(engine, 4).await;
    let shop = &mirror.shop;
    mirror.sql("UPDATE event SET title = NULL WHERE id = 1; UPDATE schedule SET price = 0.5 WHERE id = 21").await;
    let _worker = mirror.start("indexing").await;
    assert_eq!(shop.count("sku").await, 8);

    mirror
        .sql("UPDATE schedule SET seats = -1, price = 5 WHERE id = 31")
        .await;
    let letters = mirror.parked(3).await;
    for detail in [
        "product 1, column name: ",
        r#"SKU 21 of product 2, column price: \"0.5\" is not a whole number"#,
        r#"SKU 31 of product 3, column capacity: \"-1\" is out of range"#,
        "catalog:events",
    ] {
        assert!(letters.contains(detail), "{detail}: {letters}");
    }
    assert_eq!(
        shop.value("SELECT price FROM sku WHERE id = '31'").await,
        1000
    );
    assert_eq!(shop.status().await["queues"]["dead_letters"], 3);
    shop.cli(&["trace", "1"])
        .await
        .says("Parked from source events")
        .says("never been stored");
    shop.cli(&["letter", "catalog:events", "31"])
        .await
        .says(r#""capacity": "-1""#);

    mirror
        .change(
            "UPDATE event SET title = 'mended' WHERE id = 1; DELETE FROM schedule WHERE id = 21;
             UPDATE schedule SET seats = 1 WHERE id = 31",
        )
        .await;
    mirror.parked(0).await;
}

#[tokio::test]
async fn mysqls_types_are_read_as_what_they_mean() {
    let mut mirror = Mirror::new(Engine::MySql, 0).await;
    mirror
        .sql(
            r#"SET sql_mode = '', time_zone = '+00:00';
             CREATE TABLE tour (
                 id bigint unsigned PRIMARY KEY, kind enum('숙박', '공연'),
                 name varchar(40) CHARSET euckr, address varchar(80) CHARSET euckr,
                 lat decimal(10, 7), lng double, tags json, hours text, age varchar(20), hidden bit(1),
                 flags bit(10), extra json, rating decimal(3, 2), opened datetime, closed datetime,
                 edited timestamp NULL, at_local datetime, at_utc timestamp NULL,
                 price decimal(10, 3), seats smallint unsigned
             );
             INSERT INTO tour VALUES (
                 18446744073709551615, '공연', '오페라의 유령', '부산광역시 남구 전포대로 133',
                 35.148, 129.065, '["뮤지컬"]', '화-일 10:00-18:00', '8세 이상', b'0',
                 b'1000000001', '{"floors": [1, 2]}', 4.50, '2019-04-01 10:00:00', '0000-00-00',
                 '2027-01-01 15:00:00', '2099-08-14 19:30:20', '2037-08-14 16:30:00', 12000, 40000
             );
             INSERT INTO tour (id, kind, name, address, hidden, at_local, at_utc, price, seats)
             VALUES (2, '숙박', '호텔', '서울 중구', b'1', '0000-00-00', '0000-00-00', 1, 1)"#,
        )
        .await;
    mirror.read(
        "tour",
        "SELECT id, kind AS category, name, address, lat, lng, tags, hours, age AS min_age, hidden,
                flags, extra, rating, opened, closed, edited FROM tour;",
        "SELECT CONCAT(id, '-', which) AS id, id AS product_id, at AS date, price, seats AS capacity
         FROM (SELECT id, price, seats, 'local' AS which, at_local AS at FROM tour
               UNION ALL SELECT id, price, seats, 'utc', at_utc FROM tour) AS both_times",
    );
    let shop = &mirror.shop;
    let _worker = mirror.start("indexing").await;

    let product =
        "SELECT jsonb_strip_nulls(to_jsonb(product)) - '{hours,source,withdrawn,duration_min,description}'::text[]
                - 'holder_limit' - 'sale_stopped'
                   FROM product WHERE NOT hidden AND hours -> 'tue' = '[[\"10:00\", \"18:00\"]]'";
    let expected = json!({
        "id": "18446744073709551615", "category": "performance", "name": "오페라의 유령",
        "region": "부산", "district": "남구", "lat": 35.148, "lng": 129.065, "tags": ["뮤지컬"],
        "min_age": 8, "hidden": false,
        "attributes": {
            "address": "부산광역시 남구 전포대로 133", "flags": 513, "extra": {"floors": [1, 2]},
            "rating": 4.5, "opened": "2019-04-01T10:00:00", "edited": "2027-01-02T00:00:00+09:00",
        },
    });
    assert_eq!(shop.value(product).await, expected);
    let skus =
        "SELECT array_agg(concat_ws(' ', date, start, price, capacity) ORDER BY id) FROM sku";
    let expected = [
        "2099-08-14 19:30:00 12000 40000",
        "2037-08-15 01:30:00 12000 40000",
    ];
    assert_eq!(shop.value(skus).await, json!(expected));
    assert_eq!(
        shop.count("product WHERE hidden AND category = 'lodging'")
            .await,
        1
    );
    assert!(mirror.parked(2).await.contains("is a zero date"));
    mirror.compare(&[]).await.exits(0).says("repaired none");

    mirror
        .sql("UPDATE tour SET name = '똠방각하' WHERE id > 2")
        .await;
    shop.until_count("product WHERE name LIKE '%방각하'", 1)
        .await;
}

#[tokio::test]
async fn postgresqls_types_are_read_and_a_row_that_breaks_the_query_stops_no_other() {
    let mut mirror = Mirror::new(Engine::Postgres, 0).await;
    mirror
        .sql(
            "CREATE TABLE tour (
                 id uuid PRIMARY KEY DEFAULT gen_random_uuid(), name text, tags text[], age text,
                 at timestamptz, extra jsonb, shown boolean
             );
             CREATE TABLE review (tour uuid, stars int);
             INSERT INTO tour (name, tags, age, at, extra, shown)
             SELECT 'tour ' || n, '{바다,\"a,b\"}', CASE n WHEN 7 THEN 'seven' ELSE '3' END,
                    '2099-08-14 16:30Z', '{\"mail\": \"a@b\"}', true
             FROM generate_series(1, 40) AS n;
             INSERT INTO review SELECT id, stars FROM tour, generate_series(4, 5) AS stars",
        )
        .await;
    mirror.read(
        "tour",
        "SELECT id, 'activity' AS category, name, '제주' AS region, tags, age::int AS min_age,
                NOT shown AS hidden, extra, avg(stars) AS stars, at
         FROM tour LEFT JOIN review ON tour = id WHERE extra @> '{}' GROUP BY id -- all of them",
        "SELECT id AS product_id, at AS date, 0 AS price, 5 AS capacity FROM tour",
    );
    let shop = &mirror.shop;
    let _worker = mirror.start("indexing").await;

    let stored = "SELECT DISTINCT jsonb_build_array(tags, attributes, date, start)
                  FROM product JOIN sku ON product_id = product.id WHERE NOT hidden";
    let attributes =
        json!({"extra": {"mail": "a@b"}, "stars": 4.5, "at": "2099-08-15T01:30:00+09:00"});
    let expected = json!([["바다", "a,b"], attributes, "2099-08-15", "01:30:00"]);
    assert_eq!(shop.value(stored).await, expected);
    assert_eq!(shop.count("product").await, 39);
    assert!(mirror.parked(1).await.contains("seven"));

    mirror
        .sql("UPDATE tour SET age = '7' WHERE age = 'seven'")
        .await;
    shop.until_count("product", 40).await;
    mirror.parked(0).await;
}

#[tokio::test]
async fn odd_ids_and_rows_that_the_catalog_refuses_are_parked_and_the_rest_go_on() {
    let mut mirror = Mirror::new(Engine::MySql, 0).await;
    mirror
        .sql(
            "CREATE TABLE item (id varchar(300), name text, parent varchar(20), KEY (id));
             INSERT INTO item VALUES
                 (NULL, 'a', NULL), ('', 'b', NULL), (REPEAT('x', 300), 'c', NULL), (' pad', 'd', NULL),
                 ('twice', 'e', NULL), ('twice', 'f', NULL), ('same', 'g', NULL), ('same', 'g', NULL),
                 ('Case', 'h', 'CASE'), ('checked', 'forbidden', NULL)",
        )
        .await;
    mirror.read(
        "item",
        "SELECT id, 'food' AS category, name, '부산' AS region FROM item",
        "SELECT 's' AS id, parent AS product_id, '2099-08-14' AS date, 1 AS price, 1 AS capacity FROM item",
    );
    let shop = &mirror.shop;
    shop.sql("ALTER TABLE product ADD CONSTRAINT house_rule CHECK (name <> 'forbidden')")
        .await;
    let _worker = mirror.start("indexing").await;

    let letters = mirror.parked(4).await;
    for detail in [
        "in 3 rows, it is NULL",
        "has spaces around it",
        "several different rows",
        "house_rule",
    ] {
        assert!(letters.contains(detail), "{detail}: {letters}");
    }
    let ids = "SELECT array_agg(id ORDER BY id) FROM product";
    assert_eq!(shop.value(ids).await, json!(["Case", "same"]));
    assert_eq!(shop.value("SELECT product_id FROM sku").await, "Case");

    mirror
        .sql("UPDATE item SET id = 'case' WHERE name = 'h'")
        .await;
    shop.until_count("product WHERE id = 'Case'", 0).await;
    assert_eq!(shop.value("SELECT product_id FROM sku").await, "case");
}
