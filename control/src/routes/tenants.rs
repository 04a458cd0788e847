//! The routes of tenants.

use axum::{
    Json,
    body::Bytes,
    extract::State,
    http::{HeaderMap, StatusCode},
};
use oml_api::{
    ApiKey, Empty, Page, Paging, Problem,
    authority::Signed,
    checkpoint::Checkpoint,
    control::{AdminKey, CreatedTenant, NewMove, TENANTS_PATH, Tenant, Witnessed},
    internal::{Act, Order},
    server::{Body, Path, Query, from_object},
};
use oml_domain::{
    Name, Refusal, TenantId,
    placement::{self, Applied, Change, Command, Seen, Wish},
};

use super::{Answer, Shared, cursor, not_yet, page};
use crate::{Service, auth::Operator};

type Begun = Result<(StatusCode, Json<Tenant>), Problem>;

pub async fn create(
    State(service): Shared,
    operator: Operator,
    _: Query<Empty>,
    headers: HeaderMap,
    body: Bytes,
) -> Answer<CreatedTenant> {
    let (new, request) = (from_object(&body)?, operator.request(&headers, TENANTS_PATH, &body)?);
    Ok(Json(service.create_tenant(new, operator.key.id(), request).await?))
}

pub async fn list(State(service): Shared, operator: Operator, Query(paging): Query<Paging>) -> Answer<Page<Tenant>> {
    let tenants = operator.state.tenants_after(cursor(&paging)?).map(|tenant| service.notes.show(tenant));
    page(tenants, &paging, |tenant| &tenant.name)
}

pub async fn show(
    State(service): Shared,
    operator: Operator,
    Path(name): Path<Name>,
    _: Query<Empty>,
) -> Answer<Tenant> {
    Ok(Json(service.notes.show(operator.state.tenant_named(&name)?)))
}

impl Operator {
    fn ask(&self, name: &Name, wish: Wish) -> Result<(TenantId, Change), Refusal> {
        let tenant = self.state.tenant_named(name)?.spec.id;
        Ok((tenant, Change::Ask { tenant, wish, operator: Some(self.key.id()) }))
    }
}

impl Service {
    async fn begin(&self, (id, change): (TenantId, Change)) -> Begun {
        self.node.change(change).await?;
        Ok((StatusCode::ACCEPTED, self.shown(self.node.local().tenant(id))?))
    }

    /// Commits a wish, and gives the tenant once its cell has carried that out.
    async fn fulfil(&self, (id, change): (TenantId, Change)) -> Result<Option<placement::Tenant>, Refusal> {
        self.node.change(change).await?;
        match self.wait_for(|state| state.tenant(id).is_none_or(|tenant| tenant.duty.is_none())).await {
            Some(state) if state.tenant(id).is_some_and(|tenant| tenant.fenced) => Err(Refusal::wrong_state(
                "The tenant is fenced, or its cell does not have it. Register the cell that does, or delete it.",
            )),
            Some(state) => Ok(state.tenant(id).cloned()),
            None => Err(not_yet(self.node.local().tenant(id).and_then(|tenant| self.notes.show(tenant).fault))),
        }
    }

    fn shown(&self, tenant: Option<&placement::Tenant>) -> Answer<Tenant> {
        Ok(Json(self.notes.show(tenant.ok_or_else(|| Refusal::not_found("such tenant"))?)))
    }
}

pub async fn begin_move(
    State(service): Shared,
    operator: Operator,
    Path(name): Path<Name>,
    Body(NewMove { cell }): Body<NewMove>,
) -> Begun {
    let (id, change) = operator.ask(&name, Wish::Move { to: cell.clone() })?;
    let trial = Command { at: Default::default(), request: None, change: change.clone() };
    if operator.state.clone().apply(trial)? == Applied::Changed {
        for name in [&cell, &operator.state.tenant_named(&name)?.cell] {
            service.probe(name, &operator.state.cell(name)?.site.internal_url).await.map_err(Refusal::from)?;
        }
    }
    service.begin((id, change)).await
}

pub async fn abort(State(service): Shared, operator: Operator, Path(name): Path<Name>, _: Body<Empty>) -> Begun {
    service.begin(operator.ask(&name, Wish::Abort)?).await
}

pub async fn suspend(
    State(service): Shared,
    operator: Operator,
    Path(name): Path<Name>,
    _: Body<Empty>,
) -> Answer<Tenant> {
    service.shown(service.fulfil(operator.ask(&name, Wish::Suspend)?).await?.as_ref())
}

pub async fn resume(
    State(service): Shared,
    operator: Operator,
    Path(name): Path<Name>,
    _: Body<Empty>,
) -> Answer<Tenant> {
    service.shown(service.fulfil(operator.ask(&name, Wish::Resume)?).await?.as_ref())
}

pub async fn acknowledge(
    State(service): Shared,
    operator: Operator,
    Path(name): Path<Name>,
    _: Body<Empty>,
) -> Answer<Tenant> {
    service.shown(service.fulfil(operator.ask(&name, Wish::Acknowledge)?).await?.as_ref())
}

pub async fn delete(
    State(service): Shared,
    operator: Operator,
    Path(name): Path<Name>,
    _: Body<Empty>,
) -> Answer<Empty> {
    service.fulfil(operator.ask(&name, Wish::Delete)?).await?;
    Ok(Json(Empty {}))
}

/// It is no duty, since a key that reaches nobody is not worth finishing.
pub async fn admin_key(
    State(service): Shared,
    operator: Operator,
    Path(name): Path<Name>,
    _: Body<Empty>,
) -> Answer<AdminKey> {
    let tenant = operator.state.tenant_named(&name)?;
    tenant.check_idle()?;
    let (cell, key) = (operator.state.cell(&tenant.cell)?, ApiKey::generate(Some(tenant.spec.id)));
    let (act, operator) = (Act::IssueAdminKey { key: key.id(), hash: key.hash() }, Some(operator.key.id()));
    let order = Order { cell: cell.signer.id, tenant: tenant.spec.id, epoch: tenant.epoch, operator, act };
    service.send(cell, order).await.map_err(Refusal::from)?;
    Ok(Json(AdminKey { admin_key_id: key.id(), admin_key: key.expose().to_owned() }))
}

/// It takes no key, because only a cell can check a tenant's. So it must cost the quorum nothing.
pub async fn witnessed(
    State(service): Shared,
    Path(tenant): Path<TenantId>,
    _: Query<Empty>,
) -> Answer<Signed<Witnessed>> {
    let seen = service.node.local().tenant(tenant).and_then(|tenant| tenant.witnessed.clone());
    let Seen { size, root, note, at, .. } =
        seen.ok_or_else(|| Refusal::not_found("witnessed checkpoint of that tenant"))?;
    Ok(Json(service.authority.sign(&Witnessed { checkpoint: Checkpoint { tenant, size, root, note }, at })))
}
