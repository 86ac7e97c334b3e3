//! The console against a real worker: on a real terminal, and at the level of the protocol.

use futures_util::StreamExt;
use redis::AsyncCommands;
use serde_json::{Value, json};
use uuid::Uuid;

use crate::planning::{busan, plan};
use rig::{Servers, Shop, Terminal, until};

#[tokio::test]
async fn on_a_real_terminal_it_plans_shows_holds_and_reindexes() {
    let (shop, worker) = busan(&[]).await;
    let mut terminal = Terminal::open(&shop, 150, 45, &[]);
    terminal.press("", &format!(":{}:", worker.pid())).await;
    terminal
        .press(
            "8월에 부산, 아이랑 느긋하게, 회는 빼고\r",
            "Understood: 부산",
        )
        .await;
    terminal
        .press("6\r부산 2099년 8월, 아이랑 느긋하게, 회는 빼고", "2099년")
        .await;
    terminal.press("\r", "3. 알뜰하게").await;
    worker
        .api
        .hold(
            "buyer",
            json!([{"sku_id": shop.value("SELECT max(id) FROM sku").await, "quantity": 1}]),
            900,
        )
        .await;
    terminal.press("3", "14:5").await;
    terminal.press("2", "outbox:main").await;
    terminal.press("4", "None are parked").await;
    terminal.press("5r", "Rebuild the search index now?").await;
    terminal.press("y", " done ").await;
    terminal
        .press(
            &format!(
                ":{}\r",
                shop.value("SELECT min(id) FROM product")
                    .await
                    .as_str()
                    .unwrap()
            ),
            "In step",
        )
        .await;
    terminal.send("qq");
    assert!(terminal.child.wait().unwrap().success());
    until("the terminal is restored", async || {
        !terminal.parser().screen().alternate_screen()
    })
    .await;
}

#[tokio::test]
async fn it_obeys_no_color_and_restores_the_terminal_after_a_signal() {
    let shop = Shop::new().await;
    for (env, is_coloured) in [(&[][..], true), (&[("NO_COLOR", "1")], false)] {
        let mut terminal = Terminal::open(&shop, 80, 24, env);
        terminal.press("", "No worker is running").await;
        let colour = terminal.parser().screen().cell(2, 2).unwrap().fgcolor();
        assert_eq!(colour != vt100::Color::Default, is_coloured);
        assert!(
            std::process::Command::new("sh")
                .args(["-c", &format!("kill {}", terminal.pid())])
                .status()
                .unwrap()
                .success()
        );
        until("the terminal is restored", async || {
            !terminal.parser().screen().alternate_screen()
        })
        .await;
    }
}

/// Puts a request on a stream as any client could, and returns the reply.
async fn raw(shop: &Shop, permission: &str, id: Uuid, protocol: u32, command: Value) -> Value {
    let mut replies = redis::Client::open(&*shop.env["WAYPOST_REDIS_URL"])
        .unwrap()
        .get_async_pubsub()
        .await
        .unwrap();
    replies
        .subscribe(format!("{}:replies:{permission}:{id}", shop.name))
        .await
        .unwrap();
    let request =
        json!({"id": id, "protocol": protocol, "timeout_ms": 60_000, "actor": "raw", "command": command}).to_string();
    let () = shop
        .redis()
        .await
        .xadd(
            format!("{}:commands:{permission}:general", shop.name),
            "*",
            &[("request", request)],
        )
        .await
        .unwrap();
    let reply = tokio::time::timeout(
        std::time::Duration::from_secs(60),
        replies.on_message().next(),
    )
    .await;
    serde_json::from_slice(reply.unwrap().unwrap().get_payload_bytes()).unwrap()
}

