//! A worker's HTTP API, called as a shop's site would call it.

use reqwest::RequestBuilder;
use serde_json::{Value, json};

use crate::{Json, until};

/// An HTTP client for loopback.
pub fn client() -> reqwest::Client {
    // The tests speak plain HTTP, and loading the system's certificates each time would be slow.
    reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only([])
        .build()
        .unwrap()
}

/// One worker's API. A `hold` that a method takes is the reply that created it.
#[derive(Clone)]
pub struct Api {
    /// With no slash at its end.
    pub url: String,
    pub client: reqwest::Client,
}

/// Names the two halves of what [`Api`]'s calls return.
pub trait Reply {
    /// The HTTP status, or 0 if the worker did not answer.
    fn status(&self) -> u16;
    /// The body, or null if it was not JSON.
    fn body(self) -> Value;
}

impl Reply for (u16, Value) {
    fn status(&self) -> u16 {
        self.0
    }

    fn body(self) -> Value {
        self.1
    }
}

impl Api {
    /// Sends any request, and returns its [`Reply`].
    pub async fn send(&self, request: RequestBuilder) -> (u16, Value) {
        let Ok(response) = request.send().await else {
            return (0, Value::Null);
        };
        let status = response.status().as_u16();
        let body = response.json().await.unwrap_or_default();
        (status, body)
    }

    /// A POST that is not sent yet, so that headers can be added.
    pub fn posting(&self, path: &str, body: &Value) -> RequestBuilder {
        self.client.post(format!("{}{path}", self.url)).json(body)
    }

    fn getting(&self, path: &str) -> RequestBuilder {
        self.client.get(format!("{}{path}", self.url))
    }

    /// Posts JSON to a path.
    pub async fn post(&self, path: &str, body: Value) -> (u16, Value) {
        self.send(self.posting(path, &body)).await
    }

    /// Gets a path, which may have a query.
    pub async fn get(&self, path: &str) -> (u16, Value) {
        self.send(self.getting(path)).await
    }

    /// The metrics, in Prometheus's text format.
    pub async fn metrics(&self) -> String {
        let response = self.getting("/metrics").send().await.unwrap();
        response.text().await.unwrap()
    }

    /// The value of one series, named with its labels, if the worker has it.
    pub async fn metric(&self, series: &str) -> Option<f64> {
        let metrics = self.metrics().await;
        let mut lines = metrics.lines();
        let value = lines.find_map(|line| line.strip_prefix(series)?.strip_prefix(' '))?;
        value.parse().ok()
    }

    /// How many steps of a task have failed so far.
    pub async fn failures_of(&self, task: &str) -> u64 {
        let series = format!("waypost_task_failures_total{{task=\"{task}\"}}");
        self.metric(&series).await.unwrap_or(0.0) as u64
    }

    /// Asks for a hold that may be refused.
    pub async fn try_hold(&self, holder: &str, items: Value, ttl_secs: u32) -> (u16, Value) {
        let request = json!({"holder": holder, "items": items, "ttl_secs": ttl_secs});
        self.post("/v1/holds", request).await
    }

    /// Asks for a hold that must be granted.
    pub async fn hold(&self, holder: &str, items: Value, ttl_secs: u32) -> Value {
        let (status, hold) = self.try_hold(holder, items, ttl_secs).await;
        assert_eq!(status, 201, "{hold}");
        hold
    }

    /// Posts to one of a hold's routes, with its token.
    pub async fn act(&self, hold: &Value, action: &str, mut body: Value) -> (u16, Value) {
        body["token"] = hold["token"].clone();
        let path = format!("/v1/holds/{}/{action}", hold["hold_id"].text());
        self.post(&path, body).await
    }

    /// Pays in full, once. The order number is the payment's reference.
    pub async fn try_pay(&self, hold: &Value, payment: &str) -> (u16, Value) {
        let callback = json!({
            "order_no": payment,
            "payment_ref": payment,
            "amount": hold["total"],
        });
        self.act(hold, "confirm", callback).await
    }

    /// Pays as a gateway would, until there is an outcome: `confirmed`, or the refund's reason.
    pub async fn pay(&self, hold: &Value, payment: &str) -> String {
        let mut reply = (0, Value::Null);
        until("the payment is settled", async || {
            reply = self.try_pay(hold, payment).await;
            reply.status() != 503
        })
        .await;

        let (status, settlement) = reply;
        assert_eq!(status, 200, "{settlement}");
        outcome(&settlement)
    }

    /// What is free, held and sold of a SKU.
    pub async fn stock(&self, sku: &str) -> Value {
        let path = format!("/v1/skus/{sku}/availability");
        self.get(&path).await.body()
    }

    /// The hold as it is now.
    pub async fn look_up(&self, hold: &Value) -> (u16, Value) {
        let path = format!("/v1/holds/{}", hold["hold_id"].text());
        self.get(&path).await
    }

    /// The hold's state now, such as `held` or `expired`.
    pub async fn state(&self, hold: &Value) -> Value {
        self.look_up(hold).await.body()["state"].take()
    }
}

/// What became of a payment: `confirmed`, or the refund's reason.
pub(crate) fn outcome(settlement: &Value) -> String {
    let word = settlement.get("reason").unwrap_or(&settlement["outcome"]);
    word.text().into()
}
