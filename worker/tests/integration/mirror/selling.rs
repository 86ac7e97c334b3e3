//! What a change at the source does to sales and to search.

use rig::{Engine, Json, Reply, until};
use serde_json::{Value, json};

use super::Mirror;

fn units(sku: &str, quantity: u32) -> Value {
    json!([{"sku_id": sku, "quantity": quantity}])
}

#[tokio::test]
async fn what_vanishes_or_shrinks_goes_off_sale_and_what_was_sold_stays() {
    let mirror = Mirror::new(Engine::MySql, 3).await;
    let shop = &mirror.shop;
    let worker = mirror.start("http,holds,indexing").await;
    let api = &worker.api;
    let refusal = async |sku: &str, code: &str| {
        until(&format!("{sku} is refused as {code}"), async || {
            api.try_hold("late", units(sku, 1), 1).await.body()["code"] == code
        })
        .await;
    };
    for (order, sku) in [("first", "11"), ("second", "11"), ("third", "21")] {
        let hold = api.hold(order, units(sku, 3), 60).await;
        assert_eq!(api.pay(&hold, order).await, "confirmed");
    }
    let unpaid = api.hold("unpaid", units("21", 1), 600).await;

    mirror
        .change("UPDATE schedule SET seats = 4, price = 1500 WHERE id = 11")
        .await;
    shop.problem("SKU 11 has more sold than catalog source events")
        .await;
    refusal("11", "taken").await;
    shop.ask(&["cancel-order", "second"]).await;
    until("one is free", async || {
        let stock = api.stock("11").await;
        stock["capacity"] == 4 && stock["free"] == 1
    })
    .await;
    assert_eq!(api.hold("next", units("11", 1), 60).await["total"], 1500);
    assert_eq!(mirror.status().await["overbooked"], 0);

    mirror.change("DELETE FROM event WHERE id = 2").await;
    refusal("21", "sale_stopped").await;
    refusal("22", "unknown_sku").await;
    assert_eq!(api.pay(&unpaid, "unpaid").await, "sold_out");
    shop.cli(&["trace", "third"])
        .await
        .exits(0)
        .says("confirmed");
    shop.cli(&["trace", "2"])
        .await
        .says("no longer gives it")
        .says("withdrawn");

    mirror
        .change(
            "INSERT INTO event (id, venue, title) VALUES (2, 'big', 'back');
             INSERT INTO schedule VALUES (21, 2, '2099-08-14', 1000, 10)",
        )
        .await;
    until("it is back, with its three sold and one held", async || {
        api.try_hold("again", units("21", 6), 60).await.status() == 201
    })
    .await;
    refusal("21", "taken").await;
}

#[tokio::test]
async fn a_sold_seat_that_the_source_drops_is_kept_and_never_sold_again() {
    let mut mirror = Mirror::new(Engine::Postgres, 0).await;
    mirror.sql("CREATE TABLE hall (id int PRIMARY KEY, seats text[]); INSERT INTO hall VALUES (1, '{A,B,C}')").await;
    mirror.read(
        "hall",
        "SELECT id, 'show' AS category, 'x' AS name, '서울' AS region FROM hall",
        "SELECT 's' AS id, id AS product_id, '2099-08-14' AS date, 1 AS price, seats,
                coalesce(cardinality(seats), 9) AS capacity FROM hall",
    );
    let shop = &mirror.shop;
    let worker = mirror.start("http,holds,indexing").await;
    let hold = worker
        .api
        .hold("buyer", json!([{"sku_id": "s", "seats": ["A"]}]), 60)
        .await;
    assert_eq!(worker.api.pay(&hold, "order").await, "confirmed");

    mirror.sql("UPDATE hall SET seats = '{C,D}'").await;
    shop.until_count("sku WHERE seats = '{C,D,A}' AND overbooked = 1", 1)
        .await;
    mirror.compare(&[]).await.exits(0).says("repaired none");

    mirror.sql("UPDATE hall SET seats = NULL").await;
    assert!(
        mirror
            .parked(1)
            .await
            .contains("cannot switch between seats and a count")
    );
    shop.ask(&["cancel-order", "order"]).await;
    assert_eq!(shop.value("SELECT seats FROM sku").await, json!(["C", "D"]));
    shop.ask(&["retry", "--queue", "catalog:events"]).await;
    shop.until_count("sku WHERE seats IS NULL AND capacity = 9", 1)
        .await;
}

