//! A seat belongs to its showing, and so does the limit per holder.

use futures_util::future::join_all;
use rig::{DATE, Json, Reply, Shop, until};
use serde_json::{Value, json};

use super::{answer, answer_to, buy, catalog, performance, seats, theatre, units, until_answered};
use crate::holds::{ROLES, assert_books_balance};

#[tokio::test]
async fn a_seat_is_one_seat_under_any_of_its_prices() {
    let shop = Shop::new().await;
    let import = shop.import(&catalog()).await.exits(0);
    import.says("SKUs adult, child share 6 seats, such as A-1");
    let worker = shop.worker(ROLES).await;
    let api = &worker.api;

    let hold = api.hold("parent", seats("adult", &["A-1"]), 900).await;
    assert_eq!(answer(api, seats("child", &["A-1"])).await, "taken");
    assert_eq!(api.pay(&hold, "p").await, "confirmed");
    assert_eq!(answer(api, seats("child", &["A-1"])).await, "taken");
    assert_eq!(answer(api, seats("later", &["A-1"])).await, "held");
    let stock = api.stock("child").await;
    assert_eq!(stock["seats"][0]["state"], "sold");
    assert_eq!(stock["free"], 5);
    let trace = shop.cli(&["trace", "child", "A-1"]).await;
    trace.says("Sold: child A-1, order p");

    // One cart cannot have it twice either, and a family is seated together.
    let twice =
        json!([{"sku_id": "adult", "seats": ["A-2"]}, {"sku_id": "child", "seats": ["A-2"]}]);
    assert_eq!(answer(api, twice).await, "taken");
    let family = json!([{"sku_id": "adult", "quantity": 2}, {"sku_id": "child", "quantity": 1}]);
    let family = api.hold("family", family, 900).await;
    assert_eq!(family["items"][0]["seats"], json!(["A-2", "A-3"]));
    assert_eq!(family["items"][1]["seats"], json!(["A-4"]));

    shop.sql("UPDATE sku SET aisles = '{A-5}' WHERE id = 'adult'")
        .await;
    until_answered(api, units("child", 2), "not_together").await;

    // A price that is added during the sale draws on the same seats.
    shop.sql(
        "INSERT INTO sku (id, product_id, date, start, price, capacity, seats)
         SELECT 'senior', product_id, date, start, 1, 0, '{A-1,A-2,A-6}' FROM sku WHERE id = 'adult'",
    )
    .await;
    api.hold("senior", seats("senior", &["A-6"]), 900).await;
    assert_eq!(answer(api, seats("adult", &["A-6"])).await, "taken");
    assert_eq!(api.stock("senior").await["free"], 0);

    api.post("/v1/orders/p/cancel", json!({})).await;
    assert_eq!(answer(api, seats("child", &["A-1"])).await, "held");
    assert_books_balance(&shop).await;
}

#[tokio::test]
async fn sections_keep_seats_apart_and_make_counted_skus_share() {
    let shop = Shop::new().await;
    let skus = json!([
        {"id": "east", "section": "동관", "seats": ["A-1"]},
        {"id": "west", "section": "서관", "seats": ["A-1"]},
        {"id": "standing", "section": "floor", "capacity": 5},
        {"id": "student", "section": "floor", "capacity": 2},
        {"id": "balcony", "capacity": 5},
    ]);
    let import = shop.import(&[performance("gig", skus)]).await.exits(0);
    assert!(!import.stdout.contains("east"), "{import:?}");
    import.says("SKUs standing, student are in one section, so they share a capacity of 5");
    let worker = shop.worker(ROLES).await;
    let api = &worker.api;

    buy(api, "one", seats("east", &["A-1"])).await;
    buy(api, "other", seats("west", &["A-1"])).await;

    assert_eq!(answer(api, units("student", 3)).await, "taken");
    let both = json!([{"sku_id": "standing", "quantity": 4}, {"sku_id": "student", "quantity": 2}]);
    assert_eq!(answer(api, both).await, "taken");
    buy(api, "adults", units("standing", 4)).await;
    assert_eq!(api.stock("student").await["free"], 1);
    api.hold("student", units("student", 1), 900).await;
    assert_eq!(answer(api, units("standing", 1)).await, "taken");
    assert_eq!(api.stock("balcony").await["free"], 5);

    // Neither SQL nor a file can join what has been sold apart.
    let joined = shop
        .try_sql("UPDATE sku SET section = '동관' WHERE id = 'west'")
        .await;
    assert!(joined.unwrap_err().to_string().contains("uk_showing_seat"));
    let oversold = shop
        .try_sql("UPDATE sku SET sold = 2 WHERE id = 'student'")
        .await;
    assert!(oversold.unwrap_err().to_string().contains("section floor"));
    let west = json!([{"id": "west", "section": "동관", "seats": ["A-1"]}]);
    let refused = shop.import(&[performance("gig", west)]).await.exits(3);
    refused.says("\"A-1\" is sold under each of SKUs east, west");
    assert_books_balance(&shop).await;
}

