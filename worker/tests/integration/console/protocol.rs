//! The commands and replies that pass through Redis, and who may send them.

use std::time::Duration;

use futures_util::StreamExt;
use redis::{AsyncCommands, streams::StreamRangeReply};
use rig::{Json, Servers, Shop, redis_command, until};
use serde_json::{Value, json};
use uuid::Uuid;

use crate::planning::{busan, plan};

/// The exit code of a command that Redis's ACL does not allow.
const REFUSED: i32 = 3;

/// A request with a new id.
fn request(command: Value) -> Value {
    json!({
        "id": Uuid::new_v4(),
        "protocol": 1,
        "timeout_ms": 60_000,
        "actor": "raw",
        "command": command,
    })
}

/// Puts a request on a permission's stream as any client could, and returns the reply.
async fn send(shop: &Shop, permission: &str, request: &Value) -> Value {
    // The subscription comes first, since Redis keeps no reply for a latecomer.
    let client = redis::Client::open(&*shop.env["WAYPOST_REDIS_URL"]).unwrap();
    let mut subscriber = client.get_async_pubsub().await.unwrap();
    let channel = shop.key(&format!("replies:{permission}:{}", request["id"].text()));
    subscriber.subscribe(channel).await.unwrap();

    let stream = shop.key(&format!("commands:{permission}:general"));
    let fields = [("request", request.to_string())];
    let () = shop.redis().await.xadd(stream, "*", &fields).await.unwrap();

    let mut replies = subscriber.on_message();
    let reply = tokio::time::timeout(Duration::from_secs(60), replies.next()).await;
    let reply = reply.expect("a reply in time").unwrap();
    serde_json::from_slice(reply.get_payload_bytes()).unwrap()
}

#[tokio::test]
async fn a_command_acts_once_and_only_with_its_streams_permission() {
    let shop = Shop::new().await;
    let _worker = shop.worker("holds").await;
    let reindex = request(json!({"name": "reindex"}));

    let refused = send(&shop, "view", &reindex).await;
    assert_eq!(refused["failed"]["code"], "forbidden");

    let first = send(&shop, "operate", &reindex).await;
    let repeated = send(&shop, "operate", &reindex).await;
    assert_eq!(repeated, first);
    assert_eq!(shop.count("rebuild").await, 1);
}

#[tokio::test]
async fn a_request_from_a_newer_console_is_refused_as_such() {
    let shop = Shop::new().await;
    let _worker = shop.worker("holds").await;

    let mut newer_protocol = request(json!({"name": "reindex"}));
    newer_protocol["protocol"] = 2.into();
    let reply = send(&shop, "view", &newer_protocol).await.to_string();
    assert!(reply.contains("upgrade waypost-worker"), "{reply}");

    let newer_command = request(json!({"name": "teleport"}));
    let reply = send(&shop, "view", &newer_command).await;
    assert_eq!(reply["failed"]["code"], "version_mismatch");
}

#[tokio::test]
async fn while_two_releases_run_a_command_is_sent_until_one_understands_it() {
    let shop = Shop::new().await;
    let mut worker = shop.worker("holds").await;
    let answer = shop.ask(&["rebuilds"]).await;
    let mut summary = shop.status().await;
    worker.signal("KILL");
    worker.exit_code().await;

    let mut later = summary["workers"][0].clone();
    later["version"] = "99.0.0".into();
    summary["workers"] = json!([summary["workers"][0], later]);
    summary["at"] = "2099-01-01T00:00:00Z".into();
    let mut redis = shop.redis().await;
    let stream = shop.key("commands:view:general");
    let () = redis.del(&stream).await.unwrap();
    let key = shop.key("summary");
    let () = redis.set(key, summary.to_string()).await.unwrap();

    // The test stands in for both workers, and the earlier one gets the command first.
    let mismatch = json!({"code": "version_mismatch", "message": "unknown", "refused": false});
    let replies = [json!({"failed": mismatch}), json!({"done": answer})];
    let answering = async {
        for (sent, reply) in (1..).zip(replies) {
            let has_come = async || redis.xlen(&stream).await.unwrap_or(0) >= sent;
            until("the command has come", has_come).await;
            let entries: StreamRangeReply = redis.xrange_all(&stream).await.unwrap();
            let request: String = entries.ids[0].get("request").unwrap();
            let request: Value = serde_json::from_str(&request).unwrap();
            let channel = shop.key(&format!("replies:view:{}", request["id"].text()));
            let () = redis.publish(channel, reply.to_string()).await.unwrap();
        }
    };
    let (heard, ()) = tokio::join!(shop.ask(&["rebuilds"]), answering);
    assert_eq!(heard, answer);
}

