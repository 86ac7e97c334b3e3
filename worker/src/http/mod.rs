//! The storefront's door: the HTTP API and the probes.
//!
//! Promise: a bad request gets a 4xx that names the field, and an outage gets 503, never a false "sold out". It may
//! use every job.

mod discovery;
mod guard;
mod holds;
mod problem;

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::{DefaultBodyLimit, State},
    middleware,
    routing::{get, post},
};
use metrics_exporter_prometheus::PrometheusHandle;
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use utoipa::{
    OpenApi,
    openapi::security::{Http, HttpAuthScheme, SecurityScheme},
};
use waypost_shared::status::Role;

use crate::{
    holds::Holds,
    planning::Planning,
    platform::{Code, Error, Result, settings::Settings},
    search::Search,
};

pub struct Api {
    pub settings: Arc<Settings>,
    pub holds: Holds,
    pub search: Search,
    pub planning: Planning,
    pub metrics: PrometheusHandle,
    /// What keeps this worker from taking traffic, if anything.
    pub unready: Box<dyn Fn() -> Option<String> + Send + Sync>,
}

type Shared = State<Arc<Api>>;

#[derive(OpenApi)]
#[openapi(
    info(title = "Waypost", description = "Holds, checkout, search and trip plans. Errors are RFC 9457 problem documents."),
    paths(
        holds::take, holds::show, holds::release, holds::extend, holds::confirm, holds::cancel, holds::availability,
        discovery::search, discovery::suggest, discovery::plan, discovery::hold_plan,
    ),
    components(schemas(waypost_shared::search::Sort, waypost_shared::search::Ranking)),
    security(("bearer" = [])),
)]
struct Description;

pub fn openapi() -> utoipa::openapi::OpenApi {
    let mut document = Description::openapi();
    document
        .components
        .get_or_insert_default()
        .add_security_scheme(
            "bearer",
            SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)),
        );
    document
}

/// Refuses an address that others can reach unless there is a token.
pub fn check_address(settings: &Settings) -> Result<()> {
    let has_token = settings.api_token.as_ref().is_some_and(|token| {
        !secrecy::ExposeSecret::expose_secret(token)
            .trim()
            .is_empty()
    });
    if settings.http_listen.ip().is_loopback() || has_token {
        return Ok(());
    }
    Err(Error::setting(
        "http_listen",
        format!(
            "{} is not a loopback address, so WAYPOST_API_TOKEN must be set",
            settings.http_listen
        ),
    ))
}

pub fn router(api: Api) -> Router {
    let api = Arc::new(api);
    let mut guarded = Router::new()
        .route("/v1/openapi.json", get(async || Json(openapi())))
        .route("/v1/holds", post(holds::take))
        .route("/v1/holds/{id}", get(holds::show))
        .route("/v1/holds/{id}/release", post(holds::release))
        .route("/v1/holds/{id}/extend", post(holds::extend))
        .route("/v1/holds/{id}/confirm", post(holds::confirm))
        .route("/v1/orders/{order_no}/cancel", post(holds::cancel))
        .route("/v1/skus/{id}/availability", get(holds::availability))
        .route("/v1/search", get(discovery::search))
        .route("/v1/suggest", get(discovery::suggest))
        .route("/v1/plans", post(discovery::plan))
        .route("/v1/plans/{id}/hold", post(discovery::hold_plan))
        .layer(middleware::from_fn_with_state(
            (
                api.clone(),
                Arc::new([(); 2].map(|()| Semaphore::new(api.settings.http.max_concurrent))),
            ),
            guard::admit,
        ))
        .layer(DefaultBodyLimit::max(api.settings.http.max_body_bytes));
    if !api.settings.has(Role::Http) {
        guarded = Router::new();
    }
    guarded
        .route("/healthz", get(async || Json(json!({"status": "ok"}))))
        .route("/readyz", get(ready))
        .route("/metrics", get(async |api: Shared| api.metrics.render()))
        .method_not_allowed_fallback(async || {
            Error::new(
                Code::MethodNotAllowed,
                "this route does not take that method",
            )
        })
        .fallback(async || Error::new(Code::NoSuchRoute, "there is no such route"))
        .with_state(api)
}

async fn ready(api: Shared) -> Result<Json<Value>> {
    (api.unready)().map_or(Ok(Json(json!({"status": "ready"}))), |why| {
        Err(Error::outage(why))
    })
}
