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
        .says("## 2099-08-15")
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
