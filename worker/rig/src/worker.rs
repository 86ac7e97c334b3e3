//! A running `waypost-worker`.

use std::{fs::File, path::PathBuf, process::Child};

use crate::{Api, Shop, client, process, until};

/// How much of its log a worker shows when its test fails.
const LINES_SHOWN: usize = 15;

/// Killed when dropped. The end of its log is printed if the test failed.
pub struct Worker {
    child: Child,
    log: PathBuf,
    /// It has no URL until [`Self::listening`] has returned.
    pub api: Api,
}

impl Shop {
    /// Starts a worker without waiting for it. `env` holds variables, not names of settings.
    pub fn spawn(&self, roles: &str, env: &[(&str, &str)]) -> Worker {
        let name = format!("worker-{}.log", fastrand::u32(..));
        let log = self.folder.path().join(name);

        let mut command = self.command("waypost-worker");
        command
            .args(["run", "--roles", roles])
            .envs(env.iter().copied())
            .stderr(File::create(&log).unwrap());
        Worker {
            child: command.spawn().unwrap(),
            log,
            api: Api {
                url: String::new(),
                client: client(),
            },
        }
    }

    /// Starts a worker with these comma-separated roles, and waits until the console can see it.
    pub async fn worker(&self, roles: &str) -> Worker {
        self.worker_with(roles, &[]).await
    }

    /// As [`Self::worker`], with more environment variables.
    pub async fn worker_with(&self, roles: &str, env: &[(&str, &str)]) -> Worker {
        let mut worker = self.spawn(roles, env);
        worker.listening().await;

        // A worker's id is `host:pid:nonce`. One that was told to crash may never be listed.
        let id = format!(":{}:", worker.pid());
        until("the worker is in the summary", async || {
            worker.has_exited() || self.status().await["workers"].to_string().contains(&id)
        })
        .await;
        worker
    }
}

impl Worker {
    /// Its process id.
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// All that it has logged so far.
    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap_or_default()
    }

    /// Waits until it has logged the words, and fails if it exits first.
    pub async fn logs(&mut self, words: &str) {
        until(&format!("the worker logs {words:?}"), async || {
            self.has_exited() || self.log().contains(words)
        })
        .await;
        assert!(
            self.log().contains(words),
            "it exited without logging {words:?}"
        );
    }

    /// Waits until it has logged its address, and points [`Self::api`] there.
    pub async fn listening(&mut self) {
        self.logs("running").await;
        let log = self.log();
        let mut words = log.split_whitespace();
        let url = words.find(|word| word.starts_with("http://"));
        self.api.url = url.expect("the log has the worker's URL").into();
    }

    /// Sends it a signal, named as for `kill`.
    pub fn signal(&self, name: &str) {
        process::signal(self.pid(), name);
    }

    /// Whether it has ended. This does not wait.
    pub fn has_exited(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// Waits for it to end. There is no code if a signal killed it, as at its `CRASH_AT` point.
    pub async fn exit_code(&mut self) -> Option<i32> {
        until("the worker exits", async || self.has_exited()).await;
        self.child.wait().unwrap().code()
    }

    /// Waits until it has stopped, as at its `FREEZE_AT` point. The signal `CONT` wakes it.
    pub async fn frozen(&self) {
        let path = format!("/proc/{}/status", self.pid());
        until("the worker freezes", async || {
            let status = std::fs::read_to_string(&path).unwrap();
            status.contains("(stopped)")
        })
        .await;
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        process::kill(&mut self.child);
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            let last = &lines[lines.len().saturating_sub(LINES_SHOWN)..];
            eprintln!("--- worker {} ---\n{}", self.pid(), last.join("\n"));
        }
    }
}
