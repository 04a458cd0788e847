//! The routes of the control plane itself.

use axum::{Json, extract::State, http::HeaderMap};
use oml_api::{
    Empty,
    control::{Backup, ControlStatus, MemberName, NewMember},
    server::{Body, Query},
};

use super::{Answer, Shared};
use crate::{auth::Operator, store::FORMAT};

pub async fn status(State(service): Shared, headers: HeaderMap, _: Query<Empty>) -> Answer<ControlStatus> {
    service.check_operator_alone(&headers)?;
    Ok(Json(service.node.status().await))
}

pub async fn add(State(service): Shared, _: Operator, Body(new): Body<NewMember>) -> Answer<ControlStatus> {
    service.node.add(&new.url).await?;
    Ok(Json(service.node.status().await))
}

pub async fn remove(State(service): Shared, _: Operator, Body(name): Body<MemberName>) -> Answer<ControlStatus> {
    service.node.remove(&name.member).await?;
    Ok(Json(service.node.status().await))
}

pub async fn backup(operator: Operator, _: Query<Empty>) -> Json<Backup> {
    Json(Backup { format: FORMAT, state: operator.state })
}
