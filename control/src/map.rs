//! The map for routers, as a long poll for changes.

use std::{sync::Arc, time::Duration};

use axum::{Json, extract::State};
use oml_api::{
    Problem,
    authority::Signed,
    control::{CellRoute, MapQuery, MapUpdate, TenantRoute},
    server::Query,
};
use oml_domain::placement::{Cell, Placement, Version};

use crate::{Service, auth::TokenHolder};

const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// Keeps an answer under a megabyte or two, however many tenants there are.
const TENANTS_PER_ANSWER: usize = 10_000;

pub async fn changes(
    State(service): State<Arc<Service>>,
    _: TokenHolder,
    Query(query): Query<MapQuery>,
) -> Result<Json<Signed<MapUpdate>>, Problem> {
    let mut state = service.node.read().await?;
    // A version from another history, or from before this state was restored, says nothing about what the router has.
    let known = query.lineage == state.lineage() && query.after <= state.version();
    if known && query.after == state.version() {
        let (mut applied, mut leading) = (service.node.subscribe(), service.leading.subscribe());
        tokio::select! {
            _ = applied.wait_for(|state| state.version() > query.after) => {}
            () = tokio::time::sleep(Duration::from_millis(query.wait_ms).min(LONGEST_WAIT)) => {}
            _ = leading.wait_for(|leading| !leading) => {}
            () = service.stopping.cancelled() => {}
        }
        state = applied.borrow().clone();
    }
    Ok(Json(service.authority.sign(&update(&state, if known { query.after } else { 0 }, TENANTS_PER_ANSWER))))
}

pub fn update(state: &Placement, after: Version, limit: usize) -> MapUpdate {
    let mut changed = state.routed_after(after);
    let tenants = changed.by_ref().take(limit).map(|(_, id, cell)| TenantRoute { id, cell: cell.cloned() });
    let (tenants, left_out) = (tenants.collect(), changed.next());
    let cell = |cell: &Cell| CellRoute {
        name: cell.name.clone(),
        signer: cell.signer.id,
        generation: cell.generation,
        urls: cell.site.urls.clone(),
    };
    MapUpdate {
        lineage: state.lineage(),
        after,
        version: left_out.map_or(state.version(), |(version, ..)| version - 1),
        more: left_out.is_some(),
        cells: state.cells().map(cell).collect(),
        tenants,
    }
}
