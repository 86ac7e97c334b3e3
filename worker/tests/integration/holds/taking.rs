//! Taking, extending and losing a hold.

use chrono::TimeDelta;
use futures_util::future::join_all;
use rig::{Json, Reply, Shop, until};
use serde_json::{Value, json};
use waypost_shared::Instant;

use super::{ROLES, assert_books_balance, events, rooms, seat, seat_and_rooms, shop};

/// From a hold's creation to its expiry.
fn lifetime(hold: &Value) -> TimeDelta {
    let created: Instant = hold["created_at"].text().parse().unwrap();
    let expires: Instant = hold["expires_at"].text().parse().unwrap();
    expires - created
}

/// The items of a request that leaves the choice of seats to the worker.
fn best_seats(quantity: u32) -> Value {
    json!([{"sku_id": "show", "quantity": quantity}])
}

#[tokio::test]
async fn a_thousand_racers_for_one_seat_give_one_winner() {
    let shop = shop(&[]).await;
    let workers = [shop.worker(ROLES).await, shop.worker(ROLES).await];
    // Stays under the usual limit of 1,024 open files, with the connections being set up.
    let connections = tokio::sync::Semaphore::new(200);

    let race = async |racer: usize| {
        let _open = connections.acquire().await;
        let api = &workers[racer % 2].api;
        let holder = format!("racer-{racer}");
        api.try_hold(&holder, seat("A-1"), 900).await
    };
    let replies = join_all((0..1000).map(race)).await;

    for (status, body) in &replies {
        assert!(matches!(status, 201 | 409), "a racer got {status}: {body}");
    }
    let count = |status| {
        replies
            .iter()
            .filter(|reply| reply.status() == status)
            .count()
    };
    assert_eq!(count(201), 1);
    assert_eq!(count(409), 999);
}

#[tokio::test]
async fn a_hold_takes_all_its_items_or_none() {
    let shop = shop(&[]).await;
    let worker = shop.worker(ROLES).await;
    let api = &worker.api;
    let cart = json!([
        {"sku_id": "room", "quantity": 2},
        {"sku_id": "show", "seats": ["A-1", "A-2"]},
    ]);

    // One seat is taken, so no room is.
    let rival = api.hold("rival", seat("A-2"), 900).await;
    let (status, problem) = api.try_hold("buyer", cart.clone(), 900).await;
    assert_eq!(status, 409);
    assert_eq!(problem["code"], "taken");
    assert_eq!(problem["items"], seat("A-2"));
    assert_eq!(api.stock("room").await["free"], 3);

    // Once it is free, the whole cart is held, for the default time.
    assert_eq!(api.act(&rival, "release", json!({})).await.status(), 200);
    let request = json!({"holder": "buyer", "items": cart});
    let hold = api.post("/v1/holds", request).await.body();
    assert_eq!(hold["total"], 300_000);
    assert_eq!(lifetime(&hold).num_seconds(), 900);

    // Others see what is left and until when, but never the token.
    let problem = api.try_hold("late", rooms(2), 900).await.body();
    assert_eq!(problem["items"][0]["free"], 1);
    let first_seat = json!({"seat": "A-1", "state": "held", "held_until": hold["expires_at"]});
    assert_eq!(api.stock("show").await["seats"][0], first_seat);
    let (status, shown) = api.look_up(&hold).await;
    assert_eq!(status, 200);
    assert_eq!(shown.get("token"), None);
}

#[tokio::test]
async fn a_request_sent_again_with_its_key_returns_the_same_hold() {
    let shop = shop(&[]).await;
    let worker = shop.worker(ROLES).await;
    let api = &worker.api;
    let ask_for_rooms = async |quantity| {
        let body = json!({"holder": "buyer", "items": rooms(quantity)});
        let request = api.posting("/v1/holds", &body);
        api.send(request.header("Idempotency-Key", "cart-7")).await
    };

    let replies = join_all((0..8).map(|_| ask_for_rooms(3))).await;
    for reply in &replies {
        assert_eq!(reply.status(), 201);
        assert_eq!(*reply, replies[0]);
    }

    let changed = ask_for_rooms(1).await.body();
    assert_eq!(changed["code"], "idempotency_key_reused");
}

