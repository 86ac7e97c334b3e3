//! What shoppers really type, and what a storefront needs beside the hits.

use rig::{Json, Shop, Worker};
use serde_json::{Value, json};

use super::ROLES;

/// It lies so many kilometres north of one spot.
fn place(id: &str, category: &str, name: &str, km: f64) -> Value {
    json!({
        "id": id,
        "category": category,
        "name": name,
        "region": "여수",
        "district": if km < 5.0 { "남구" } else { "북구" },
        "lat": 34.7 + km / 111.2,
        "lng": 127.7,
    })
}

fn with(mut product: Value, field: &str, value: Value) -> Value {
    product[field] = value;
    product
}

fn town() -> Vec<Value> {
    vec![
        with(
            place("beach", "activity", "은모래해수욕장", 0.0),
            "popularity",
            json!(3),
        ),
        with(
            place("inn", "lodging", "은모래 호텔", 0.2),
            "popularity",
            json!(900),
        ),
        place("grill", "food", "은모래 갈비", 0.1),
        with(
            place("soup", "food", "할매 복국", 0.6),
            "description",
            json!("속이 풀리는 국물"),
        ),
        place("cafe", "food", "Café Lu\u{ad}mière", 0.9),
        place("far-cafe", "food", "언덕 커피", 9.0),
        place("far-inn", "lodging", "Bœuf Hotel", 9.0),
        place("museum", "activity", "한들 역사박물관", 8.0),
        place("twin", "food", "한들 만두", 8.0),
        place("twin-2", "food", "한둘 만두", 8.5),
    ]
}

async fn open(settings: &[(&str, &str)], products: &[Value]) -> (Shop, Worker) {
    let shop = Shop::with(settings).await;
    shop.import(products).await.exits(0);
    let worker = shop.worker(ROLES).await;
    shop.caught_up().await;
    (shop, worker)
}

#[tokio::test]
async fn a_mistyped_word_is_corrected_and_a_real_one_never_is() {
    let (shop, _worker) = open(&[], &town()).await;
    for (typed, corrected, first) in [
        ("dmsahfo", json!("은모래"), "beach"),
        ("ㅗㅐㅅ디", json!("hotel"), "far-inn"),
        ("은모레", json!("은모래"), "beach"),
        ("할매 복극", json!("할매 복국"), "soup"),
        ("한둘 만두", Value::Null, "twin-2"),
    ] {
        let reply = shop.ask(&["search", typed]).await;
        assert_eq!(reply["corrected"], corrected, "{typed}");
        let ids = Vec::from_iter(
            reply["hits"]
                .list()
                .iter()
                .map(|hit| hit["product_id"].text()),
        );
        assert!(ids[..ids.len().min(2)].contains(&first), "{typed}: {ids:?}");
    }
    let completed = shop.ask(&["suggest", "gkfao"]).await;
    assert_eq!(
        completed,
        json!({"suggestions": ["할매 복국"], "corrected": "할매"})
    );
}

#[tokio::test]
async fn areas_kinds_sights_and_needs_are_understood() {
    let (shop, _worker) = open(&[], &town()).await;
    for (text, expected) in [
        ("은모래", &["beach", "inn", "grill"][..]),
        ("은모래맛집", &["grill", "soup", "cafe"]),
        ("은모래 근처 숙소", &["inn"]),
        ("cafes in eunmorae", &["cafe"]),
        ("북구 카페", &["far-cafe"]),
        ("비 오는 날 갈 곳", &["museum"]),
        ("해장할 데", &["soup"]),
        ("lumiere", &["cafe"]),
        ("boeuf", &["far-inn"]),
    ] {
        assert_eq!(shop.found(&[text]).await, expected, "{text}");
    }
    let near = ["--near", "34.7,127.7", "--radius", "300"];
    assert_eq!(shop.found(&near).await, ["beach", "grill", "inn"]);
    assert_eq!(shop.found(&["--near", "한들", "커피"]).await, ["far-cafe"]);
    shop.cli(&["search", "--near", "어딘가"]).await.says("near");
}

