use futures_util::future::join_all;
use serde_json::json;

use super::{ROLES, assert_books_balance, events, rooms, seat, shop};
use rig::until;

#[tokio::test]
async fn a_thousand_racers_for_one_seat_give_one_winner() {
    let shop = shop(&[]).await;
    let workers = [shop.worker(ROLES).await, shop.worker(ROLES).await];
    // Stays under the usual limit of 1,024 open files, with the connections that are being set up.
    let connections = tokio::sync::Semaphore::new(200);
    let race = async |racer: usize| {
        let _open = connections.acquire().await;
        workers[racer % 2]
            .api
            .try_hold(&format!("racer-{racer}"), seat("A-1"), 900)
            .await
            .0
    };
    let statuses = join_all((0..1000).map(race)).await;
    let count = |wanted| statuses.iter().filter(|status| **status == wanted).count();
    assert_eq!((count(201), count(409)), (1, 999));
}

#[tokio::test]
async fn a_hold_takes_all_its_items_or_none() {
    let shop = shop(&[]).await;
    let worker = shop.worker(ROLES).await;
    let (api, both) = (
        &worker.api,
        json!([{"sku_id": "room", "quantity": 2}, {"sku_id": "show", "seats": ["A-1", "A-2"]}]),
    );
    let rival = api.hold("rival", seat("A-2"), 900).await;
    let (status, problem) = api.try_hold("buyer", both.clone(), 900).await;
    assert_eq!(
        (status, &problem["code"], &problem["items"]),
        (
            409,
            &json!("taken"),
            &json!([{"sku_id": "show", "seats": ["A-2"]}])
        )
    );
    assert_eq!(api.stock("room").await["free"], 3);

    assert_eq!(api.act(&rival, "release", json!({})).await.0, 200);
    let (_, hold) = api
        .post("/v1/holds", json!({"holder": "buyer", "items": both}))
        .await;
    let time = |field: &str| {
        hold[field]
            .as_str()
            .unwrap()
            .parse::<waypost_shared::Instant>()
            .unwrap()
    };
    assert_eq!(
        (
            &hold["total"],
            (time("expires_at") - time("created_at")).num_seconds()
        ),
        (&json!(300_000), 900)
    );
    assert_eq!(
        api.try_hold("late", rooms(2), 900).await.1["items"][0]["free"],
        1
    );
    assert_eq!(
        api.stock("show").await["seats"][0],
        json!({"seat": "A-1", "state": "held", "held_until": hold["expires_at"]})
    );
    assert!(
        api.get(&format!("/v1/holds/{}", hold["hold_id"].as_str().unwrap()))
            .await
            .1
            .get("token")
            .is_none()
    );
}

#[tokio::test]
async fn a_request_sent_again_with_its_key_returns_the_same_hold() {
    let shop = shop(&[]).await;
    let worker = shop.worker(ROLES).await;
    let send = async |quantity| {
        let request = worker.api.posting(
            "/v1/holds",
            &json!({"holder": "buyer", "items": rooms(quantity)}),
        );
        worker
            .api
            .send(request.header("Idempotency-Key", "cart-7"))
            .await
    };
    let replies = join_all([3; 8].map(send)).await;
    assert!(
        replies
            .iter()
            .all(|reply| reply.0 == 201 && *reply == replies[0]),
        "{replies:?}"
    );
    assert_eq!(send(1).await.1["code"], "idempotency_key_reused");
}

#[tokio::test]
async fn extension_is_capped_and_needs_the_token() {
    let shop = shop(&[("holds.max_life_secs", "1000")]).await;
    let worker = shop.worker(ROLES).await;
    let (api, mut hold) = (&worker.api, worker.api.hold("buyer", seat("A-1"), 10).await);
    let (_, extended) = api.act(&hold, "extend", json!({"ttl_secs": 1000})).await;
    let time = |field: &str| {
        extended[field]
            .as_str()
            .unwrap()
            .parse::<waypost_shared::Instant>()
            .unwrap()
    };
    assert_eq!(
        (time("expires_at") - time("created_at")).num_milliseconds(),
        1_000_000
    );
    assert_eq!(
        api.act(&hold, "extend", json!({"ttl_secs": 5})).await.1["expires_at"],
        extended["expires_at"]
    );
    assert_eq!(
        api.act(&hold, "extend", json!({"ttl_secs": 1001})).await.1["field"],
        "ttl_secs"
    );
    until("both events are stored", async || {
        events(&shop, &hold).await == json!(["HoldCreated", "HoldExtended"])
    })
    .await;
    for token in ["wrong", ""] {
        hold["token"] = token.into();
        assert_eq!(
            [
                api.act(&hold, "extend", json!({})).await.0,
                api.act(&hold, "release", json!({})).await.0,
                api.try_pay(&hold, "p").await.0
            ],
            [403; 3]
        );
    }
}

