//! Acts that need a second identity.

use axum::Json;
use oml_api::{
    Empty, Page, Paging,
    proposals::{NewEdge, NewKind, NewWorkareaEdge, Proposal, Reason, Transition},
    server::{Body, Path, Query},
};
use oml_domain::{MemoryId, Name, ProposalId, can, proposal::Act};
use utoipa_axum::routes;

use super::Routes;
use crate::extract::{Allowed, Answer};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(propose_transition))
        .routes(routes!(propose_workarea_edge))
        .routes(routes!(propose_kind))
        .routes(routes!(relate))
        .routes(routes!(dispute))
        .routes(routes!(propose_restore))
        .routes(routes!(list_proposals))
        .routes(routes!(get_proposal))
        .routes(routes!(ratify))
        .routes(routes!(decline))
}

/// Propose a workarea's next step on the ladder
#[utoipa::path(post, path = "/v1/workareas/{name}/transitions", tag = "proposals", params(("name" = Name, Path)), request_body = Transition, responses((status = OK, body = Proposal)))]
async fn propose_transition(
    Allowed(session): Allowed<can::Govern>,
    Path(workarea): Path<Name>,
    Body(Transition { to }): Body<Transition>,
) -> Answer<Proposal> {
    Ok(Json(session.propose(Act::Transition { workarea, to }, None).await?))
}

/// Propose an edge to another workarea
#[utoipa::path(post, path = "/v1/workareas/{name}/edges", tag = "proposals", params(("name" = Name, Path)), request_body = NewWorkareaEdge, responses((status = OK, body = Proposal)))]
async fn propose_workarea_edge(
    Allowed(session): Allowed<can::Govern>,
    Path(source): Path<Name>,
    Body(edge): Body<NewWorkareaEdge>,
) -> Answer<Proposal> {
    Ok(Json(session.propose(Act::WorkareaEdge { source, relation: edge.relation, target: edge.target }, None).await?))
}

/// Propose a sub-kind for a workarea and those below it
#[utoipa::path(post, path = "/v1/workareas/{name}/kinds", tag = "proposals", params(("name" = Name, Path)),
    request_body = NewKind, responses((status = OK, body = Proposal)))]
async fn propose_kind(
    Allowed(session): Allowed<can::Propose>,
    Path(workarea): Path<Name>,
    Body(NewKind { name, parent }): Body<NewKind>,
) -> Answer<Proposal> {
    Ok(Json(session.propose(Act::SubKind { workarea, name, parent }, None).await?))
}

/// Propose an edge to another memory
#[utoipa::path(post, path = "/v1/memories/{id}/edges", tag = "proposals", params(("id" = MemoryId, Path)), request_body = NewEdge, responses((status = OK, body = Proposal)))]
async fn relate(
    Allowed(session): Allowed<can::Write>,
    Path(source): Path<MemoryId>,
    Body(edge): Body<NewEdge>,
) -> Answer<Proposal> {
    Ok(Json(session.propose(Act::Edge { source, relation: edge.relation, target: edge.target }, None).await?))
}

/// Ask that a memory be demoted
#[utoipa::path(post, path = "/v1/memories/{id}/dispute", tag = "proposals", params(("id" = MemoryId, Path)), request_body = Reason, responses((status = OK, body = Proposal)))]
async fn dispute(
    Allowed(session): Allowed<can::Write>,
    Path(memory): Path<MemoryId>,
    Body(Reason { reason }): Body<Reason>,
) -> Answer<Proposal> {
    Ok(Json(session.propose(Act::Dispute { memory }, Some(reason)).await?))
}

/// Propose that a demoted memory be reviewed afresh
#[utoipa::path(post, path = "/v1/memories/{id}/restore", tag = "proposals", params(("id" = MemoryId, Path)), request_body = Reason, responses((status = OK, body = Proposal)))]
async fn propose_restore(
    Allowed(session): Allowed<can::Govern>,
    Path(memory): Path<MemoryId>,
    Body(Reason { reason }): Body<Reason>,
) -> Answer<Proposal> {
    Ok(Json(session.propose(Act::Restore { memory }, Some(reason)).await?))
}

/// List the pending proposals that this key has made or may decide
#[utoipa::path(get, path = "/v1/proposals", tag = "proposals", params(Paging), responses((status = OK, body = Page<Proposal>)))]
async fn list_proposals(
    Allowed(session): Allowed<can::Propose>,
    Query(paging): Query<Paging>,
) -> Answer<Page<Proposal>> {
    Ok(Json(session.proposals(paging).await?))
}

/// Read a proposal
#[utoipa::path(get, path = "/v1/proposals/{id}", tag = "proposals", params(("id" = ProposalId, Path)), responses((status = OK, body = Proposal)))]
async fn get_proposal(
    Allowed(session): Allowed<can::Propose>,
    Path(id): Path<ProposalId>,
    _: Query<Empty>,
) -> Answer<Proposal> {
    Ok(Json(session.proposal(id).await?))
}

/// Ratify someone else's proposal, which carries it out
#[utoipa::path(post, path = "/v1/proposals/{id}/ratify", tag = "proposals", params(("id" = ProposalId, Path)), responses((status = OK, body = Proposal)))]
async fn ratify(
    Allowed(session): Allowed<can::Govern>,
    Path(id): Path<ProposalId>,
    _: Body<Empty>,
) -> Answer<Proposal> {
    Ok(Json(session.ratify(id).await?))
}

/// Decline a proposal, or withdraw one's own
#[utoipa::path(post, path = "/v1/proposals/{id}/decline", tag = "proposals", params(("id" = ProposalId, Path)), responses((status = OK, body = Proposal)))]
async fn decline(
    Allowed(session): Allowed<can::Propose>,
    Path(id): Path<ProposalId>,
    _: Body<Empty>,
) -> Answer<Proposal> {
    Ok(Json(session.decline(id).await?))
}
