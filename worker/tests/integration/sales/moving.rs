//! Moving a showing that has buyers.

use rig::{DATE, Json};
use serde_json::json;

use super::{answer, buy, catalog, order, payloads, seats, theatre, units};
use crate::holds::{ROLES, assert_books_balance, events};

#[tokio::test]
async fn each_order_and_live_hold_is_told_of_a_move_once_and_keeps_its_seats() {
    let shop = theatre(&[]).await;
    let workers = [shop.worker(ROLES).await, shop.worker(ROLES).await];
    let api = &workers[0].api;
    let grades = json!([{"sku_id": "adult", "seats": ["A-1"]}, {"sku_id": "vip", "quantity": 1}]);
    buy(api, "bought", grades).await;
    buy(api, "unmoved", units("later", 1)).await;
    buy(api, "gone", seats("adult", &["A-6"])).await;
    api.post("/v1/orders/gone/cancel", json!({})).await;
    let live = api.hold("live", seats("child", &["A-2"]), 900).await;
    let lapsed = api.hold("lapsed", seats("child", &["A-3"]), 1).await;
    shop.until_count("hold WHERE state = 'expired'", 1).await;
    let created = &payloads(&shop, "HoldCreated").await[0]["items"][0];
    assert_eq!(
        json!([created["date"], created["start"]]),
        json!([DATE, "19:30"])
    );

    let [mut musical, _] = catalog();
    for grade in 0..3 {
        musical["skus"][grade]["date"] = "2099-12-24".into();
    }
    let import = shop.import(&[musical]).await.exits(0);
    assert!(!import.stdout.contains("WARNING"), "{import:?}");
    import.says("This moves 3 SKUs, such as adult, with 2 units sold");
    shop.until_count("sku_move", 0).await;

    let moved = |sku| {
        let from = json!({"date": DATE, "start": "19:30"});
        json!({"sku_id": sku, "from": from, "to": {"date": "2099-12-24", "start": "19:30"}})
    };
    let orders = payloads(&shop, "OrderMoved").await;
    assert_eq!(orders.len(), 1);
    assert_eq!(orders[0]["order_no"], "bought");
    assert_eq!(orders[0]["moves"], json!([moved("adult"), moved("vip")]));
    let holds = payloads(&shop, "HoldMoved").await;
    assert_eq!(holds.len(), 1);
    assert_eq!(holds[0]["moves"], json!([moved("child")]));
    assert_eq!(order(api, "bought").await["items"][0]["date"], "2099-12-24");
    assert_eq!(answer(api, seats("child", &["A-1"])).await, "taken");
    assert_eq!(answer(api, seats("adult", &["A-2"])).await, "taken");

    // One who pays late has not been told yet.
    assert_eq!(api.pay(&live, "live").await, "confirmed");
    assert_eq!(api.pay(&lapsed, "lapsed").await, "confirmed");
    shop.until_count("sku_move", 0).await;
    assert_eq!(
        events(&shop, &live).await,
        json!(["HoldCreated", "HoldMoved", "OrderConfirmed"])
    );
    assert_eq!(
        events(&shop, &lapsed).await.list()[2..],
        ["OrderConfirmed", "OrderMoved"]
    );
    let one_price = shop.file(
        "one.csv",
        "id,product_id,date,price,capacity\nadult,musical,2099-12-25,50000,6",
    );
    let parting = shop.admin(&["import", &one_price, "--dry-run"]).await;
    parting.says("WARNING: SKUs adult and child have sold from the same stock");
    shop.cli(&["activity"]).await.says("told 1 order of a move");
    let trace = shop.cli(&["trace", "bought"]).await;
    trace.says(&format!("adult from {DATE} 19:30 to 2099-12-24 19:30"));
    assert_books_balance(&shop).await;
}

#[tokio::test]
async fn two_showings_with_the_same_seat_sold_can_change_places_in_sql() {
    let shop = theatre(&[]).await;
    let worker = shop.worker(ROLES).await;
    buy(&worker.api, "early", seats("adult", &["A-1"])).await;
    buy(&worker.api, "late", seats("later", &["A-1"])).await;

    shop.sql(
        "UPDATE sku SET start = '22:00' WHERE id IN ('adult', 'child', 'vip');
         UPDATE sku SET start = '19:30' WHERE id = 'later'",
    )
    .await;
    shop.until_count("sku_move", 0).await;
    assert_eq!(payloads(&shop, "OrderMoved").await.len(), 2);
    assert_eq!(
        worker.api.stock("adult").await["shared_with"],
        json!(["child"])
    );
    assert_books_balance(&shop).await;
}