#[tokio::test]
async fn the_limit_per_holder_counts_holds_and_earlier_purchases() {
    let shop = shop(&[("holds.limit_per_holder", "2")]).await;
    let worker = shop.worker(ROLES).await;
    let api = &worker.api;
    assert_eq!(
        api.pay(&api.hold("fan", seat("A-1"), 900).await, "first")
            .await,
        "confirmed"
    );
    api.hold("fan", seat("A-2"), 900).await;
    assert_eq!(
        api.try_hold("fan", seat("A-3"), 900).await.1["code"],
        "holder_limit"
    );
    api.hold("other", seat("A-3"), 900).await;
    api.post("/v1/orders/first/cancel", json!({})).await;
    api.hold("fan", seat("A-4"), 900).await;
    shop.sql("UPDATE sku SET holder_limit = 3 WHERE id = 'show'")
        .await;
    until("the SKU's own limit applies", async || {
        api.try_hold("fan", seat("A-5"), 900).await.0 == 201
    })
    .await;
}

#[tokio::test]
async fn rivals_asking_for_the_best_seats_each_get_neighbours() {
    let shop = shop(&[]).await;
    let worker = shop.worker(ROLES).await;
    let (api, pair) = (&worker.api, json!([{"sku_id": "show", "quantity": 2}]));
    assert_eq!(
        api.hold("first", pair.clone(), 900).await["items"][0]["seats"],
        json!(["A-3", "A-4"])
    );
    for hold in join_all(["b", "c", "d"].map(|holder| api.hold(holder, pair.clone(), 900))).await {
        let [left, right] = [0, 1].map(|index| {
            hold["items"][0]["seats"][index]
                .as_str()
                .unwrap()
                .as_bytes()
                .to_vec()
        });
        assert_eq!((left[0], left[2] + 1), (right[0], right[2]), "{hold}");
    }
    api.try_hold("e", seat("B-3"), 900).await;
    api.try_hold("e", seat("B-4"), 900).await;
    let free = api.stock("show").await["free"].as_u64().unwrap().max(3);
    assert_eq!(
        api.try_hold("f", json!([{"sku_id": "show", "quantity": free}]), 900)
            .await
            .0,
        409
    );
}

#[tokio::test]
async fn a_release_after_expiry_leaves_the_next_buyers_hold_alone() {
    let shop = shop(&[]).await;
    let worker = shop.worker(ROLES).await;
    let (api, first) = (&worker.api, worker.api.hold("first", seat("A-1"), 1).await);
    until("it expires", async || api.state(&first).await == "expired").await;
    let second = api.hold("second", seat("A-1"), 900).await;
    assert_eq!(
        api.act(&first, "release", json!({})).await.1["state"],
        "expired"
    );
    assert_eq!(
        api.act(&first, "extend", json!({})).await.1["code"],
        "hold_expired"
    );
    assert_eq!(api.try_hold("third", seat("A-1"), 900).await.0, 409);
    assert_eq!(api.pay(&second, "p").await, "confirmed");
}

#[tokio::test]
async fn stock_frees_on_time_with_no_sweeper_and_each_expiry_is_recorded_once_later() {
    let shop = shop(&[]).await;
    let door = shop.worker("http").await;
    let hold = door
        .api
        .hold(
            "buyer",
            json!([{"sku_id": "room", "quantity": 3}, {"sku_id": "show", "seats": ["A-1"]}]),
            1,
        )
        .await;
    until("the stock is free", async || {
        door.api.stock("room").await["free"] == 3 && door.api.stock("show").await["free"] == 12
    })
    .await;
    assert_eq!(shop.count("hold").await, 0);

    // The first dies after storing the journal and before trimming it.
    shop.spawn("holds", &[("CRASH_AT", "journal:after-commit")])
        .exit_code()
        .await;
    let _sweepers = [shop.worker("holds").await, shop.worker("holds").await];
    until("the journal is stored", async || {
        shop.count("hold WHERE state = 'expired'").await == 1
            && shop.status().await["queues"]["journal"] == 0
    })
    .await;
    assert_eq!(
        events(&shop, &hold).await,
        json!(["HoldCreated", "HoldExpired"])
    );
    assert_books_balance(&shop).await;
}

#[tokio::test]
async fn an_sql_edit_reaches_the_gate_but_not_a_price_already_held() {
    let shop = shop(&[]).await;
    let worker = shop.worker(ROLES).await;
    let (api, hold) = (&worker.api, worker.api.hold("buyer", rooms(3), 900).await);
    shop.sql("UPDATE sku SET price = 1000, capacity = 4 WHERE id = 'room'")
        .await;
    until("the gate has the edit", async || {
        api.stock("room").await["free"] == 1
    })
    .await;
    assert_eq!(api.hold("next", rooms(1), 900).await["total"], 1000);
    assert_eq!(
        (&hold["total"], &*api.pay(&hold, "p").await),
        (&json!(300_000), "confirmed")
    );
    for edit in [
        "UPDATE sku SET capacity = 2 WHERE id = 'room'",
        "DELETE FROM product WHERE id = 'hotel'",
    ] {
        assert!(shop.try_sql(edit).await.is_err(), "{edit}");
    }

    let doomed = api.hold("buyer", seat("A-1"), 900).await;
    shop.sql("DELETE FROM product WHERE id = 'musical'").await;
    until("the SKU is gone", async || {
        api.stock("show").await["code"] == "unknown_sku"
    })
    .await;
    assert_eq!(api.pay(&doomed, "q").await, "sold_out");
}
