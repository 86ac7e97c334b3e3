//! What earlier releases stored, and the files that ship beside the binaries.

use std::process::Command;

use clap::CommandFactory;
use rig::{Json, Reply, Shop, root, until};
use serde_json::json;
use waypost_worker::app::Cli;

use crate::planning::ROLES;

pub fn read(path: &str) -> String {
    std::fs::read_to_string(root().join(path)).unwrap()
}

/// A shop whose schema is as release 0.1 left it.
pub async fn shop_of_release_0_1() -> Shop {
    let shop = Shop::new().await;
    let dump = read("worker/tests/data/release-0.1.sql");
    shop.restore(&dump.replace("release_fixture", &shop.name))
        .await;
    shop
}

#[tokio::test]
async fn the_data_that_release_0_1_stored_opens_whole() {
    let shop = shop_of_release_0_1().await;
    // Its age must not make the history vanish before it is looked at.
    shop.sql(
        "UPDATE plan_run SET at = now();
         UPDATE audit SET at = now();
         UPDATE outbox_sent SET sent_at = now()",
    )
    .await;
    shop.admin(&["migrate"]).await.exits(0);
    let worker = shop.worker(ROLES).await;

    let trace = shop.cli(&["trace", "ORDER-1"]).await.exits(0);
    trace.says("confirmed").says("refund_required");
    assert_eq!(worker.api.stock("show-1").await["sold"], 2);
    shop.cli(&["letters"]).await.exits(0).says("illegal_topic");
    shop.cli(&["activity"]).await.exits(0).says("reindex");

    let runs = shop.ask(&["plans"]).await;
    let run = shop.ask(&["show-plan", runs[0]["id"].text()]).await;
    assert_eq!(run["reply"]["plans"].list().len(), 3);

    let replay = ["replay", "main", "--from", "2000-01-01T00:00:00Z"];
    assert!(shop.ask(&replay).await["count"].integer() > 0);

    shop.ask(&["reindex", "--wait"]).await;
    assert_eq!(shop.found(&["달빛"]).await, ["show"]);
}

#[tokio::test]
async fn odd_rows_and_a_limited_role_of_release_0_1_go_through_the_migrations() {
    let shop = shop_of_release_0_1().await;
    let limited = shop.own_role().await;
    shop.sql(
        "INSERT INTO sku (id, product_id, date, price, capacity, seats)
             VALUES ('rows', 'show', '2099-08-21', 1, 0, '{{A-1,A-2},{B-1,B-2}}');
         UPDATE audit SET at = 'infinity';
         UPDATE hold SET expires_at = 'infinity' WHERE state = 'held'",
    )
    .await;
    shop.admin(&["migrate"]).await.exits(0);

    let as_limited = [("WAYPOST_DATABASE_URL", limited.as_str())];
    let worker = shop.worker_with("http,holds", &as_limited).await;
    assert_eq!(worker.api.stock("rows").await["free"], 4);
    let seat = json!([{"sku_id": "rows", "seats": ["B-1"]}]);
    let hold = worker.api.hold("buyer", seat, 900).await;
    assert_eq!(worker.api.pay(&hold, "after").await, "confirmed");
    shop.cli(&["activity"]).await.exits(0);
}

#[tokio::test]
async fn seats_that_release_0_1_sold_apart_stay_apart_until_they_get_a_section() {
    let shop = shop_of_release_0_1().await;
    shop.sql(
        "INSERT INTO sku (id, product_id, date, price, capacity, seats)
         SELECT id, 'show', '2099-08-21', 1, 0, '{A-1,A-2}' FROM unnest('{adult,child}'::text[]) AS id",
    )
    .await;
    shop.admin(&["migrate"]).await.exits(0);
    shop.admin(&["doctor"])
        .await
        .says("show on 2099-08-21 (adult, child)");
    let worker = shop.worker("http,holds").await;
    let api = &worker.api;
    let earlier = api.get("/v1/orders/ORDER-1").await.body();
    assert!(earlier["items"][0]["date"].is_string(), "{earlier}");
    assert_eq!(api.get("/v1/refunds").await.body()["count"], 1);

    for sku in ["adult", "child"] {
        let hold = api
            .hold(sku, json!([{"sku_id": sku, "seats": ["A-1"]}]), 900)
            .await;
        assert_eq!(api.pay(&hold, sku).await, "confirmed");
    }
    api.post("/v1/orders/child/cancel", json!({})).await;
    shop.sql("UPDATE sku SET section = '대극장' WHERE kept_apart")
        .await;
    until("they share", async || api.stock("child").await["free"] == 1).await;
    shop.admin(&["doctor"]).await.says("ok       shared seats");
}

#[test]
fn each_alert_points_at_a_section_of_the_runbook() {
    let anchors: Vec<_> = read("docs/runbook.md")
        .lines()
        .filter_map(|line| line.strip_prefix("## "))
        .map(|title| title.to_lowercase().replace(' ', "-"))
        .collect();

    for alert in read("worker/alerts.yml").split("- alert:").skip(1) {
        let (_, link) = alert.split_once("docs/runbook.md#").expect(alert);
        let anchor = link.split_whitespace().next().expect(alert);
        assert!(anchors.iter().any(|known| known == anchor), "{alert}");
    }
}

#[test]
fn each_alert_has_a_rule_test() {
    let tests = read("worker/tests/alerts.yml");
    for alert in read("worker/alerts.yml").split("- alert: ").skip(1) {
        let name = alert.lines().next().unwrap();
        assert!(tests.contains(&format!("- alertname: {name}\n")), "{name}");
    }
}

#[test]
fn each_alert_uses_metrics_that_the_worker_has() {
    let alerts = read("worker/alerts.yml");
    let words = alerts.split(|c: char| !c.is_alphanumeric() && c != '_');
    for metric in words.filter(|word| word.starts_with("waypost_")) {
        let metric = metric.trim_end_matches("_bucket");
        let search = Command::new("grep")
            .args(["-rqF", &format!("\"{metric}\"")])
            .arg(root().join("worker/src"))
            .status();
        assert!(search.unwrap().success(), "{metric}");
    }
}

#[test]
fn the_manual_names_every_command() {
    let manual = read("docs/running.md");
    for command in Cli::command().get_subcommands() {
        let name = command.get_name();
        let alone = format!("`{name}`");
        let with_arguments = format!("`{name} ");
        let is_named = manual.contains(&alone) || manual.contains(&with_arguments);
        assert!(is_named, "{name}");
    }
}

#[test]
fn the_manual_names_every_flag_of_import() {
    let manual = read("docs/catalog-files.md");
    let cli = Cli::command();
    let arguments = cli.find_subcommand("import").unwrap().get_arguments();
    for flag in arguments.filter_map(|argument| argument.get_long()) {
        assert!(manual.contains(&format!("--{flag}")), "{flag}");
    }
}
