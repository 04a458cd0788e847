//! The routes of cells.

use axum::{Json, body::Bytes, extract::State, http::HeaderMap};
use oml_api::{
    Empty, Page, Paging,
    control::{CELLS_PATH, Cell, CellStatus, Confirmation, Failover, LostSite, NewCell, Removal},
    server::{Body, Path, Query, from_object},
};
use oml_domain::{
    Name, Refusal, limits,
    placement::{CellSpec, CellState, Change, Placement, Plan},
};

use super::{Answer, Shared, cursor, not_yet, page};
use crate::{Service, auth::Operator};

pub async fn add(
    State(service): Shared,
    operator: Operator,
    _: Query<Empty>,
    headers: HeaderMap,
    body: Bytes,
) -> Answer<Cell> {
    let (new, request) = (from_object::<NewCell>(&body)?, operator.request(&headers, CELLS_PATH, &body)?);
    let ((site, standby), NewCell { name, weight, capacity, .. }) = (new.sites()?, new);
    let found = service.probe(&name, &site.internal_url).await.map_err(Refusal::from)?;
    let known = operator.state.cell(&name).ok().and_then(|cell| cell.standby.as_ref());
    if let Some(standby) = standby.as_ref().filter(|standby| Some(*standby) != known)
        && !service.probe_standby(&name, &found.signer, &standby.internal_url).await?.standby
    {
        return Err(Refusal::wrong_state("The standby's database is not a streaming replica.").into());
    }
    let is_used = operator.state.cell(&name).is_err() && service.is_used(&name, &site.internal_url).await?;
    let spec = CellSpec {
        is_used,
        name: name.clone(),
        site,
        standby,
        signer: found.signer,
        generation: found.generation,
        weight,
        capacity,
    };
    service.node.write(request, |_| Ok(Change::RegisterCell(spec.into()))).await?;
    service.notes.cell(&name, |note| note.fault = None);
    Ok(Json((&service.cell(&name)?).into()))
}

pub async fn list(operator: Operator, Query(paging): Query<Paging>) -> Answer<Page<Cell>> {
    let after = cursor(&paging)?;
    let cells = operator.state.cells().filter(|cell| Some(&cell.name) > after.as_ref()).map(Cell::from);
    page(cells, &paging, |cell| &cell.name)
}

pub async fn status(
    State(service): Shared,
    Operator { state, .. }: Operator,
    Path(name): Path<Name>,
    _: Query<Empty>,
) -> Answer<CellStatus> {
    let (cell, note) = (state.cell(&name)?, service.notes.cell(&name, |note| note.clone()));
    let standby =
        async { service.probe_standby(&name, &cell.signer, &cell.standby.as_ref()?.internal_url).await.err() };
    let (probed, standby) = tokio::join!(service.probe(&name, &cell.site.internal_url), standby);
    let troubled = state.concerning(&name).filter(|tenant| tenant.check_idle().is_err());
    let lost = |site: &oml_domain::placement::Site| LostSite {
        site: site.clone(),
        surplus: note.surplus.get(&site.internal_url).cloned(),
    };
    Ok(Json(CellStatus {
        cell: cell.into(),
        lost_sites: cell.lost.iter().map(lost).collect(),
        fault: probed.err().map(|fault| fault.detail).or(note.fault),
        witnessed_at: note.witnessed_at,
        standby_fault: standby.map(|refusal| refusal.detail),
        attention: troubled.take(limits::PAGE.most).map(|tenant| service.notes.show(tenant)).collect(),
        unknown: note.unknown,
    }))
}

impl Service {
    async fn set_state(&self, cell: Name, state: CellState) -> Answer<Cell> {
        self.node.change(Change::SetCellState { cell: cell.clone(), state }).await?;
        Ok(Json((&self.cell(&cell)?).into()))
    }
}

pub async fn cordon(State(service): Shared, _: Operator, Path(name): Path<Name>, _: Body<Empty>) -> Answer<Cell> {
    service.set_state(name, CellState::Cordoned).await
}

pub async fn uncordon(State(service): Shared, _: Operator, Path(name): Path<Name>, _: Body<Empty>) -> Answer<Cell> {
    service.set_state(name, CellState::Active).await
}

pub async fn drain(
    State(service): Shared,
    operator: Operator,
    Path(name): Path<Name>,
    Body(asked): Body<Confirmation>,
) -> Answer<Plan> {
    let plan = operator.state.plan_drain(&operator.state.cell(&name)?.name, |cell| service.notes.is_up(cell));
    if !asked.dry_run {
        drop(service.set_state(name, CellState::Draining).await?);
    }
    Ok(Json(plan))
}

pub async fn rebalance(State(service): Shared, operator: Operator, _: Query<Empty>) -> Json<Plan> {
    Json(operator.state.plan_rebalance(|cell| service.notes.is_up(cell)))
}

pub async fn remove(
    State(service): Shared,
    _: Operator,
    Path(cell): Path<Name>,
    Body(Removal { force }): Body<Removal>,
) -> Answer<Empty> {
    let known = service.cell(&cell)?;
    if !force && known.tenants == 0 && service.is_used(&cell, &known.site.internal_url).await? {
        let detail = format!("Cell `{cell}` still has copies of tenants. See `oml cell status`, or add --force.");
        return Err(Refusal::wrong_state(detail).into());
    }
    service.node.change(Change::RemoveCell { cell, force }).await?;
    Ok(Json(Empty {}))
}

pub async fn fail_over(
    State(service): Shared,
    operator: Operator,
    Path(name): Path<Name>,
    Body(asked): Body<Confirmation>,
) -> Answer<Failover> {
    let failover = service.fail_over(&operator.state, &name, (!asked.dry_run).then(|| operator.key.id())).await?;
    let is_promoted = |state: &Placement| state.cell(&name).is_ok_and(|cell| !cell.promoting);
    if !asked.dry_run && service.wait_for(is_promoted).await.is_none() {
        return Err(not_yet(service.notes.cell(&name, |note| note.fault.clone())).into());
    }
    Ok(Json(failover))
}
