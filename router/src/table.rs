//! The router's copy of the map.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use oml_api::control::{MapQuery, MapUpdate};
use oml_domain::{Name, TenantId, placement::Version};

use crate::upstream::Upstream;

/// How far the copy has followed the control plane.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Position {
    pub lineage: Option<u64>,
    pub version: Version,
}

impl Position {
    pub fn query(self, wait_ms: u64) -> MapQuery {
        MapQuery { lineage: self.lineage, after: self.version, wait_ms }
    }
}

/// Where a tenant's requests go.
pub enum Route {
    To(Arc<Upstream>),
    Deleted,
    Unknown,
}

/// The slot of a tenant that was deleted.
const NOWHERE: u32 = u32::MAX;

/// Routes are replaced but never dropped. A stale one is harmless, since the cell checks key and ownership itself,
/// while a control plane that came back empty must not take every tenant down.
pub struct Table {
    pub position: Position,
    /// Whether it has ever had all of a map.
    pub is_whole: bool,
    /// Each tenant's index in `cells`, which keeps an entry at 20 bytes.
    tenants: HashMap<TenantId, u32>,
    /// Each cell's index, and how many times it is known to have failed over.
    slots: HashMap<Name, (u32, i64)>,
    cells: Vec<Arc<Upstream>>,
    requests_per_cell: usize,
}

impl Table {
    pub fn new(requests_per_cell: usize) -> Self {
        let (position, tenants, slots, cells) = Default::default();
        Self { position, is_whole: false, tenants, slots, cells, requests_per_cell }
    }

    pub fn route(&self, tenant: TenantId) -> Route {
        let Some(slot) = self.tenants.get(&tenant) else { return Route::Unknown };
        self.cells.get(*slot as usize).cloned().map_or(Route::Deleted, Route::To)
    }

    pub fn cells(&self) -> &[Arc<Upstream>] {
        &self.cells
    }

    pub fn len(&self) -> usize {
        self.tenants.len()
    }

    /// Takes in the answer to a query made at `asked`, unless another answer has overtaken it. Says if it was news.
    pub fn apply(&mut self, asked: Position, update: MapUpdate) -> bool {
        let (Position { lineage, version }, reached) =
            (self.position, Position { lineage: update.lineage, version: update.version });
        let extends = update.lineage == lineage && update.after <= version && version < update.version;
        if reached == self.position || asked != self.position && !extends {
            return false;
        }
        // A name that was removed can be given to a new cell.
        let listed: HashSet<_> = update.cells.iter().map(|cell| &cell.name).collect();
        self.slots
            .iter_mut()
            .filter(|(name, _)| !listed.contains(name))
            .for_each(|(_, (_, generation))| *generation = 0);
        for cell in update.cells {
            let (slot, generation) = self.slots.entry(cell.name.clone()).or_insert((self.cells.len() as u32, 0));
            // A control plane that was restored may name a site that has been lost since.
            if cell.generation < *generation {
                continue;
            }
            *generation = cell.generation;
            let upstream = || Arc::new(Upstream::new(cell.name.as_str(), &cell.urls, self.requests_per_cell));
            match self.cells.get_mut(*slot as usize) {
                // Keeping it keeps its connections.
                Some(known) if known.urls() == cell.urls => {}
                Some(known) => *known = upstream(),
                None => self.cells.push(upstream()),
            }
        }
        let slot = |cell: &Option<Name>| {
            cell.as_ref().map_or(Some(NOWHERE), |cell| self.slots.get(cell).map(|(slot, _)| *slot))
        };
        self.tenants.extend(update.tenants.iter().filter_map(|tenant| Some((tenant.id, slot(&tenant.cell)?))));
        (self.position, self.is_whole) = (reached, self.is_whole || !update.more);
        true
    }
}

#[cfg(test)]
mod tests {
    use oml_api::control::{CellRoute, TenantRoute};

    use super::*;

    #[test]
    fn a_late_answer_is_ignored_and_an_empty_control_plane_forgets_nobody() {
        let id: TenantId = "1".repeat(32).parse().unwrap();
        let update = |version, cell: &str| MapUpdate {
            lineage: Some(1),
            after: 0,
            version,
            more: false,
            cells: vec![CellRoute { name: cell.parse().unwrap(), generation: 0, urls: vec![format!("http://{cell}")] }],
            tenants: vec![TenantRoute { id, cell: cell.parse().ok(), epoch: 1 }],
        };
        let urls =
            |table: &Table| if let Route::To(cell) = table.route(id) { cell.urls().to_vec() } else { Vec::new() };
        let mut table = Table::new(1);
        for (version, cell) in [(2, "first"), (4, "latest"), (3, "late")] {
            table.apply(Position::default(), update(version, cell));
        }
        assert_eq!(urls(&table), ["http://latest"]);

        table.apply(table.position, MapUpdate { lineage: Some(2), tenants: Vec::new(), ..update(1, "fresh") });
        assert_eq!(table.position, Position { lineage: Some(2), version: 1 });
        assert_eq!(urls(&table), ["http://latest"]);

        for (version, generation, url) in [(2, 1, "http://standby"), (3, 0, "http://lost")] {
            let cells = vec![CellRoute { name: "latest".parse().unwrap(), generation, urls: vec![url.to_owned()] }];
            table.apply(table.position, MapUpdate { cells, ..update(version, "latest") });
            assert_eq!(urls(&table), ["http://standby"]);
        }
    }
}