#[tokio::test]
async fn a_context_applies_only_when_it_is_chosen() {
    let shop = Shop::new().await;
    let _worker = shop.worker("holds").await;
    let contexts = r#"
        [contexts.other]
        namespace = "elsewhere""#;
    let file = shop.file("console.toml", contexts);

    shop.cli(&["status", "--config", &file]).await.exits(0);
    let chosen = ["status", "--config", &file, "--context", "other"];
    shop.cli(&chosen).await.exits(1).says("namespace elsewhere");
}

#[tokio::test]
async fn a_redis_url_given_as_a_flag_outranks_the_contexts() {
    let shop = Shop::new().await;
    let _worker = shop.worker("holds").await;
    let contexts = r#"
        [contexts.other]
        redis_url = "not a URL""#;
    let file = shop.file("console.toml", contexts);

    let mut args = vec!["status", "--config", &file, "--context", "other"];
    shop.cli(&args).await.exits(1);
    args.extend(["--redis-url", &shop.env["WAYPOST_REDIS_URL"]]);
    shop.cli(&args).await.exits(0);
}

#[tokio::test]
async fn a_stream_that_a_client_has_broken_is_made_anew() {
    let shop = Shop::new().await;
    let _worker = shop.worker("holds").await;

    // No entry can be added after the highest id there is.
    let stream = shop.key("commands:view:general");
    let jam = format!("XADD {stream} {0}-{0} x y", u64::MAX);
    shop.tell_redis(&jam).await;

    until("commands are answered again", async || {
        shop.cli(&["status", "--timeout", "1"]).await.code == 0
    })
    .await;
}

#[tokio::test]
async fn a_resent_hold_of_a_plan_takes_nothing_more_and_keeps_its_token_secret() {
    let (shop, _worker) = busan(&[]).await;
    let (_, run) = plan(&shop, "8월에 부산 1박 2일").await;
    let hold_plan = request(json!({
        "name": "hold_plan",
        "id": run["id"],
        "number": 1,
        "holder": "by phone",
    }));

    let hold = send(&shop, "support", &hold_plan).await["done"].take();
    let repeated = send(&shop, "support", &hold_plan).await;

    assert_eq!(repeated["failed"]["code"], "token_lost");
    let told = repeated.to_string();
    assert!(told.contains(hold["id"].text()), "{told}");
    assert!(!told.contains(hold["token"].text()), "{told}");
    shop.until_count("hold", 1).await;
}

#[tokio::test]
async fn each_acl_can_do_no_more_than_its_share() {
    let servers = Servers::start("redis", "").await;
    let shop = Shop::with(&[("redis_url", &servers.redis_url())]).await;
    let _worker = shop.worker("holds").await;
    let namespace = &shop.name;
    let address = servers.address("redis");

    let shares: [(&str, &[&str]); 3] = [
        ("view", &["status"]),
        ("support", &["status", "plans"]),
        ("operate", &["status", "plans", "check-holds"]),
    ];
    for (permission, allowed) in shares {
        let add_user = shop.cli(&["acl", permission]).await.exits(0).stdout;
        shop.tell_redis(&add_user).await;
        let url = format!("redis://{namespace}-{permission}:PASSWORD@{address}");

        for command in ["status", "plans", "check-holds"] {
            let is_allowed = allowed.contains(&command);
            let output = shop.cli(&[command, "--redis-url", &url]).await;
            output.exits(if is_allowed { 0 } else { REFUSED });
        }
        assert_cannot_touch_the_workers_keys(&url, namespace);
    }
}

fn assert_cannot_touch_the_workers_keys(url: &str, namespace: &str) {
    let mut redis = redis::Client::open(url).unwrap();
    for line in [
        format!("GET {namespace}:hold:x"),
        format!("XADD {namespace}:holds:journal * a b"),
        format!("PUBLISH {namespace}:summary x"),
        format!("SET {namespace}:summary x"),
        format!("DEL {namespace}:commands:view:general"),
        "FLUSHALL".into(),
    ] {
        let refusal = redis_command(&line).exec(&mut redis).unwrap_err();
        assert_eq!(refusal.code(), Some("NOPERM"), "{line}");
    }
}
