//! One odd row is refused or parked by name, and selling goes on.

use rig::{Json, Reply, Servers, until};

use super::{ROLES, assert_books_balance, rooms, seat, shop};

#[tokio::test]
async fn values_that_could_not_be_read_back_are_refused_at_the_door() {
    let shop = shop(&[]).await;
    let worker = shop.worker(ROLES).await;
    worker.api.hold("buyer", rooms(1), 900).await;
    shop.until_count("hold", 1).await;

    for (update, cause) in [
        (
            "sku SET seats = '{{A-1},{A-2}}' WHERE id = 'show'",
            "seats of SKU show",
        ),
        ("sku SET seats = '{A-1,NULL}' WHERE id = 'show'", "SKU show"),
        ("sku SET date = 'infinity'", "sku_date_check"),
        ("product SET lat = 'NaN', lng = 0", "product_lat_check"),
        ("hold SET expires_at = 'infinity'", "expires_at_is_a_date"),
    ] {
        let refusal = shop.try_sql(&format!("UPDATE {update}")).await.unwrap_err();
        assert!(refusal.to_string().contains(cause), "{refusal}");
    }
}

#[tokio::test]
async fn seats_that_are_numbered_from_zero_are_sold_like_any_others() {
    let shop = shop(&[]).await;
    shop.sql("UPDATE sku SET seats = '[0:1]={A-1,A-2}' WHERE id = 'show'")
        .await;
    let worker = shop.worker(ROLES).await;
    let hold = worker.api.hold("buyer", seat("A-1"), 900).await;
    assert_eq!(worker.api.pay(&hold, "p").await, "confirmed");
    assert_eq!(worker.api.stock("show").await["free"], 1);
}

#[tokio::test]
async fn a_hold_that_postgresql_will_not_store_is_parked_and_the_others_are_sold() {
    let shop = shop(&[]).await;
    shop.sql("ALTER TABLE hold ADD CONSTRAINT picky CHECK (holder <> 'odd')")
        .await;
    let worker = shop.worker(ROLES).await;
    let api = &worker.api;
    let odd = api.hold("odd", seat("A-1"), 900).await;
    let plain = api.hold("plain", seat("A-2"), 900).await;
    assert_eq!(api.pay(&plain, "p").await, "confirmed");

    let letter = shop.ask(&["letters"]).await["letters"][0].take();
    assert_eq!(letter["key"], odd["hold_id"]);
    assert!(letter["detail"].text().contains("picky"), "{letter}");
    let whole = shop.ask(&["letter", "holds", letter["id"].text()]).await;
    assert!(!whole.to_string().contains(odd["token"].text()));

    // Its seat stays taken, and its payment is not mistaken for a stray.
    assert_eq!(api.try_hold("rival", seat("A-1"), 900).await.status(), 409);
    assert_eq!(api.try_pay(&odd, "q").await.status(), 500);

    shop.sql("ALTER TABLE hold DROP CONSTRAINT picky").await;
    assert_eq!(api.pay(&odd, "q").await, "confirmed");
    assert_eq!(shop.count("hold_dead_letter").await, 0);
    assert_books_balance(&shop).await;
}

#[tokio::test]
async fn a_hold_whose_row_cannot_be_read_does_not_stop_a_recovery() {
    let servers = Servers::start("redis", "").await;
    let shop = shop(&[("redis_url", &servers.redis_url())]).await;
    let mut worker = shop.worker(ROLES).await;
    let odd = worker.api.hold("odd", seat("A-1"), 900).await;
    worker.api.hold("plain", seat("A-2"), 900).await;
    shop.until_count("hold", 2).await;

    shop.sql("UPDATE hold SET items = '7' WHERE holder = 'odd'")
        .await;
    shop.tell_redis("FLUSHALL").await;
    until("the other hold is back", async || {
        worker.api.stock("show").await["seats"][1]["state"] == "held"
    })
    .await;
    worker.logs(odd["hold_id"].text()).await;
}
