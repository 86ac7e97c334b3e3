//! Redis behind Sentinel.

use rig::{Daemon, Reply, Shop, Terminal, free_port, redis_command, until};

use super::{add_show, start_redis};
use crate::holds::seat;

const DATA_SERVER: &str = r#"
    save ""
    requirepass secret
    masterauth secret
    repl-diskless-sync-delay 0"#;

/// A master, a replica that is in step with it, and a Sentinel that knows both.
struct Group {
    master: Daemon,
    _replica: Daemon,
    _sentinel: Daemon,
    /// The `redis_url` setting that goes through the Sentinel.
    url: String,
}

impl Group {
    async fn start(shop: &Shop) -> Self {
        let master_port = free_port();
        let master = start_redis(shop, master_port, DATA_SERVER, &[]).await;

        let replica_port = free_port();
        let following = format!("{DATA_SERVER}\nreplicaof 127.0.0.1 {master_port}");
        let replica = start_redis(shop, replica_port, &following, &[]).await;
        let master_url = format!("redis://:secret@127.0.0.1:{master_port}");
        until_answer_has(&master_url, "INFO replication", "state=online").await;

        let sentinel_port = free_port();
        let watching = format!(
            "sentinel monitor shop 127.0.0.1 {master_port} 1
             sentinel auth-pass shop secret
             sentinel down-after-milliseconds shop 2000
             sentinel failover-timeout shop 5000"
        );
        let sentinel = start_redis(shop, sentinel_port, &watching, &["--sentinel"]).await;
        let sentinel_url = format!("redis://127.0.0.1:{sentinel_port}");
        let listed = replica_port.to_string();
        until_answer_has(&sentinel_url, "SENTINEL replicas shop", &listed).await;

        Self {
            master,
            _replica: replica,
            _sentinel: sentinel,
            url: format!("redis+sentinel://:secret@127.0.0.1:{sentinel_port}/shop"),
        }
    }
}

async fn until_answer_has(url: &str, command: &str, words: &str) {
    let mut server = redis::Client::open(url).unwrap();
    until(&format!("{command} gives {words}"), async || {
        let answer = redis_command(command).query::<redis::Value>(&mut server);
        answer.is_ok_and(|answer| format!("{answer:?}").contains(words))
    })
    .await;
}

#[tokio::test]
async fn the_worker_and_the_console_follow_a_sentinel_failover() {
    let mut shop = Shop::new().await;
    let group = Group::start(&shop).await;
    shop.set("redis_url", &group.url);
    add_show(&shop).await;

    // One seat is sold and one is held on the first master.
    let worker = shop.worker("http,holds").await;
    let api = &worker.api;
    let sold = api.hold("first", seat("A-1"), 900).await;
    let held = api.hold("second", seat("A-2"), 900).await;
    assert_eq!(api.pay(&sold, "before").await, "confirmed");
    let mut console = Terminal::open(&shop, 100, 24, &[]);
    console.press("3", "second").await;

    drop(group.master);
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
