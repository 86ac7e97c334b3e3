//! A follow-up changes what it names, keeps the rest, and says what changed.

use rig::{Json, Shop, items};
use serde_json::{Value, json};

use super::{busan, three_valid_plans};

/// The reply to a follow-up to the first plan, which must give one valid plan.
async fn revised(shop: &Shop, earlier: &Value, args: &[&str]) -> Value {
    let reply = shop
        .ask(&[&["revise", earlier["id"].text(), "1"], args].concat())
        .await;
    assert_eq!(reply["plans"].list().len(), 1, "{args:?}: {reply}");
    assert_eq!(shop.broken_rules(&reply).await, [""; 0], "{args:?}");
    assert_eq!(
        reply["conditions"]["exclude"],
        json!(["raw_fish"]),
        "{args:?}"
    );
    reply
}

fn products(reply: &Value) -> Vec<&str> {
    items(&reply["plans"][0])
        .map(|item| item["product_id"].text())
        .collect()
}

/// The products of the first plan that the second lacks.
fn lost<'a>(before: &'a Value, after: &Value) -> Vec<&'a str> {
    let kept = products(after);
    let mut lost = products(before);
    lost.retain(|id| !kept.contains(id));
    lost
}

fn first_of<'a>(reply: &'a Value, category: &str) -> &'a Value {
    items(&reply["plans"][0])
        .find(|item| item["category"] == category)
        .unwrap()
}

fn total(reply: &Value) -> i64 {
    reply["plans"][0]["total"].as_i64().unwrap()
}

#[tokio::test]
async fn a_follow_up_changes_what_it_names_and_keeps_the_rest() {
    let (shop, worker) = busan(&[]).await;
    let first = three_valid_plans(&shop, "부산 8월 14일 1박2일 둘이, 회는 빼고").await;
    let lunch = first_of(&first, "food");
    let lunch_id = lunch["product_id"].text();

    let refusal = format!("{} 말고", lunch["name"].text());
    for args in [
        &["첫날 점심 다른 데로"][..],
        &[&refusal],
        &["--swap", lunch_id],
    ] {
        let reply = revised(&shop, &first, args).await;
        assert_eq!(lost(&first, &reply), [lunch_id], "{args:?}");
        assert_eq!(reply["revision"]["changes"][0]["product_id"], lunch_id);
    }

    let larger = revised(&shop, &first, &["한 명 더"]).await;
    assert_eq!(
        (products(&larger), &larger["conditions"]["adults"]),
        (products(&first), &json!(3))
    );

    // A revision is a run of its own, so it can be revised in turn.
    let longer = revised(&shop, &larger, &["하루 늘려 주세요"]).await;
    assert_eq!(
        [
            &longer["conditions"]["days"],
            &longer["conditions"]["adults"]
        ],
        [3, 3]
    );
    assert_eq!(lost(&first, &longer), [""; 0]);

    let cheaper = revised(&shop, &first, &["더 싸게, 이 호텔은 그대로"]).await;
    assert!(total(&cheaper) < total(&first));
    assert_eq!(
        first_of(&cheaper, "lodging")["sku_id"],
        first_of(&first, "lodging")["sku_id"]
    );

    let outing = first_of(&first, "activity")["product_id"].text();
    let shorter = revised(&shop, &first, &["--drop", outing]).await;
    assert_eq!(lost(&first, &shorter), [outing]);

    let path = format!("/v1/plans/{}/revise", first["id"].text());
    let ask = async |plan, text| {
        worker
            .api
            .post(&path, json!({"plan": plan, "text": text}))
            .await
    };
    let (status, reply) = ask(2, "make it cheaper").await;
    assert_eq!(status, 200, "{reply}");
    let path_to_hold = format!("/v1/plans/{}/hold", reply["id"].text());
    let (status, hold) = worker
        .api
        .post(&path_to_hold, json!({"plan": 1, "holder": "two"}))
        .await;
    assert_eq!((status, &hold["total"]), (201, &json!(total(&reply))));

    assert_eq!(
        ask(1, "고맙습니다").await.1["refusal"]["code"],
        "not_a_change"
    );
    assert_eq!(
        ask(1, "점심 바꿔 주세요").await.1["refusal"]["code"],
        "which_item"
    );
    assert_eq!(ask(4, "더 싸게").await.0, 404);
}
