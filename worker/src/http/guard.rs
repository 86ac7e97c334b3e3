//! What every API request passes first: the token, the cap on concurrent requests, and a deadline.

use std::{sync::Arc, time::Duration};

use axum::{
    extract::{Request, State},
    http::header::AUTHORIZATION,
    middleware::Next,
    response::{IntoResponse, Response},
};
use secrecy::ExposeSecret;
use subtle::ConstantTimeEq;
use tokio::sync::Semaphore;

use super::Api;
use crate::platform::{Error, Kind, Result, sha256};

const DEADLINE: Duration = Duration::from_secs(30);

pub async fn admit(
    State((api, slots)): State<(Arc<Api>, Arc<Semaphore>)>,
    request: Request,
    next: Next,
) -> Result<Response> {
    if let Some(token) = &api.settings.api_token {
        let header = request.headers().get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        let given = header.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, token)| token.trim());
        // Hashing first keeps the token's length from showing in the time taken.
        if !given.is_some_and(|given| sha256(given).ct_eq(&sha256(token.expose_secret())).into()) {
            return Err(Error::new(
                Kind::Forbidden,
                "unauthorized",
                "Authorization: expected `Bearer` and the API token",
            ));
        }
    }
    let busy = |_| Error { code: "overloaded", ..Error::outage("too many requests are in progress; try again") };
    let _slot = slots.try_acquire().map_err(busy)?;
    let late =
        |_| Error::outage("the request took too long, and its outcome is unknown; send it again").into_response();
    Ok(tokio::time::timeout(DEADLINE, next.run(request)).await.unwrap_or_else(late))
}
