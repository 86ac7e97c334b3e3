//! What earlier releases stored, and the files that ship beside the binaries.

use std::process::Command;

use clap::CommandFactory;
use rig::{Json, Shop, root, succeed};
use waypost_worker::app::Cli;

use crate::planning::ROLES;

fn read(path: &str) -> String {
    std::fs::read_to_string(root().join(path)).unwrap()
}

/// Puts a dump in place of the shop's schema.
fn load_dump(shop: &Shop, path: &str) {
    let schema = &shop.name;
    let dump = read(path).replace("release_fixture", schema);
    let script = format!("DROP SCHEMA {schema} CASCADE;\n{dump}");
    succeed(
        Command::new("psql")
            .arg(&shop.env["WAYPOST_DATABASE_URL"])
            .arg("--set=ON_ERROR_STOP=1")
            .args(["--file", &shop.file("dump.sql", script)]),
    );
}

#[tokio::test]
async fn the_data_that_release_0_1_stored_opens_whole() {
    let shop = Shop::new().await;
    load_dump(&shop, "worker/tests/data/release-0.1.sql");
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
fn each_alert_uses_metrics_that_the_worker_has() {
    let alerts = read("worker/alerts.yml");
    let words = alerts.split(|c: char| !c.is_alphanumeric() && c != '_');
    for metric in words.filter(|word| word.starts_with("waypost_")) {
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
