//! Cells, and which tenants each may take.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Name, Refusal, Signer};

const MAX_WEIGHT: u32 = 100;
const MAX_URLS: usize = 64;

/// Whether a cell takes new tenants. It serves those it has in every state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum CellState {
    Active,
    /// Takes no new tenant.
    Cordoned,
    /// Takes no new tenant, and is being emptied.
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

/// Where one database of a cell, and its servers, are.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Site {
    pub region: Name,
    /// Where routers reach its servers.
    pub urls: Vec<String>,
    /// Where the control plane reaches its internal listener.
    pub internal_url: String,
}

/// A registration. A weight or capacity that is left out stays as it was.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CellSpec {
    pub name: Name,
    pub site: Site,
    pub standby: Option<Site>,
    /// The signing key and the count of failovers that the site itself gave.
    pub signer: Signer,
    pub generation: i64,
    /// Whether it holds any tenant. A new cell that does is one that a restored state has forgotten.
    pub is_used: bool,
    pub weight: Option<u32>,
    pub capacity: Option<u32>,
}

/// A registered cell.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cell {
    pub name: Name,
    pub site: Site,
    pub standby: Option<Site>,
    /// The sites that it has failed over from. Each is told so whenever it can be reached.
    pub lost: Vec<Site>,
    pub signer: Signer,
    /// How many times it has failed over.
    pub generation: i64,
    /// Whether the last failover has yet to promote the database.
    pub promoting: bool,
    /// Whether it has yet to say what it holds since the control plane was restored.
    pub unheard: bool,
    /// Its share of new tenants, against the other cells' weights.
    pub weight: u32,
    /// The most tenants that it takes.
    pub capacity: Option<u32>,
    pub state: CellState,
    /// How many tenants it holds, those being created or moved here included.
    pub tenants: u32,
}

impl Cell {
    /// The cell that `spec` makes of `old`, its earlier registration.
    pub(super) fn register(spec: CellSpec, old: Option<&Self>) -> Result<Self, Refusal> {
        let CellSpec { name, site, standby, signer, generation, is_used, weight, capacity } = spec;
        let sites = || [&site].into_iter().chain(&standby);
        if sites().any(|site| !(1..=MAX_URLS).contains(&site.urls.len())) {
            return Err(Refusal::invalid(format!("`urls`: a site has 1 to {MAX_URLS} URLs.")));
        }
        if weight.is_some_and(|weight| !(1..=MAX_WEIGHT).contains(&weight)) {
            return Err(Refusal::invalid(format!("`weight`: a weight is 1 to {MAX_WEIGHT}.")));
        }
        if let Some(old) = old.filter(|old| old.tenants > 0) {
            if old.signer != signer {
                return Err(Refusal::wrong_state(format!("Cell `{name}` holds tenants, and has another signing key.")));
            }
            // A site that a restored control plane has not seen take over is in another region, rightly.
            if old.site.region != site.region && generation <= old.generation {
                let detail = format!("Cell `{name}` holds tenants, so its region stays `{}`.", old.site.region);
                return Err(Refusal::wrong_state(detail));
            }
        }
        if old.is_some_and(|old| old.signer == signer && generation < old.generation) {
            return Err(Refusal::wrong_state(format!("That site is not the one that cell `{name}` failed over to.")));
        }
        let lost = old.iter().flat_map(|old| &old.lost);
        let lost = lost.filter(|lost| sites().all(|site| site.internal_url != lost.internal_url)).cloned().collect();
        Ok(Self {
            name,
            site,
            standby,
            lost,
            signer,
            generation,
            promoting: old.is_some_and(|old| old.promoting),
            unheard: old.map_or(is_used, |old| old.unheard),
            weight: weight.or(old.map(|old| old.weight)).unwrap_or(1),
            capacity: capacity.or(old.and_then(|old| old.capacity)),
            state: old.map_or(CellState::Active, |old| old.state),
            tenants: old.map_or(0, |old| old.tenants),
        })
    }

    /// Whether it may be given orders about tenants.
    pub fn is_steady(&self) -> bool {
        !self.promoting && !self.unheard
    }

    /// A region that would hold a tenant's data here, and is not among `regions`. No regions means any.
    pub(super) fn region_outside(&self, regions: &[Name]) -> Option<&Name> {
        let mut used = [&self.site].into_iter().chain(&self.standby).map(|site| &site.region);
        used.find(|region| !regions.is_empty() && !regions.contains(region))
    }

    /// Whether it takes one more tenant that must stay within `regions`.
    pub(super) fn admit(&self, regions: &[Name]) -> Result<(), Refusal> {
        let Self { name, state, .. } = self;
        if let Some(region) = self.region_outside(regions) {
            let detail = format!("Cell `{name}` keeps data in `{region}`, which is not among the tenant's `regions`.");
            return Err(Refusal::invalid(detail));
        }
        if *state != CellState::Active {
            return Err(Refusal::wrong_state(format!("Cell `{name}` is {}. Choose another.", state.as_str())));
        }
        if self.capacity.is_some_and(|capacity| self.tenants >= capacity) {
            return Err(Refusal::wrong_state(format!("Cell `{name}` is full. Choose another, or raise its capacity.")));
        }
        self.check_steady()
    }

    pub(super) fn check_steady(&self) -> Result<(), Refusal> {
        let why = if self.promoting { "is failing over" } else { "has not been heard from since the restore" };
        if self.is_steady() {
            Ok(())
        } else {
            Err(Refusal::unavailable(format!("Cell `{}` {why}. Try again.", self.name)))
        }
    }
}
