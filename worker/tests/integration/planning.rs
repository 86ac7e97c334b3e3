use serde_json::{Value, json};
use waypost_shared::search::Category;
use waypost_worker::catalog::concepts::recognise;

use rig::{Shop, Worker, items, public_data, skip, until};

pub const ROLES: &str = "http,holds,relay,indexing,search,planning";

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

pub async fn plan(shop: &Shop, text: &str) -> (i32, Value) {
    let output = shop
        .cli(&["plan", text, "--today", "2099-06-01", "--json"])
        .await;
    (output.code, output.json())
}

#[tokio::test]
async fn the_sentence_gives_three_plans_that_can_really_be_booked() {
    let (shop, mut worker) = busan(&[("embedder.provider", "local")]).await;
    worker.logs("embedding model loaded").await;
    until("some products have vectors", async || {
        shop.count("vector_backlog").await < 150
    })
    .await;
    let (code, reply) = plan(&shop, "8월에 부산, 아이랑 느긋하게, 회는 빼고").await;
    shop.assert_three_valid_plans(&reply).await;
    let conditions = &reply["conditions"];
    assert_eq!(
        json!([
            code,
            conditions["days"],
            conditions["children"],
            conditions["pace"],
            conditions["exclude"],
            reply["unread"]
        ]),
        json!([0, 3, 1, "relaxed", ["raw_fish"], []])
    );
    let names = reply["plans"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(items)
        .map(|item| item["name"].to_string())
        .collect::<String>();
    assert!(
        ["횟집", "물회", "초밥"]
            .iter()
            .all(|raw| !names.contains(raw)),
        "{names}"
    );

    let id = reply["id"].as_str().unwrap();
    let candidates = shop.ask(&["show-plan", id]).await["trace"]["candidates"].take();
    assert!(
        candidates
            .as_array()
            .unwrap()
            .iter()
            .any(|candidate| candidate["vector_rank"].is_u64() && candidate["bm25_rank"].is_u64())
    );
    shop.cli(&["why", id, "횟집"])
        .await
        .exits(0)
        .says("excluded: raw_fish");
    assert_eq!(shop.status().await["holds"]["active"], 0);
    for number in 1..=3 {
        let (status, hold) = worker
            .api
            .post(
                &format!("/v1/plans/{id}/hold"),
                json!({"plan": number, "holder": "family"}),
            )
            .await;
        assert_eq!(
            (status, &hold["total"]),
            (201, &reply["plans"][number - 1]["total"])
        );
        assert_eq!(
            worker.api.pay(&hold, &format!("trip-{number}")).await,
            "confirmed"
        );
    }
    shop.ask(&[
        "cancel-order",
        shop.value("SELECT min(order_no) FROM orders")
            .await
            .as_str()
            .unwrap(),
    ])
    .await;
    let receipt = shop.ask(&["hold-plan", id, "1", "by phone"]).await;
    let hold = json!({"hold_id": receipt["id"], "token": receipt["token"], "total": reply["plans"][0]["total"]});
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
        let (_, reply) = plan(&shop, text).await;
        shop.assert_three_valid_plans(&reply).await;
        assert!(reply["notes"][0].as_str().unwrap().contains("words alone"));
    }
}

#[tokio::test]
async fn a_refusal_has_a_code_and_a_suggestion_that_works() {
    let (shop, worker) = busan(&[]).await;
    for (text, code) in [
        (" ", "empty_request"),
        (&"부산 ".repeat(200), "too_long"),
        ("what is the meaning of life", "not_a_trip"),
        ("8월에 둘이서 2박3일", "no_region"),
        ("통영 8월", "unknown_region"),
        ("부산 지난주 토요일", "past_date"),
        ("부산 2월 30일", "invalid_date"),
        ("부산 8월 30박", "too_many_days"),
        ("부산 8월 어른 200명", "too_many_people"),
        ("부산 8월 회는 꼭, 해산물은 빼고", "contradiction"),
        ("부산 8월 3살 아이랑, 술은 꼭", "must_unavailable"),
    ] {
        let (status, reply) = plan(&shop, text).await;
        assert_eq!(
            (status, &reply["refusal"]["code"], &reply["plans"]),
            (3, &json!(code), &json!([])),
            "{text}"
        );
    }

    let refusal = plan(&shop, "Busan Aug 6 for 3 days, 3 adults, under 30,000 won")
        .await
        .1["refusal"]
        .take();
    let budget = refusal["suggestions"][0]
        .as_str()
        .unwrap()
        .split(' ')
        .find(|word| word.starts_with('₩'))
        .unwrap();
    shop.assert_three_valid_plans(
        &plan(
            &shop,
            &format!("Busan Aug 6 for 3 days, 3 adults, under {budget}"),
        )
        .await
        .1,
    )
    .await;

    // Live holds, and not sales, take every room on one night.
    let rooms = shop.value("SELECT jsonb_agg(jsonb_build_object('sku_id', s.id, 'quantity', capacity)) FROM sku AS s JOIN product AS p ON p.id = product_id WHERE category = 'lodging' AND date = '2099-08-14'");
    worker.api.hold("tour group", rooms.await, 900).await;
    let refusal = plan(&shop, "부산 8월 14일 1박2일").await.1["refusal"].take();
    assert!(
        refusal["code"] == "no_stock"
            && refusal["suggestions"][0]
                .as_str()
                .unwrap()
                .starts_with("2099-08-"),
        "{refusal}"
    );
}

