//! Each kind of condition, from the sentence to the plans.

use rig::{Json, Shop, items};
use serde_json::{Value, json};

use super::{all_items, busan, three_valid_plans};

fn is_outing(item: &&Value) -> bool {
    item["category"] == "activity" || item["category"] == "performance"
}

/// The best of the seeded outings, which every plain request would otherwise get.
async fn first_outing(shop: &Shop) -> Value {
    let reply = three_valid_plans(shop, "부산 8월 14일 1박").await;
    all_items(&reply).find(is_outing).unwrap().clone()
}

#[tokio::test]
async fn the_days_fit_the_arrival_the_departure_and_the_way_of_travel() {
    let (shop, _worker) = busan(&[]).await;

    for text in [
        "8월 14일 저녁 7시 부산 도착, 16일 오후 3시 KTX",
        "We land in Busan at 7pm on Aug 14 and leave on Aug 16 at 3pm",
    ] {
        let reply = three_valid_plans(&shop, text).await;
        let conditions = &reply["conditions"];
        assert_eq!(conditions["days"], 3, "{text}");
        assert_eq!(
            [&conditions["arrive"], &conditions["depart"]],
            ["19:00", "15:00"]
        );
    }

    let reply = three_valid_plans(&shop, "부산 8월 14일 1박, 숙소는 이미 예약했어요").await;
    assert!(all_items(&reply).all(|item| item["category"] != "lodging"));

    let reply = three_valid_plans(&shop, "부산 8월 14일 1박, 야경 꼭 보고 싶어요").await;
    for plan in reply["plans"].list() {
        assert!(
            items(plan)
                .filter(is_outing)
                .any(|it| it["start"].text() > "19:15"),
            "{plan}"
        );
    }

    let reply = three_valid_plans(&shop, "부산 8월 14일 1박, 차 없이 대중교통으로").await;
    assert_eq!(reply["conditions"]["transport"], "transit");
    for day in reply["plans"][0]["days"].list() {
        for item in &day["items"].list()[1..] {
            assert!(
                item["hop"]["minutes"].is_u64() && !item["why"].text().is_empty(),
                "{item}"
            );
        }
    }

    let reply = three_valid_plans(&shop, "부산 8월 14일 1박, 가성비로 싸게").await;
    let totals = Vec::from_iter(reply["plans"].list().iter().map(|it| it["total"].as_i64()));
    assert_eq!(totals.iter().min(), totals.first());
}

#[tokio::test]
async fn an_area_can_be_left_out_slept_in_or_kept_for_one_day() {
    let (shop, _worker) = busan(&[]).await;
    let is_in_haeundae = |item: &Value| item["district"] == "해운대구";

    let reply = three_valid_plans(&shop, "부산 8월 14일 1박, 해운대는 빼고").await;
    assert!(!all_items(&reply).any(is_in_haeundae));

    let reply = three_valid_plans(&shop, "부산 8월 14일 1박, 숙소는 해운대").await;
    let lodging = all_items(&reply).find(|item| item["category"] == "lodging");
    assert!(is_in_haeundae(lodging.unwrap()));

    let reply = three_valid_plans(&shop, "부산 8월 14일 1박, 둘째 날은 해운대").await;
    assert_eq!(reply["conditions"]["children"], 0);
    for plan in reply["plans"].list() {
        assert!(
            plan["days"][1]["items"]
                .list()
                .iter()
                .filter(is_outing)
                .any(is_in_haeundae)
        );
    }
}

#[tokio::test]
async fn what_the_shop_states_of_a_place_decides_who_gets_it() {
    let (shop, worker) = busan(&[]).await;
    let outing = first_outing(&shop).await;
    let id = outing["product_id"].text();
    let is_planned = async |change: &str, wish: &str| {
        shop.sql(&format!(
            "UPDATE product SET popularity = 9, {change} WHERE id = '{id}'"
        ))
        .await;
        let reply = three_valid_plans(&shop, &format!("부산 8월 14일 1박 {wish}")).await;
        all_items(&reply).any(|item| item["product_id"] == id)
    };

    assert!(is_planned("indoors = true", "비 와서 실내 위주").await);
    assert!(!is_planned("indoors = false", "비 와서 실내 위주").await);
    assert!(is_planned("effort = 'low'", "휠체어").await);
    assert!(!is_planned("effort = 'medium'", "많이 걷는 건 싫어요").await);
    assert!(!is_planned("plannable = false", "").await);

    // Every plan can be held, so none has more of a product than one holder may take.
    assert!(!is_planned("plannable = true, holder_limit = 2", "셋이서").await);
    assert!(is_planned("holder_limit = 3", "셋이서").await);

    let reply = three_valid_plans(&shop, "부산 8월 14일 1박 셋이서, 유모차, 땅콩 알레르기").await;
    let warnings = reply["warnings"].to_string();
    assert!(
        warnings.contains("알레르기") && warnings.contains("계단"),
        "{warnings}"
    );
    let path = format!("/v1/plans/{}/hold", reply["id"].text());
    let (status, hold) = worker
        .api
        .post(&path, json!({"plan": 1, "holder": "three"}))
        .await;
    assert_eq!(status, 201, "{hold}");
}
