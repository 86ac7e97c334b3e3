//! A request that cannot have three plans is told why, and what would work.

use rig::{Json, Shop};
use serde_json::{Value, json};

use super::{busan, plan, three_valid_plans};

async fn refusal(shop: &Shop, text: &str) -> Value {
    let (code, mut reply) = plan(shop, text).await;
    assert_eq!(code, 3, "{text}");
    assert_eq!(reply["plans"], json!([]), "{text}");
    reply["refusal"].take()
}

#[tokio::test]
async fn a_refusal_has_a_code_and_a_suggestion_that_works() {
    let (shop, worker) = busan(&[]).await;
    for (text, code) in [
        (" ", "empty_request"),
        (&"부산 ".repeat(700), "too_long"),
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
        assert_eq!(refusal(&shop, text).await["code"], code, "{text}");
    }

    let trip = "Busan Aug 6 for 3 days, 3 adults";
    let too_cheap = refusal(&shop, &format!("{trip}, under 30,000 won")).await;
    assert_eq!(too_cheap["code"], "over_budget");
    let mut words = too_cheap["suggestions"][0].text().split(' ');
    let budget = words.find(|word| word.starts_with('₩')).unwrap();
    three_valid_plans(&shop, &format!("{trip}, under {budget}")).await;

    // Live holds, and not sales, take every room on one night.
    let rooms = shop
        .value(
            "SELECT jsonb_agg(jsonb_build_object('sku_id', sku.id, 'quantity', capacity))
             FROM sku JOIN product ON product.id = product_id
             WHERE category = 'lodging' AND date = '2099-08-14'",
        )
        .await;
    worker.api.hold("tour group", rooms, 900).await;
    let full = refusal(&shop, "부산 8월 14일 1박2일").await;
    assert_eq!(full["code"], "no_stock");
    assert!(
        full["suggestions"][0].text().starts_with("2099-08-"),
        "{full}"
    );
}
