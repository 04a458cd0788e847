//! The map for routers, as a long poll for changes.

use std::{sync::Arc, time::Duration};

use axum::{Json, extract::State};
use oml_api::{
    Problem,
    control::{CellRoute, MapQuery, MapUpdate, TenantRoute},
    server::Query,
};
use oml_domain::placement::{Placement, Version};

use crate::{Service, auth::Member};

const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// Keeps an answer under a megabyte or two, however many tenants there are.
const TENANTS_PER_ANSWER: usize = 10_000;

pub async fn changes(
    State(service): State<Arc<Service>>,
    _: Member,
    Query(query): Query<MapQuery>,
) -> Result<Json<MapUpdate>, Problem> {
    let mut state = service.node.read().await?;
    // A version from another history, or from before this state was restored, says nothing about what the router has.
    let known = query.lineage == state.lineage() && query.after <= state.version();
    if known && query.after == state.version() {
        let mut applied = service.node.subscribe();
        tokio::select! {
            _ = applied.wait_for(|state| state.version() > query.after) => {}
            () = tokio::time::sleep(Duration::from_millis(query.wait_ms).min(LONGEST_WAIT)) => {}
            () = service.stopping.cancelled() => {}
        }
        state = applied.borrow().clone();
    }
    Ok(Json(update(&state, if known { query.after } else { 0 }, TENANTS_PER_ANSWER)))
}

pub fn update(state: &Placement, after: Version, limit: usize) -> MapUpdate {
    let mut changed = state.routed_after(after);
    let tenants = changed.by_ref().take(limit);
    let tenants =
        tenants.map(|tenant| TenantRoute { id: tenant.spec.id, cell: tenant.cell.clone(), epoch: tenant.epoch });
    let tenants = tenants.collect();
    let left_out = changed.next();
    MapUpdate {
        lineage: state.lineage(),
        after,
        version: left_out.map_or(state.version(), |tenant| tenant.routed_at - 1),
        more: left_out.is_some(),
        cells: state.cells().map(|cell| CellRoute { name: cell.name.clone(), urls: cell.urls.clone() }).collect(),
        tenants,
    }
}