#[tokio::test]
async fn a_command_acts_once_and_only_with_its_streams_permission() {
    let shop = Shop::new().await;
    let _worker = shop.worker("holds").await;
    let (id, reindex) = (Uuid::new_v4(), json!({"name": "reindex"}));
    assert_eq!(
        raw(&shop, "view", id, 1, reindex.clone()).await["failed"]["code"],
        "forbidden"
    );
    let first = raw(&shop, "operate", id, 1, reindex.clone()).await;
    assert_eq!(
        (
            raw(&shop, "operate", id, 1, reindex.clone()).await,
            shop.count("rebuild").await
        ),
        (first, 1)
    );
    assert!(
        raw(&shop, "view", id, 2, reindex)
            .await
            .to_string()
            .contains("upgrade waypost-worker")
    );
    assert_eq!(
        raw(&shop, "view", id, 1, json!({"name": "teleport"})).await["failed"]["code"],
        "version_mismatch"
    );

    let contexts = shop.file(
        "console.toml",
        "[contexts.other]\nnamespace = \"elsewhere\"",
    );
    shop.cli(&["status", "--config", &contexts]).await.exits(0);
    shop.cli(&["status", "--config", &contexts, "--context", "other"])
        .await
        .exits(1)
        .says("namespace elsewhere");

    let stream = format!("{}:commands:view:general", shop.name);
    let () = shop
        .redis()
        .await
        .xadd(
            &stream,
            "18446744073709551615-18446744073709551615",
            &[("x", "y")],
        )
        .await
        .unwrap();
    until("the broken stream is made anew", async || {
        shop.cli(&["status", "--timeout", "1"]).await.code == 0
    })
    .await;
}

#[tokio::test]
async fn a_resent_hold_of_a_plan_takes_nothing_more_and_keeps_its_token_secret() {
    let (shop, _worker) = busan(&[]).await;
    let run = plan(&shop, "8월에 부산 1박 2일").await.1["id"].take();
    let (id, hold) = (
        Uuid::new_v4(),
        json!({"name": "hold_plan", "id": run, "number": 1, "holder": "by phone"}),
    );
    let first = raw(&shop, "support", id, 1, hold.clone()).await["done"].take();
    let second = raw(&shop, "support", id, 1, hold).await;
    assert_eq!(second["failed"]["code"], "token_lost");
    assert!(second.to_string().contains(first["id"].as_str().unwrap()));
    assert!(
        !second
            .to_string()
            .contains(first["token"].as_str().unwrap())
    );
    shop.until_count("hold", 1).await;
}

#[tokio::test]
async fn each_acl_can_do_no_more_than_its_share() {
    let servers = Servers::start("redis", "").await;
    let shop = Shop::with(&[(
        "redis_url",
        &format!("redis://{}", servers.address("redis")),
    )])
    .await;
    let _worker = shop.worker("holds").await;
    for (permission, codes) in [
        ("view", [0, 3, 3]),
        ("support", [0, 0, 3]),
        ("operate", [0, 0, 0]),
    ] {
        let rules = shop.cli(&["acl", permission]).await.exits(0).stdout;
        redis::cmd("ACL")
            .arg(rules.split_whitespace().skip(1).collect::<Vec<_>>())
            .exec_async(&mut shop.redis().await)
            .await
            .unwrap();
        let url = format!(
            "redis://{}-{permission}:PASSWORD@{}",
            shop.name,
            servers.address("redis")
        );
        for (command, code) in ["status", "plans", "check-holds"].into_iter().zip(codes) {
            shop.cli(&[command, "--redis-url", &url]).await.exits(code);
        }
        let mut redis = redis::Client::open(url).unwrap();
        for line in [
            "GET {}:hold:x",
            "XADD {}:holds:journal * a b",
            "PUBLISH {}:summary x",
            "SET {}:summary x",
            "DEL {}:commands:view:general",
            "FLUSHALL",
        ] {
            let words: Vec<_> = line
                .split(' ')
                .map(|word| word.replace("{}", &shop.name))
                .collect();
            assert_eq!(
                redis::cmd(&words[0])
                    .arg(&words[1..])
                    .exec(&mut redis)
                    .unwrap_err()
                    .code(),
                Some("NOPERM"),
                "{line}"
            );
        }
    }
}
