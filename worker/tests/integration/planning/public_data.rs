//! Plans from Busan's public tourism files, which the planner was not built around.

use rig::{Json, Shop, items, needs};
use waypost_shared::search::Category;
use waypost_worker::catalog::concepts::recognise;

use super::{FAMILY_TRIP, ROLES, all_items, three_valid_plans};

/// The names and descriptions of the restaurants for which this condition on `text` holds.
async fn restaurants(shop: &Shop, condition: &str) -> Vec<String> {
    let sql = format!(
        "SELECT jsonb_agg(text)
         FROM (SELECT name || ' ' || description AS text FROM product WHERE category = 'food') AS p
         WHERE {condition}"
    );
    serde_json::from_value(shop.value(&sql).await).unwrap()
}

fn is_raw_fish(text: &str) -> bool {
    recognise(Category::Food, text).contains(&"raw_fish")
}

#[tokio::test]
#[cfg_attr(feature = "no-public-data", ignore = "needs the public tourism data")]
async fn the_real_busan_files_give_three_plans_without_raw_fish() {
    let folder = needs::tourism_data();
    let shop = Shop::new().await;
    shop.import_busan(&folder)
        .await
        .says("Products: 1116 added");
    shop.stock_sample("2099-08-01", "2099-08-10").await;
    let _worker = shop.worker(ROLES).await;
    shop.until_count("index_backlog", 0).await;

    let reply = three_valid_plans(&shop, FAMILY_TRIP).await;
    let planned: Vec<_> = all_items(&reply)
        .map(|item| format!("'{}'", item["product_id"].text()))
        .collect();
    let raw_and_planned = format!(
        "product WHERE name || description ~ '횟|물회|사시미|초밥|스시' AND id IN ({})",
        planned.join(",")
    );
    assert_eq!(shop.count(&raw_and_planned).await, 0);

    // Tofu pockets and raw beef borrow the words for sushi and sashimi.
    let fish = "text ~ '횟집|물회|사시미|초밥' AND text !~ '(유부|육|고기|한우) ?(사시미|초밥)'";
    for text in restaurants(&shop, fish).await {
        assert!(is_raw_fish(&text), "{text}");
    }
    // A banquet room, 연회석, only has the syllable for raw fish in it.
    let banquets = "text ~ '연회석' AND replace(text, '연회', '') !~ '[회횟]|초밥|스시|사시미'";
    for text in restaurants(&shop, banquets).await {
        assert!(!is_raw_fish(&text), "{text}");
    }
}

#[tokio::test]
#[cfg_attr(feature = "no-public-data", ignore = "needs the public tourism data")]
async fn with_popularity_the_plans_have_the_sights_that_visitors_come_for() {
    let folder = needs::tourism_data();
    let shop = Shop::new().await;
    shop.import_busan(&folder).await;
    shop.enrich_busan(&folder).await;
    shop.stock_sample("2099-08-01", "2099-08-10").await;
    let _worker = shop.worker(ROLES).await;
    shop.until_count("index_backlog", 0).await;
    let names_in = |plan| Vec::from_iter(items(plan).map(|it| it["name"].text())).join(", ");

    let reply = three_valid_plans(&shop, "8월 부산 2박3일 둘이").await;
    let first = names_in(&reply["plans"][0]);
    for sight in ["해운대해수욕장", "광안리해수욕장", "감천문화마을"] {
        assert!(first.contains(sight), "{first}");
    }

    let text = "8월 부산 2박3일, 70대 부모님 모시고. 감천문화마을이랑 해동용궁사는 꼭 가고 싶어요";
    let reply = three_valid_plans(&shop, text).await;
    for plan in reply["plans"].list() {
        let names = names_in(plan);
        assert!(
            names.contains("감천문화마을") && names.contains("해동용궁사"),
            "{names}"
        );
        assert!(
            ["대교", "링크", "서핑"]
                .iter()
                .all(|it| !names.contains(it)),
            "{names}"
        );
    }

    // Its description speaks of raw fish, which is no reason to miss a beach.
    let reply = three_valid_plans(&shop, "8월 부산 1박, 회는 빼고 광안리해수욕장은 꼭").await;
    assert!(names_in(&reply["plans"][0]).contains("광안리해수욕장"));
}
