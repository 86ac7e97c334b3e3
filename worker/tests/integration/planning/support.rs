//! What support does with plans: saved cases, exports, and asking why a product is missing.

use rig::{Json, items};

use super::{all_items, busan, three_valid_plans};

/// Korea is this many hours ahead of UTC.
const HOURS_AHEAD: u32 = 9;

#[tokio::test]
async fn support_can_keep_cases_and_export_a_plan() {
    let (shop, _worker) = busan(&[]).await;

    let cases = shop.file(
        "cases.jsonl",
        r#"{"text": "부산 혼자", "expect": {"adults": 2}}"#,
    );
    let after_chuseok = "부산 추석 다음날 1박, 회는 빼고";
    shop.cli(&["save-case", &cases, after_chuseok, "--today", "2027-06-01"])
        .await
        .exits(0)
        .says("2027-09-16");
    shop.cli(&["run-cases", &cases])
        .await
        .exits(1)
        .says("line 1: 부산 혼자")
        .says("adults is 1, not 2")
        .says("1 of 2 cases passed");

    // Every name gets characters that mean something in Markdown or in a calendar.
    shop.sql("UPDATE product SET name = name || ' |<b>, x'")
        .await;
    let reply = three_valid_plans(&shop, "부산 8월 14일 1박2일").await;
    let id = reply["id"].text();
    let plan = &reply["plans"][1];

    let markdown = shop
        .cli(&["export-plan", id, "2"])
        .await
        .exits(0)
        .says("## 2일차 8월 15일")
        .stdout;
    assert_eq!(
        markdown.matches(r" \|\<b\>, x |").count(),
        items(plan).count()
    );

    let first_start = plan["days"][0]["items"][0]["start"].text();
    let hour: u32 = first_start[..2].parse().unwrap();
    let calendar = shop
        .cli(&["export-plan", id, "2", "--format", "ical"])
        .await
        .exits(0)
        .says("DTSTART;VALUE=DATE:20990814")
        .says(&format!("DTSTART:20990814T{:02}", hour - HOURS_AHEAD))
        .stdout;
    assert!(calendar.ends_with("END:VCALENDAR\r\n"), "{calendar}");
    assert_eq!(
        calendar.matches("BEGIN:VEVENT").count(),
        items(plan).count()
    );
}

#[tokio::test]
async fn a_hidden_product_leaves_plans_before_the_index_knows_of_it() {
    let (shop, _worker) = busan(&[]).await;
    let request = "부산 8월 14일 1박2일";
    let before = three_valid_plans(&shop, request).await;
    let hidden = all_items(&before).next().unwrap()["product_id"].text();

    shop.ask(&["pause", "indexer"]).await;
    shop.sql(&format!(
        "UPDATE product SET hidden = true WHERE id = '{hidden}'"
    ))
    .await;
    let after = three_valid_plans(&shop, request).await;
    assert!(all_items(&after).all(|item| item["product_id"] != hidden));
    shop.cli(&["why", after["id"].text(), hidden])
        .await
        .says("is off sale now");
}

#[tokio::test]
async fn plans_have_only_what_could_be_held() {
    let (shop, worker) = busan(&[]).await;
    let request = "부산 8월 14일 1박2일";
    let first = three_valid_plans(&shop, request).await;
    let mut skus = Vec::from_iter(all_items(&first).map(|item| item["sku_id"].text()));
    skus.sort_unstable();
    skus.dedup();

    let ways_off_sale = [
        "sale_from = '2099-07-01'",
        "sale_until = '2099-05-01'",
        "sale_stopped = true",
        "cancelled = true",
    ];
    for (sku, edit) in skus.iter().zip(ways_off_sale) {
        shop.sql(&format!("UPDATE sku SET {edit} WHERE id = '{sku}'"))
            .await;
    }
    // The fifth comes to share its capacity with a price whose buyer holds all of it.
    let shared = skus[4];
    shop.sql(&format!(
        "UPDATE sku SET section = 'all', seats = NULL, capacity = 9 WHERE id = '{shared}';
         INSERT INTO sku (id, product_id, date, start, price, capacity, section)
         SELECT 'group', product_id, date, start, 1, 9, 'all' FROM sku WHERE id = '{shared}'"
    ))
    .await;
    let everything = serde_json::json!([{"sku_id": "group", "quantity": 9}]);
    worker.api.hold("group", everything, 900).await;

    let second = three_valid_plans(&shop, request).await;
    for item in all_items(&second) {
        let sku = item["sku_id"].text();
        assert!(!skus[..5].contains(&sku) && sku != "group", "{sku}");
    }
}

#[tokio::test]
async fn a_pass_is_found_and_planned_on_each_of_its_days() {
    let (shop, _worker) = busan(&[]).await;
    shop.sql(
        "DELETE FROM sku USING product
         WHERE product.id = product_id AND category IN ('activity', 'performance');
         INSERT INTO sku (id, product_id, date, valid_until, price, capacity)
         SELECT 'pass-' || id, id, '2099-08-01', '2099-08-20', 1000, 50 FROM product
         WHERE category = 'activity'",
    )
    .await;
    shop.until_count("index_backlog", 0).await;

    let on = |date| ["--category", "activity", "--from", date, "--to", date];
    assert!(!shop.found(&on("2099-08-20")).await.is_empty());
    assert!(shop.found(&on("2099-08-21")).await.is_empty());
    let (code, reply) = super::plan(&shop, "부산 8월 14일 1박2일").await;
    assert_eq!(code, 0, "{reply}");
    assert!(all_items(&reply).any(|item| item["sku_id"].text().starts_with("pass-")));
}
