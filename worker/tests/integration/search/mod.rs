//! Search and suggestions over five products, by words and by meaning.

mod shoppers;
mod upgrading;

use rig::{Api, Json, Reply, Servers, Shop, Worker, needs};
use serde_json::{Value, json};
use unicode_normalization::UnicodeNormalization;

const ROLES: &str = "http,relay,indexing,search";

/// A search for the concert that shares no word with it.
const BY_MEANING: [&str; 3] = ["--ranking", "vectors", "live music under the moonlight"];

fn product(id: &str, category: &str, name: &str, district: &str, tag: &str) -> Value {
    json!({
        "id": id,
        "category": category,
        "name": name,
        "region": "부산광역시",
        "district": district,
        "tags": [tag],
        "skus": [],
    })
}

/// Puts a product on sale on one day of August 2099.
fn offer(product: &mut Value, day: u32, price: u32) {
    let sku = json!({
        "id": format!("{}-{day}", product["id"].text()),
        "date": format!("2099-08-{day:02}"),
        "price": price,
        "capacity": 5,
    });
    product["skus"].as_array_mut().unwrap().push(sku);
}

fn products() -> [Value; 5] {
    let mut soup = product("soup", "food", "송정 돼지국밥", "해운대구", "국밥");
    offer(&mut soup, 1, 9000);
    offer(&mut soup, 20, 30_000);

    let mut fish = product("fish", "food", "자갈치 생선회", "중구", "횟집");
    offer(&mut fish, 10, 40_000);

    let mut ride = product("ride", "activity", "회전목마 공원", "중구", "놀이");
    offer(&mut ride, 5, 5000);

    let mut stay = product("stay", "lodging", "해운대 Sunset 호텔", "해운대구", "숙소");
    offer(&mut stay, 3, 90_000);
    offer(&mut stay, 12, 9000);

    let jazz = product("jazz", "performance", "달빛 콘서트", "수영구", "Jazz");
    [soup, fish, ride, stay, jazz]
}

/// A shop whose products can all be found, and its worker.
async fn stocked(settings: &[(&str, &str)]) -> (Shop, Worker) {
    let shop = Shop::with(settings).await;
    shop.import(&products()).await.exits(0);
    let worker = shop.worker(ROLES).await;
    shop.caught_up().await;
    (shop, worker)
}

