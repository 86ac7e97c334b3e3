//! What every API request passes first: the token, the cap on concurrent requests, an id for the log, and a deadline.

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
use tracing::Instrument;

use super::Api;
use crate::platform::{Code, Error, Result, sha256};

const REQUEST_ID: &str = "x-request-id";
const DEADLINE: Duration = Duration::from_secs(30);

pub async fn admit(
    State((api, slots)): State<(Arc<Api>, Arc<[Semaphore; 2]>)>,
    request: Request,
    next: Next,
) -> Result<Response> {
    if let Some(token) = &api.settings.api_token {
        let header = request
            .headers()
            .get(AUTHORIZATION)
            .and_then(|value| value.to_str().ok()?.split_once(' '));
        let given = header
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .map(|(_, token)| token.trim());
        // Hashing first keeps the token's length from showing in the time taken.
        if !given.is_some_and(|given| sha256(given).ct_eq(&sha256(token.expose_secret())).into()) {
            return Err(Error::new(
                Code::Unauthorized,
                "Authorization: expected `Bearer` and the API token",
            ));
        }
    }
    let busy = |_| Error::new(Code::Overloaded, "too many requests are in progress");
    // Searches that wait on a dead engine must not crowd out payments.
    let path = request.uri().path();
    let is_plan = path == "/v1/plans";
    let _slot = slots[usize::from(is_plan || path == "/v1/search" || path == "/v1/suggest")]
        .try_acquire()
        .map_err(busy)?;
    let deadline = DEADLINE
        + Duration::from_secs(if is_plan {
            api.settings.planning.model_secs
        } else {
            0
        });
    let given = request
        .headers()
        .get(REQUEST_ID)
        .filter(|id| id.len() <= 100 && id.to_str().is_ok())
        .cloned();
    let id = given.unwrap_or_else(|| fastrand::u64(..).into());
    let span = tracing::info_span!("request", id = id.to_str().unwrap_or_default());
    let late = |_| {
        Error::outage("the request took too long, and its outcome is unknown; send it again")
            .into_response()
    };
    let mut response = tokio::time::timeout(deadline, next.run(request).instrument(span))
        .await
        .unwrap_or_else(late);
    response.headers_mut().insert(REQUEST_ID, id);
    Ok(response)
}
