//! Requests to Elasticsearch or OpenSearch.

use std::{
    fmt::Display,
    sync::Arc,
    time::{Duration, Instant},
};

use base64::{Engine as _, prelude::BASE64_STANDARD};
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
pub use reqwest::Method;
use reqwest::{
    Client,
    header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue},
};
use secrecy::ExposeSecret;
use serde_json::Value;
use url::Url;

use crate::platform::{Code, Dependency, Error, Result, settings::Settings};

/// The time allowed for a read or a search, which someone may be waiting for.
const QUICK: Duration = Duration::from_secs(8);
/// The time allowed for anything else.
const SLOW: Duration = Duration::from_secs(30);

/// The search engine. Nothing connects until it is first used.
#[derive(Clone)]
pub struct Engine {
    /// `None` if the settings name no engine, which only some roles need.
    line: Option<Arc<Line>>,
    /// Without credentials.
    address: String,
    /// What searches go through. Index names begin with it.
    pub alias: String,
}

/// The way to the engine.
struct Line {
    /// It ends in a slash.
    url: Url,
    headers: HeaderMap,
    /// A pool of connections, and when it was made.
    current: Mutex<(Client, Instant)>,
}

impl Line {
    /// Closes the idle connections, since they have most likely fallen silent too. Of the requests
    /// that timed out together, only the first does so.
    fn replace_pool(&self, asked_at: Instant) {
        let mut current = self.current.lock();
        let (_, made_at) = *current;
        if made_at < asked_at
            && let Ok(client) = client(&self.headers)
        {
            *current = (client, Instant::now());
        }
    }
}

fn client(headers: &HeaderMap) -> Result<Client> {
    Client::builder()
        .default_headers(headers.clone())
        .user_agent("waypost")
        .no_proxy()
        .build()
        .map_err(|error| bad_url(&error).caused_by(error))
}

impl Engine {
    pub fn new(settings: &Settings) -> Result<Self> {
        let alias = format!("{}-products", settings.namespace);
        let Some(url) = &settings.search_url else {
            return Ok(Self {
                line: None,
                address: String::new(),
                alias,
            });
        };
        let url = Url::parse(url.expose_secret());
        let url = url.map_err(|error| bad_url(error).caused_by(error))?;
        let headers = headers(settings, &url)?;
        let url = base(url)?;
        let current = Mutex::new((client(&headers)?, Instant::now()));
        Ok(Self {
            address: url.to_string(),
            line: Some(Arc::new(Line {
                url,
                headers,
                current,
            })),
            alias,
        })
    }

    /// Reads something that must be there.
    pub async fn get(&self, path: &str) -> Result<Value> {
        let reply = self.send(Method::GET, path, None, QUICK).await?;
        Ok(serde_json::from_slice(&reply)?)
    }

