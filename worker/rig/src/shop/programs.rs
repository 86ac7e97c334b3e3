//! Running `waypost-worker` and `waypost` in a shop's namespace.

use std::{
    process::{Command, Stdio},
    time::Duration,
};

use serde_json::Value;

use crate::{Json, Output, Shop, process, until, until_within};

const DATABASE_URL: &str = "WAYPOST_DATABASE_URL";
const TIME_TO_SHOW: Duration = Duration::from_secs(15);

impl Shop {
    /// One of the workspace's programs, with the shop's settings and none of the user's.
    pub fn command(&self, program: &str) -> Command {
        let path = self.programs.join(program);
        assert!(
            path.exists(),
            "{program} is not built; test with --workspace"
        );

        let mut command = Command::new(path);
        for (name, _) in std::env::vars() {
            if name.starts_with("WAYPOST_") || name.starts_with("AWS_") {
                command.env_remove(name);
            }
        }
        command
            .envs(&self.env)
            .env("WAYPOST_ACTOR", "tester")
            .env("XDG_CONFIG_HOME", self.folder.path())
            .stdin(Stdio::null());
        // The test's own connections keep state in their sessions, so only the programs use a pooler.
        if let Ok(pooler) = std::env::var("STACK_POOLER_URL")
            && std::env::var(DATABASE_URL).as_ref() == Ok(&self.env[DATABASE_URL])
        {
            command.env(DATABASE_URL, pooler);
        }
        command
    }

    async fn run(&self, program: &str, args: &[&str]) -> Output {
        let mut command = self.command(program);
        command.args(args);
        process::run(command).await
    }

    /// Runs `waypost-worker` to its end.
    pub async fn admin(&self, args: &[&str]) -> Output {
        self.run("waypost-worker", args).await
    }

    /// Runs `waypost` to its end.
    pub async fn cli(&self, args: &[&str]) -> Output {
        self.run("waypost", args).await
    }

    /// The JSON reply of a `waypost` command that must succeed. Its questions are answered yes.
    pub async fn ask(&self, args: &[&str]) -> Value {
        let args = [args, &["--json", "--yes", "--reason", "testing"]].concat();
        self.cli(&args).await.exits(0).json()
    }

    /// The summary that `waypost status` gives, whether or not all is well.
    pub async fn status(&self) -> Value {
        self.cli(&["status", "--json"]).await.json()
    }

    /// The problem whose text has these words. Status must show it in the time promised.
    pub async fn problem(&self, words: &str) -> Value {
        let mut found = None;
        until_within(
            TIME_TO_SHOW,
            &format!("a problem says {words:?}"),
            async || {
                let status = self.status().await;
                let mut problems = status["problems"].as_array().into_iter().flatten();
                found = problems
                    .find(|it| it["what"].text().contains(words))
                    .cloned();
                found.is_some()
            },
        )
        .await;
        found.unwrap()
    }

    /// Waits until status shows no critical problem, but for want of a role that was not started.
    pub async fn until_nothing_is_broken(&self) {
        until("no problem is critical", async || {
            let status = self.status().await;
            let problems = status["problems"].as_array();
            let is_expected = |problem: &Value| {
                problem["critical"] == false
                    || problem["advice"].text().starts_with("Start a worker")
            };
            problems.is_some_and(|all| all.iter().all(is_expected))
        })
        .await;
    }

    /// Waits until there is a live index, and no change is still to reach it.
    pub async fn caught_up(&self) {
        until("indexing has caught up", async || {
            let status = self.status().await;
            let is_live = status["index"]["indices"][0]["state"] == "live";
            is_live && status["queues"]["indexing"] == 0
        })
        .await;
    }

    /// The ids of the products that `waypost search` finds, best first.
    pub async fn found(&self, args: &[&str]) -> Vec<String> {
        let reply = self.ask(&[&["search"], args].concat()).await;
        let hits = reply["hits"].list().iter();
        hits.map(|hit| hit["product_id"].text().into()).collect()
    }

    /// Imports products, with their SKUs, from a file of JSON lines.
    pub async fn import(&self, products: &[Value]) -> Output {
        let lines: Vec<_> = products.iter().map(Value::to_string).collect();
        let file = self.file("catalog.jsonl", lines.join("\n"));
        self.admin(&["import", &file]).await
    }
}
