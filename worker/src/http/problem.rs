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

use crate::platform::{Code, Error, Kind, Result};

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

fn status_of(error: &Error) -> StatusCode {
    match error.code() {
        Code::Unauthorized => StatusCode::UNAUTHORIZED,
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
        if self.kind() == Kind::Fault {
            tracing::error!(code, "{self}");
        }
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
        let mut response = (status, content_type, axum::Json(problem)).into_response();
        let headers = response.headers_mut();
        if self.is_passing() {
            headers.insert(header::RETRY_AFTER, HeaderValue::from_static("1"));
        }
        if self.code() == Code::Unauthorized {
            headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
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
                        Code::BodyTooLarge,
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
