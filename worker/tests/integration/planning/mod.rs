//! Plans from sentences, checked again by the rig's own rules and then really booked.

mod conditions;
mod follow_ups;
mod public_data;
mod refusals;
mod rules;
mod support;

use rig::{Json, Shop, Worker, items, until};
use serde_json::{Value, json};

pub const ROLES: &str = "http,holds,relay,indexing,search,planning";
const FAMILY_TRIP: &str = "8월에 부산, 아이랑 느긋하게, 회는 빼고";

/// Busan's seeded products, with stock in August 2099 only.
pub async fn busan(settings: &[(&str, &str)]) -> (Shop, Worker) {
    let shop = Shop::with(settings).await;
    shop.admin(&["seed", "--regions", "부산", "--days", "35"])
        .await
        .exits(0);
    // A whole number of weeks, so that closing days still fit.
    shop.sql(
        "UPDATE sku SET date = date + (DATE '2099-08-01' - (SELECT min(date) FROM sku)) / 7 * 7",
    )
    .await;
    let worker = shop.worker(ROLES).await;
    shop.until_count("index_backlog", 0).await;
    (shop, worker)
}

/// The console's exit code, and the reply.
pub async fn plan(shop: &Shop, text: &str) -> (i32, Value) {
    let output = shop
        .cli(&["plan", text, "--today", "2099-06-01", "--json"])
        .await;
    (output.code, output.json())
}

async fn three_valid_plans(shop: &Shop, text: &str) -> Value {
    let (code, reply) = plan(shop, text).await;
    shop.assert_three_valid_plans(&reply).await;
    assert_eq!(code, 0);
    reply
}

fn all_items(reply: &Value) -> impl Iterator<Item = &Value> {
    reply["plans"].list().iter().flat_map(items)
}

#[tokio::test]
async fn the_sentence_gives_three_plans_that_can_really_be_booked() {
    let (shop, mut worker) = busan(&[("embedder.provider", "local")]).await;
    worker.logs("embedding model loaded").await;
    until("some products have vectors", async || {
        shop.count("vector_backlog").await < 150
    })
    .await;

    let reply = three_valid_plans(&shop, FAMILY_TRIP).await;
    let conditions = &reply["conditions"];
    assert_eq!(conditions["days"], 3);
    assert_eq!(conditions["children"], 1);
    assert_eq!(conditions["pace"], "relaxed");
    assert_eq!(conditions["exclude"], json!(["raw_fish"]));
    assert_eq!(reply["unread"], json!([]));
    for item in all_items(&reply) {
        let name = item["name"].text();
        assert!(
            ["횟집", "물회", "초밥"]
                .iter()
                .all(|raw| !name.contains(raw)),
            "{name}"
        );
    }

    // Both rankings took part, and the trace says what became of the raw fish.
    let id = reply["id"].text();
    let run = shop.ask(&["show-plan", id]).await;
    let has_both_ranks =
        |found: &Value| found["vector_rank"].is_u64() && found["bm25_rank"].is_u64();
    assert!(run["trace"]["candidates"].list().iter().any(has_both_ranks));
    shop.cli(&["why", id, "횟집"])
        .await
        .exits(0)
        .says("excluded: raw_fish");

    // Planning held nothing, and all three plans can be bought at their prices.
    assert_eq!(shop.status().await["holds"]["active"], 0);
    for (number, plan) in (1..).zip(reply["plans"].list()) {
        let request = json!({ "plan": number, "holder": "family" });
        let (status, hold) = worker
            .api
            .post(&format!("/v1/plans/{id}/hold"), request)
            .await;
        assert_eq!(status, 201, "{hold}");
        assert_eq!(hold["total"], plan["total"]);
        assert_eq!(
            worker.api.pay(&hold, &format!("trip-{number}")).await,
            "confirmed"
        );
    }

    // Support can hold a plan from the console too.
    let first_order = shop.value("SELECT min(order_no) FROM orders").await;
    shop.ask(&["cancel-order", first_order.text()]).await;
    let receipt = shop.ask(&["hold-plan", id, "1", "by phone"]).await;
    let hold = json!({
        "hold_id": receipt["id"],
        "token": receipt["token"],
        "total": reply["plans"][0]["total"],
    });
    assert_eq!(worker.api.pay(&hold, "trip-again").await, "confirmed");

    shop.sql("UPDATE sku SET price = price + 1").await;
    shop.cli(&["recheck", id])
        .await
        .says("0 of 3 plans")
        .says("costs");
}

#[tokio::test]
async fn varied_requests_get_valid_plans_on_words_alone_when_the_model_cannot_be_had() {
    // The hub is this test's own listener, which hangs up on every request.
    let hub = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", hub.local_addr().unwrap());
    tokio::spawn(async move { while hub.accept().await.is_ok() {} });
    let (shop, mut worker) = busan(&[
        ("embedder.provider", "local"),
        ("embedder.model", "no/model"),
        ("embedder.hub_url", &url),
    ])
    .await;
    worker.logs("use words alone meanwhile").await;

    for text in [
        "해운대 8월 14일 당일치기 혼자 빡빡하게, 돼지고기랑 회는 꼭",
        "Busan Aug 10-14, 5 adults and a 2-year-old, aquarium is a must, no seafood",
        "부산 8월 중순 1박2일 둘이서 30만원 이하, 온천 필수",
        "부산 8월 3일부터 일주일 어른 아홉",
    ] {
        let reply = three_valid_plans(&shop, text).await;
        assert!(reply["notes"][0].text().contains("words alone"));
    }
}
