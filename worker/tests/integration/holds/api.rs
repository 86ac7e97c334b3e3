//! The HTTP API's manners: its errors, its token, its limit and its description.

use rig::{Api, Json, Reply, until};
use serde_json::{Value, json};

use super::{ROLES, rooms, shop};

/// Asserts that a request for a hold gets that status, as a problem whose detail has the word.
async fn assert_refused(api: &Api, request: Value, status: u16, named: &str) {
    let response = api.posting("/v1/holds", &request).send().await.unwrap();
    assert_eq!(response.status().as_u16(), status, "{named}");
    let content_type = &response.headers()["content-type"];
    assert_eq!(content_type, "application/problem+json");

    let problem: Value = response.json().await.unwrap();
    assert!(problem["detail"].text().contains(named), "{problem}");
    assert!(problem["code"].is_string(), "{problem}");
}

#[tokio::test]
async fn a_bad_request_gets_a_4xx_that_names_the_field() {
    let shop = shop(&[("holds.max_items", "2")]).await;
    let worker = shop.worker(ROLES).await;
    let api = &worker.api;
    let room = json!({"sku_id": "room", "quantity": 1});
    let seat = json!({"sku_id": "show", "seats": ["A-1"]});

    // Each case is one member, put in a request that is otherwise sound.
    for (member, value, named) in [
        ("holder", json!("a\0b"), "holder"),
        ("items", json!([]), "items"),
        ("items", json!([room, seat, room]), "items"),
        ("items", json!([room, room]), "items[1].sku_id"),
        ("ttl_secs", json!(0), "ttl_secs"),
        ("ttl", json!(5), "ttl"),
    ] {
        let mut request = json!({"holder": "h", "items": [room]});
        request[member] = value;
        assert_refused(api, request, 400, named).await;
    }

    for (sku, mut item, named) in [
        ("room", json!({"quantity": -1}), "items[0].quantity"),
        ("room", json!({}), "items[0].quantity"),
        ("room", json!({"seats": ["A-1"]}), "seats"),
        ("show", json!({"seats": ["A-1", "A-1"]}), "items[0].seats"),
        ("show", json!({"seats": ["Z-9"]}), "Z-9"),
    ] {
        item["sku_id"] = sku.into();
        let request = json!({"holder": "h", "items": [item]});
        assert_refused(api, request, 400, named).await;
    }

    let nobody = json!({"items": [room]});
    assert_refused(api, nobody, 400, "holder").await;
    let odd_item = json!({"sku_id": "x'; DROP TABLE sku; --", "quantity": 1});
    let unknown_sku = json!({"holder": "h", "items": [odd_item]});
    assert_refused(api, unknown_sku, 404, "sku_id").await;
    let huge = json!({"holder": "h".repeat(70_000), "items": [room]});
    assert_refused(api, huge, 413, "body").await;

    let problem = api.get("/v1/holds/nonsense").await.body();
    assert_eq!(problem["code"], "unknown_hold");
    assert_eq!(api.get("/v1/holds").await.status(), 405);
}

#[tokio::test]
async fn without_a_token_it_will_not_listen_off_loopback() {
    let shop = shop(&[]).await;
    // It is refused before anything is bound.
    let output = shop.admin(&["run", "--http-listen", "0.0.0.0:0"]).await;
    output.exits(1).says("WAYPOST_API_TOKEN");
}

#[tokio::test]
async fn the_token_guards_all_but_the_probes() {
    let shop = shop(&[("api_token", "12345")]).await;
    let worker = shop.worker(ROLES).await;
    let api = &worker.api;
    let request = || api.posting("/v1/holds", &json!({"holder": "h", "items": rooms(1)}));

    assert_eq!(api.send(request()).await.status(), 401);
    assert_eq!(api.send(request().bearer_auth("1234")).await.status(), 401);
    assert_eq!(api.send(request().bearer_auth("12345")).await.status(), 201);

    for probe in ["/healthz", "/readyz", "/metrics"] {
        assert_eq!(api.get(probe).await.status(), 200, "{probe}");
    }
}

#[tokio::test]
async fn requests_past_the_cap_are_refused_at_once() {
    let shop = shop(&[("http.max_concurrent", "1")]).await;
    let worker = shop.worker("http").await;
    let api = &worker.api;

    // The first hold of a SKU must read it, so this keeps that request in the only slot.
    let blocker = shop.lock_table("sku").await;
    let meanwhile = async {
        let waiting = "pg_locks WHERE NOT granted AND relation = 'sku'::regclass";
        shop.until_count(waiting, 1).await;
        assert_eq!(api.get("/v1/holds/x").await.body()["code"], "overloaded");
        blocker.rollback().await.unwrap();
    };
    tokio::join!(api.hold("h", rooms(1), 900), meanwhile);

    until("there is room again", async || {
        api.get("/v1/holds/x").await.status() == 404
    })
    .await;
}

#[tokio::test]
async fn the_openapi_document_is_whole_and_each_path_in_it_is_served() {
    let shop = shop(&[]).await;
    let worker = shop.worker(ROLES).await;
    let api = &worker.api;
    let document = api.get("/v1/openapi.json").await.body();
    assert_eq!(document, shop.admin(&["openapi"]).await.json());

    // Each reference names a schema that is there.
    let text = document.to_string();
    let references: Vec<_> = text.split("#/components/schemas/").skip(1).collect();
    assert!(!references.is_empty());
    for reference in references {
        let (name, _) = reference.split_once('"').unwrap();
        let schema = &document["components"]["schemas"][name];
        assert!(schema.is_object(), "{name}");
    }

    // These requests make no sense, but each must reach a handler.
    let paths = document["paths"].members();
    assert!(paths.contains_key("/v1/holds"));
    for (path, methods) in paths {
        let (status, reply) = match methods.get("get") {
            Some(_) => api.get(path).await,
            None => api.post(path, json!({})).await,
        };
        assert_ne!(status, 0, "{path} was not answered");
        assert_ne!(status, 405, "{path}");
        assert_ne!(reply["code"], "no_such_route", "{path}");
    }
}