#[tokio::test]
async fn attributes_come_back_in_hits_and_files_and_hidden_takes_a_product_out() {
    let mirror = Mirror::new(Engine::MySql, 2).await;
    let shop = &mirror.shop;
    let worker = mirror.start("http,holds,relay,indexing,search").await;
    let mapping = async || shop.engine("GET", "{}/_mapping", Value::Null).await;
    shop.caught_up().await;
    let before = mapping().await;

    let attributes = json!({"포스터": {"sizes": [1, "=2"]}, "a.b": true});
    let own = json!({"id": "own", "category": "food", "name": "국밥", "region": "부산", "attributes": attributes});
    shop.import(&[own]).await.exits(0);
    mirror
        .sql("UPDATE event SET title = '캣츠' WHERE id = 1")
        .await;
    shop.caught_up().await;
    let hit = async |words| shop.ask(&["search", words]).await["hits"][0]["attributes"].take();
    assert_eq!(hit("캣츠").await, json!({"venue": "드림씨어터"}));
    assert_eq!(hit("국밥").await, attributes);
    assert_eq!(mapping().await, before);
    shop.cli(&["trace", "1"])
        .await
        .says("events gives it, with 3 good SKUs")
        .says("In step");

    worker.api.hold("early", units("11", 1), 60).await;
    mirror.sql("UPDATE event SET hidden = 1 WHERE id = 1").await;
    shop.caught_up().await;
    assert!(shop.found(&["캣츠"]).await.is_empty());
    until("it is off sale", async || {
        let reply = worker.api.try_hold("late", units("11", 1), 1).await;
        reply.body()["code"] == "sale_stopped"
    })
    .await;

    let everything =
        "SELECT jsonb_agg(jsonb_build_array(id, hidden, attributes) ORDER BY id) FROM product";
    for name in ["all.csv", "all.jsonl"] {
        let file = shop.file(name, "");
        shop.admin(&["export", &file]).await.exits(0);
        let other = rig::Shop::new().await;
        other.admin(&["import", &file]).await.exits(0);
        let copied = other.value(everything).await;
        assert_eq!(copied.list().len(), 3);
        assert_eq!(copied, shop.value(everything).await);
    }
}

#[tokio::test]
async fn a_source_gives_the_terms_of_a_sale_and_can_move_it_but_not_join_sold_seats() {
    let mut mirror = Mirror::new(Engine::MySql, 0).await;
    mirror
        .sql(
            "CREATE TABLE gig (id INT PRIMARY KEY, at DATETIME, opens DATETIME, second_hall TEXT);
             INSERT INTO gig VALUES (1, '2099-08-14 19:30', '2020-01-02 20:00', 'west')",
        )
        .await;
    mirror.read(
        "gig",
        "SELECT id, 'performance' AS category, 'gig' AS name, '부산' AS region, 4 AS holder_limit FROM gig",
        "SELECT hall AS id, id AS product_id, at AS date, 100 AS price, 'A-1,A-2' AS seats,
                opens AS sale_from, IF(hall = 'east', 'east', second_hall) AS section
         FROM gig, (SELECT 'east' AS hall UNION SELECT 'west') AS halls",
    );
    let worker = mirror.start("http,holds,indexing").await;
    let api = &worker.api;
    let showing = api.get("/v1/skus/east/showing").await.body();
    assert_eq!(showing["holder_limit"], 4);
    assert_eq!(showing["grades"][0]["sale_from"], "2020-01-02T11:00:00Z");
    for sku in ["east", "west"] {
        let hold = api
            .hold(sku, json!([{"sku_id": sku, "seats": ["A-1"]}]), 60)
            .await;
        assert_eq!(api.pay(&hold, sku).await, "confirmed");
    }

    mirror.sql("UPDATE gig SET at = '2099-08-21 19:30'").await;
    mirror
        .shop
        .until_count("outbox WHERE type = 'OrderMoved'", 2)
        .await;
    mirror.sql("UPDATE gig SET second_hall = 'east'").await;
    let letter = mirror.parked(1).await;
    assert!(
        letter.contains("each has sold") && letter.contains("A-1"),
        "{letter}"
    );
}
