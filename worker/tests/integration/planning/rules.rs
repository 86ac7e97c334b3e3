//! The control for the other tests: the rig's rules, which find nothing wrong in the planner's
//! plans, do find each kind of fault when it is put there.

use rig::{Json, Shop};
use serde_json::{Value, json};

use super::{busan, three_valid_plans};

/// The rules that the reply breaks after a change to it.
async fn broken_after(shop: &Shop, reply: &Value, spoil: impl FnOnce(&mut Value)) -> Vec<String> {
    let mut reply = reply.clone();
    spoil(&mut reply);
    shop.broken_rules(&reply).await
}

#[track_caller]
fn assert_found(broken: Vec<String>, rule: &str) {
    assert!(
        broken.iter().any(|found| found == rule),
        "{rule} is not in {broken:?}"
    );
}

fn first_day(reply: &mut Value) -> &mut Vec<Value> {
    reply["plans"][0]["days"][0]["items"]
        .as_array_mut()
        .unwrap()
}

#[tokio::test]
async fn the_rules_in_sql_find_each_kind_of_violation() {
    let (shop, _worker) = busan(&[]).await;
    let reply = three_valid_plans(&shop, "부산 8월 14일 1박2일").await;
    let visit = &reply["plans"][0]["days"][0]["items"][0];
    let sku = visit["sku_id"].text();
    let product = visit["product_id"].text();

    for (field, wrong) in [
        ("unit_price", json!(1)),
        ("units", json!(99)),
        ("product_id", json!("none")),
    ] {
        let broken = broken_after(&shop, &reply, |reply| first_day(reply)[0][field] = wrong);
        assert_found(broken.await, &format!("item {sku}"));
    }

    let broken = broken_after(&shop, &reply, |reply| reply["plans"][0]["total"] = json!(1));
    assert_found(broken.await, "total");
    let broken = broken_after(&shop, &reply, |reply| {
        reply["conditions"]["budget"] = json!(1)
    });
    assert_found(broken.await, "total");

    for missing in [&["lodging"][..], &["food"], &["activity", "performance"]] {
        let broken = broken_after(&shop, &reply, |reply| {
            first_day(reply).retain(|item| !missing.contains(&item["category"].text()));
        });
        assert_found(broken.await, "day 0");
    }

    let broken = broken_after(&shop, &reply, |reply| {
        first_day(reply)[0]["end"] = json!("23:59")
    });
    assert_found(broken.await, &format!("visit {sku}"));

    let broken = broken_after(&shop, &reply, |reply| first_day(reply).push(visit.clone()));
    assert_found(broken.await, &format!("twice {product}"));

    let broken = broken_after(&shop, &reply, |reply| {
        reply["plans"][1] = reply["plans"][0].clone()
    });
    assert_found(broken.await, "plan 2 is too like another");

    // The plans stay as they are, and the catalog changes under them.
    shop.sql(&format!(
        "UPDATE product SET hours = '{{}}' WHERE id = '{product}'"
    ))
    .await;
    assert_found(shop.broken_rules(&reply).await, &format!("visit {sku}"));
    shop.sql(&format!("UPDATE sku SET capacity = 0 WHERE id = '{sku}'"))
        .await;
    assert_found(shop.broken_rules(&reply).await, &format!("item {sku}"));
}
