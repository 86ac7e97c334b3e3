//! What managed services answer, from stand-ins on loopback.

use std::sync::{Arc, Mutex};

use axum::{
    Json, Router,
    http::{HeaderMap, StatusCode},
    routing::get,
};
use rig::Shop;
use serde_json::json;

/// Serves until the test's runtime ends, and returns the URL.
async fn serve(router: Router) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, router).into_future());
    url
}

#[tokio::test]
async fn elastics_serverless_is_refused_by_name() {
    let gone = json!({"error": {"type": "api_not_available_exception", "reason": "not available"}});
    let url = serve(Router::new().fallback(async || (StatusCode::GONE, Json(gone)))).await;
    let shop = Shop::with(&[("search_url", &url), ("roles", "search")]).await;
    shop.admin(&["doctor"])
        .await
        .exits(1)
        .says("Elastic Cloud Serverless");
}

#[tokio::test]
async fn an_engine_that_lists_no_plugins_is_taken_at_the_settings_word() {
    let nodes = json!({"nodes": {"a": {"version": "3.5.0"}}});
    let url = serve(Router::new().fallback(async || Json(nodes))).await;
    let mut shop = Shop::with(&[("search_url", &url), ("roles", "search")]).await;
    shop.set("embedder.provider", "local");
    shop.set("embedder.model", "not/downloaded");
    shop.admin(&["doctor"]).await.says("set indexing.dialect");
    shop.set("indexing.dialect", "opensearch");
    shop.admin(&["doctor"])
        .await
        .says("ok       search vectors");
}

#[tokio::test]
async fn the_role_that_eks_names_in_the_environment_signs_the_requests_to_s3() {
    let credentials = json!({
        "AccessKeyId": "OF-THE-POD",
        "SecretAccessKey": "secret",
        "Token": "session",
        "Expiration": "2099-01-01T00:00:00Z",
    });
    let signature = Arc::new(Mutex::new(String::new()));
    let seen = signature.clone();
    let bucket = async move |headers: HeaderMap| {
        if let Some(header) = headers.get("authorization") {
            *seen.lock().unwrap() = header.to_str().unwrap().into();
        }
        StatusCode::FORBIDDEN
    };
    let url = serve(
        Router::new()
            .route("/pod", get(async || Json(credentials)))
            .fallback(bucket),
    )
    .await;

    let mut shop = Shop::with(&[
        ("indexing.s3.bucket", "parts"),
        ("indexing.s3.endpoint", &url),
        ("indexing.s3.instance_credentials", "true"),
    ])
    .await;
    let token = shop.file("token", "of the pod");
    shop.env.extend([
        (
            "AWS_CONTAINER_CREDENTIALS_FULL_URI".into(),
            format!("{url}/pod"),
        ),
        ("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE".into(), token),
        ("AWS_METADATA_ENDPOINT".into(), url),
    ]);
    shop.admin(&["doctor"]).await;
    let signature = signature.lock().unwrap();
    assert!(signature.contains("Credential=OF-THE-POD/"), "{signature}");
}
