//! Routes for search and trip plans.
//!
//! Doc comments on the routes and on their types are published in the OpenAPI document.

use axum::{
    Json,
    http::{HeaderMap, StatusCode},
};
use chrono::NaiveDate;
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use uuid::Uuid;
use waypost_shared::{
    plan::{FollowUp, PlanReply},
    search::{Hits, SearchQuery, Suggestions},
    status::Role,
};

use super::{
    Shared,
    extract::{Body, Id, Query, idempotency_key},
    problem::Problem,
};
use crate::{
    holds::Taken,
    platform::{Code, Error, Origin, Result},
};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Typed {
    q: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PlanRequest {
    text: String,
    /// The date that relative dates count from.
    today: Option<NaiveDate>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PlanHold {
    /// 1, 2 or 3.
    plan: usize,
    holder: String,
    ttl_secs: Option<u32>,
}

fn require_role(api: &Shared, role: Role) -> Result<()> {
    if api.settings.has(role) {
        return Ok(());
    }
    let message = format!("this worker does not have the {role} role");
    Err(Error::new(Code::RoleNotHere, message))
}

/// Text that is no id at all is answered like the id of no run.
fn run_id(Id(id): Id) -> Result<Uuid> {
    Uuid::parse_str(&id).map_err(|error| {
        let message = format!("{id:?} is not a plan run's id");
        Error::new(Code::UnknownPlan, message).caused_by(error)
    })
}

/// Searches the catalog.
#[utoipa::path(
    get,
    path = "/v1/search",
    params(SearchQuery),
    responses(
        (status = 200, body = Hits),
        (status = "default", body = Problem),
    ),
)]
pub async fn search(api: Shared, Query(query): Query<SearchQuery>) -> Result<Json<Hits>> {
    require_role(&api, Role::Search)?;
    api.search.search(&query).await.map(Json)
}

/// Completes what is being typed, initial consonants included.
#[utoipa::path(
    get,
    path = "/v1/suggest",
    params(Typed),
    responses(
        (status = 200, body = Suggestions),
        (status = "default", body = Problem),
    ),
)]
pub async fn suggest(api: Shared, Query(typed): Query<Typed>) -> Result<Json<Suggestions>> {
    require_role(&api, Role::Search)?;
    api.search.suggest(&typed.q).await.map(Json)
}

/// Turns a sentence into three plans. A request that cannot be planned is a 200 with a `refusal`.
#[utoipa::path(
    post,
    path = "/v1/plans",
    request_body = PlanRequest,
    responses(
        (status = 200, body = PlanReply),
        (status = "default", body = Problem),
    ),
)]
pub async fn plan(api: Shared, Body(request): Body<PlanRequest>) -> Result<Json<PlanReply>> {
    require_role(&api, Role::Planning)?;
    api.planning
        .plan(
            Uuid::now_v7(),
            &actor(),
            &request.text,
            request.today,
            &|_| (),
        )
        .await
        .map(Json)
}

/// Changes what the follow-up names in one plan, and keeps the rest. The reply is a run of its own.
#[utoipa::path(
    post,
    path = "/v1/plans/{id}/revise",
    params(("id" = String, Path)),
    request_body = FollowUp,
    responses(
        (status = 200, body = PlanReply),
        (status = "default", body = Problem),
    ),
)]
pub async fn revise_plan(
    api: Shared,
    id: Id,
    Body(follow_up): Body<FollowUp>,
) -> Result<Json<PlanReply>> {
    require_role(&api, Role::Planning)?;
    api.planning
        .revise(Uuid::now_v7(), &actor(), run_id(id)?, &follow_up, &|_| ())
        .await
        .map(Json)
}

/// Holds everything in one plan, or nothing.
#[utoipa::path(
    post,
    path = "/v1/plans/{id}/hold",
    params(("id" = String, Path)),
    request_body = PlanHold,
    responses(
        (status = 201, body = Taken),
        (status = "default", body = Problem),
    ),
)]
pub async fn hold_plan(
    api: Shared,
    id: Id,
    headers: HeaderMap,
    Body(request): Body<PlanHold>,
) -> Result<(StatusCode, Json<Taken>)> {
    let id = run_id(id)?;
    let key = idempotency_key(&headers)?;
    let taken = api
        .planning
        .hold(id, request.plan, &request.holder, request.ttl_secs, key)
        .await?;
    Ok((StatusCode::CREATED, Json(taken)))
}

/// Whom the history of plans names.
fn actor() -> String {
    Origin::current().caller.unwrap_or_else(|| "api".into())
}
