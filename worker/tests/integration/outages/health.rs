//! Status, `/readyz` and the gauges go by whether work gets done.

use rig::{Api, Json, Reply, Shop, Trouble, Worker, needs, until};
use serde_json::json;

use crate::{
    holds::{self, rooms, seat},
    planning,
};

/// A worker with every role, whose grants a test may take away.
async fn limited_worker(shop: &Shop) -> Worker {
    let url = shop.own_role().await;
    let env = [("WAYPOST_DATABASE_URL", url.as_str())];
    let worker = shop.worker_with(planning::ROLES, &env).await;
    shop.caught_up().await;
    shop.until_nothing_is_broken().await;
    worker
}

async fn revoke(shop: &Shop, table: &str) {
    let role = &shop.name;
    shop.sql(&format!("REVOKE ALL ON {table} FROM {role}"))
        .await;
}

async fn grant(shop: &Shop, table: &str) {
    let role = &shop.name;
    shop.sql(&format!("GRANT ALL ON {table} TO {role}")).await;
}

async fn until_gauge(api: &Api, job: &str, is_failing: bool) {
    let series = format!("waypost_job_failing{{name=\"{job}\"}}");
    until(&format!("{series} is {is_failing}"), async || {
        api.metric(&series).await == Some(is_failing.into())
    })
    .await;
}

async fn until_readiness(api: &Api, status: u16) {
    let has_status = async || api.get("/readyz").await.status() == status;
    until(&format!("/readyz is {status}"), has_status).await;
}

#[tokio::test]
async fn failing_payments_show_with_their_share_the_servers_words_and_the_next_step() {
    let shop = holds::shop(&[]).await;
    let worker = limited_worker(&shop).await;
    let api = &worker.api;
    let hold = api.hold("buyer", seat("A-1"), 900).await;

    revoke(&shop, "payment").await;
    assert_eq!(api.try_pay(&hold, "p").await.status(), 503);
    let problem = shop.problem("Payments are failing (100% of tries").await;
    assert!(
        problem["what"]
            .text()
            .ends_with("permission denied for table payment")
    );
    assert!(problem["advice"].text().contains("access"), "{problem}");
    assert_eq!(problem["critical"], true);
    until_gauge(api, "payments", true).await;
    until_readiness(api, 503).await;

    grant(&shop, "payment").await;
    until_readiness(api, 200).await;
    until_gauge(api, "payments", false).await;
    assert_eq!(api.pay(&hold, "p").await, "confirmed");
    shop.until_nothing_is_broken().await;
}

#[tokio::test]
async fn each_job_that_loses_a_grant_is_named_and_only_selling_decides_readiness() {
    let shop = holds::shop(&[]).await;
    let worker = limited_worker(&shop).await;
    let api = &worker.api;

    for (table, job, headline, readiness) in [
        ("purchase", "holds", "Holds are failing", 503),
        ("plan_run", "plans", "Plans are failing", 200),
        (
            "outbox_sent",
            "outbox:main",
            "Outbox main is not being relayed",
            200,
        ),
        ("search_index", "indexing", "Indexing is failing", 200),
    ] {
        revoke(&shop, table).await;
        shop.sql("UPDATE product SET name = name || '!'").await;
        let problem = shop.problem(headline).await;
        let servers_words = format!("permission denied for table {table}");
        assert!(problem["what"].text().contains(&servers_words), "{problem}");
        assert_eq!(problem["critical"], true);
        until_gauge(api, job, true).await;
        until_readiness(api, readiness).await;

        grant(&shop, table).await;
        until_gauge(api, job, false).await;
        shop.until_nothing_is_broken().await;
    }
}

