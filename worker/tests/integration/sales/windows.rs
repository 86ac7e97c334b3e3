//! When a SKU is on sale, and what an operator can do about it.

use chrono::{Days, TimeDelta, Timelike, Utc};
use chrono_tz::Tz;
use redis::AsyncCommands;
use rig::{Json, Reply, Shop, until};
use serde_json::json;

use super::{answer, buy, performance, seats, theatre, units, until_answered};
use crate::holds::{ROLES, assert_books_balance};

#[tokio::test]
async fn stock_is_loaded_before_its_opening_and_sold_only_from_then_until_its_close() {
    let shop = theatre(&[]).await;
    let worker = shop.worker(ROLES).await;
    let api = &worker.api;
    let opens = (Utc::now() + TimeDelta::minutes(5))
        .with_nanosecond(0)
        .unwrap();
    shop.sql(&format!(
        "UPDATE sku SET sale_from = '{opens}' WHERE id = 'room'"
    ))
    .await;

    let mut redis = shop.redis().await;
    let stock = shop.key("stock:room");
    until("the stock is loaded unasked", async || {
        redis.hexists(&stock, "sold").await == Ok(true)
    })
    .await;
    let (status, early) = api.try_hold("early", units("room", 1), 900).await;
    assert_eq!((status, &early["code"]), (409, &json!("not_on_sale_yet")));
    assert_eq!(early["sale_from"], json!(opens));
    let shown = api.stock("room").await;
    assert_eq!(
        json!([shown["sale"], shown["free"], shown["left"]]),
        json!(["not_on_sale_yet", 0, 5])
    );

    shop.sql("UPDATE sku SET sale_from = now() + '1 s' WHERE id = 'room'")
        .await;
    until_answered(api, units("room", 1), "held").await;
    assert_eq!(
        shop.count("hold, sku WHERE created_at < sale_from").await,
        0
    );

    // After the close a live hold can pay, and one that has lapsed cannot.
    let live = api.hold("live", units("room", 1), 900).await;
    let lapsed = api.hold("lapsed", units("room", 1), 1).await;
    shop.until_count("hold WHERE state = 'expired'", 1).await;
    shop.sql("UPDATE sku SET sale_until = now() WHERE id = 'room'")
        .await;
    until_answered(api, units("room", 1), "sale_closed").await;
    assert_eq!(api.pay(&live, "live").await, "confirmed");
    assert_eq!(api.pay(&lapsed, "lapsed").await, "sold_out");
}

#[tokio::test]
async fn a_sale_ends_at_the_start_or_with_the_last_day() {
    // A zone where it is afternoon, whenever this runs.
    let is_afternoon = |zone: &&Tz| Utc::now().with_timezone(*zone).hour() == 15;
    let is_plain = |zone: &&Tz| zone.name().starts_with("Etc/GMT");
    let zone = chrono_tz::TZ_VARIANTS
        .iter()
        .filter(is_plain)
        .find(is_afternoon)
        .unwrap();
    let today = Utc::now().with_timezone(zone).date_naive();
    let yesterday = today - Days::new(1);

    let shop = Shop::with(&[("time_zone", zone.name())]).await;
    let skus = json!([
        {"id": "morning", "date": today, "start": "10:00", "capacity": 1},
        {"id": "evening", "date": today, "capacity": 1},
        {"id": "all-day", "date": today, "start": null, "capacity": 1},
        {"id": "past", "date": yesterday, "capacity": 1},
        {"id": "pass", "date": yesterday, "start": null, "valid_until": today, "capacity": 1},
        {"id": "season", "date": yesterday, "sale_until": today, "capacity": 1},
        {"id": "open-ticket", "date": yesterday, "start": null, "sale_until": today, "capacity": 1},
        {"id": "late-entry", "date": today, "start": "10:00", "sale_until": today, "capacity": 1},
    ]);
    shop.import(&[performance("show", skus)]).await.exits(0);
    let worker = shop.worker(ROLES).await;
    for (sku, expected) in [
        ("morning", "sale_closed"),
        ("evening", "held"),
        ("all-day", "held"),
        ("past", "date_passed"),
        ("pass", "held"),
        ("season", "date_passed"),
        ("open-ticket", "held"),
        ("late-entry", "held"),
    ] {
        assert_eq!(answer(&worker.api, units(sku, 1)).await, expected, "{sku}");
        let is_free = worker.api.stock(sku).await["free"] == 1;
        assert_eq!(is_free, expected == "held", "{sku}");
    }
}

