//! Where a new tenant goes. The ring only proposes: the map is the truth, so adding a cell moves nobody.

use hashring::HashRing;

use super::{Cell, Placement, TenantSpec};
use crate::{Code, Name, Refusal};

/// Enough points for a cell's share to come within about an eighth of its weight's.
const POINTS_PER_WEIGHT: u32 = 64;
const MAX_REGIONS: usize = 64;

impl Placement {
    /// The cell for a new tenant: `wanted` if given, else the ring's choice among those that can take it.
    pub fn propose(&self, spec: &TenantSpec, wanted: Option<&Name>) -> Result<&Cell, Refusal> {
        if spec.regions.len() > MAX_REGIONS {
            return Err(Refusal::invalid(format!("`regions`: a tenant names at most {MAX_REGIONS} regions.")));
        }
        if self.tenant_named(&spec.name).is_some() || self.tenant(spec.id).is_some() {
            return Err(Refusal::new(Code::AlreadyExists, format!("There is already a tenant `{}`.", spec.name)));
        }
        if let Some(name) = wanted {
            let cell =
                self.cell(name).ok_or_else(|| Refusal::invalid(format!("`cell`: there is no cell `{name}`.")))?;
            return cell.admit(&spec.regions).map(|()| cell);
        }
        let open = self.cells().filter(|cell| cell.admit(&spec.regions).is_ok());
        let points = open.flat_map(|cell| (0..cell.weight * POINTS_PER_WEIGHT).map(move |point| (&cell.name, point)));
        let mut ring = HashRing::new();
        ring.batch_add(points.collect());
        ring.get(&spec.id).and_then(|(name, _)| self.cell(name)).ok_or_else(|| {
            let place = if spec.regions.is_empty() { "" } else { " in `regions`" };
            Refusal::wrong_state(format!("No active cell{place} has room. Add a cell, or raise a cell's capacity."))
        })
    }
}
