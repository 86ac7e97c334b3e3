//! What every API request leaves behind: its id, its time, and a line in the log if it was slow or
//! failed.

use std::{
    sync::LazyLock,
    time::{Duration, Instant},
};

use axum::{
    extract::{MatchedPath, Request},
    http::{HeaderMap, HeaderValue},
    middleware::Next,
    response::Response,
};
use regex::Regex;
use tracing::{Instrument, Span, field::Empty};

use crate::platform::{Code, Error, Kind};

pub const DURATION_METRIC: &str = "waypost_http_request_duration_seconds";
pub const DURATION_BUCKETS: [f64; 12] = [
    0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 2.5, 10.0, 30.0,
];

const REQUEST_ID: &str = "x-request-id";
/// In bytes. A longer id from a caller is replaced.
const LONGEST_REQUEST_ID: usize = 100;
/// The status that nginx, too, records for a caller who did not wait for the answer.
const HUNG_UP: u16 = 499;
const SLOW: Duration = Duration::from_secs(1);

/// A request under way. It is dropped without a status if its caller hangs up.
struct Timing {
    route: MatchedPath,
    span: Span,
    started: Instant,
    status: u16,
    error: Option<Error>,
}

/// The middleware around the guard, which fills in the span's `caller`.
pub async fn record(route: MatchedPath, request: Request, next: Next) -> Response {
    let id = request_id(request.headers());
    // At this level the span is kept under any filter that keeps its lines.
    let span = tracing::error_span!(
        "request",
        id = id.to_str().unwrap_or_default(),
        caller = Empty
    );
    let mut timing = Timing {
        route,
        span: span.clone(),
        started: Instant::now(),
        status: HUNG_UP,
        error: None,
    };
    let mut response = next.run(request).instrument(span).await;
    timing.status = response.status().as_u16();
    timing.error = response.extensions_mut().remove();
    response.headers_mut().insert(REQUEST_ID, id);
    response
}

impl Drop for Timing {
    fn drop(&mut self) {
        let took = self.started.elapsed();
        let route = self.route.as_str();
        let status = self.status;
        let labels = [("route", route.to_owned()), ("status", status.to_string())];
        metrics::histogram!(DURATION_METRIC, &labels).record(took);

        let ms = took.as_millis() as u64;
        self.span.in_scope(|| match &self.error {
            Some(error) if error.kind() == Kind::Fault => {
                tracing::error!(route, status, ms, code = error.code().as_str(), "{error}");
            }
            Some(error) if is_a_failure(error) => {
                tracing::warn!(route, status, ms, code = error.code().as_str(), "{error}");
            }
            _ if took >= SLOW => tracing::warn!(route, status, ms, "a slow request"),
            _ => {}
        });
    }
}

/// A seat that is taken is an answer. Load that is shed is only counted, as logging it would add more.
fn is_a_failure(error: &Error) -> bool {
    error.kind() != Kind::Refused && !matches!(error.code(), Code::Overloaded | Code::RateLimited)
}

/// The caller's own id if it is fit for the log, or else a new one.
fn request_id(headers: &HeaderMap) -> HeaderValue {
    match headers.get(REQUEST_ID) {
        Some(id) if (1..=LONGEST_REQUEST_ID).contains(&id.len()) && id.to_str().is_ok() => {
            id.clone()
        }
        _ => fastrand::u64(..).into(),
    }
}

/// The caller's `traceparent`. W3C Trace Context has a malformed one ignored.
pub fn traceparent(headers: &HeaderMap) -> Option<String> {
    static FORM: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = "^[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}(-[!-~]{1,200})?$";
        Regex::new(pattern).expect("tested")
    });
    let header = headers.get("traceparent")?.to_str().ok()?;
    FORM.is_match(header).then(|| header.into())
}
