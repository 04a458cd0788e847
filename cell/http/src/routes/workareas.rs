//! Workareas and their policies.

use axum::Json;
use oml_api::{
    Page, Paging,
    server::{Body, Path, Query},
    workareas::{CrewChange, NewWorkarea, Workarea},
};
use oml_domain::{Name, PolicyChange, can};
use utoipa_axum::routes;

use super::Routes;
use crate::extract::{Allowed, Answer};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(create_workarea, list_workareas))
        .routes(routes!(get_workarea))
        .routes(routes!(set_policy))
        .routes(routes!(set_crew))
}

/// Create a workarea
#[utoipa::path(post, path = "/v1/workareas", tag = "workareas", request_body = NewWorkarea, responses((status = OK, body = Workarea)))]
async fn create_workarea(Allowed(session): Allowed<can::Manage>, Body(request): Body<NewWorkarea>) -> Answer<Workarea> {
    Ok(Json(session.create_workarea(request).await?))
}

/// List the workareas that this key reaches
#[utoipa::path(get, path = "/v1/workareas", tag = "workareas", params(Paging), responses((status = OK, body = Page<Workarea>)))]
async fn list_workareas(Allowed(session): Allowed<can::Read>, Query(paging): Query<Paging>) -> Answer<Page<Workarea>> {
    Ok(Json(session.workareas(paging)?))
}

/// Read a workarea
#[utoipa::path(get, path = "/v1/workareas/{name}", tag = "workareas", params(("name" = Name, Path)), responses((status = OK, body = Workarea)))]
async fn get_workarea(
    Allowed(session): Allowed<can::Read>,
    Path(name): Path<Name>,
    _: Query<oml_api::Empty>,
) -> Answer<Workarea> {
    Ok(Json(session.workarea(&name)?))
}

/// Change a workarea's policy
#[utoipa::path(post, path = "/v1/workareas/{name}/policy", tag = "workareas", params(("name" = Name, Path)), request_body = PolicyChange, responses((status = OK, body = Workarea)))]
async fn set_policy(
    Allowed(session): Allowed<can::Manage>,
    Path(name): Path<Name>,
    Body(change): Body<PolicyChange>,
) -> Answer<Workarea> {
    Ok(Json(session.set_policy(name, change).await?))
}

/// Name a workarea's crew
#[utoipa::path(post, path = "/v1/workareas/{name}/crew", tag = "workareas", params(("name" = Name, Path)), request_body = CrewChange, responses((status = OK, body = Workarea)))]
async fn set_crew(
    Allowed(session): Allowed<can::Manage>,
    Path(name): Path<Name>,
    Body(change): Body<CrewChange>,
) -> Answer<Workarea> {
    Ok(Json(session.set_crew(name, change.crew).await?))
}
