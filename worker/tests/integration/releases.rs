//! What earlier releases stored, and the files that ship beside the binaries.

use std::process::Command;

use clap::CommandFactory;

use crate::planning::ROLES;
use rig::{Shop, root};

fn read(path: &str) -> String {
    std::fs::read_to_string(root().join(path)).unwrap()
}

#[tokio::test]
async fn the_data_that_release_0_1_stored_opens_whole() {
    let shop = Shop::new().await;
    let dump = format!(
        "DROP SCHEMA {} CASCADE;\n{}",
        shop.name,
        read("worker/tests/data/release-0.1.sql").replace("release_fixture", &shop.name)
    );
    let load = Command::new("psql")
        .args([
            &shop.env["WAYPOST_DATABASE_URL"],
            "--set=ON_ERROR_STOP=1",
            "--file",
            &shop.file("dump.sql", dump),
        ])
        .output()
        .unwrap();
    assert!(
        load.status.success(),
        "{}",
        String::from_utf8_lossy(&load.stderr)
    );
    // Its age must not make the history vanish before it is looked at.
    shop.sql("UPDATE plan_run SET at = now(); UPDATE audit SET at = now(); UPDATE outbox_sent SET sent_at = now()")
        .await;
    shop.admin(&["migrate"]).await.exits(0);
    let worker = shop.worker(ROLES).await;

    shop.cli(&["trace", "ORDER-1"])
        .await
        .exits(0)
        .says("confirmed")
        .says("refund_required");
    assert_eq!(worker.api.stock("show-1").await["sold"], 2);
    shop.cli(&["letters"]).await.exits(0).says("illegal_topic");
    shop.cli(&["activity"]).await.exits(0).says("reindex");
    let run = shop.ask(&["plans"]).await[0]["id"].take();
    assert_eq!(
        shop.ask(&["show-plan", run.as_str().unwrap()]).await["reply"]["plans"]
            .as_array()
            .unwrap()
            .len(),
        3
    );
    assert!(
        shop.ask(&["replay", "main", "--from", "2000-01-01T00:00:00Z"])
            .await["count"]
            .as_u64()
            > Some(0)
    );
    shop.ask(&["reindex", "--wait"]).await;
    assert_eq!(shop.found(&["달빛"]).await, ["show"]);
}

#[test]
fn each_alert_uses_real_metrics_and_points_at_a_section_of_the_runbook() {
    let (alerts, runbook) = (read("worker/alerts.yml"), read("docs/runbook.md"));
    let sections: Vec<_> = runbook
        .lines()
        .filter_map(|line| line.strip_prefix("## "))
        .map(|title| title.to_lowercase().replace(' ', "-"))
        .collect();
    for alert in alerts.split("- alert:").skip(1) {
        let anchor = alert
            .split_once("docs/runbook.md#")
            .and_then(|(_, rest)| rest.split_whitespace().next());
        assert!(
            sections.iter().any(|section| Some(&**section) == anchor),
            "{alert}"
        );
    }
    for metric in alerts
        .split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|word| word.starts_with("waypost_"))
    {
        let search = Command::new("grep")
            .args(["-rqF", &format!("\"{metric}\"")])
            .arg(root().join("worker/src"))
            .status();
        assert!(search.unwrap().success(), "{metric}");
    }
}

#[test]
fn the_manual_names_every_command_and_every_flag_of_import() {
    let (cli, manual) = (waypost_worker::app::Cli::command(), read("docs/running.md"));
    for name in cli.get_subcommands().map(|command| command.get_name()) {
        assert!(
            manual.contains(&format!("`{name} ")) || manual.contains(&format!("`{name}`")),
            "{name}"
        );
    }
    for flag in cli
        .find_subcommand("import")
        .unwrap()
        .get_arguments()
        .filter_map(|argument| argument.get_long())
    {
        assert!(
            read("docs/catalog-files.md").contains(&format!("--{flag}")),
            "{flag}"
        );
    }
}
