//! The console tells apart the reasons why it hears from no worker.

use rig::{Reply, Servers, Shop, Terminal, free_port, until};

use crate::holds::{self, seat};

/// Checks the screen's top line, and the words and code that `waypost status` fails with.
async fn assert_told(shop: &Shop, headline: &str, code: &str, words: &str) {
    let console = Terminal::open(shop, 120, 24, &[]);
    console.until_shown(headline).await;
    let status = shop.cli(&["status", "--json"]).await;
    assert_ne!(status.code, 0);
    status.says(code).says(words);
}

#[tokio::test]
async fn no_redis_no_permission_a_full_redis_a_wrong_namespace_and_no_worker_each_have_a_name() {
    let servers = Servers::start("redis", "").await;
    let url = servers.redis_url();
    let mut shop = Shop::with(&[("redis_url", &url)]).await;
    let namespace = shop.name.clone();

    assert_told(&shop, "NO WORKER", "no_worker", "start one").await;

    shop.set("namespace", "misspelt");
    assert_told(&shop, "UNKNOWN NAMESPACE", "no_worker", &namespace).await;
    shop.set("namespace", &namespace);

    shop.tell_redis("CONFIG SET maxmemory 1").await;
    assert_told(&shop, "REDIS FULL", "redis_full", "is full").await;
    shop.tell_redis("CONFIG SET maxmemory 0").await;

    shop.tell_redis("ACL SETUSER other on >right ~other:* +@all")
        .await;
    shop.set("redis_url", &url.replace("//", "//other:right@"));
    assert_told(&shop, "NO PERMISSION", "forbidden", "permission").await;
    shop.set("redis_url", &url.replace("//", "//other:wrong@"));
    assert_told(&shop, "NO PERMISSION", "redis_unauthorized", "password").await;

    shop.set("redis_url", &format!("redis://127.0.0.1:{}", free_port()));
    assert_told(&shop, "REDIS UNREACHABLE", "redis_unreachable", "refused").await;
}

#[tokio::test]
async fn a_worker_says_that_redis_is_full_and_goes_on_once_it_is_not() {
    let servers = Servers::start("redis", "").await;
    let shop = holds::shop(&[("redis_url", &servers.redis_url())]).await;
    let worker = shop.worker(holds::ROLES).await;
    let api = &worker.api;
    let console = Terminal::open(&shop, 120, 24, &[]);
    api.hold("early", seat("A-1"), 900).await;

    shop.tell_redis("CONFIG SET maxmemory 1").await;
    let (status, refusal) = api.try_hold("late", seat("A-2"), 900).await;
    assert_eq!(status, 503, "{refusal}");
    let problem = shop.problem("is full").await;
    assert!(problem["advice"].to_string().contains("maxmemory"));
    console.until_shown("is full").await;
    until("the gauge says that Redis is not up", async || {
        api.metric("waypost_dependency_up{name=\"redis\"}").await == Some(0.0)
    })
    .await;
    assert_eq!(api.get("/readyz").await.status(), 503);

    shop.tell_redis("CONFIG SET maxmemory 0").await;
    api.hold("late", seat("A-2"), 900).await;
    shop.until_nothing_is_broken().await;
}