    /// `None` where the engine answers 404.
    pub async fn find(&self, path: &str) -> Result<Option<Value>> {
        match self.get(path).await {
            Ok(reply) => Ok(Some(reply)),
            Err(error) if error.code() == Code::NotInEngine => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Any request. A `null` body is not sent.
    pub async fn call(&self, method: Method, path: &str, body: &Value) -> Result<Value> {
        let is_search = path.contains("/_search");
        let timeout = if is_search { QUICK } else { SLOW };
        let body = match body {
            Value::Null => None,
            body => Some(body.to_string().into_bytes()),
        };
        let reply = self.send(method, path, body, timeout).await?;
        Ok(serde_json::from_slice(&reply)?)
    }

    /// The hits. Results from only some shards are an outage, never a short answer.
    pub async fn search(&self, index: &str, body: &Value) -> Result<Vec<Value>> {
        let mut reply = self.search_in_full(index, body).await?;
        match reply.pointer_mut("/hits/hits").map(Value::take) {
            Some(Value::Array(hits)) => Ok(hits),
            // `filter_path` drops an empty list.
            _ => Ok(Vec::new()),
        }
    }

    /// The same, as the engine's `hits` and `aggregations`.
    pub async fn search_in_full(&self, index: &str, body: &Value) -> Result<Value> {
        const OPTIONS: &str = "allow_partial_search_results=false\
                               &filter_path=hits.hits,hits.total,aggregations";
        let path = format!("{index}/_search?{OPTIONS}");
        self.call(Method::POST, &path, body).await
    }

    /// Sends the lines of a bulk request. The reply may still report items that failed.
    pub async fn bulk(&self, path: &str, body: Vec<u8>) -> Result<Vec<u8>> {
        self.send(Method::POST, path, Some(body), SLOW).await
    }

    /// The body of a successful reply.
    async fn send(
        &self,
        method: Method,
        path: &str,
        body: Option<Vec<u8>>,
        timeout: Duration,
    ) -> Result<Vec<u8>> {
        let Some(line) = &self.line else {
            return Err(Error::setting("search_url", "it is not set"));
        };
        let client = line.current.lock().0.clone();
        let asked_at = Instant::now();
        let failed = |error: reqwest::Error| {
            if error.is_timeout() {
                line.replace_pool(asked_at);
            }
            self.down(error)
        };

        let url = format!("{}{path}", line.url);
        let mut request = client.request(method, url).timeout(timeout);
        if let Some(body) = body {
            request = request.body(body);
        }
        let response = request.send().await.map_err(failed)?;
        let status = response.status();
        let reply = response.bytes().await.map_err(failed)?;

        if !status.is_success() {
            return Err(self.refusal(status.as_u16(), &reply));
        }
        let looks_like_json = matches!(reply.first(), Some(b'{' | b'['));
        if !looks_like_json {
            let place = self.place();
            let message = format!("{place} does not answer as Elasticsearch or OpenSearch would");
            return Err(Error::fault(message));
        }
        Ok(reply.into())
    }

    /// How an error names the engine.
    fn place(&self) -> String {
        format!("search engine (WAYPOST_SEARCH_URL) at {}", self.address)
    }

    fn down(&self, error: reqwest::Error) -> Error {
        let message = format!("{}: {}", self.place(), root_cause(&error));
        Error::outage(message)
            .at(Dependency::Search)
            .caused_by(error)
    }

    fn refusal(&self, status: u16, reply: &[u8]) -> Error {
        let reply: Value = serde_json::from_slice(reply).unwrap_or_default();
        if status == 410 && reply["error"]["type"] == "api_not_available_exception" {
            let why = "this is Elastic Cloud Serverless, which is not supported, since it has no \
                       shard settings or snapshots; use a hosted deployment";
            return Error::setting("search_url", why).at(Dependency::Search);
        }
        let code = match (status, reply["error"]["type"].as_str()) {
            (_, Some("cluster_block_exception")) if status != 503 => Code::IndexBlocked,
            (_, Some("index_closed_exception")) => Code::Unavailable,
            (404, _) => Code::NotInEngine,
            (413, _) => Code::TooLarge,
            (401 | 403, _) => Code::NotGranted,
            (408 | 429 | 500.., _) => Code::Unavailable,
            _ => Code::EngineRefused,
        };
        let reason = ["/error/root_cause/0/reason", "/error/reason", "/error"]
            .iter()
            .find_map(|pointer| reply.pointer(pointer)?.as_str())
            .unwrap_or("no reason given");
        Error::new(
            code,
            format!("{} answered {status}: {reason}", self.place()),
        )
        .at(Dependency::Search)
    }
}

fn bad_url(why: impl Display) -> Error {
    Error::setting("search_url", format!("{why}; expected http://host:9200"))
}

/// Those of every request.
fn headers(settings: &Settings, url: &Url) -> Result<HeaderMap> {
    let json = HeaderValue::from_static("application/json");
    let mut headers = HeaderMap::from_iter([(ACCEPT, json.clone()), (CONTENT_TYPE, json)]);
    if let Some(credentials) = credentials(settings, url) {
        let mut value = HeaderValue::try_from(credentials)
            .map_err(|_| Error::setting("search_api_key", "it has a control character"))?;
        value.set_sensitive(true);
        headers.insert(AUTHORIZATION, value);
    }
    Ok(headers)
}

/// An API key outranks a password in the URL.
fn credentials(settings: &Settings, url: &Url) -> Option<String> {
    if let Some(key) = &settings.search_api_key {
        return Some(format!("ApiKey {}", key.expose_secret()));
    }
    let pair = format!("{}:{}", url.username(), url.password()?);
    let pair = Vec::from_iter(percent_decode_str(&pair));
    Some(format!("Basic {}", BASE64_STANDARD.encode(pair)))
}

/// What paths are added to. It has no credentials, so messages may show it.
fn base(mut url: Url) -> Result<Url> {
    let not_http = || bad_url("it is not an HTTP URL");
    if !matches!(url.scheme(), "http" | "https") {
        return Err(not_http());
    }
    url.set_username("").map_err(|()| not_http())?;
    url.set_password(None).map_err(|()| not_http())?;
    url.set_path(&format!("{}/", url.path().trim_end_matches('/')));
    url.set_query(None);
    url.set_fragment(None);
    Ok(url)
}

fn root_cause(error: &dyn std::error::Error) -> String {
    match error.source() {
        Some(cause) => root_cause(cause),
        None => error.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_with_a_password_and_a_folder_gives_a_header_and_a_base() {
        let url = Url::parse("https://shop:p%40ss@search.test/engine?pretty").unwrap();
        let mut settings = Settings::default();
        let sent = |settings: &Settings| headers(settings, &url).unwrap()[AUTHORIZATION].clone();
        assert_eq!(sent(&settings), "Basic c2hvcDpwQHNz");
        settings.search_api_key = Some("a2V5".into());
        assert_eq!(sent(&settings), "ApiKey a2V5");
        assert_eq!(base(url).unwrap().as_str(), "https://search.test/engine/");
    }
}
