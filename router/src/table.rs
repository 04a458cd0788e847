//! The router's copy of the map.

use std::{collections::HashMap, sync::Arc};

use oml_api::control::{MapQuery, MapUpdate};
use oml_domain::{Name, SignerId, TenantId, placement::Version};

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

/// A cell's index, and how many times the cell with that signer is known to have failed over.
struct Slot {
    index: u32,
    signer: SignerId,
    generation: i64,
}

/// Routes are replaced but never dropped. A stale one is harmless, since the cell checks key and ownership itself,
/// while a control plane that came back empty must not take every tenant down.
pub struct Table {
    pub position: Position,
    /// Whether it has ever had all of a map.
    pub is_whole: bool,
    /// Each tenant's index in `cells`, which keeps an entry at 20 bytes.
    tenants: HashMap<TenantId, u32>,
    slots: HashMap<Name, Slot>,
    cells: Vec<Arc<Upstream>>,
    /// The indexes of the cells that have not been removed.
    listed: Vec<u32>,
    requests_per_cell: usize,
}

impl Table {
    pub fn new(requests_per_cell: usize) -> Self {
        let (position, tenants, slots, cells, listed) = Default::default();
        Self { position, is_whole: false, tenants, slots, cells, listed, requests_per_cell }
    }

    pub fn route(&self, tenant: TenantId) -> Route {
        let Some(slot) = self.tenants.get(&tenant) else { return Route::Unknown };
        self.cells.get(*slot as usize).cloned().map_or(Route::Deleted, Route::To)
    }

    pub fn cells(&self) -> Vec<Arc<Upstream>> {
        self.listed.iter().map(|index| self.cells[*index as usize].clone()).collect()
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
        if !update.cells.is_empty() {
            self.listed.clear();
            // A cell that was removed can come back with its key, and none of its failovers.
            let removed = self.slots.iter_mut().filter(|(name, _)| update.cells.iter().all(|cell| cell.name != **name));
            removed.for_each(|(_, slot)| slot.generation = 0);
        }
        for cell in update.cells {
            let new = Slot { index: self.cells.len() as u32, signer: cell.signer, generation: 0 };
            let slot = self.slots.entry(cell.name.clone()).or_insert(new);
            self.listed.push(slot.index);
            // A control plane that was restored may name a site that has been lost since.
            if cell.signer == slot.signer && cell.generation < slot.generation {
                continue;
            }
            (slot.signer, slot.generation) = (cell.signer, cell.generation);
            let upstream = || Arc::new(Upstream::new(cell.name.as_str(), &cell.urls, self.requests_per_cell));
            match self.cells.get_mut(slot.index as usize) {
                // Keeping it keeps its connections.
                Some(known) if known.urls() == cell.urls => {}
                Some(known) => *known = upstream(),
                None => self.cells.push(upstream()),
            }
        }
        let slot = |cell: &Option<Name>| {
            cell.as_ref().map_or(Some(NOWHERE), |cell| self.slots.get(cell).map(|slot| slot.index))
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
        let [old, new]: [SignerId; 2] = ["2", "3"].map(|digit| digit.repeat(32).parse().unwrap());
        let update = |version, cell: &str| MapUpdate {
            lineage: Some(1),
            after: 0,
            version,
            more: false,
            cells: vec![CellRoute {
                name: cell.parse().unwrap(),
                signer: old,
                generation: 0,
                urls: vec![format!("http://{cell}")],
            }],
            tenants: vec![TenantRoute { id, cell: cell.parse().ok() }],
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

        for (version, signer, generation, url, routed) in [
            (2, old, 1, "http://standby", "http://standby"),
            (3, old, 0, "http://lost", "http://standby"),
            (4, new, 0, "http://namesake", "http://namesake"),
            (5, new, 1, "http://standby", "http://standby"),
        ] {
            let cells =
                vec![CellRoute { name: "latest".parse().unwrap(), signer, generation, urls: vec![url.to_owned()] }];
            table.apply(table.position, MapUpdate { cells, ..update(version, "latest") });
            assert_eq!(urls(&table), [routed]);
            assert_eq!(Vec::from_iter(table.cells().iter().map(|cell| cell.urls())), [[routed]]);
        }
        for (version, cell) in [(6, "other"), (7, "latest")] {
            let mut update = update(version, cell);
            update.cells[0].signer = new;
            table.apply(table.position, update);
        }
        assert_eq!(urls(&table), ["http://latest"]);
    }
}