#[tokio::test]
async fn a_stop_is_in_effect_when_it_is_answered_and_lets_live_holds_pay() {
    let shop = theatre(&[]).await;
    // With no task to carry the change over, only the command itself can.
    let worker = shop.worker("http").await;
    let api = &worker.api;
    let live = api.hold("live", units("vip", 1), 900).await;
    let answers = async || {
        [
            answer(api, units("vip", 1)).await,
            answer(api, units("later", 1)).await,
        ]
    };

    shop.cli(&["stop-sale", "adult"])
        .await
        .exits(0)
        .says("musical (");
    assert_eq!(answers().await, ["sale_stopped", "held"]);
    assert_eq!(api.pay(&live, "p").await, "confirmed");
    shop.sql(
        "INSERT INTO sku (id, product_id, date, start, price, capacity)
         SELECT 'added', product_id, date, start, 1, 1 FROM sku WHERE id = 'vip'",
    )
    .await;
    assert_eq!(answer(api, units("added", 1)).await, "sale_stopped");

    shop.ask(&["stop-sale", "musical"]).await;
    assert_eq!(answers().await, ["sale_stopped", "sale_stopped"]);
    shop.import(&super::catalog()).await.exits(0);
    shop.cli(&["resume-sale", "vip"])
        .await
        .exits(0)
        .says("stay stopped");
    assert_eq!(answers().await, ["held", "sale_stopped"]);
    shop.ask(&["resume-sale", "musical"]).await;
    assert_eq!(answers().await, ["held", "held"]);

    shop.cli(&["activity"])
        .await
        .says("stop sale id=adult")
        .says("resume sale");
    shop.cli(&["stop-sale", "nothing"])
        .await
        .exits(1)
        .says("no product or SKU");
    shop.sql("UPDATE sku SET id = 'hotel' WHERE id = 'room'")
        .await;
    shop.cli(&["stop-sale", "hotel"])
        .await
        .exits(2)
        .says("sku:hotel");
    shop.ask(&["stop-sale", "sku:hotel"]).await;
}

#[tokio::test]
async fn withheld_seats_are_off_sale_under_every_price_until_they_are_put_back() {
    let shop = theatre(&[]).await;
    let worker = shop.worker(ROLES).await;
    let api = &worker.api;
    buy(api, "buyer", seats("child", &["A-1"])).await;
    let live = api.hold("live", seats("adult", &["A-4"]), 900).await;

    shop.cli(&["withhold", "adult", "A-1", "A-2"])
        .await
        .exits(3)
        .says("A-1 is sold");
    shop.cli(&["withhold", "adult", "Z-9"])
        .await
        .says("no seat");
    let receipt = shop.ask(&["withhold", "adult", "A-3", "A-4"]).await;
    assert!(receipt["message"].text().contains("can still buy A-4"));
    assert_eq!(answer(api, seats("child", &["A-3"])).await, "taken");
    assert_eq!(answer(api, units("child", 3)).await, "not_together");

    // A seat that is cancelled goes back to being withheld.
    assert_eq!(api.pay(&live, "live").await, "confirmed");
    api.post("/v1/orders/live/cancel", json!({})).await.body();
    let stock = api.stock("child").await;
    assert_eq!(json!([stock["free"], stock["withheld"]]), json!([3, 2]));
    shop.cli(&["seats", "adult"]).await.says("X . w w . .");

    // A price that is added has them withheld too, even on another date.
    shop.sql(
        "INSERT INTO sku (id, product_id, date, start, price, capacity, seats)
             SELECT 'new', product_id, date, start, 1, 0, seats FROM sku WHERE id = 'adult';
         UPDATE sku SET date = date + 1 WHERE id = 'new'",
    )
    .await;
    assert_eq!(api.stock("new").await["withheld"], 2);

    shop.ask(&["put-back", "child", "A-3", "A-4"]).await;
    assert_eq!(answer(api, units("adult", 5)).await, "held");
    shop.cli(&["activity"])
        .await
        .says("withhold")
        .says("put back");
    assert_eq!(shop.ask(&["check-holds"]).await["count"], 0);
    assert_books_balance(&shop).await;
}

#[tokio::test]
async fn a_stop_waits_for_no_locked_row_and_keeps_no_payment_waiting() {
    let shop = theatre(&[]).await;
    let worker = shop.worker(ROLES).await;
    let api = &worker.api;
    let live = api.hold("live", units("adult", 1), 900).await;
    let mut import = shop.db.begin().await.unwrap();
    let edit = sqlx::query("SELECT FROM sku WHERE id = 'vip' FOR UPDATE");
    edit.execute(&mut *import).await.unwrap();

    let meanwhile = async {
        until_answered(api, units("adult", 1), "sale_stopped").await;
        assert_eq!(api.try_pay(&live, "p").await.status(), 200);
        import.rollback().await.unwrap();
    };
    tokio::join!(shop.ask(&["stop-sale", "musical"]), meanwhile);
    shop.ask(&["resume-sale", "musical"]).await;
    assert_eq!(answer(api, units("adult", 1)).await, "held");
}
