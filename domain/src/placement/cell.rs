//! Cells, and which tenants each may take.

use serde::{Deserialize, Serialize};

use crate::{Name, Refusal};

const MAX_WEIGHT: u32 = 100;
const MAX_URLS: usize = 64;

/// Whether a cell takes new tenants. It serves those it has in every state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum CellState {
    Active,
    /// Takes no new tenant.
    Cordoned,
    /// Takes no new tenant, and is to be emptied.
    Draining,
}

impl CellState {
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Active => "active",
            Self::Cordoned => "cordoned",
            Self::Draining => "draining",
        }
    }
}

/// A registration. A weight or capacity that is left out stays as it was.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CellSpec {
    pub name: Name,
    pub region: Name,
    pub urls: Vec<String>,
    pub internal_url: String,
    pub weight: Option<u32>,
    pub capacity: Option<u32>,
}

/// A registered cell.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cell {
    pub name: Name,
    pub region: Name,
    /// Where routers reach its servers.
    pub urls: Vec<String>,
    /// Where the control plane reaches it.
    pub internal_url: String,
    /// Its share of new tenants, against the other cells' weights.
    pub weight: u32,
    /// The most tenants that it takes.
    pub capacity: Option<u32>,
    pub state: CellState,
    /// How many tenants it holds, those being created included.
    pub tenants: u32,
}

impl Cell {
    /// The cell that `spec` makes of `old`, its earlier registration.
    pub(super) fn register(spec: CellSpec, old: Option<&Self>) -> Result<Self, Refusal> {
        let CellSpec { name, region, urls, internal_url, weight, capacity } = spec;
        if !(1..=MAX_URLS).contains(&urls.len()) {
            return Err(Refusal::invalid(format!("`urls`: a cell has 1 to {MAX_URLS} URLs.")));
        }
        if weight.is_some_and(|weight| !(1..=MAX_WEIGHT).contains(&weight)) {
            return Err(Refusal::invalid(format!("`weight`: a weight is 1 to {MAX_WEIGHT}.")));
        }
        // Its tenants were placed by its region, and may not be allowed in another.
        if let Some(old) = old.filter(|old| old.region != region && old.tenants > 0) {
            let detail = format!("Cell `{name}` holds tenants, so its region stays `{}`.", old.region);
            return Err(Refusal::wrong_state(detail));
        }
        Ok(Self {
            name,
            region,
            urls,
            internal_url,
            weight: weight.or(old.map(|old| old.weight)).unwrap_or(1),
            capacity: capacity.or(old.and_then(|old| old.capacity)),
            state: old.map_or(CellState::Active, |old| old.state),
            tenants: old.map_or(0, |old| old.tenants),
        })
    }

    /// Whether it takes one more tenant that must stay within `regions`. No regions means any.
    pub(super) fn admit(&self, regions: &[Name]) -> Result<(), Refusal> {
        let Self { name, region, state, .. } = self;
        if !regions.is_empty() && !regions.contains(region) {
            return Err(Refusal::invalid(format!("Cell `{name}` is in `{region}`, which is not among `regions`.")));
        }
        if *state != CellState::Active {
            return Err(Refusal::wrong_state(format!("Cell `{name}` is {}. Choose another.", state.as_str())));
        }
        if self.capacity.is_some_and(|capacity| self.tenants >= capacity) {
            return Err(Refusal::wrong_state(format!("Cell `{name}` is full. Choose another, or raise its capacity.")));
        }
        Ok(())
    }
}
