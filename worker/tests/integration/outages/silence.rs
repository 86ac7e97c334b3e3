//! Connections that stay open and are of no more use.

use futures_util::future::join_all;
use rig::{Api, Reply, Servers, until_within};
use serde_json::Value;

use super::TIME_TO_RECOVER;
use crate::{
    holds::{self, assert_books_balance, seat},
    planning,
};

async fn hold_a_row(api: &Api, row: char) -> Vec<Value> {
    let hold = async |number| {
        let name = format!("{row}-{number}");
        api.hold(&name, seat(&name), 900).await
    };
    join_all((1..=6).map(hold)).await
}

/// Pays for the holds at once, which takes several connections.
async fn are_all_paid(api: &Api, holds: &[Value]) -> bool {
    let pay = async |hold: &Value| api.try_pay(hold, &hold["hold_id"].to_string()).await;
    let replies = join_all(holds.iter().map(pay)).await;
    replies
        .iter()
        .all(|(_, body)| body["outcome"] == "confirmed")
}

#[tokio::test]
async fn payments_come_back_when_the_open_connections_to_a_store_fall_silent() {
    let falls_silent = async |variable| {
        let shop = holds::shop(&[]).await;
        let (proxy, url) = shop.proxy(variable);
        let worker = shop.worker_with(holds::ROLES, &[(variable, &url)]).await;
        let api = &worker.api;
        assert!(are_all_paid(api, &hold_a_row(api, 'A').await).await);
        let unpaid = hold_a_row(api, 'B').await;

        proxy.silence_open_connections();
        until_within(TIME_TO_RECOVER, variable, async || {
            are_all_paid(api, &unpaid).await
        })
        .await;
        assert_books_balance(&shop).await;
        shop.until_nothing_is_broken().await;
    };
    join_all(["WAYPOST_DATABASE_URL", "WAYPOST_REDIS_URL"].map(falls_silent)).await;
}

#[tokio::test]
async fn search_and_indexing_come_back_when_their_open_connections_fall_silent() {
    let falls_silent = async |variable| {
        let shop = holds::shop(&[]).await;
        if shop.env[variable] == "embedded" {
            return;
        }
        let (proxy, url) = shop.proxy(variable);
        let worker = shop.worker_with(planning::ROLES, &[(variable, &url)]).await;
        shop.caught_up().await;

        proxy.silence_open_connections();
        let rename = "UPDATE product SET name = '밀면' WHERE id = 'hotel'";
        shop.sql(rename).await;
        until_within(TIME_TO_RECOVER * 2, variable, async || {
            let found = worker.api.get("/v1/search?q=밀면").await.body();
            found["hits"][0]["product_id"] == "hotel"
        })
        .await;
    };
    let servers = [
        "WAYPOST_DATABASE_URL",
        "WAYPOST_KAFKA_BROKERS",
        "WAYPOST_SEARCH_URL",
    ];
    join_all(servers.map(falls_silent)).await;
}

#[tokio::test]
async fn connections_that_were_opened_while_the_database_was_read_only_are_not_kept() {
    let servers = Servers::start("postgres", "").await;
    let shop = holds::shop(&[("database_url", &servers.database_url())]).await;
    let worker = shop.worker(holds::ROLES).await;
    let api = &worker.api;
    let unpaid = hold_a_row(api, 'A').await;

    shop.start_read_only("postgres").await;
    assert!(!are_all_paid(api, &unpaid).await);
    let problem = shop.problem("read-only").await;
    assert_eq!(problem["critical"], true);
    assert_eq!(api.get("/readyz").await.status(), 503);

    shop.end_read_only("postgres").await;
    until_within(TIME_TO_RECOVER, "payments work", async || {
        are_all_paid(api, &unpaid).await
    })
    .await;
    shop.until_nothing_is_broken().await;
    assert_books_balance(&shop).await;
}
