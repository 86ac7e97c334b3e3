//! The storefront's door: the HTTP API and the probes.
//!
//! Promise: a bad request gets a 4xx that names the field, and an outage gets 503, never a false
//! "sold out". It may use every job.

mod callers;
mod discovery;
mod extract;
mod guard;
mod holds;
mod orders;
mod problem;
mod record;
mod stock;

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::{DefaultBodyLimit, State},
    middleware,
    routing::{get, post},
};
use metrics_exporter_prometheus::PrometheusHandle;
use secrecy::ExposeSecret;
use serde_json::{Value, json};
use utoipa::{
    OpenApi,
    openapi::security::{Http, HttpAuthScheme, SecurityScheme},
};
use waypost_shared::{
    search::{Ranking, Sort},
    status::Role,
};

use self::guard::Guard;
pub use self::{
    callers::Callers,
    record::{DURATION_BUCKETS, DURATION_METRIC},
};
use crate::{
    holds::Holds,
    planning::Planning,
    platform::{Code, Error, Result, settings::Settings, work::Tallies},
    search::Search,
};

/// What the routes answer from.
pub struct Api {
    pub settings: Arc<Settings>,
    pub callers: Callers,
    pub holds: Holds,
    pub search: Search,
    pub planning: Planning,
    pub metrics: PrometheusHandle,
    pub tallies: Tallies,
    /// What keeps this worker from taking traffic, if anything.
    pub unready: Box<dyn Fn() -> Option<String> + Send + Sync>,
}

type Shared = State<Arc<Api>>;

#[derive(OpenApi)]
#[openapi(
    info(
        title = "Waypost",
        description = "Holds, checkout, search and trip plans. \
                       Errors are RFC 9457 problem documents."
    ),
    paths(
        holds::take,
        holds::show,
        holds::release,
        holds::extend,
        holds::adjust,
        holds::await_deposit,
        holds::confirm,
        orders::order,
        orders::cancel,
        orders::holds_of,
        orders::orders_of,
        orders::refunds,
        orders::refunded,
        stock::availability,
        stock::seat_map,
        stock::layout,
        stock::showing,
        stock::showings,
        discovery::search,
        discovery::suggest,
        discovery::plan,
        discovery::revise_plan,
        discovery::hold_plan,
    ),
    // Only query parameters refer to these, and utoipa does not collect schemas from there.
    components(schemas(Sort, Ranking)),
    security(("bearer" = [])),
)]
struct Description;

/// The API's OpenAPI document.
pub fn openapi() -> utoipa::openapi::OpenApi {
    let mut document = Description::openapi();
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    let components = document.components.get_or_insert_default();
    components.add_security_scheme("bearer", bearer);
    document
}

/// Refuses an address that others can reach unless there is a token.
pub fn check_address(settings: &Settings) -> Result<()> {
    let address = settings.http_listen;
    let token = settings.api_token.as_ref();
    let has_token = token.is_some_and(|token| !token.expose_secret().trim().is_empty());
    if address.ip().is_loopback() || has_token || !settings.api_tokens.is_empty() {
        return Ok(());
    }
    let why = format!(
        "{address} is not a loopback address, so WAYPOST_API_TOKEN or api_tokens must be set"
    );
    Err(Error::setting("http_listen", why))
}

/// The probes, which every worker serves, and the API if this one has the http role.
pub fn router(api: Api) -> Router {
    let routes = if api.settings.has(Role::Http) {
        guarded_routes(&api)
    } else {
        Router::new()
    };
    // A layer covers only the routes before it, so the probes need no token and take no slot.
    routes
        .route("/healthz", get(alive))
        .route("/readyz", get(ready))
        .route("/metrics", get(async |api: Shared| api.metrics.render()))
        // This too applies only to the routes before it.
        .method_not_allowed_fallback(wrong_method)
        .fallback(no_such_route)
        .with_state(Arc::new(api))
}

fn guarded_routes(api: &Api) -> Router<Arc<Api>> {
    let settings = &api.settings;
    let guard = Arc::new(Guard::new(settings, &api.callers, &api.tallies));
    Router::new()
        .route("/v1/openapi.json", get(async || Json(openapi())))
        .route("/v1/holds", post(holds::take))
        .route("/v1/holds/{id}", get(holds::show))
        .route("/v1/holds/{id}/release", post(holds::release))
        .route("/v1/holds/{id}/extend", post(holds::extend))
        .route("/v1/holds/{id}/confirm", post(holds::confirm))
        .route("/v1/holds/{id}/adjust", post(holds::adjust))
        .route("/v1/holds/{id}/await-deposit", post(holds::await_deposit))
        .route("/v1/orders/{order_no}", get(orders::order))
        .route("/v1/orders/{order_no}/cancel", post(orders::cancel))
        .route("/v1/holders/{holder}/holds", get(orders::holds_of))
        .route("/v1/holders/{holder}/orders", get(orders::orders_of))
        .route("/v1/refunds", get(orders::refunds))
        .route("/v1/refunds/{id}/refunded", post(orders::refunded))
        .route("/v1/skus/{id}/availability", get(stock::availability))
        .route("/v1/skus/{id}/seat-map", get(stock::seat_map))
        .route("/v1/skus/{id}/layout", get(stock::layout))
        .route("/v1/skus/{id}/showing", get(stock::showing))
        .route("/v1/products/{id}/showings", get(stock::showings))
        .route("/v1/search", get(discovery::search))
        .route("/v1/suggest", get(discovery::suggest))
        .route("/v1/plans", post(discovery::plan))
        .route("/v1/plans/{id}/revise", post(discovery::revise_plan))
        .route("/v1/plans/{id}/hold", post(discovery::hold_plan))
        .route_layer(middleware::from_fn_with_state(guard, guard::admit))
        .route_layer(middleware::from_fn(record::record))
        .layer(DefaultBodyLimit::max(settings.http.max_body_bytes))
}

async fn alive() -> Json<Value> {
    Json(json!({ "status": "ok" }))
}

async fn ready(api: Shared) -> Result<Json<Value>> {
    match (api.unready)() {
        Some(why) => Err(Error::outage(why)),
        None => Ok(Json(json!({ "status": "ready" }))),
    }
}

async fn wrong_method() -> Error {
    let message = "this route does not take that method";
    Error::new(Code::MethodNotAllowed, message)
}

async fn no_such_route() -> Error {
    Error::new(Code::NoSuchRoute, "there is no such route")
}
