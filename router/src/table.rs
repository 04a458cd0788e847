//! The router's copy of the map.

use std::{collections::HashMap, sync::Arc};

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

/// Routes are replaced but never dropped. A stale one is harmless, since the cell checks key and ownership itself,
/// while a control plane that came back empty must not take every tenant down.
#[derive(Default)]
pub struct Table {
    pub position: Position,
    /// Each tenant's index in `cells`, which keeps an entry at 20 bytes.
    tenants: HashMap<TenantId, u32>,
    slots: HashMap<Name, u32>,
    cells: Vec<Arc<Upstream>>,
}

impl Table {
    pub fn cell_of(&self, tenant: TenantId) -> Option<Arc<Upstream>> {
        self.cells.get(*self.tenants.get(&tenant)? as usize).cloned()
    }

    pub fn cells(&self) -> &[Arc<Upstream>] {
        &self.cells
    }

    /// Takes in the answer to a query made at `asked`, unless another answer has overtaken it.
    pub fn apply(&mut self, asked: Position, update: MapUpdate) {
        let Position { lineage, version } = self.position;
        let extends = update.lineage == lineage && update.after <= version && version < update.version;
        if asked != self.position && !extends {
            return;
        }
        for cell in update.cells {
            let slot = *self.slots.entry(cell.name).or_insert(self.cells.len() as u32);
            match self.cells.get_mut(slot as usize) {
                // Keeping it keeps its connections.
                Some(known) if known.urls() == cell.urls => {}
                Some(known) => *known = Arc::new(Upstream::new(&cell.urls)),
                None => self.cells.push(Arc::new(Upstream::new(&cell.urls))),
            }
        }
        self.tenants
            .extend(update.tenants.iter().filter_map(|tenant| Some((tenant.id, *self.slots.get(&tenant.cell)?))));
        self.position = Position { lineage: update.lineage, version: update.version };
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
            cells: vec![CellRoute { name: cell.parse().unwrap(), urls: vec![format!("http://{cell}")] }],
            tenants: vec![TenantRoute { id, cell: cell.parse().unwrap(), epoch: 1 }],
        };
        let mut table = Table::default();
        for (version, cell) in [(2, "first"), (4, "latest"), (3, "late")] {
            table.apply(Position::default(), update(version, cell));
        }
        assert_eq!(table.cell_of(id).unwrap().urls(), ["http://latest"]);

        table.apply(table.position, MapUpdate { lineage: Some(2), tenants: Vec::new(), ..update(1, "fresh") });
        assert_eq!(table.position, Position { lineage: Some(2), version: 1 });
        assert_eq!(table.cell_of(id).unwrap().urls(), ["http://latest"]);
    }
}
