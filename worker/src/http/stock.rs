//! Routes that say what is on sale and what is left.
//!
//! Doc comments on the routes and on their types are published in the OpenAPI document.

use std::time::Duration;

use axum::{
    Json,
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
};
use chrono::NaiveDate;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use waypost_shared::holds::{Availability, Showing};

use super::{
    Shared,
    extract::{Id, Query},
    problem::Problem,
};
use crate::{
    holds::{Rendered, SeatLayout, SeatMap},
    platform::Result,
};

/// However many poll a seat map, Redis is asked for it this seldom.
const SEAT_MAP_AGE: Duration = Duration::from_millis(250);

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Day {
    /// By default the first, from today on, that has a showing.
    date: Option<NaiveDate>,
}

#[derive(Serialize, ToSchema)]
pub struct Showings {
    showings: Vec<Showing>,
}

/// What is free, held until when, and sold.
#[utoipa::path(
    get,
    path = "/v1/skus/{id}/availability",
    params(("id" = String, Path)),
    responses(
        (status = 200, body = Availability),
        (status = 304, description = "It still has the `ETag` in `If-None-Match`"),
        (status = "default", body = Problem),
    ),
)]
pub async fn availability(api: Shared, Id(id): Id, headers: HeaderMap) -> Result<Response> {
    let stock = api.holds.stock(&id, Duration::ZERO).await?;
    Ok(unless_known(stock.whole(), &headers))
}

/// The state of every seat in two bits, at most a quarter of a second old.
#[utoipa::path(
    get,
    path = "/v1/skus/{id}/seat-map",
    params(("id" = String, Path)),
    responses(
        (status = 200, body = SeatMap),
        (status = 304, description = "It still has the `ETag` in `If-None-Match`"),
        (status = "default", body = Problem),
    ),
)]
pub async fn seat_map(api: Shared, Id(id): Id, headers: HeaderMap) -> Result<Response> {
    let stock = api.holds.stock(&id, SEAT_MAP_AGE).await?;
    Ok(unless_known(stock.compact(), &headers))
}

/// The names of the seats in a SKU's seat map, and its aisles.
#[utoipa::path(
    get,
    path = "/v1/skus/{id}/layout",
    params(("id" = String, Path)),
    responses(
        (status = 200, body = SeatLayout),
        (status = 304, description = "It still has the `ETag` in `If-None-Match`"),
        (status = "default", body = Problem),
    ),
)]
pub async fn layout(api: Shared, Id(id): Id, headers: HeaderMap) -> Result<Response> {
    let stock = api.holds.stock(&id, SEAT_MAP_AGE).await?;
    Ok(unless_known(stock.layout(), &headers))
}

/// The showing that a SKU belongs to: each grade, with its price and what is left.
#[utoipa::path(
    get,
    path = "/v1/skus/{id}/showing",
    params(("id" = String, Path)),
    responses(
        (status = 200, body = Showing),
        (status = "default", body = Problem),
    ),
)]
pub async fn showing(api: Shared, Id(id): Id) -> Result<Json<Showing>> {
    api.holds.showings().of_sku(&id).await.map(Json)
}

/// A product's showings on one date.
#[utoipa::path(
    get,
    path = "/v1/products/{id}/showings",
    params(("id" = String, Path), Day),
    responses(
        (status = 200, body = Showings),
        (status = "default", body = Problem),
    ),
)]
pub async fn showings(api: Shared, Id(id): Id, Query(day): Query<Day>) -> Result<Json<Showings>> {
    let showings = api.holds.showings().of_product(&id, day.date).await?;
    Ok(Json(Showings { showings }))
}

/// Leaves out the body if the caller has it already.
fn unless_known(rendered: Rendered, request: &HeaderMap) -> Response {
    let etag = format!("\"{}\"", rendered.digest);
    // The header may list several, and a proxy that compresses marks them as weak.
    let mut known = request.get_all(header::IF_NONE_MATCH).iter();
    let is_known = known.any(|list| {
        list.to_str()
            .is_ok_and(|it| it == "*" || it.contains(&etag))
    });

    let headers = [
        (header::ETAG, etag.as_str()),
        (header::CACHE_CONTROL, "no-cache"),
    ];
    if is_known {
        return (StatusCode::NOT_MODIFIED, headers).into_response();
    }
    let content_type = [(header::CONTENT_TYPE, "application/json")];
    (headers, content_type, rendered.json).into_response()
}
