//! Requests to Elasticsearch or OpenSearch.

use std::time::Duration;

pub use elasticsearch::http::Method;
use elasticsearch::{
    auth::Credentials,
    http::{
        headers::HeaderMap,
        transport::{SingleNodeConnectionPool, Transport, TransportBuilder},
    },
};
use secrecy::ExposeSecret;
use serde_json::Value;
use url::Url;

use crate::platform::{Code, Error, Result, settings::Settings};

const QUICK: Duration = Duration::from_secs(8);
const SLOW: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Engine {
    /// `None` if the settings name no engine, which only some roles need.
    transport: Option<Transport>,
    /// Without credentials.
    address: String,
    /// What searches go through. Index names begin with it.
    pub alias: String,
}

impl Engine {
    pub fn new(settings: &Settings) -> Result<Self> {
        let wrong = |why: &dyn std::fmt::Display| {
            Error::setting("search_url", format!("{why}; expected http://host:9200"))
        };
        let alias = format!("{}-products", settings.namespace);
        let Some(url) = &settings.search_url else {
            return Ok(Self {
                transport: None,
                address: String::new(),
                alias,
            });
        };
        let mut url = Url::parse(url.expose_secret()).map_err(|error| wrong(&error))?;
        let decoded = |text| {
            percent_encoding::percent_decode_str(text)
                .decode_utf8_lossy()
                .into_owned()
        };
        let credentials = match (&settings.search_api_key, url.password()) {
            (Some(key), _) => Some(Credentials::EncodedApiKey(key.expose_secret().into())),
            (None, password) => password
                .map(|password| Credentials::Basic(decoded(url.username()), decoded(password))),
        };
        if !["http", "https"].contains(&url.scheme())
            || url.set_username("").and(url.set_password(None)).is_err()
        {
            return Err(wrong(&"it is not an HTTP URL"));
        }
        let builder =
            TransportBuilder::new(SingleNodeConnectionPool::new(url.clone())).disable_proxy();
        let transport = credentials
            .into_iter()
            .fold(builder, TransportBuilder::auth)
            .build()
            .map_err(|error| wrong(&error))?;
        Ok(Self {
            transport: Some(transport),
            address: url.into(),
            alias,
        })
    }

    pub async fn get(&self, path: &str) -> Result<Value> {
        Ok(serde_json::from_slice(
            &self.send(Method::Get, path, None, QUICK).await?,
        )?)
    }

    /// `None` where the engine answers 404.
    pub async fn find(&self, path: &str) -> Result<Option<Value>> {
        match self.get(path).await {
            Err(error) if error.code() == Code::NotInEngine => Ok(None),
            other => other.map(Some),
        }
    }

    pub async fn call(&self, method: Method, path: &str, body: &Value) -> Result<Value> {
        let timeout = if path.contains("/_search") {
            QUICK
        } else {
            SLOW
        };
        let body = (!body.is_null()).then(|| body.to_string().into_bytes());
        Ok(serde_json::from_slice(
            &self.send(method, path, body, timeout).await?,
        )?)
    }

    /// The hits. Results from only some shards are an outage, never a short answer.
    pub async fn search(&self, index: &str, body: &Value) -> Result<Vec<Value>> {
        let path =
            format!("{index}/_search?allow_partial_search_results=false&filter_path=hits.hits");
        match self
            .call(Method::Post, &path, body)
            .await?
            .pointer_mut("/hits/hits")
            .map(Value::take)
        {
            Some(Value::Array(hits)) => Ok(hits),
            _ => Ok(Vec::new()),
        }
    }

    pub async fn bulk(&self, path: &str, body: Vec<u8>) -> Result<Vec<u8>> {
        self.send(Method::Post, path, Some(body), SLOW).await
    }

    async fn send(
        &self,
        method: Method,
        path: &str,
        body: Option<Vec<u8>>,
        timeout: Duration,
    ) -> Result<Vec<u8>> {
        let place = format!("search engine (WAYPOST_SEARCH_URL) at {}", self.address);
        let down =
            |error: elasticsearch::Error| Error::outage(format!("{place}: {}", root_cause(&error)));
        let transport = self
            .transport
            .as_ref()
            .ok_or_else(|| Error::setting("search_url", "it is not set"))?;
        let sent = transport.send(
            method,
            path,
            HeaderMap::new(),
            None::<&()>,
            body,
            Some(timeout),
        );
        let response = sent.await.map_err(down)?;
        let (status, bytes) = (
            response.status_code().as_u16(),
            response.bytes().await.map_err(down)?,
        );
        let code = match status {
            200..300 if bytes.starts_with(b"{") || bytes.starts_with(b"[") => {
                return Ok(bytes.into());
            }
            200..300 => {
                return Err(Error::fault(format!(
                    "{place} does not answer as Elasticsearch or OpenSearch would"
                )));
            }
            404 => Code::NotInEngine,
            413 => Code::TooLarge,
            401 | 403 | 408 | 429 | 500.. => Code::Unavailable,
            _ => Code::EngineRefused,
        };
        let reply: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        let reason = ["/error/root_cause/0/reason", "/error/reason", "/error"]
            .iter()
            .find_map(|at| reply.pointer(at)?.as_str());
        Err(Error::new(
            code,
            format!(
                "{place} answered {status}: {}",
                reason.unwrap_or("no reason given")
            ),
        ))
    }
}

fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
