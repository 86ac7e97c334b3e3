//! The API's tokens, what its requests leave behind, and how its connections end.

use std::{process::Command, time::Duration};

use rig::{Api, DATE, Json, Reply, Shop, Worker, needs, until};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

fn tokens(secrets: &str) -> String {
    format!(
        "[api_tokens.storefront]
         secrets = {secrets}
         scopes = ['read', 'hold']
         searches_per_second = 1"
    )
}

async fn open(roles: &str) -> (Shop, Worker) {
    let shop = Shop::new().await;
    let skus = json!([{"id": "room", "date": DATE, "price": 1000, "capacity": 9}]);
    let hotel =
        json!({"id": "inn", "category": "lodging", "name": "inn", "region": "부산", "skus": skus});
    shop.import(&[hotel]).await.exits(0);
    let file = shop.file("tokens.toml", tokens("['one']"));
    let worker = shop.worker_with(roles, &[("WAYPOST_CONFIG", &file)]).await;
    (shop, worker)
}

async fn get(api: &Api, secret: &str, path: &str) -> (u16, Value) {
    let request = api.client.get(format!("{}{path}", api.url));
    api.send(request.bearer_auth(secret)).await
}

async fn post(api: &Api, path: &str) -> (u16, Value) {
    let body = json!({"holder": "h", "items": [{"sku_id": "room", "quantity": 1}]});
    api.send(api.posting(path, &body).bearer_auth("one")).await
}

fn address(worker: &Worker) -> &str {
    worker.api.url.trim_start_matches("http://")
}

#[tokio::test]
async fn a_token_does_only_what_its_scopes_allow_and_its_rate_spares_holds() {
    let (_shop, worker) = open("http,holds").await;
    let api = &worker.api;
    for path in [
        "/v1/orders/7/cancel",
        "/v1/refunds/7/refunded",
        "/v1/holds/7/confirm",
        "/v1/plans",
    ] {
        let (status, problem) = post(api, path).await;
        assert_eq!(
            (status, problem["code"].text()),
            (403, "forbidden"),
            "{path}"
        );
    }
    until("searches are over the rate", async || {
        get(api, "one", "/v1/search").await.status() == 429
    })
    .await;
    assert_eq!(post(api, "/v1/holds").await.status(), 201);
}

#[tokio::test]
async fn secrets_are_rotated_by_a_signal_and_a_bad_file_changes_nothing() {
    let (shop, mut worker) = open("http,holds").await;
    let api = worker.api.clone();
    let passes = async |secret| get(&api, secret, "/v1/refunds").await.status() == 200;
    assert!(passes("one").await && !passes("second-secret").await);

    shop.file("tokens.toml", tokens("['second-secret', 'third']"));
    worker.signal("HUP");
    worker.logs("tokens were reloaded").await;
    assert!(!passes("one").await && passes("second-secret").await && passes("third").await);

    shop.file("tokens.toml", "");
    worker.signal("HUP");
    worker.logs("no token would be left").await;
    assert!(!passes("one").await && passes("second-secret").await);
    assert!(!worker.log().contains("second-secret"));
}

