//! Routes for orders, holders and refunds.
//!
//! Doc comments on the routes and on their types are published in the OpenAPI document.

use axum::Json;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use waypost_shared::{
    holds::Hold,
    orders::{Order, OrderPage, Refund, RefundPage, Unwanted},
};

use super::{
    Shared,
    extract::{Body, Id, Query},
    problem::Problem,
};
use crate::{
    holds::{Cancelled, OrderNo},
    platform::{Code, Error, Result, label},
};

const USUAL_PAGE: u32 = 50;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Cancellation {
    /// Without them, all that is left.
    items: Option<Vec<Unwanted>>,
    /// Your own name for this cancellation, which makes a repeat harmless.
    cancel_ref: Option<String>,
    reason: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Paging {
    /// From 1 to 500, and 50 by default.
    limit: Option<u32>,
    /// The `next` of the page before.
    cursor: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct LiveHolds {
    /// Soonest deadline first.
    holds: Vec<Hold>,
}

/// An order as it now stands, cancelled or not.
#[utoipa::path(
    get,
    path = "/v1/orders/{order_no}",
    params(("order_no" = String, Path)),
    responses(
        (status = 200, body = Order),
        (status = "default", body = Problem),
    ),
)]
pub async fn order(api: Shared, Id(order_no): Id) -> Result<Json<Order>> {
    let order_no = OrderNo::parse(&order_no)?;
    api.holds.orders().get(&order_no).await.map(Json)
}

/// Cancels an order or some of it, and returns that stock, once.
#[utoipa::path(
    post,
    path = "/v1/orders/{order_no}/cancel",
    params(("order_no" = String, Path)),
    request_body = Cancellation,
    responses(
        (status = 200, body = Cancelled),
        (status = "default", body = Problem),
    ),
)]
pub async fn cancel(
    api: Shared,
    Id(order_no): Id,
    Body(request): Body<Cancellation>,
) -> Result<Json<Cancelled>> {
    let reason = match &request.reason {
        Some(reason) => label("reason", reason)?,
        None => String::new(),
    };
    let order_no = OrderNo::parse(&order_no)?;
    let items = request.items.as_deref();
    let cancel_ref = request.cancel_ref.as_deref();
    let cancelled = api
        .holds
        .orders()
        .cancel(&order_no, items, cancel_ref, &reason);
    cancelled.await.map(Json)
}

/// A holder's live holds.
#[utoipa::path(
    get,
    path = "/v1/holders/{holder}/holds",
    params(("holder" = String, Path)),
    responses(
        (status = 200, body = LiveHolds),
        (status = "default", body = Problem),
    ),
)]
pub async fn holds_of(api: Shared, Id(holder): Id) -> Result<Json<LiveHolds>> {
    let holds = api.holds.of_holder(&holder).await?;
    Ok(Json(LiveHolds { holds }))
}

/// A holder's orders, the newest first.
#[utoipa::path(
    get,
    path = "/v1/holders/{holder}/orders",
    params(("holder" = String, Path), Paging),
    responses(
        (status = 200, body = OrderPage),
        (status = "default", body = Problem),
    ),
)]
pub async fn orders_of(
    api: Shared,
    Id(holder): Id,
    Query(paging): Query<Paging>,
) -> Result<Json<OrderPage>> {
    let limit = paging.limit.unwrap_or(USUAL_PAGE);
    let page = api
        .holds
        .orders()
        .of_holder(&holder, limit, paging.cursor.as_deref());
    page.await.map(Json)
}

/// The refunds that are owed, the oldest first.
#[utoipa::path(
    get,
    path = "/v1/refunds",
    params(Paging),
    responses(
        (status = 200, body = RefundPage),
        (status = "default", body = Problem),
    ),
)]
pub async fn refunds(api: Shared, Query(paging): Query<Paging>) -> Result<Json<RefundPage>> {
    let limit = paging.limit.unwrap_or(USUAL_PAGE);
    let page = api.holds.refunds().owed(limit, paging.cursor.as_deref());
    page.await.map(Json)
}

/// Notes that the money has been paid back, so that it is no longer owed.
#[utoipa::path(
    post,
    path = "/v1/refunds/{id}/refunded",
    params(("id" = i64, Path)),
    responses(
        (status = 200, body = Refund),
        (status = "default", body = Problem),
    ),
)]
pub async fn refunded(api: Shared, Id(id): Id) -> Result<Json<Refund>> {
    let unknown = || Error::new(Code::UnknownRefund, format!("there is no refund {id:?}"));
    let number = id.parse().map_err(|_| unknown())?;
    let mut marked = api.holds.refunds().mark(&[number]).await?;
    marked.pop().map(Json).ok_or_else(unknown)
}
