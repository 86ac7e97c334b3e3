//! A running `waypost-worker`, and its API.

use std::{
    path::PathBuf,
    process::{Child, Command},
};

use serde_json::{Value, json};

use super::{Shop, until};

pub fn client() -> reqwest::Client {
    // Loading the system's certificates for each client would dominate the tests, and they speak plain HTTP.
    reqwest::Client::builder()
        .no_proxy()
        .tls_built_in_root_certs(false)
        .build()
        .unwrap()
}

/// Killed when dropped. Its log is printed if the test failed.
pub struct Worker {
    child: Child,
    log: PathBuf,
    pub api: Api,
}

#[derive(Clone)]
pub struct Api {
    pub url: String,
    pub client: reqwest::Client,
}

impl Shop {
    /// Starts a worker without waiting for it. `env` is set as it is.
    pub fn spawn(&self, roles: &str, env: &[(&str, &str)]) -> Worker {
        let log = self
            .folder
            .path()
            .join(format!("worker-{}.log", fastrand::u32(..)));
        let mut command = self.command("waypost-worker");
        command
            .args(["run", "--roles", roles])
            .envs(env.iter().copied())
            .stderr(std::fs::File::create(&log).unwrap());
        Worker {
            child: command.spawn().unwrap(),
            log,
            api: Api {
                url: String::new(),
                client: client(),
            },
        }
    }

    pub async fn worker(&self, roles: &str) -> Worker {
        self.worker_with(roles, &[]).await
    }

    pub async fn worker_with(&self, roles: &str, env: &[(&str, &str)]) -> Worker {
        let mut worker = self.spawn(roles, env);
        worker.logs("running").await;
        worker.api.url = worker
            .log()
            .split_whitespace()
            .find(|word| word.starts_with("http://"))
            .unwrap()
            .into();
        let id = format!(":{}:", worker.pid());
        until("the worker is in the summary", async || {
            worker.has_exited() || self.status().await["workers"].to_string().contains(&id)
        })
        .await;
        worker
    }
}

impl Worker {
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap_or_default()
    }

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

    pub fn signal(&self, name: &str) {
        assert!(
            Command::new("sh")
                .args(["-c", &format!("kill -{name} {}", self.pid())])
                .status()
                .unwrap()
                .success()
        );
    }

    pub fn has_exited(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// `None` if a signal killed it.
    pub async fn exit_code(&mut self) -> Option<i32> {
        until("the worker exits", async || self.has_exited()).await;
        self.child.wait().unwrap().code()
    }

    pub async fn frozen(&self) {
        let status = format!("/proc/{}/status", self.pid());
        until("the worker freezes", async || {
            std::fs::read_to_string(&status)
                .unwrap()
                .contains("(stopped)")
        })
        .await;
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
        if std::thread::panicking() {
            eprintln!(
                "--- worker {} ---\n{}",
                self.pid(),
                self.log()
                    .lines()
                    .rev()
                    .take(15)
                    .collect::<Vec<_>>()
                    .join("\n")
            );
        }
    }
}

impl Api {
    /// The status is 0 if the worker did not answer.
    pub async fn send(&self, request: reqwest::RequestBuilder) -> (u16, Value) {
        let Ok(response) = request.send().await else {
            return (0, Value::Null);
        };
        (
            response.status().as_u16(),
            response.json().await.unwrap_or_default(),
        )
    }

    pub fn posting(&self, path: &str, body: &Value) -> reqwest::RequestBuilder {
        self.client.post(format!("{}{path}", self.url)).json(body)
    }

    pub async fn post(&self, path: &str, body: Value) -> (u16, Value) {
        self.send(self.posting(path, &body)).await
    }

    pub async fn get(&self, path: &str) -> (u16, Value) {
        self.send(self.client.get(format!("{}{path}", self.url)))
            .await
    }

    pub async fn metrics(&self) -> String {
        self.client
            .get(format!("{}/metrics", self.url))
            .send()
            .await
            .unwrap()
            .text()
            .await
            .unwrap()
    }

    pub async fn try_hold(&self, holder: &str, items: Value, ttl_secs: u32) -> (u16, Value) {
        self.post(
            "/v1/holds",
            json!({"holder": holder, "items": items, "ttl_secs": ttl_secs}),
        )
        .await
    }

    pub async fn hold(&self, holder: &str, items: Value, ttl_secs: u32) -> Value {
        let (status, hold) = self.try_hold(holder, items, ttl_secs).await;
        assert_eq!(status, 201, "{hold}");
        hold
    }

    /// Posts to one of a hold's routes, with its token.
    pub async fn act(&self, hold: &Value, action: &str, mut body: Value) -> (u16, Value) {
        body["token"] = hold["token"].clone();
        self.post(
            &format!("/v1/holds/{}/{action}", hold["hold_id"].as_str().unwrap()),
            body,
        )
        .await
    }

    /// Pays in full, once. The order number is the payment's reference.
    pub async fn try_pay(&self, hold: &Value, payment: &str) -> (u16, Value) {
        self.act(
            hold,
            "confirm",
            json!({"order_no": payment, "payment_ref": payment, "amount": hold["total"]}),
        )
        .await
    }

    /// Pays as a payment gateway would, until there is an outcome: `confirmed`, or the refund's reason.
    pub async fn pay(&self, hold: &Value, payment: &str) -> String {
        let mut reply = (0, Value::Null);
        until("the payment is settled", async || {
            reply = self.try_pay(hold, payment).await;
            reply.0 != 503
        })
        .await;
        assert_eq!(reply.0, 200, "{}", reply.1);
        reply
            .1
            .get("reason")
            .unwrap_or(&reply.1["outcome"])
            .as_str()
            .unwrap()
            .into()
    }

    pub async fn stock(&self, sku: &str) -> Value {
        self.get(&format!("/v1/skus/{sku}/availability")).await.1
    }

    pub async fn state(&self, hold: &Value) -> Value {
        self.get(&format!("/v1/holds/{}", hold["hold_id"].as_str().unwrap()))
            .await
            .1["state"]
            .take()
    }
}