#[tokio::test]
async fn a_closed_index_takes_a_search_worker_out_of_rotation_and_no_storefront() {
    let shop = holds::shop(&[]).await;
    let storefront = shop.worker(planning::ROLES).await;
    let searcher = shop.worker("http,search").await;
    shop.caught_up().await;
    until_readiness(&searcher.api, 200).await;

    shop.engine("POST", "{}/_close", json!({})).await;
    // While it is closing, the engine only says that its shards have failed.
    until("the problem has the engine's reason", async || {
        let problem = shop.problem("Search is failing").await;
        problem["what"].text().contains("closed")
    })
    .await;
    until_readiness(&searcher.api, 503).await;
    until_gauge(&storefront.api, "search", true).await;
    assert_eq!(storefront.api.get("/readyz").await.status(), 200);

    shop.engine("POST", "{}/_open", json!({})).await;
    until_readiness(&searcher.api, 200).await;
    shop.until_nothing_is_broken().await;
}

#[tokio::test]
#[cfg_attr(feature = "no-kafka", ignore = "needs real Kafka")]
async fn a_silent_kafka_is_a_problem_and_takes_no_storefront_out_of_rotation() {
    needs::kafka();
    let shop = holds::shop(&[]).await;
    let (proxy, brokers) = shop.proxy("WAYPOST_KAFKA_BROKERS");
    let env = [("WAYPOST_KAFKA_BROKERS", brokers.as_str())];
    let worker = shop.worker_with("http,holds,relay", &env).await;
    let api = &worker.api;
    shop.until_count("outbox", 0).await;

    proxy.cause(Trouble::Silence);
    let hold = api.hold("buyer", rooms(1), 900).await;
    assert_eq!(shop.problem("Kafka").await["critical"], true);
    assert_eq!(api.get("/readyz").await.status(), 200);
    assert_eq!(api.pay(&hold, "p").await, "confirmed");
}

#[tokio::test]
async fn a_worker_that_alone_cannot_reach_redis_is_still_reported() {
    let shop = holds::shop(&[]).await;
    let (proxy, url) = shop.proxy("WAYPOST_REDIS_URL");
    let env = [("WAYPOST_REDIS_URL", url.as_str())];
    let stranded = shop.worker_with(holds::ROLES, &env).await;
    let healthy = shop.worker(holds::ROLES).await;

    proxy.cause(Trouble::Silence);
    let problem = shop.problem("WAYPOST_REDIS_URL").await;
    assert_eq!(problem["critical"], true);
    until_readiness(&stranded.api, 503).await;
    assert_eq!(healthy.api.get("/readyz").await.status(), 200);

    proxy.heal();
    until_readiness(&stranded.api, 200).await;
    shop.until_nothing_is_broken().await;
}

#[tokio::test]
async fn a_worker_that_reaches_no_store_is_named_as_silent_and_leaves_the_rotation() {
    let shop = holds::shop(&[]).await;
    let (to_redis, redis_url) = shop.proxy("WAYPOST_REDIS_URL");
    let (to_postgres, database_url) = shop.proxy("WAYPOST_DATABASE_URL");
    let env = [
        ("WAYPOST_REDIS_URL", redis_url.as_str()),
        ("WAYPOST_DATABASE_URL", database_url.as_str()),
    ];
    let _healthy = shop.worker(holds::ROLES).await;
    let cut_off = shop.worker_with(holds::ROLES, &env).await;
    until("both are listed", async || {
        shop.status().await["workers"][1].is_object()
    })
    .await;

    to_redis.cause(Trouble::Silence);
    to_postgres.cause(Trouble::Silence);
    let problem = shop.problem("has fallen silent").await;
    let pid = format!(":{}:", cut_off.pid());
    assert!(problem["what"].text().contains(&pid), "{problem}");
    until_readiness(&cut_off.api, 503).await;
}

#[tokio::test]
async fn a_rising_share_of_refunds_is_a_problem() {
    let shop = holds::shop(&[]).await;
    let worker = shop.worker(holds::ROLES).await;
    let api = &worker.api;
    let mut hold = api.hold("buyer", rooms(1), 900).await;

    hold["total"] = 1.into();
    for payment in ["a", "b", "c", "d", "e"] {
        assert_eq!(api.pay(&hold, payment).await, "wrong_amount");
    }
    let problem = shop
        .problem("need a refund (5 of 5), most for wrong_amount")
        .await;
    assert!(problem["advice"].text().contains("total"), "{problem}");
    until("the gauge follows", async || {
        api.metric("waypost_refund_ratio").await == Some(1.0)
    })
    .await;
}