#[tokio::test]
async fn extension_is_capped_and_needs_the_token() {
    let shop = shop(&[("holds.max_life_secs", "1000")]).await;
    let worker = shop.worker(ROLES).await;
    let api = &worker.api;
    let hold = api.hold("buyer", seat("A-1"), 10).await;
    let extend = async |secs: u32| {
        let request = json!({"ttl_secs": secs});
        api.act(&hold, "extend", request).await.body()
    };

    // The cap counts from the hold's creation, and an extension never shortens it.
    let extended = extend(1000).await;
    assert_eq!(lifetime(&extended).num_milliseconds(), 1_000_000);
    assert_eq!(extend(5).await["expires_at"], extended["expires_at"]);
    assert_eq!(extend(1001).await["field"], "ttl_secs");
    until("both events are stored", async || {
        events(&shop, &hold).await == json!(["HoldCreated", "HoldExtended"])
    })
    .await;

    for token in ["wrong", ""] {
        let mut forged = hold.clone();
        forged["token"] = token.into();
        assert_eq!(api.act(&forged, "extend", json!({})).await.status(), 403);
        assert_eq!(api.act(&forged, "release", json!({})).await.status(), 403);
        assert_eq!(api.try_pay(&forged, "p").await.status(), 403);
    }
}

#[tokio::test]
async fn the_limit_per_holder_counts_holds_and_earlier_purchases() {
    let shop = shop(&[("holds.limit_per_holder", "2")]).await;
    let worker = shop.worker(ROLES).await;
    let api = &worker.api;

    // One seat bought and one held reach the limit, for that holder alone.
    let bought = api.hold("fan", seat("A-1"), 900).await;
    assert_eq!(api.pay(&bought, "first").await, "confirmed");
    api.hold("fan", seat("A-2"), 900).await;
    let problem = api.try_hold("fan", seat("A-3"), 900).await.body();
    assert_eq!(problem["code"], "holder_limit");
    api.hold("other", seat("A-3"), 900).await;

    // A cancelled order no longer counts.
    api.post("/v1/orders/first/cancel", json!({})).await;
    api.hold("fan", seat("A-4"), 900).await;

    let raise = "UPDATE sku SET holder_limit = 3 WHERE id = 'show'";
    shop.sql(raise).await;
    until("the SKU's own limit applies", async || {
        api.try_hold("fan", seat("A-5"), 900).await.status() == 201
    })
    .await;
}

#[tokio::test]
async fn rivals_asking_for_the_best_seats_each_get_neighbours() {
    let shop = shop(&[]).await;
    let worker = shop.worker(ROLES).await;
    let api = &worker.api;

    let first = api.hold("first", best_seats(2), 900).await;
    assert_eq!(first["items"][0]["seats"], json!(["A-3", "A-4"]));

    let rivals = ["b", "c", "d"].map(|holder| api.hold(holder, best_seats(2), 900));
    for hold in join_all(rivals).await {
        let seats = &hold["items"][0]["seats"];
        let (row, number) = seats[0].text().split_once('-').unwrap();
        let neighbour = format!("{row}-{}", number.parse::<u32>().unwrap() + 1);
        assert_eq!(seats[1], neighbour, "{hold}");
    }
}

#[tokio::test]
async fn the_best_seats_are_refused_when_enough_are_free_but_not_side_by_side() {
    let shop = shop(&[]).await;
    let worker = shop.worker(ROLES).await;
    let api = &worker.api;
    let middle = json!([{"sku_id": "show", "seats": ["A-3", "A-4", "B-3", "B-4"]}]);
    api.hold("early", middle, 900).await;
    assert_eq!(api.stock("show").await["free"], 8);

    assert_eq!(
        api.try_hold("three", best_seats(3), 900).await.status(),
        409
    );
    api.hold("two", best_seats(2), 900).await;
}