#[tokio::test]
async fn nonsense_finds_nothing_though_some_vector_is_always_nearest() {
    let (shop, _worker) = open(&[("embedder.provider", "local")], &town()).await;
    for text in ["qwxzkv", "ㅁㄴㅇㄹ", "양자역학 교과서"] {
        let reply = shop.ask(&["search", text]).await;
        assert_eq!(
            (&reply["total"], reply["note"].text()),
            (&json!(0), "nothing matches")
        );
    }
}

#[tokio::test]
async fn every_product_is_first_for_its_own_name_however_it_is_punctuated() {
    let names = [
        ("The The", "the the"),
        ("!!!", "!!!"),
        ("A&B", "a & b"),
        ("좋은 곳", "좋은곳"),
        ("비 오는 날", "비오는 날!"),
        ("서면·맛집(본점)", "서면맛집 본점"),
        ("Mr. O'Neil's 7", "mr oneils 7"),
        ("숲", "숲"),
    ];
    let mut products = town();
    products.extend(names.map(|(name, _)| place(name, "performance", name, 3.0)));
    let (shop, _worker) = open(&[], &products).await;
    for (name, typed) in names {
        for text in [name, typed] {
            assert_eq!(
                shop.found(&["--ranking", "words", text]).await[0],
                name,
                "{text}"
            );
        }
    }
}

#[tokio::test]
async fn a_chain_does_not_crowd_out_other_suggestions() {
    let branch = |number| {
        place(
            &format!("c{number}"),
            "food",
            &format!("달빛 커피 {number}호점"),
            1.0,
        )
    };
    let mut products = Vec::from_iter((1..=40).map(branch));
    products[6]["popularity"] = json!(5);
    products.push(place("show", "performance", "달빛 연주회", 1.0));
    products.push(place("tower", "activity", "부산 타워", 1.0));
    let (shop, _worker) = open(&[], &products).await;

    let found = shop.ask(&["suggest", "달빛"]).await;
    assert_eq!(
        found["suggestions"].list()[..2],
        ["달빛 커피 7호점", "달빛 연주회"]
    );
    assert_eq!(found["suggestions"].list().len(), 10);
    assert_eq!(shop.ask(&["suggest", "ㅄ"]).await["suggestions"][0], "부산");
}

#[tokio::test]
async fn prices_and_dates_are_those_still_to_come_and_counts_are_of_all_pages() {
    let skus = |id: &str, offers: [(&str, u32); 2]| {
        let sku = |(date, price)| json!({"id": format!("{id}{date}"), "date": date, "price": price, "capacity": 1});
        Value::from_iter(offers.map(sku))
    };
    let mut products = town();
    products[0]["skus"] = skus("a", [("2020-01-01", 10_000), ("2099-08-02", 50_000)]);
    products[1]["skus"] = skus("b", [("2020-01-01", 90_000), ("2099-08-09", 15_000)]);
    let (shop, _worker) = open(&[], &products).await;
    assert_eq!(shop.found(&["--max-price", "20000"]).await, ["inn"]);

    let reply = shop.ask(&["search", "은모래", "--limit", "1"]).await;
    let hit = &reply["hits"][0];
    assert_eq!(
        (hit["lowest_price"].integer(), hit["next_date"].text()),
        (50_000, "2099-08-02")
    );
    assert_eq!(reply["total"], 3);
    assert_eq!(
        reply["facets"]["district"],
        json!([{"value": "남구", "count": 3}])
    );
    assert_eq!(reply["facets"]["category"].list().len(), 3);
}

#[tokio::test]
async fn a_shop_adds_its_own_words_and_places() {
    let settings = [
        ("search.synonyms.뽁국", "복국, 복지리"),
        ("search.places.윗동네.near", "34.783,127.7"),
        ("search.places.윗동네.radius", "500"),
    ];
    let (shop, _worker) = open(&settings, &town()).await;
    assert_eq!(
        shop.ask(&["search", "뽁국"]).await["corrected"],
        Value::Null
    );
    assert_eq!(shop.found(&["뽁국"]).await, ["soup"]);
    assert_eq!(shop.found(&["윗동네맛집"]).await, ["far-cafe"]);
    assert_eq!(
        shop.ask(&["suggest", "윗"]).await["suggestions"],
        json!(["윗동네"])
    );
}