#[tokio::test]
async fn support_can_keep_cases_and_export_a_plan() {
    let (shop, _worker) = busan(&[]).await;
    let cases = shop.file(
        "cases.jsonl",
        r#"{"text": "부산 혼자", "expect": {"adults": 2}}"#,
    );
    shop.cli(&[
        "save-case",
        &cases,
        "부산 추석 다음날 1박, 회는 빼고",
        "--today",
        "2027-06-01",
    ])
    .await
    .exits(0)
    .says("2027-09-16");
    shop.cli(&["run-cases", &cases])
        .await
        .exits(1)
        .says("line 1: 부산 혼자")
        .says("adults is 1, not 2")
        .says("1 of 2 cases passed");

    shop.sql("UPDATE product SET name = name || ' |<b>, x'")
        .await;
    let reply = plan(&shop, "부산 8월 14일 1박2일").await.1;
    let (id, second) = (reply["id"].as_str().unwrap(), &reply["plans"][1]);
    let markdown = shop
        .cli(&["export-plan", id, "2"])
        .await
        .exits(0)
        .says("## 2099-08-15")
        .stdout;
    assert_eq!(
        markdown.matches(r" \|\<b\>, x |").count(),
        items(second).count()
    );
    let calendar = shop
        .cli(&["export-plan", id, "2", "--format", "ical"])
        .await
        .exits(0)
        .says("DTSTART;VALUE=DATE:20990814")
        .stdout;
    let hour: u32 = second["days"][0]["items"][0]["start"].as_str().unwrap()[..2]
        .parse()
        .unwrap();
    assert!(
        calendar.contains(&format!("DTSTART:20990814T{:02}", hour - 9))
            && calendar.ends_with("END:VCALENDAR\r\n"),
        "{calendar}"
    );
    assert_eq!(
        calendar.matches("BEGIN:VEVENT").count(),
        items(second).count()
    );
}

#[tokio::test]
async fn the_real_busan_files_give_three_plans_without_raw_fish() {
    let Some(folder) = public_data() else {
        return skip("it needs the public tourism data");
    };
    let shop = Shop::new().await;
    shop.import_busan(&folder)
        .await
        .says("Products: 1116 added");
    let template = rig::root().join("worker/stock.toml");
    shop.admin(&[
        "stock",
        template.to_str().unwrap(),
        "--from",
        "2099-08-01",
        "--to",
        "2099-08-10",
    ])
    .await
    .exits(0);
    let _worker = shop.worker(ROLES).await;
    shop.until_count("index_backlog", 0).await;
    let reply = plan(&shop, "8월에 부산, 아이랑 느긋하게, 회는 빼고")
        .await
        .1;
    shop.assert_three_valid_plans(&reply).await;
    let planned: Vec<_> = reply["plans"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(items)
        .map(|item| format!("'{}'", item["product_id"].as_str().unwrap()))
        .collect();
    assert_eq!(
        shop.count(&format!(
            "product WHERE name || description ~ '횟|물회|사시미|초밥|스시' AND id IN ({})",
            planned.join(",")
        ))
        .await,
        0
    );

    let is_raw =
        |text: &Value| recognise(Category::Food, text.as_str().unwrap()).contains(&"raw_fish");
    for (condition, expected) in [
        (
            "~ '횟집|물회|사시미|초밥' AND text !~ '(유부|육|고기|한우) ?(사시미|초밥)'",
            true,
        ),
        (
            "~ '연회석' AND replace(text, '연회', '') !~ '[회횟]|초밥|스시|사시미'",
            false,
        ),
    ] {
        let texts = format!(
            "SELECT jsonb_agg(text) FROM (SELECT name || ' ' || description AS text FROM product WHERE category = 'food') AS p WHERE text {condition}"
        );
        for text in shop.value(&texts).await.as_array().unwrap() {
            assert_eq!(is_raw(text), expected, "{text}");
        }
    }
}
