//! An index of the first format answers until a rebuild replaces it.

use rig::{Json, Shop, until};
use serde_json::json;

use super::{ROLES, product};

/// Leaves the index as release 0.1 made it, with the café as that release wrote it.
async fn put_back_first_format(shop: &Shop) {
    let keyword = json!({"type": "keyword", "doc_values": false});
    let numbers = json!({"type": "long", "doc_values": false});
    let terms = json!({"type": "text", "analyzer": "whitespace", "index_options": "freqs"});
    let flag = json!({"type": "boolean"});
    let layout = shop
        .value("SELECT layout - 'format' FROM search_index")
        .await;
    let alias = format!("{}-products", shop.name);
    let aliases = shop.engine("GET", "{}-0/_alias", json!(null)).await;
    let definition = json!({
        "aliases": aliases[format!("{alias}-0")]["aliases"],
        "mappings": {
            "dynamic": false,
            "_meta": {"waypost": layout},
            "properties": {
                "id": {"type": "keyword"}, "deleted": flag, "has_vector": flag, "has_position": flag,
                "category": keyword, "region": keyword, "district": keyword, "tags": keyword,
                "concepts": keyword, "starts": keyword, "min_age": {"type": "integer"},
                "title": terms, "body": terms, "offers": numbers, "prices": numbers,
            },
        },
    });
    shop.engine("DELETE", "{}-0", json!(null)).await;
    assert_eq!(
        shop.engine("PUT", "{}-0", definition).await["acknowledged"],
        true
    );
    shop.sql("UPDATE search_index SET layout = layout - 'format'")
        .await;

    let document = json!({
        "id": "cafe", "deleted": false, "has_vector": false, "has_position": false,
        "name": "Lumière 커피", "category": "food", "region": "부산", "district": "중구",
        "tags": ["카페"], "concepts": ["cafe"], "min_age": 0, "offers": [], "prices": [],
        "title": "lumière 커피 피 카페 페", "body": "부산 산 중구 구 lumière 커피 피 카페 페 #cafe",
        "starts": ["lumièreㅋㅓㅍㅣ", "lumièreㅋㅍ", "ㅋㅓㅍㅣ", "ㅋㅍ"],
    });
    let version = shop.value("SELECT 2 * version FROM product_version").await;
    let path = format!("{{}}-0/_doc/cafe?version={version}&version_type=external&refresh=true");
    assert_eq!(
        shop.engine("PUT", &path, document).await["result"],
        "created"
    );
}

#[tokio::test]
async fn the_old_index_is_searched_written_and_found_sound_until_it_is_rebuilt() {
    let shop = Shop::new().await;
    shop.import(&[product("cafe", "food", "Lumière 커피", "중구", "카페")])
        .await
        .exits(0);
    let first = shop.worker(ROLES).await;
    shop.caught_up().await;
    drop(first);
    put_back_first_format(&shop).await;

    let _worker = shop.worker(ROLES).await;
    for text in ["Lumière", "커피", "중구 카페", "zjvl"] {
        assert_eq!(shop.found(&[text]).await, ["cafe"], "{text}");
    }
    for typed in ["커", "Lumiè"] {
        assert_eq!(
            shop.ask(&["suggest", typed]).await["suggestions"][0],
            "Lumière 커피"
        );
    }
    assert!(
        shop.ask(&["search", "커피"]).await["note"]
            .text()
            .contains("earlier format")
    );
    shop.cli(&["search", "--sort", "price"])
        .await
        .says("reindex");
    assert_eq!(shop.ask(&["compare", "cafe"]).await["in_step"], true);

    shop.import(&[product("soup", "food", "송정 돼지국밥", "중구", "국밥")])
        .await
        .exits(0);
    until("the change is found", async || {
        shop.found(&["돼지국밥"]).await == ["soup"]
    })
    .await;

    shop.ask(&["reindex", "--wait"]).await;
    until("the new index answers", async || {
        shop.found(&["lumiere"]).await == ["cafe"]
    })
    .await;
}