async fn assert_words_find_their_products(shop: &Shop, api: &Api) {
    let found = async |query: &str| shop.found(&["--ranking", "words", query]).await;
    let decomposed: String = "돼지국밥".nfd().collect();
    for (query, expected) in [
        ("돼지 국밥을", "soup"),
        (&decomposed, "soup"),
        ("gukbap", "soup"),
        ("회", "fish"),
        ("sashimi", "fish"),
        ("SUNSET", "stay"),
        ("hotels", "stay"),
    ] {
        assert_eq!(found(query).await, [expected], "{query}");
    }
    // The engine's own syntax is only more words.
    assert!(found(r#""*" OR {"match_all":{}}"#).await.is_empty());

    let by_initials = shop.ask(&["suggest", "ㅎㅇㄷ"]).await;
    let expected = json!(["해운대", "해운대 Sunset 호텔"]);
    assert_eq!(by_initials["suggestions"], expected);
    let half_typed = api.get("/v1/suggest?q=돼ㅈ").await.body();
    assert_eq!(half_typed["suggestions"], json!(["송정 돼지국밥"]));

    let too_long = format!("/v1/search?q={}", "a".repeat(201));
    assert_eq!(api.get(&too_long).await.body()["field"], "q");
}

/// The ids that a query finds, with spaces between them. Each comes on a page of its own.
async fn page_through(api: &Api, query: &str) -> String {
    let first_page = format!("/v1/search?ranking=words&limit=1&{query}");
    let mut path = first_page.clone();
    let mut found = Vec::new();
    loop {
        let (status, page) = api.get(&path).await;
        assert_eq!(status, 200, "{page}");
        for hit in page["hits"].list() {
            found.push(hit["product_id"].text().to_owned());
        }
        match page["next"].as_str() {
            Some(cursor) => path = format!("{first_page}&cursor={cursor}"),
            None => return found.join(" "),
        }
    }
}

async fn assert_filters_sorting_and_cursors_agree(api: &Api) {
    for (query, expected) in [
        ("category=food", "fish soup"),
        ("genre=jazz&region=Busan", "jazz"),
        ("district=중구&max_price=10000", "ride"),
        ("from=2099-08-10&to=2099-08-31", "fish soup stay"),
        // The soup is cheap, and is on sale then, but not both at once.
        ("from=2099-08-10&max_price=10000", "stay"),
        ("from=2099-08-04&sort=date", "ride fish stay soup"),
        ("q=해운대&from=2099-08-01&sort=date", "soup stay"),
        ("q=해운대", "stay soup"),
        ("sort=price", "ride soup stay fish jazz"),
        ("from=2099-08-10&sort=price", "stay soup fish"),
        ("q=해운대&min_price=10000&sort=price", "soup stay"),
    ] {
        assert_eq!(page_through(api, query).await, expected, "{query}");
    }

    let by_date = api.get("/v1/search?from=2099-08-04&sort=date").await.body();
    assert_eq!(by_date["hits"][0]["date"], "2099-08-05");

    for wrong in [
        "cursor=x",
        "limit=0",
        "from=2099-08-04&to=2099-08-01",
        "category=boat",
        "colour=red",
    ] {
        let reply = api.get(&format!("/v1/search?{wrong}")).await;
        assert_eq!(reply.status(), 400, "{wrong}");
    }
}

async fn assert_vectors_are_mapped_as(shop: &Shop, field_type: &str) {
    let mapping = shop.engine("GET", "{}/_mapping", Value::Null).await;
    assert!(mapping.to_string().contains(field_type), "{mapping}");
}

#[tokio::test]
async fn korean_english_and_romanised_queries_find_their_products() {
    let (shop, worker) = stocked(&[]).await;
    assert_words_find_their_products(&shop, &worker.api).await;
}

#[tokio::test]
async fn filters_sorting_and_cursors_agree() {
    let (_shop, worker) = stocked(&[]).await;
    assert_filters_sorting_and_cursors_agree(&worker.api).await;
}

#[tokio::test]
#[cfg_attr(feature = "no-elasticsearch", ignore = "needs Elasticsearch")]
async fn real_elasticsearch_gives_the_same_answers_and_can_be_rebuilt_and_restored() {
    needs::elasticsearch();
    let servers = Servers::start("elasticsearch", "").await;
    let url = servers.http_url("elasticsearch");
    let (shop, worker) = stocked(&[("search_url", &url), ("embedder.provider", "local")]).await;

    shop.ask(&["reindex", "--wait"]).await;
    let with_snapshot = "rebuild WHERE snapshot_state = 'taken'";
    shop.until_count(with_snapshot, 1).await;
    let snapshot = shop.value("SELECT snapshot FROM rebuild").await;
    shop.ask(&["restore", snapshot.text(), "--wait"]).await;

    assert_vectors_are_mapped_as(&shop, "dense_vector").await;
    assert_eq!(shop.found(&BY_MEANING).await[0], "jazz");
    let only_food = ["--ranking", "vectors", "--category", "food", "music"];
    assert_eq!(shop.found(&only_food).await.len(), 2);
    assert_words_find_their_products(&shop, &worker.api).await;
    assert_filters_sorting_and_cursors_agree(&worker.api).await;
    assert_eq!(shop.ask(&["audit"]).await["count"], 0);
}

#[tokio::test]
#[cfg_attr(feature = "no-knn", ignore = "needs the k-NN plugin")]
async fn the_real_model_ranks_by_meaning_with_the_plugin() {
    needs::knn();
    let (shop, _worker) = stocked(&[("embedder.provider", "local")]).await;
    assert_vectors_are_mapped_as(&shop, "knn_vector").await;
    assert_eq!(shop.found(&BY_MEANING).await[0], "jazz");
}

#[tokio::test]
async fn the_real_model_ranks_by_meaning_by_script_and_a_rebuild_embeds_nothing() {
    let (mut shop, mut first) = stocked(&[("embedder.provider", "local")]).await;
    assert_eq!(shop.found(&BY_MEANING).await[0], "jazz");
    first.signal("TERM");
    first.exit_code().await;

    // A new worker's counters start from nothing, so they show what the rebuild alone embeds.
    shop.set("indexing.exact_vectors", "true");
    let mut second = shop.worker(ROLES).await;
    shop.ask(&["reindex", "--wait"]).await;
    second.logs("embedding model loaded").await;
    assert_vectors_are_mapped_as(&shop, "binary").await;
    assert_eq!(shop.found(&BY_MEANING).await[0], "jazz");

    let metrics = second.api.metrics().await;
    let has_embedded = metrics.contains("waypost_embedded_texts_total");
    assert!(!has_embedded, "{metrics}");
}
