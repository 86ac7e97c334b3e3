//! One vendor's address and key, with bounded retries inside a deadline.

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use reqwest::header::{HeaderMap, HeaderValue};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use tokio::time::Instant;

use crate::platform::{Error, Result};

const LARGEST_REPLY: usize = 16 << 20;

pub struct Endpoint {
    vendor: &'static str,
    url: String,
    key: Option<SecretString>,
    client: reqwest::Client,
    retries: usize,
}

struct Failure {
    why: String,
    is_transient: bool,
    asked_to_wait: Option<Duration>,
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        Self {
            why: Error::chain(&error.without_url()),
            is_transient: true,
            asked_to_wait: None,
        }
    }
}

impl Endpoint {
    /// `headers` is given the key, if there is one.
    pub fn new(
        vendor: &'static str,
        url: &str,
        key: &Option<SecretString>,
        retries: usize,
        headers: fn(&str) -> Vec<(&'static str, String)>,
    ) -> Result<Self> {
        let wrong = |what: &str, why: &dyn std::fmt::Display| {
            Error::setting(&format!("providers.{vendor}_{what}"), why)
        };
        let parsed = url::Url::parse(url)
            .ok()
            .filter(|url| url.scheme().starts_with("http"))
            .ok_or_else(|| wrong("url", &"expected an HTTP URL"))?;
        let mut all = HeaderMap::new();
        for (name, value) in key.iter().flat_map(|key| headers(key.expose_secret())) {
            let mut value =
                HeaderValue::try_from(value).map_err(|error| wrong("api_key", &error))?;
            value.set_sensitive(true);
            all.insert(name, value);
        }
        // A redirect would carry the key to another host.
        let client = reqwest::Client::builder()
            .default_headers(all)
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(Duration::from_secs(5));
        let client = if matches!(parsed.host_str(), Some("127.0.0.1" | "localhost" | "[::1]")) {
            client.no_proxy()
        } else {
            client
        };
        let client = client.build().map_err(|error| wrong("url", &error))?;
        Ok(Self {
            vendor,
            url: url.trim_end_matches('/').into(),
            key: key.clone(),
            client,
            retries,
        })
    }

    pub async fn post(&self, path: &str, body: &Value, deadline: Instant) -> Result<Value> {
        let backoff = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(500))
            .with_max_delay(Duration::from_secs(8));
        let call = (|| self.once(path, body))
            .retry(backoff.with_jitter().with_max_times(self.retries))
            .when(|failure| failure.is_transient);
        let call = call.adjust(|failure, own| {
            own.map(|own| failure.asked_to_wait.unwrap_or(own))
                .filter(|wait| *wait < deadline - Instant::now())
        });
        let why = match tokio::time::timeout_at(deadline, call).await {
            Ok(Ok(reply)) => return Ok(reply),
            Ok(Err(failure)) => self.key.iter().fold(failure.why, |why, key| {
                why.replace(key.expose_secret(), "…")
            }),
            Err(_) => "no answer in time".into(),
        };
        metrics::counter!("waypost_model_failures_total", "provider" => self.vendor).increment(1);
        Err(Error::outage(format!("{}: {why:.300}", self.vendor)))
    }

    async fn once(&self, path: &str, body: &Value) -> Result<Value, Failure> {
        let mut response = self
            .client
            .post(format!("{}{path}", self.url))
            .json(body)
            .send()
            .await?;
        let mut bytes = Vec::new();
        while bytes.len() < LARGEST_REPLY
            && let Some(chunk) = response.chunk().await?
        {
            bytes.extend(chunk);
        }
        let (status, reply) = (
            response.status(),
            serde_json::from_slice::<Value>(&bytes).unwrap_or_default(),
        );
        if status.is_success() && reply.is_object() {
            return Ok(reply);
        }
        let header = |name| {
            response
                .headers()
                .get(name)
                .and_then(|value| value.to_str().ok())
        };
        let seconds = |name, scale: f64| {
            Duration::try_from_secs_f64(header(name)?.parse::<f64>().ok()? * scale).ok()
        };
        let message = ["/error/message", "/message", "/error"]
            .iter()
            .find_map(|at| reply.pointer(at)?.as_str());
        let is_transient = matches!(status.as_u16(), 408 | 409 | 429 | 500..);
        Err(Failure {
            why: format!(
                "answered {}: {}",
                status.as_u16(),
                message.unwrap_or("no JSON that says why")
            ),
            is_transient: header("x-should-retry").map_or(is_transient, |answer| answer == "true"),
            asked_to_wait: seconds("retry-after-ms", 0.001).or_else(|| seconds("retry-after", 1.0)),
        })
    }
}

pub fn bearer(key: &str) -> Vec<(&'static str, String)> {
    vec![("authorization", format!("Bearer {key}"))]
}
