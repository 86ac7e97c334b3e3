//! Errors as RFC 9457 problem documents, and extractors whose refusals are such documents too.

use axum::{
    body::Bytes,
    extract::{FromRequest, FromRequestParts, Request},
    http::{HeaderMap, HeaderValue, StatusCode, header, request::Parts},
    response::{IntoResponse, Response},
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use utoipa::ToSchema;

use crate::platform::{Error, Kind, Result};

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
    members: Option<Box<Value>>,
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let status = match (self.kind, self.code) {
            (_, "unauthorized") => StatusCode::UNAUTHORIZED,
            (_, "method_not_allowed") => StatusCode::METHOD_NOT_ALLOWED,
            (_, "body_too_large") => StatusCode::PAYLOAD_TOO_LARGE,
            (_, "idempotency_key_reused") => StatusCode::UNPROCESSABLE_ENTITY,
            (Kind::Invalid, _) => StatusCode::BAD_REQUEST,
            (Kind::Forbidden, _) => StatusCode::FORBIDDEN,
            (Kind::NotFound, _) => StatusCode::NOT_FOUND,
            (Kind::Refused, _) => StatusCode::CONFLICT,
            (Kind::Outage, _) => StatusCode::SERVICE_UNAVAILABLE,
            (Kind::Fault, _) => {
                tracing::error!(code = self.code, "{self}");
                StatusCode::INTERNAL_SERVER_ERROR
            }
        };
        metrics::counter!("waypost_http_errors_total", "code" => self.code).increment(1);
        let title = status.canonical_reason().unwrap_or_default();
        let problem = Problem {
            kind: "about:blank",
            title,
            status: status.as_u16(),
            code: self.code,
            detail: self.message,
            members: self.members,
        };
        let mut response = (
            status,
            [(header::CONTENT_TYPE, "application/problem+json")],
            axum::Json(problem),
        )
            .into_response();
        response.headers_mut().extend(match status {
            StatusCode::SERVICE_UNAVAILABLE => {
                Some((header::RETRY_AFTER, HeaderValue::from_static("1")))
            }
            StatusCode::UNAUTHORIZED => {
                Some((header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer")))
            }
            _ => None,
        });
        response
    }
}

/// A JSON body. An empty one reads as `{}`.
pub struct Body<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Body<T> {
    type Rejection = Error;

    async fn from_request(request: Request, state: &S) -> Result<Self> {
        let bytes =
            Bytes::from_request(request, state)
                .await
                .map_err(|rejection| match rejection.status() {
                    StatusCode::PAYLOAD_TOO_LARGE => Error::new(
                        Kind::Invalid,
                        "body_too_large",
                        "body: it is larger than http.max_body_bytes",
                    ),
                    _ => Error::invalid("body", rejection.body_text()),
                })?;
        let bytes = if bytes.is_empty() { b"{}" } else { &bytes[..] };
        // Tracking the path costs time, so it is done only to explain a failure.
        serde_json::from_slice(bytes).map(Self).map_err(|error| {
            let tracked = serde_path_to_error::deserialize::<_, T>(
                &mut serde_json::Deserializer::from_slice(bytes),
            );
            let path = tracked
                .err()
                .map(|error| error.path().to_string())
                .filter(|path| !matches!(&**path, "." | "?") && error.is_data());
            let missing = error
                .to_string()
                .strip_prefix("missing field `")
                .and_then(|rest| Some(rest.split_once('`')?.0.to_owned()));
            let field = path
                .into_iter()
                .chain(missing)
                .collect::<Vec<_>>()
                .join(".");
            Error::invalid(if field.is_empty() { "body" } else { &field }, error)
        })
    }
}

pub struct Query<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let query = axum::extract::Query::try_from_uri(&parts.uri)
            .map_err(|rejection| Error::invalid("query", rejection.body_text()))?;
        Ok(Self(query.0))
    }
}

/// The one id in a route's path.
pub struct Id(pub String);

impl<S: Send + Sync> FromRequestParts<S> for Id {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let path = axum::extract::Path::from_request_parts(parts, state).await;
        path.map(|path| Self(path.0))
            .map_err(|rejection| Error::invalid("id", rejection.body_text()))
    }
}

pub fn idempotency_key(headers: &HeaderMap) -> Result<Option<&str>> {
    let key = headers
        .get("idempotency-key")
        .map(|value| std::str::from_utf8(value.as_bytes()));
    key.transpose()
        .map_err(|_| Error::invalid("Idempotency-Key", "expected UTF-8 text"))
}
