//! Simulations.

use axum::Json;
use oml_api::{
    Empty, Page, Paging,
    server::{Body, Path, Query},
    simulations::{NewSimulation, Simulation},
};
use oml_domain::{SimulationId, can};
use utoipa_axum::routes;

use super::Routes;
use crate::extract::{Allowed, Answer};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(open_simulation, list_simulations)).routes(routes!(end_simulation))
}

/// Open a simulation for an audience of keys
#[utoipa::path(post, path = "/v1/simulations", tag = "simulations", request_body = NewSimulation, responses((status = OK, body = Simulation)))]
async fn open_simulation(
    Allowed(session): Allowed<can::Oversee>,
    Body(request): Body<NewSimulation>,
) -> Answer<Simulation> {
    Ok(Json(session.open_simulation(request).await?))
}

/// List the simulations that this key is in the audience of, or oversees
#[utoipa::path(get, path = "/v1/simulations", tag = "simulations", params(Paging), responses((status = OK, body = Page<Simulation>)))]
async fn list_simulations(
    Allowed(session): Allowed<can::Read>,
    Query(paging): Query<Paging>,
) -> Answer<Page<Simulation>> {
    Ok(Json(session.simulations(paging)?))
}

/// End a simulation, which demotes its memories and rejects those still held
#[utoipa::path(post, path = "/v1/simulations/{id}/end", tag = "simulations", params(("id" = SimulationId, Path)), responses((status = OK, body = Simulation)))]
async fn end_simulation(
    Allowed(session): Allowed<can::Oversee>,
    Path(id): Path<SimulationId>,
    _: Body<Empty>,
) -> Answer<Simulation> {
    Ok(Json(session.end_simulation(id).await?))
}
