//! Who may call the API, for what, and how often.

use std::{sync::Arc, time::Instant};

use axum::http::{HeaderMap, Method, header::AUTHORIZATION};
use parking_lot::{Mutex, RwLock};
use secrecy::ExposeSecret;
use subtle::ConstantTimeEq;

use crate::platform::{
    Code, Error, Result, is_plain,
    settings::{ApiToken, Scope, Settings},
    sha256,
};

/// The tokens in force. They can be replaced while requests are served.
#[derive(Clone)]
pub struct Callers(Arc<RwLock<Vec<Arc<Caller>>>>);

pub struct Caller {
    /// `None` for whoever has `api_token`, or calls an API that asks for no token.
    pub name: Option<String>,
    /// Comparing hashes keeps a secret's length from showing in the time taken. With none, anybody
    /// is this caller.
    hashes: Vec<[u8; 32]>,
    scopes: Vec<Scope>,
    /// 0 is no limit.
    searches_per_second: u32,
    /// How many searches it has in hand, and as of when.
    allowance: Mutex<(f64, Instant)>,
}

impl Callers {
    pub fn new(settings: &Settings) -> Result<Self> {
        Ok(Self(Arc::new(RwLock::new(read(settings)?))))
    }

    /// On an error, those in force stay. A reload never opens a guarded API to everybody.
    pub fn reload(&self, settings: &Settings) -> Result<()> {
        let new = read(settings)?;
        let mut current = self.0.write();
        if is_open(&new) && !is_open(&current) {
            return Err(Error::setting("api_tokens", "no token would be left"));
        }
        *current = new;
        Ok(())
    }

    pub fn identify(&self, headers: &HeaderMap) -> Result<Arc<Caller>> {
        let given = bearer_token(headers).map(sha256);
        let is_given = |hash: &[u8; 32]| given.is_some_and(|given| given.ct_eq(hash).into());
        let is_it = |it: &&Arc<Caller>| it.hashes.is_empty() || it.hashes.iter().any(is_given);
        let message = "Authorization: expected `Bearer` and the API token";
        let caller = self.0.read().iter().find(is_it).cloned();
        caller.ok_or_else(|| Error::new(Code::Unauthorized, message))
    }
}

impl Caller {
    fn new(name: Option<&str>, token: &ApiToken) -> Self {
        let secrets = token.secrets.iter();
        Self {
            name: name.map(String::from),
            hashes: secrets
                .map(|it| sha256(it.expose_secret().trim()))
                .collect(),
            scopes: token.scopes.clone(),
            searches_per_second: token.searches_per_second,
            allowance: Mutex::new((token.searches_per_second.into(), Instant::now())),
        }
    }

    fn label(&self) -> &str {
        self.name.as_deref().unwrap_or("api_token")
    }

    /// `route` is a pattern of the router's.
    pub fn check_scope(&self, method: &Method, route: &str) -> Result<()> {
        let needed = scope_of(method, route);
        if self.scopes.contains(&needed) {
            return Ok(());
        }
        let message = format!("token {} does not have the scope {needed}", self.label());
        Err(Error::new(Code::Forbidden, message))
    }

    /// Takes so many searches from its allowance, which holds one second's worth. A request that
    /// costs more than is left is let through, and paid off afterwards.
    pub fn spend(&self, searches: u32, now: Instant) -> Result<()> {
        let rate = f64::from(self.searches_per_second);
        if rate == 0.0 {
            return Ok(());
        }
        let (left, as_of) = &mut *self.allowance.lock();
        *left = rate.min(*left + rate * now.saturating_duration_since(*as_of).as_secs_f64());
        *as_of = now.max(*as_of);
        if *left < 1.0 {
            let message = format!(
                "token {} is over its {rate} searches a second",
                self.label()
            );
            return Err(Error::new(Code::RateLimited, message));
        }
        *left -= f64::from(searches);
        Ok(())
    }
}