#[tokio::test]
async fn a_release_after_expiry_leaves_the_next_buyers_hold_alone() {
    let shop = shop(&[]).await;
    let worker = shop.worker(ROLES).await;
    let api = &worker.api;
    let first = api.hold("first", seat("A-1"), 1).await;
    until("it expires", async || api.state(&first).await == "expired").await;
    let second = api.hold("second", seat("A-1"), 900).await;

    let release = api.act(&first, "release", json!({})).await.body();
    assert_eq!(release["state"], "expired");
    let extension = api.act(&first, "extend", json!({})).await.body();
    assert_eq!(extension["code"], "hold_expired");

    assert_eq!(api.try_hold("third", seat("A-1"), 900).await.status(), 409);
    assert_eq!(api.pay(&second, "p").await, "confirmed");
}

#[tokio::test]
async fn stock_frees_on_time_with_no_sweeper_and_each_expiry_is_recorded_once_later() {
    let shop = shop(&[]).await;
    let door = shop.worker("http").await;
    let api = &door.api;
    let hold = api.hold("buyer", seat_and_rooms("A-1", 3), 1).await;
    until("the stock is free", async || {
        api.stock("room").await["free"] == 3 && api.stock("show").await["free"] == 12
    })
    .await;
    assert_eq!(shop.count("hold").await, 0);

    // This one dies after storing the journal and before trimming it, so the next read it again.
    let mut doomed = shop.spawn("holds", &[("CRASH_AT", "journal:after-commit")]);
    assert_eq!(doomed.exit_code().await, None);
    let _sweepers = [shop.worker("holds").await, shop.worker("holds").await];
    until("the journal is stored", async || {
        let is_stored = shop.count("hold WHERE state = 'expired'").await == 1;
        is_stored && shop.status().await["queues"]["journal"] == 0
    })
    .await;

    let expected = json!(["HoldCreated", "HoldExpired"]);
    assert_eq!(events(&shop, &hold).await, expected);
    assert_books_balance(&shop).await;
}

/// Asserts that a constraint refuses the statement, and not a mistake in it.
async fn assert_violates_a_constraint(shop: &Shop, sql: &str) {
    let error = shop.try_sql(sql).await.unwrap_err();
    let state = error.as_database_error().unwrap().code().unwrap();
    // SQL's class 23 is "integrity constraint violation".
    assert!(state.starts_with("23"), "{sql}: {error}");
}

#[tokio::test]
async fn an_sql_edit_reaches_the_gate_but_not_a_price_already_held() {
    let shop = shop(&[]).await;
    let worker = shop.worker(ROLES).await;
    let api = &worker.api;
    let hold = api.hold("buyer", rooms(3), 900).await;

    let edit = "UPDATE sku SET price = 1000, capacity = 4 WHERE id = 'room'";
    shop.sql(edit).await;
    until("the gate has the edit", async || {
        api.stock("room").await["free"] == 1
    })
    .await;
    assert_eq!(api.hold("next", rooms(1), 900).await["total"], 1000);
    assert_eq!(hold["total"], 300_000);
    assert_eq!(api.pay(&hold, "p").await, "confirmed");

    // What is sold cannot be edited away.
    assert_violates_a_constraint(&shop, "UPDATE sku SET capacity = 2 WHERE id = 'room'").await;
    assert_violates_a_constraint(&shop, "DELETE FROM product WHERE id = 'hotel'").await;

    // What is only held can, and its buyer is refunded.
    let doomed = api.hold("buyer", seat("A-1"), 900).await;
    shop.sql("DELETE FROM product WHERE id = 'musical'").await;
    until("the SKU is gone", async || {
        api.stock("show").await["code"] == "unknown_sku"
    })
    .await;
    assert_eq!(api.pay(&doomed, "q").await, "sold_out");
}