#[tokio::test]
async fn a_request_is_timed_by_its_route_and_a_failed_one_is_logged_with_its_id() {
    let (_shop, mut worker) = open("http,holds").await;
    let api = worker.api.clone();
    let request = api
        .posting("/v1/orders/7/cancel", &json!({}))
        .bearer_auth("one");
    let response = request
        .header("x-request-id", "abc-7")
        .send()
        .await
        .unwrap();
    assert_eq!(response.headers()["x-request-id"], "abc-7");
    worker.logs(r#"id="abc-7" caller="storefront""#).await;

    let labels = r#"route="/v1/orders/{order_no}/cancel",status="403""#;
    let series = format!(r#"waypost_http_request_duration_seconds_bucket{{{labels},le="+Inf"}}"#);
    assert_eq!(api.metric(&series).await, Some(1.0));
}

#[tokio::test]
async fn it_goes_unready_then_refuses_connections_then_finishes_its_requests() {
    let shop = Shop::with(&[("http.drain_secs", "3")]).await;
    let mut worker = shop.worker("http,holds").await;
    let mut slow = TcpStream::connect(address(&worker)).await.unwrap();
    let head = "POST /v1/holds HTTP/1.1\r\nhost: shop\r\ncontent-type: application/json\r\n\
                content-length: 2\r\n\r\n{";
    slow.write_all(head.as_bytes()).await.unwrap();

    worker.signal("TERM");
    let is_stopping =
        async || worker.api.get("/readyz").await.body()["detail"] == "this worker is stopping";
    until("it is unready", is_stopping).await;
    until("it refuses connections", async || {
        TcpStream::connect(address(&worker)).await.is_err()
    })
    .await;

    slow.write_all(b"}").await.unwrap();
    let mut answer = String::new();
    slow.read_to_string(&mut answer).await.unwrap();
    assert!(answer.starts_with("HTTP/1.1 400"), "{answer}");
    assert_eq!(worker.exit_code().await, Some(0));
}

#[tokio::test]
async fn silent_clients_are_dropped_and_give_their_places_to_those_who_wait() {
    let shop = Shop::with(&[("http.max_connections", "2")]).await;
    let worker = shop.worker("http").await;
    let mut silent = TcpStream::connect(address(&worker)).await.unwrap();
    let mut halting = TcpStream::connect(address(&worker)).await.unwrap();
    halting
        .write_all(b"GET /healthz HTTP/1.1\r\nhost:")
        .await
        .unwrap();

    assert_eq!(worker.api.get("/healthz").await.status(), 200);
    for stream in [&mut silent, &mut halting] {
        let mut said = Vec::new();
        let ending = tokio::time::timeout(Duration::from_secs(30), stream.read_to_end(&mut said));
        assert_eq!(ending.await.unwrap().unwrap(), 0);
    }
}

#[tokio::test]
async fn a_crowd_of_connections_leaves_the_worker_files_to_open() {
    let mut shop = Shop::new().await;
    let programs = std::mem::replace(&mut shop.programs, shop.folder.path().into());
    let limited = format!(
        "#!/bin/sh\nulimit -n 200; exec '{}/waypost-worker' \"$@\"",
        programs.display()
    );
    // A file that this process has written may still be open in a child, and then cannot be run.
    let mut install = Command::new("install");
    install
        .arg(shop.file("limited", limited))
        .arg(shop.programs.join("waypost-worker"));
    assert!(install.status().unwrap().success());
    let mut worker = shop.spawn("http,holds", &[]);
    shop.programs = programs;
    worker.listening().await;
    worker.logs("room for only 100 connections").await;

    let mut crowd = Vec::new();
    for _ in 0..300 {
        crowd.push(TcpStream::connect(address(&worker)).await.unwrap());
    }
    let folder = format!("/proc/{}/fd", worker.pid());
    let open_files = || std::fs::read_dir(&folder).unwrap().count();
    until("the crowd is let in", async || open_files() > 100).await;
    until("the console is answered", async || {
        shop.cli(&["rebuilds"]).await.code == 0
    })
    .await;
    assert!(open_files() < 200);
}

#[tokio::test]
async fn what_kubernetes_sets_for_a_service_is_no_setting_but_a_mistyped_one_is_reported() {
    let mut shop = Shop::new().await;
    for (name, value) in [
        ("port", "tcp://10.0.0.1:80"),
        ("port_80_tcp_addr", "10.0.0.1"),
        ("service_host", "10.0.0.1"),
        ("redis_service_port_client", "6379"),
    ] {
        shop.set(name, value);
    }
    shop.admin(&["check"]).await.exits(0);
    shop.set("port", "8080");
    shop.admin(&["check"])
        .await
        .exits(1)
        .says("no such setting");
}

#[tokio::test]
async fn secrets_in_a_credential_file_are_read_again_too() {
    let shop = Shop::with(&[("api_tokens.gateway.scopes", "read")]).await;
    std::fs::create_dir_all(shop.folder.path().join("secrets/..data")).unwrap();
    let file = shop.file("secrets/api_tokens.gateway.secrets", "one\r\ntwo,2\r\n");
    let folder = [("CREDENTIALS_DIRECTORY", file.rsplit_once('/').unwrap().0)];
    let mut worker = shop.worker_with("http,holds", &folder).await;
    let api = worker.api.clone();
    let passes = async |secret| get(&api, secret, "/v1/refunds").await.status() == 200;
    assert!(passes("one").await && passes("two,2").await && !passes("two").await);

    std::fs::write(&file, "\u{feff}three").unwrap();
    worker.signal("HUP");
    worker.logs("tokens were reloaded").await;
    assert!(passes("three").await && !passes("one").await);
}

#[tokio::test]
#[cfg_attr(feature = "no-kafka", ignore = "needs real Kafka")]
async fn each_change_names_its_caller_and_carries_its_own_traceparent() {
    needs::kafka();
    let (mut shop, _storefront) = open("holds,relay").await;
    for name in ["site", "gateway", "office"] {
        shop.set(&format!("api_tokens.{name}.secrets"), name);
        shop.set(&format!("api_tokens.{name}.scopes"), "hold,confirm,cancel");
    }
    let worker = shop.worker("http").await;
    let parent = |span: u8| format!("00-4bf92f3577b34da6a3ce929d0e0e4736-{span:016x}-01");
    let call = async |caller, traceparent: &str, path: &str, body: Value| {
        let request = worker.api.posting(path, &body).bearer_auth(caller);
        let (status, reply) = worker
            .api
            .send(request.header("traceparent", traceparent))
            .await;
        assert!(status < 300, "{reply}");
        reply
    };

    let wanted =
        json!({"holder": "h", "items": [{"sku_id": "room", "quantity": 1}], "ttl_secs": 2});
    let hold = call("site", &parent(1), "/v1/holds", wanted).await;
    let path = |action| format!("/v1/holds/{}/{action}", hold["hold_id"].text());
    let token = &hold["token"];
    let longer = json!({"token": token, "ttl_secs": 3});
    call("office", "malformed", &path("extend"), longer).await;
    shop.until_count("hold WHERE state = 'expired'", 1).await;
    let payment = json!({"token": token, "order_no": "o", "payment_ref": "p", "amount": 1000});
    call("gateway", &parent(2), &path("confirm"), payment).await;
    call("office", &parent(3), "/v1/orders/o/cancel", json!({})).await;
    call("office", &parent(4), "/v1/refunds/1/refunded", json!({})).await;

    let events = shop.events("hold").await.take(5).await;
    let told = events.iter().map(|event| {
        let caller = &event.value.as_ref().unwrap()["caller"];
        json!([
            event.headers["type"],
            caller,
            event.headers.get("traceparent")
        ])
    });
    let expected = json!([
        ["HoldCreated", "site", parent(1)],
        ["HoldExtended", "office", null],
        ["HoldExpired", null, null],
        ["OrderConfirmed", "gateway", parent(2)],
        ["OrderCancelled", "office", parent(3)],
    ]);
    assert_eq!(Value::from_iter(told), expected);

    shop.cli(&["trace", "o"])
        .await
        .says("via site")
        .says("via gateway");
    let audited = "SELECT jsonb_agg(action ORDER BY at) FROM audit WHERE actor = 'office'";
    assert_eq!(
        shop.value(audited).await,
        json!(["cancel_order order_no=o", "mark_refunded id=1"])
    );
}