/// A route that changes something and is not listed needs the scope that is granted least.
fn scope_of(method: &Method, route: &str) -> Scope {
    match route {
        _ if matches!(*method, Method::GET | Method::HEAD) => Scope::Read,
        "/v1/plans" | "/v1/plans/{id}/revise" => Scope::Plan,
        "/v1/holds/{id}/confirm" => Scope::Confirm,
        _ if route.starts_with("/v1/holds") || route == "/v1/plans/{id}/hold" => Scope::Hold,
        _ => Scope::Cancel,
    }
}

fn read(settings: &Settings) -> Result<Vec<Arc<Caller>>> {
    let mut callers = Vec::new();
    for (name, token) in &settings.api_tokens {
        let setting = |field: &str| format!("api_tokens.{name}.{field}");
        if !is_plain(name) {
            let why = format!("{name:?} is not a name of letters, digits, _ and -");
            return Err(Error::setting("api_tokens", why));
        }
        let mut secrets = token.secrets.iter().map(|it| it.expose_secret().trim());
        if token.secrets.is_empty() || secrets.any(str::is_empty) {
            return Err(Error::setting(
                &setting("secrets"),
                "give at least one, and no empty one",
            ));
        }
        if token.scopes.is_empty() {
            return Err(Error::setting(&setting("scopes"), "give at least one"));
        }
        callers.push(Caller::new(Some(name), token));
    }

    let mut plain = settings.api_token.clone();
    plain.take_if(|token| token.expose_secret().trim().is_empty() && !callers.is_empty());
    if plain.is_some() || callers.is_empty() {
        let token = ApiToken {
            secrets: Vec::from_iter(plain),
            scopes: Scope::ALL.to_vec(),
            searches_per_second: 0,
        };
        callers.push(Caller::new(None, &token));
    }

    for (index, caller) in callers.iter().enumerate() {
        let shares = |other: &&Caller| other.hashes.iter().any(|it| caller.hashes.contains(it));
        if let Some(other) = callers[..index].iter().find(shares) {
            let why = format!(
                "{} and {} have the same secret",
                other.label(),
                caller.label()
            );
            return Err(Error::setting("api_tokens", why));
        }
    }
    Ok(callers.into_iter().map(Arc::new).collect())
}

fn is_open(callers: &[Arc<Caller>]) -> bool {
    callers.iter().any(|caller| caller.hashes.is_empty())
}

fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    let header = headers.get(AUTHORIZATION)?.to_str().ok()?;
    let (scheme, token) = header.split_once(' ')?;
    let token = Some(token.trim()).filter(|token| !token.is_empty());
    token.filter(|_| scheme.eq_ignore_ascii_case("bearer"))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use axum::http::HeaderValue;

    use super::*;

    #[test]
    fn only_the_whole_token_as_a_bearer_passes() {
        let settings = Settings {
            api_token: Some("sesame".into()),
            ..Settings::default()
        };
        let passes = |header| {
            let headers = HeaderMap::from_iter([(AUTHORIZATION, HeaderValue::from_static(header))]);
            Callers::new(&settings).unwrap().identify(&headers).is_ok()
        };
        assert!(passes("Bearer sesame"));
        assert!(passes("bearer  sesame"));
        assert!(!passes("Bearer sesam"));
        assert!(!passes("Basic sesame"));
        assert!(!passes("sesame"));
    }

    #[test]
    fn a_costly_request_is_paid_off_before_the_next() {
        let token = ApiToken {
            searches_per_second: 2,
            ..ApiToken::default()
        };
        let caller = Caller::new(Some("shop"), &token);
        let start = Instant::now();
        let after = |secs| start + Duration::from_secs(secs);
        assert!(caller.spend(10, start).is_ok());
        assert!(caller.spend(1, after(4)).is_err());
        assert!(caller.spend(1, after(5)).is_ok());
    }
}
