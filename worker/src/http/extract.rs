//! The parts of a request. Unlike axum's own extractors, these refuse with a problem document.

use axum::{
    body::Bytes,
    extract::{FromRequest, FromRequestParts, Path, Request, rejection::BytesRejection},
    http::{HeaderMap, StatusCode, request::Parts},
};
use serde::de::DeserializeOwned;

use crate::platform::{Code, Error, Result};

/// A JSON body. An empty one reads as `{}`.
pub struct Body<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Body<T> {
    type Rejection = Error;

    async fn from_request(request: Request, state: &S) -> Result<Self> {
        let bytes = Bytes::from_request(request, state).await;
        let bytes = bytes.map_err(unreadable_body)?;
        let json = if bytes.is_empty() { b"{}" } else { &bytes[..] };
        parse(json).map(Self)
    }
}

fn unreadable_body(rejection: BytesRejection) -> Error {
    let error = if rejection.status() == StatusCode::PAYLOAD_TOO_LARGE {
        let message = "body: it is larger than http.max_body_bytes";
        Error::new(Code::BodyTooLarge, message)
    } else {
        Error::invalid("body", rejection.body_text())
    };
    error.caused_by(rejection)
}

fn parse<T: DeserializeOwned>(json: &[u8]) -> Result<T> {
    serde_json::from_slice(json).map_err(|error| {
        let field = field_at_fault::<T>(json, &error);
        Error::invalid(&field, &error).caused_by(error)
    })
}

/// Such as `items[0].sku_id`, or `body` where no one field is at fault.
fn field_at_fault<T: DeserializeOwned>(json: &[u8], error: &serde_json::Error) -> String {
    let mut steps = Vec::new();
    if error.is_data() {
        steps.extend(path_to_error::<T>(json));
    }
    // For a missing field, the path ends at the object that lacks it.
    steps.extend(missing_field(error));

    let field = steps.join(".");
    if field.is_empty() {
        return "body".into();
    }
    field
}

/// Parses a second time. Tracking the path costs time, so it is done only to explain a failure.
fn path_to_error<T: DeserializeOwned>(json: &[u8]) -> Option<String> {
    const ROOT: &str = ".";
    const UNKNOWN: &str = "?";

    let mut deserializer = serde_json::Deserializer::from_slice(json);
    let error = serde_path_to_error::deserialize::<_, T>(&mut deserializer).err()?;
    let path = error.path().to_string();
    (path != ROOT && path != UNKNOWN).then_some(path)
}

/// Serde gives the name only in its message.
fn missing_field(error: &serde_json::Error) -> Option<String> {
    let message = error.to_string();
    let (name, _rest) = message.strip_prefix("missing field `")?.split_once('`')?;
    Some(name.into())
}

/// The query string.
pub struct Query<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        match axum::extract::Query::try_from_uri(&parts.uri) {
            Ok(axum::extract::Query(query)) => Ok(Self(query)),
            Err(why) => Err(Error::invalid("query", why.body_text()).caused_by(why)),
        }
    }
}

/// The one id in a route's path.
pub struct Id(pub String);

impl<S: Send + Sync> FromRequestParts<S> for Id {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        match Path::from_request_parts(parts, state).await {
            Ok(Path(id)) => Ok(Self(id)),
            Err(why) => Err(Error::invalid("id", why.body_text()).caused_by(why)),
        }
    }
}

/// The `Idempotency-Key` header, if there is one.
pub fn idempotency_key(headers: &HeaderMap) -> Result<Option<&str>> {
    let Some(value) = headers.get("idempotency-key") else {
        return Ok(None);
    };
    // `to_str` would refuse whatever is not ASCII.
    match std::str::from_utf8(value.as_bytes()) {
        Ok(key) => Ok(Some(key)),
        Err(why) => Err(Error::invalid("Idempotency-Key", "expected UTF-8 text").caused_by(why)),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::holds::HoldRequest;

    #[test]
    fn a_bad_body_is_refused_by_the_field_at_fault() {
        for (body, field) in [
            (r#"{"items": []}"#, "holder"),
            (r#"{"holder": 7, "items": []}"#, "holder"),
            (r#"{"holder": "kim", "items": [{}]}"#, "items[0].sku_id"),
            (r#"{"holder": "kim", "items": ["#, "body"),
            ("7", "body"),
        ] {
            let error = parse::<HoldRequest>(body.as_bytes()).err().unwrap();
            assert_eq!(error.members(), Some(&json!({ "field": field })), "{body}");
        }
    }
}
