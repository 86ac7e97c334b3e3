//! What an operator can learn of a sale, and do about it.

use rig::{Json, Shop, Worker, until};
use serde_json::{Value, json};

use super::{buy, performance, seats, theatre, units};

/// Two seats are sold, one is held, one request is refused, and one payment is a won short.
async fn sale() -> (Shop, Worker) {
    let shop = theatre(&[]).await;
    let worker = shop.worker("http,holds").await;
    let api = &worker.api;
    buy(api, "Mina", seats("adult", &["A-1", "A-2"])).await;
    let hold = api.hold("joon", seats("vip", &["V-1"]), 900).await;
    api.try_hold("late", seats("child", &["A-1"]), 900).await;
    let short = json!({"order_no": "=short", "payment_ref": "p-short", "amount": 89_999});
    api.act(&hold, "confirm", short).await;
    (shop, worker)
}

fn column<'a>(rows: &'a Value, field: &str) -> Vec<&'a str> {
    let rows = rows.as_array().unwrap();
    rows.iter().map(|row| row[field].text()).collect()
}

#[tokio::test]
async fn the_board_counts_shared_seats_once_and_another_worker_has_the_past() {
    let (shop, worker) = sale().await;
    let pace = json!({"sold": 2, "held": 3, "refused": 1});
    let selling = async || shop.ask(&["sales"]).await["showings"][0].clone();
    until("the minute is counted", async || {
        selling().await["last_minute"] == pace
    })
    .await;

    let selling = selling().await;
    let stock = json!({"sold": 2, "held": 1, "free": 5, "withheld": 0});
    assert_eq!(
        (&selling["name"], &selling["stock"]),
        (&json!("musical"), &stock)
    );
    assert_eq!(selling["sells_out_secs"], 180);

    drop(worker);
    let _other = shop.worker("holds").await;
    let sold = async |sku| {
        let past = shop.ask(&["past", sku]).await;
        let values = past["series"]["sold"].as_array().unwrap();
        values.iter().filter_map(Value::as_u64).sum::<u64>()
    };
    until("the step has ended", async || sold("vip").await == 2).await;
    assert_eq!(sold("later").await, 0);
}

#[tokio::test]
async fn a_seat_names_its_holder_under_any_of_its_prices() {
    let (shop, _worker) = sale().await;
    let sold = shop.ask(&["occupant", "child", "A-2"]).await;
    assert_eq!(
        (sold["holder"].text(), sold["order_no"].text()),
        ("Mina", "Mina")
    );
    assert_eq!(
        shop.ask(&["occupant", "vip", "V-1"]).await["holder"],
        "joon"
    );
    assert_eq!(
        shop.ask(&["occupant", "later", "A-2"]).await["holder"],
        Value::Null
    );

    let top = shop.ask(&["top-holders", "vip"]).await;
    assert_eq!(column(&top["holders"], "holder"), ["Mina", "joon"]);
}

#[tokio::test]
async fn payments_are_listed_summed_exported_and_marked() {
    let (shop, worker) = sale().await;
    buy(&worker.api, "guest", units("room", 1)).await;

    let first = shop.ask(&["payments", "--limit", "2"]).await;
    let rest = shop
        .ask(&["payments", "--cursor", first["next"].text()])
        .await;
    assert_eq!(column(&first["payments"], "order_no"), ["guest", "=short"]);
    assert_eq!(column(&rest["payments"], "order_no"), ["Mina"]);

    let totals = shop.ask(&["payment-totals", "--sku", "child"]).await;
    assert_eq!(
        totals["all"]["confirmed"],
        json!({"count": 1, "amount": 100_000})
    );
    assert_eq!(totals["all"]["owed"], json!({"count": 1, "amount": 89_999}));
    for (by, groups) in [("reason", 2), ("showing", 2)] {
        let totals = shop.ask(&["payment-totals", "--by", by]).await;
        assert_eq!(column(&totals["groups"], "label").len(), groups, "{by}");
    }

    let csv = shop
        .cli(&["payments", "--owed", "--csv"])
        .await
        .exits(0)
        .stdout;
    assert_eq!(csv.lines().count(), 2, "{csv}");
    assert!(
        csv.contains(",wrong_amount,89999,owed,") && csv.contains(",'=short,"),
        "{csv}"
    );

    let id = first["payments"][1]["refund_id"].to_string();
    shop.cli(&["refunded", &id, "--yes", "--reason", "paid back"])
        .await
        .exits(0);
    assert_eq!(
        shop.ask(&["payments", "--owed"]).await["payments"],
        json!([])
    );
    assert_eq!(shop.ask(&["activity"]).await[0]["reason"], "paid back");
}

#[tokio::test]
async fn part_of_a_name_or_an_id_finds_it_in_any_case() {
    let (shop, _worker) = sale().await;
    for (text, kind) in [
        ("mIN", "holder"),
        ("MUSIC", "showing"),
        ("P-SHO", "payment"),
    ] {
        let found = shop.ask(&["find", text]).await;
        assert!(
            column(&found["matches"], "kind").contains(&kind),
            "{text}: {found}"
        );
    }
    assert_eq!(shop.ask(&["find", "%"]).await["matches"], json!([]));

    let holds = shop.ask(&["holds", "Musical"]).await;
    assert_eq!(column(&holds["holds"], "holder"), ["joon"]);
    let events = async |filter| shop.ask(&["events", filter]).await["events"].clone();
    assert_eq!(
        column(&events("orderconfirmed").await, "type"),
        ["OrderConfirmed"]
    );
    assert_eq!(events("nobody").await, json!([]));
}

#[tokio::test]
async fn a_hoarder_is_a_problem_until_all_their_holds_are_released_at_once() {
    let shop = Shop::new().await;
    let hall = performance("hall", json!([{"id": "floor", "capacity": 500}]));
    shop.import(&[hall]).await.exits(0);
    let worker = shop.worker("http,holds").await;
    let fan = worker.api.hold("bot-fan", units("floor", 2), 900).await;
    for _ in 0..12 {
        worker.api.hold("bot", units("floor", 4), 900).await;
    }

    let problem = shop.problem("bot has 48 of the 500").await;
    assert_eq!(problem["about"], json!({"kind": "holder", "id": "bot"}));

    let release = ["release-holder", "bot", "--yes", "--reason", "a script"];
    shop.cli(&release).await.exits(0).says("12 holds");
    assert_eq!(worker.api.stock("floor").await["free"], 498);
    assert_eq!(worker.api.state(&fan).await, "held");
    until("the notice goes", async || {
        shop.status().await["hoards"] == json!([])
    })
    .await;
}

#[tokio::test]
async fn one_showing_with_many_refunds_is_a_problem_beside_one_that_sells_well() {
    let shop = Shop::new().await;
    let shows = ["good", "bad"].map(|id| performance(id, json!([{"id": id, "capacity": 500}])));
    shop.import(&shows).await.exits(0);
    let worker = shop.worker("http,holds").await;
    for number in 0..40 {
        buy(&worker.api, &format!("fan-{number}"), units("good", 1)).await;
    }
    for number in 0..5 {
        let hold = worker.api.hold("slow", units("bad", 1), 900).await;
        worker.api.act(&hold, "release", json!({})).await;
        worker.api.pay(&hold, &format!("late-{number}")).await;
    }

    let problem = shop.problem("5 of the 5 payments").await;
    assert_eq!(problem["about"], json!({"kind": "showing", "id": "bad"}));
}
