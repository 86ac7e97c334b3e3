//! Redis behind Sentinel.

use rig::{RedisGroup, Reply, Shop, Terminal, until};

use super::add_show;
use crate::holds::seat;

#[tokio::test]
async fn the_worker_and_the_console_follow_a_sentinel_failover() {
    let mut shop = Shop::new().await;
    let group = RedisGroup::start().await;
    shop.set("redis_url", &group.url());
    add_show(&shop).await;

    // One seat is sold and one is held on the first master.
    let worker = shop.worker("http,holds").await;
    let api = &worker.api;
    let sold = api.hold("first", seat("A-1"), 900).await;
    let held = api.hold("second", seat("A-2"), 900).await;
    assert_eq!(api.pay(&sold, "before").await, "confirmed");
    let mut console = Terminal::open(&shop, 100, 24, &[]);
    console.press("3", "second").await;

    group.kill(group.master().await);
    console.until_shown("REDIS UNREACHABLE").await;
    until("holds are taken again", async || {
        api.try_hold("third", seat("A-3"), 900).await.status() != 503
    })
    .await;

    // The new master knows what was taken both before and after the failover.
    for taken in ["A-1", "A-2", "A-3"] {
        let reply = api.try_hold("late", seat(taken), 900).await;
        assert_eq!(reply.status(), 409, "{taken}");
    }
    assert_eq!(api.pay(&held, "after").await, "confirmed");
    console.until_shown("third").await;
}
