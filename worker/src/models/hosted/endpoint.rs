//! One vendor's address and key, with bounded retries inside a deadline.

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use reqwest::{
    Client, Response,
    header::{HeaderMap, HeaderValue, InvalidHeaderValue},
    redirect,
};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use tokio::time::{Instant, timeout_at};
use url::Url;

use crate::platform::{Code, Error, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const FIRST_WAIT: Duration = Duration::from_millis(500);
const LONGEST_WAIT: Duration = Duration::from_secs(8);
const LARGEST_REPLY: usize = 16 << 20;
/// How many characters of a failure's reason are quoted.
const LONGEST_REASON: usize = 300;

pub struct Endpoint {
    /// Its name in settings, messages and metrics.
    vendor: &'static str,
    url: String,
    /// The client sends it. It is kept here to be struck out of messages.
    key: Option<SecretString>,
    client: Client,
    retries: usize,
}

/// How a vendor wants its key.
#[derive(Clone, Copy)]
pub enum Auth {
    Bearer,
    Anthropic,
}

/// Why one attempt failed.
struct Failure {
    why: String,
    is_transient: bool,
    /// The vendor objects to what was sent.
    blames_request: bool,
    asked_to_wait: Option<Duration>,
    /// `None` where the vendor answered, but not with what was asked for.
    source: Option<reqwest::Error>,
}

impl Auth {
    fn headers(self, key: &str) -> Result<HeaderMap, InvalidHeaderValue> {
        let mut headers = HeaderMap::new();
        match self {
            Self::Bearer => {
                headers.insert("authorization", sensitive(format!("Bearer {key}"))?);
            }
            Self::Anthropic => {
                headers.insert("x-api-key", sensitive(key.into())?);
                headers.insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
            }
        }
        Ok(headers)
    }
}

fn sensitive(text: String) -> Result<HeaderValue, InvalidHeaderValue> {
    let mut value = HeaderValue::try_from(text)?;
    value.set_sensitive(true);
    Ok(value)
}

impl Endpoint {
    pub fn new(
        vendor: &'static str,
        url: &str,
        key: &Option<SecretString>,
        auth: Auth,
        retries: usize,
    ) -> Result<Self> {
        let url_setting = format!("providers.{vendor}_url");
        let key_setting = format!("providers.{vendor}_api_key");
        let parsed = match Url::parse(url) {
            Ok(parsed) if parsed.scheme().starts_with("http") => parsed,
            _ => return Err(Error::setting(&url_setting, "expected an HTTP URL")),
        };
        let headers = match key {
            Some(key) => auth
                .headers(key.expose_secret())
                .map_err(|error| Error::setting(&key_setting, &error).caused_by(error))?,
            None => HeaderMap::new(),
        };
        let client = client(&parsed, headers)
            .map_err(|error| Error::setting(&url_setting, &error).caused_by(error))?;
        Ok(Self {
            vendor,
            url: url.trim_end_matches('/').into(),
            key: key.clone(),
            client,
            retries,
        })
    }

    /// The reply, which is a JSON object. Every failure is an outage.
    pub async fn post(&self, path: &str, body: &Value, deadline: Instant) -> Result<Value> {
        let backoff = ExponentialBuilder::new()
            .with_min_delay(FIRST_WAIT)
            .with_max_delay(LONGEST_WAIT)
            .with_jitter()
            .with_max_times(self.retries);
        let attempt = || self.post_once(path, body);
        let attempts = attempt
            .retry(backoff)
            .when(|failure| failure.is_transient)
            .adjust(|failure, own_wait| failure.wait(own_wait, deadline));

        match timeout_at(deadline, attempts).await {
            Ok(Ok(reply)) => Ok(reply),
            Ok(Err(failure)) => Err(self.outage(failure)),
            Err(_elapsed) => Err(Error::outage(format!("{}: no answer in time", self.vendor))),
        }
    }

    /// For a failure that no other way of asking has made up for.
    pub fn count_failure(&self) {
        metrics::counter!("waypost_model_failures_total", "provider" => self.vendor).increment(1);
    }

    async fn post_once(&self, path: &str, body: &Value) -> Result<Value, Failure> {
        let url = format!("{}{path}", self.url);
        let mut response = self.client.post(url).json(body).send().await?;
        let mut bytes = Vec::new();
        while bytes.len() < LARGEST_REPLY
            && let Some(chunk) = response.chunk().await?
        {
            bytes.extend(chunk);
        }

        let reply: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        if response.status().is_success() && reply.is_object() {
            Ok(reply)
        } else {
            Err(Failure::answered(&response, &reply))
        }
    }

    fn outage(&self, failure: Failure) -> Error {
        // A vendor may quote the key. It goes before the text is cut, which could leave half of it.
        let why = match &self.key {
            Some(key) => failure.why.replace(key.expose_secret(), "…"),
            None => failure.why,
        };
        let code = if failure.blames_request {
            Code::TextRefused
        } else {
            Code::Unavailable
        };
        let error = Error::new(code, format!("{}: {why:.LONGEST_REASON$}", self.vendor));
        match failure.source {
            Some(source) => error.caused_by(source),
            None => error,
        }
    }
}

fn client(url: &Url, headers: HeaderMap) -> reqwest::Result<Client> {
    let mut builder = Client::builder()
        .default_headers(headers)
        // A redirect would carry the key to another host.
        .redirect(redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT)
        // An idle connection may have fallen silent, and finding that out costs a whole deadline.
        .pool_idle_timeout(Duration::from_secs(10));
    let is_loopback = matches!(url.host_str(), Some("127.0.0.1" | "localhost" | "[::1]"));
    if is_loopback {
        builder = builder.no_proxy();
    }
    builder.build()
}

impl Failure {
    fn answered(response: &Response, reply: &Value) -> Self {
        let status = response.status().as_u16();
        let message = ["/error/message", "/message", "/error"]
            .iter()
            .find_map(|pointer| reply.pointer(pointer)?.as_str())
            .unwrap_or("no JSON that says why");
        let is_transient = match header(response, "x-should-retry") {
            Some(verdict) => verdict == "true",
            None => matches!(status, 408 | 409 | 429 | 500..),
        };
        let asked_to_wait = wait_header(response, "retry-after-ms", 0.001)
            .or_else(|| wait_header(response, "retry-after", 1.0));
        Self {
            why: format!("answered {status}: {message}"),
            is_transient,
            blames_request: matches!(status, 400 | 413 | 422),
            asked_to_wait,
            source: None,
        }
    }

    /// How long to wait before the next attempt, or `None` to give up. `own_wait` is the backoff's
    /// choice, which is `None` once the retries are used up.
    fn wait(&self, own_wait: Option<Duration>, deadline: Instant) -> Option<Duration> {
        let own_wait = own_wait?;
        let wait = self.asked_to_wait.unwrap_or(own_wait);
        let time_left = deadline - Instant::now();
        (wait < time_left).then_some(wait)
    }
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        let error = error.without_url();
        Self {
            why: Error::chain(&error),
            is_transient: true,
            blames_request: false,
            asked_to_wait: None,
            source: Some(error),
        }
    }
}

fn header<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

fn wait_header(response: &Response, name: &str, seconds_per_unit: f64) -> Option<Duration> {
    let units: f64 = header(response, name)?.parse().ok()?;
    Duration::try_from_secs_f64(units * seconds_per_unit).ok()
}
