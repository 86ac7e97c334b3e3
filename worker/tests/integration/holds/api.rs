use serde_json::json;

use super::{ROLES, rooms, seat, shop};
use rig::until;

#[tokio::test]
async fn a_bad_request_gets_a_4xx_that_names_the_field() {
    let shop = shop(&[("holds.max_items", "2")]).await;
    let worker = shop.worker(ROLES).await;
    let item = |item| json!({"holder": "h", "items": [item]});
    for (body, status, named) in [
        (json!({"items": rooms(1)}), 400, "holder"),
        (json!({"holder": "a\0b", "items": rooms(1)}), 400, "holder"),
        (json!({"holder": "h", "items": []}), 400, "items"),
        (
            json!({"holder": "h", "items": [rooms(1)[0], seat("A-1")[0], rooms(1)[0]]}),
            400,
            "items",
        ),
        (
            json!({"holder": "h", "items": [rooms(1)[0], rooms(1)[0]]}),
            400,
            "items[1].sku_id",
        ),
        (
            json!({"holder": "h", "items": rooms(1), "ttl_secs": 0}),
            400,
            "ttl_secs",
        ),
        (
            json!({"holder": "h", "items": rooms(1), "ttl": 5}),
            400,
            "ttl",
        ),
        (
            item(json!({"sku_id": "room", "quantity": -1})),
            400,
            "items[0].quantity",
        ),
        (item(json!({"sku_id": "room"})), 400, "items[0].quantity"),
        (
            item(json!({"sku_id": "show", "seats": ["A-1", "A-1"]})),
            400,
            "items[0].seats",
        ),
        (
            item(json!({"sku_id": "show", "seats": ["Z-9"]})),
            400,
            "Z-9",
        ),
        (
            item(json!({"sku_id": "room", "seats": ["A-1"]})),
            400,
            "seats",
        ),
        (
            item(json!({"sku_id": "x'; DROP TABLE sku; --", "quantity": 1})),
            404,
            "sku_id",
        ),
        (
            json!({"holder": "h".repeat(70_000), "items": rooms(1)}),
            413,
            "body",
        ),
    ] {
        let response = worker.api.posting("/v1/holds", &body).send().await.unwrap();
        assert_eq!(
            (
                response.status().as_u16(),
                &response.headers()["content-type"]
            ),
            (status, &"application/problem+json".parse().unwrap())
        );
        let problem: serde_json::Value = response.json().await.unwrap();
        assert!(
            problem["detail"].as_str().unwrap().contains(named) && problem["code"].is_string(),
            "{problem}"
        );
    }
    assert_eq!(
        worker.api.get("/v1/holds/nonsense").await.1["code"],
        "unknown_hold"
    );
    assert_eq!(worker.api.get("/v1/holds").await.0, 405);
}

#[tokio::test]
async fn the_token_guards_all_but_the_probes_and_is_needed_off_loopback() {
    let mut shop = shop(&[]).await;
    // It is refused before anything is bound.
    shop.admin(&["run", "--http-listen", "0.0.0.0:0"])
        .await
        .exits(1)
        .says("WAYPOST_API_TOKEN");
    shop.set("api_token", "12345");
    let worker = shop.worker(ROLES).await;
    let (api, request) = (&worker.api, || {
        worker
            .api
            .posting("/v1/holds", &json!({"holder": "h", "items": rooms(1)}))
    });
    assert_eq!(
        [
            api.send(request()).await.0,
            api.send(request().bearer_auth("1234")).await.0,
            api.send(request().bearer_auth("12345")).await.0
        ],
        [401, 401, 201]
    );
    assert_eq!(
        [
            api.get("/healthz").await.0,
            api.get("/readyz").await.0,
            api.get("/metrics").await.0
        ],
        [200; 3]
    );
}

#[tokio::test]
async fn requests_past_the_cap_are_refused_at_once() {
    let shop = shop(&[("http.max_concurrent", "1")]).await;
    let worker = shop.worker("http").await;
    let mut blocker = shop.db.begin().await.unwrap();
    sqlx::query("LOCK sku")
        .execute(&mut *blocker)
        .await
        .unwrap();
    let meanwhile = async {
        shop.until_count(
            "pg_locks WHERE NOT granted AND relation = 'sku'::regclass",
            1,
        )
        .await;
        assert_eq!(worker.api.get("/v1/holds/x").await.1["code"], "overloaded");
        blocker.rollback().await.unwrap();
    };
    tokio::join!(worker.api.hold("h", rooms(1), 900), meanwhile);
    until("there is room again", async || {
        worker.api.get("/v1/holds/x").await.0 == 404
    })
    .await;
}

#[tokio::test]
async fn the_openapi_document_is_whole_and_each_path_in_it_is_served() {
    let shop = shop(&[]).await;
    let worker = shop.worker(ROLES).await;
    let (_, document) = worker.api.get("/v1/openapi.json").await;
    assert_eq!(document, shop.admin(&["openapi"]).await.json());
    for reference in document.to_string().split("#/components/schemas/").skip(1) {
        let name = reference.split('"').next().unwrap();
        assert!(
            document["components"]["schemas"][name].is_object(),
            "{name}"
        );
    }
    for (path, methods) in document["paths"].as_object().unwrap() {
        let reply = if methods["get"].is_null() {
            worker.api.post(path, json!({})).await
        } else {
            worker.api.get(path).await
        };
        assert!(
            reply.1["code"] != "no_such_route" && reply.0 != 405,
            "{path}"
        );
    }
}
