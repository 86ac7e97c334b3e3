//! Errors as RFC 9457 problem documents.

use axum::{
    Json,
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use crate::platform::{Code, Error, Kind};

// The body of every error. Its doc comments are published in the OpenAPI document.
#[derive(Serialize, ToSchema)]
pub struct Problem {
    #[serde(rename = "type")]
    kind: &'static str,
    title: &'static str,
    status: u16,
    /// Stable, for programs.
    code: &'static str,
    detail: String,
    /// `field` for a bad request, and `items` for what is taken.
    #[serde(flatten)]
    #[schema(ignore)]
    members: Option<Value>,
}

/// A few codes have a status of their own, and the others take that of their kind.
fn status_of(error: &Error) -> StatusCode {
    match error.code() {
        Code::Unauthorized => StatusCode::UNAUTHORIZED,
        Code::RateLimited => StatusCode::TOO_MANY_REQUESTS,
        Code::MethodNotAllowed => StatusCode::METHOD_NOT_ALLOWED,
        Code::BodyTooLarge => StatusCode::PAYLOAD_TOO_LARGE,
        Code::IdempotencyKeyReused => StatusCode::UNPROCESSABLE_ENTITY,
        _ => match error.kind() {
            Kind::Invalid => StatusCode::BAD_REQUEST,
            Kind::Forbidden => StatusCode::FORBIDDEN,
            Kind::NotFound => StatusCode::NOT_FOUND,
            Kind::Refused => StatusCode::CONFLICT,
            Kind::Outage => StatusCode::SERVICE_UNAVAILABLE,
            Kind::Fault => StatusCode::INTERNAL_SERVER_ERROR,
        },
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let code = self.code().as_str();
        metrics::counter!("waypost_http_errors_total", "code" => code).increment(1);

        let status = status_of(&self);
        let problem = Problem {
            kind: "about:blank",
            title: status.canonical_reason().unwrap_or_default(),
            status: status.as_u16(),
            code,
            detail: self.to_string(),
            members: self.members().cloned(),
        };
        let content_type = [(header::CONTENT_TYPE, "application/problem+json")];
        let mut response = (status, content_type, Json(problem)).into_response();

        let headers = response.headers_mut();
        if self.is_passing() {
            headers.insert(header::RETRY_AFTER, HeaderValue::from_static("1"));
        }
        if self.code() == Code::Unauthorized {
            headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        // For the guard, which counts how each request ended.
        response.extensions_mut().insert(self);
        response
    }
}