/// The control: with Redis made to forget each hold, only PostgreSQL refuses.
#[tokio::test]
async fn with_the_gate_bypassed_shared_stock_is_still_sold_once() {
    let shop = Shop::new().await;
    let skus = json!([
        {"id": "a", "seats": ["A-1"]},
        {"id": "b", "seats": ["A-1"]},
        {"id": "c", "section": "floor", "capacity": 1},
        {"id": "d", "section": "floor", "capacity": 1},
    ]);
    shop.import(&[performance("gig", skus)]).await.exits(0);
    let workers = [shop.worker("http").await, shop.worker("http").await];
    let claims = ["seat:1:a:A-1", "claims:c", "claimed:c"].map(|name| shop.key(name));

    for pair in [
        [seats("a", &["A-1"]), seats("b", &["A-1"])],
        [units("c", 1), units("d", 1)],
    ] {
        let mut holds = Vec::new();
        for items in pair {
            holds.push(workers[0].api.hold("buyer", items, 900).await);
            shop.tell_redis(&format!("DEL {}", claims.join(" "))).await;
        }
        let payments = holds.iter().zip(&workers);
        let payments = payments.map(|(hold, worker)| worker.api.pay(hold, hold["hold_id"].text()));
        let mut outcomes = join_all(payments).await;
        outcomes.sort();
        assert_eq!(outcomes, ["confirmed", "sold_out"]);
    }
    assert_books_balance(&shop).await;
}

#[tokio::test]
async fn a_products_limit_counts_over_the_grades_of_one_showing() {
    let shop = theatre(&[]).await;
    let worker = shop.worker(ROLES).await;
    let api = &worker.api;
    buy(api, "fan", units("adult", 2)).await;
    api.hold("fan", units("vip", 1), 900).await;

    shop.sql("UPDATE product SET holder_limit = 4 WHERE id = 'musical'")
        .await;
    until("the limit applies", async || {
        answer_to(api, "fan", units("child", 2)).await == "holder_limit"
    })
    .await;
    let mixed = json!([{"sku_id": "child", "quantity": 1}, {"sku_id": "vip", "quantity": 1}]);
    assert_eq!(answer_to(api, "fan", mixed.clone()).await, "holder_limit");
    assert_eq!(answer(api, mixed.clone()).await, "held");
    assert_eq!(answer_to(api, "fan", units("later", 4)).await, "held");

    let one_less = json!({"items": units("adult", 1)});
    api.post("/v1/orders/fan/cancel", one_less).await;
    assert_eq!(answer_to(api, "fan", mixed).await, "held");

    let showing = api.get("/v1/skus/child/showing").await.body();
    assert_eq!(showing["holder_limit"], 4);
    let grade = |it: &Value| json!([it["sku_id"], it["grade"], it["price"], it["free"]]);
    let grades: Value = showing["grades"].list().iter().map(grade).collect();
    let expected = json!([
        ["vip", "VIP", 90_000, 1],
        ["adult", "R", 50_000, 5],
        ["child", "R", 30_000, 5]
    ]);
    assert_eq!(grades, expected);
    for query in [String::new(), format!("?date={DATE}")] {
        let day = api
            .get(&format!("/v1/products/musical/showings{query}"))
            .await
            .body();
        assert_eq!(day["showings"].list().len(), 2, "{day}");
        assert_eq!(day["showings"][0], showing);
    }
    shop.cli(&["showing", "vip"]).await.exits(0).says("₩90,000");
}

#[tokio::test]
async fn the_fields_of_a_sale_are_read_from_a_sheet_and_survive_an_export() {
    let shop = Shop::new().await;
    let sheet = format!(
        "id,category,name,region,sku_id,date,price,좌석,좌석등급,통로,티켓오픈,sale_until,holder_limit,product_holder_limit
         gig,공연,gig,부산,r,{DATE},500,A열 1번;A열 2번;A열 3번;A열 4번;A열 5번;A열 6번,R,A열 3번,2020.1.2 오후 8:00,{DATE},4,6"
    );
    shop.admin(&["import", &shop.file("sale.csv", sheet)])
        .await
        .exits(0);
    for name in ["again.csv", "again.jsonl"] {
        let file = shop.file(name, "");
        shop.admin(&["export", &file]).await.exits(0);
        let again = shop.admin(&["import", &file]).await.exits(0);
        assert_eq!(
            again.stdout.matches("0 changed, 1 unchanged").count(),
            2,
            "{again:?}"
        );
    }
    let limits = "SELECT ARRAY[sku.holder_limit, product.holder_limit] FROM sku, product";
    assert_eq!(shop.value(limits).await, json!([4, 6]));

    let worker = shop.worker(ROLES).await;
    let api = &worker.api;
    assert_eq!(api.stock("r").await["sale_from"], "2020-01-02T11:00:00Z");
    assert_eq!(answer(api, units("r", 4)).await, "not_together");
    shop.sql("UPDATE sku SET aisles = NULL").await;
    until_answered(api, units("r", 4), "held").await;
    let pair = api.hold("pair", units("r", 2), 900).await;
    assert_eq!(pair["items"][0]["seats"], json!(["A열 3번", "A열 4번"]));
}

#[tokio::test]
async fn a_price_that_has_only_some_of_the_seats_is_seated_first() {
    let shop = Shop::new().await;
    let skus = json!([
        {"id": "all", "seats": ["A-1", "A-2", "B-1", "B-2"]},
        {"id": "some", "seats": ["A-1", "A-2"]},
    ]);
    shop.import(&[performance("gig", skus)]).await.exits(0);
    let worker = shop.worker(ROLES).await;
    let cart = json!([{"sku_id": "all", "quantity": 2}, {"sku_id": "some", "quantity": 2}]);
    let hold = worker.api.hold("buyer", cart, 900).await;
    assert_eq!(hold["items"][0]["seats"], json!(["B-1", "B-2"]));
}
