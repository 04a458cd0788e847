//! Managing cells, with an operator's key.

use http::uri::Authority;
use oml_domain::{
    Name, Refusal, TenantId, Timestamp,
    placement::{self, CellState, Plan, Site},
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Tenant;
use crate::{Client, ClientError, Empty, Page, Paging};

pub const CELLS_PATH: &str = "/v1/cells";
pub const REBALANCE_PATH: &str = "/v1/control/rebalance";

/// A cell to register. Registering a name again updates that cell.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewCell {
    pub name: Name,
    /// Fixed while the cell holds tenants.
    pub region: Name,
    /// Where routers reach its servers, each as `https://HOST:PORT` or `http://HOST:PORT`.
    #[schema(min_items = 1, max_items = 64)]
    pub urls: Vec<String>,
    /// Where the control plane reaches its internal listener.
    pub internal_url: String,
    /// Its share of new tenants. Left out, it stays as it was, at first 1.
    #[schema(minimum = 1, maximum = 100)]
    pub weight: Option<u32>,
    /// The most tenants that it takes. Left out, it stays as it was, at first unlimited.
    pub capacity: Option<u32>,
    /// Servers with the same keys, on a streaming replica. Left out, the cell has none.
    pub standby: Option<Site>,
}

/// A registered cell.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Cell {
    pub name: Name,
    pub region: Name,
    pub state: CellState,
    pub urls: Vec<String>,
    pub internal_url: String,
    /// The public key that it signs journals with.
    pub public_key: String,
    pub weight: u32,
    /// Null when unlimited.
    pub capacity: Option<u32>,
    /// How many tenants it holds, those on their way here included.
    pub tenants: u32,
    pub standby: Option<Site>,
    /// How many times it has failed over.
    pub generation: i64,
}

/// How a cell is doing.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct CellStatus {
    pub cell: Cell,
    /// Why the control plane's last call failed, or null if it did not.
    pub fault: Option<String>,
    /// When the witness last read all of it. Null if the present leader has not.
    pub witnessed_at: Option<Timestamp>,
    /// Why its standby could not take over, or null.
    pub standby_fault: Option<String>,
    /// The first 1,000 of its tenants that are moving or fenced, or wait for an order to be carried out.
    pub attention: Vec<Tenant>,
    /// Journals that it holds and the control plane cannot account for. They are left alone.
    pub unknown: Vec<TenantId>,
    pub lost_sites: Vec<LostSite>,
}

/// A site that a cell has failed over from.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct LostSite {
    pub site: Site,
    /// What it has that the cell does not. Null until it has been reached, and so fenced.
    pub surplus: Option<Vec<Surplus>>,
}

/// A journal that went on at a lost site.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Surplus {
    pub tenant: Name,
    /// Its length there.
    pub entries: u64,
}

/// The body of an act that can be previewed.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Confirmation {
    /// Says what would happen, and changes nothing.
    pub dry_run: bool,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Removal {
    /// For a cell that is lost: it need not purge what has left, and a tenant on its way there goes back.
    pub force: bool,
}

/// What a failover does.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Failover {
    /// The site that takes over.
    pub to: Site,
    pub tenants: u32,
    /// The tenants of which the standby has less than was witnessed.
    pub losses: Vec<Loss>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Loss {
    pub tenant: Name,
    /// How many entries the witness has seen, and how many the standby has.
    pub witnessed: u64,
    pub kept: u64,
}

impl NewCell {
    /// Its own site and its standby, with their URLs checked and in one spelling.
    pub fn sites(&self) -> Result<(Site, Option<Site>), Refusal> {
        let checked = |field: &str, url: &str| match endpoint(url) {
            Ok(endpoint) => Ok(endpoint.to_string()),
            Err(refusal) => Err(Refusal::invalid(format!("`{field}`: {refusal}."))),
        };
        let site = |region: &Name, urls: &[String], internal_url: &str| {
            let urls = urls.iter().map(|url| checked("urls", url)).collect::<Result<_, _>>()?;
            Ok(Site { region: region.clone(), urls, internal_url: checked("internal_url", internal_url)? })
        };
        let standby = self.standby.as_ref().map(|other| site(&other.region, &other.urls, &other.internal_url));
        Ok((site(&self.region, &self.urls, &self.internal_url)?, standby.transpose()?))
    }
}

impl From<&placement::Cell> for Cell {
    fn from(cell: &placement::Cell) -> Self {
        let placement::Cell { name, site, standby, signer, generation, weight, capacity, state, tenants, .. } =
            cell.clone();
        let (Site { region, urls, internal_url }, public_key) = (site, signer.public_key);
        Self { name, region, state, urls, internal_url, public_key, weight, capacity, tenants, standby, generation }
    }
}

/// Where a cell or a control node is.
pub struct Endpoint {
    pub is_tls: bool,
    pub authority: Authority,
}

impl std::fmt::Display for Endpoint {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}://{}", if self.is_tls { "https" } else { "http" }, self.authority)
    }
}

pub fn endpoint(url: &str) -> Result<Endpoint, Refusal> {
    // `Authority` takes user names and any text as a port, and the HTTP client has its own view of hosts.
    let dialable = |authority: &Authority| {
        let port_fits = authority.as_str() == authority.host() || authority.port_u16().is_some_and(|port| port > 0);
        port_fits && !authority.host().is_empty() && !url.contains('@') && reqwest::Url::parse(url).is_ok()
    };
    let secure = url.strip_prefix("https://");
    secure
        .or(url.strip_prefix("http://"))
        .filter(|rest| rest.len() <= 260)
        .and_then(|rest| rest.strip_suffix('/').unwrap_or(rest).parse().ok())
        .filter(dialable)
        .map(|authority| Endpoint { is_tls: secure.is_some(), authority })
        .ok_or_else(|| Refusal::invalid("a URL is `https://HOST:PORT` or `http://HOST:PORT`, with no path"))
}

impl Client {
    pub async fn add_cell(&self, cell: &NewCell) -> Result<Cell, ClientError> {
        self.post(CELLS_PATH, cell).await
    }

    pub async fn cells(&self, paging: &Paging) -> Result<Page<Cell>, ClientError> {
        self.get(CELLS_PATH, paging).await
    }

    pub async fn cell_status(&self, name: &Name) -> Result<CellStatus, ClientError> {
        self.get(&format!("{CELLS_PATH}/{name}"), &()).await
    }

    pub async fn set_cordoned(&self, name: &Name, cordoned: bool) -> Result<Cell, ClientError> {
        self.post(&format!("{CELLS_PATH}/{name}/{}", if cordoned { "cordon" } else { "uncordon" }), &Empty {}).await
    }

    pub async fn drain_cell(&self, name: &Name, dry_run: bool) -> Result<Plan, ClientError> {
        self.post(&format!("{CELLS_PATH}/{name}/drain"), &Confirmation { dry_run }).await
    }

    pub async fn remove_cell(&self, name: &Name, force: bool) -> Result<Empty, ClientError> {
        self.post(&format!("{CELLS_PATH}/{name}/remove"), &Removal { force }).await
    }

    pub async fn fail_over(&self, name: &Name, dry_run: bool) -> Result<Failover, ClientError> {
        self.post(&format!("{CELLS_PATH}/{name}/failover"), &Confirmation { dry_run }).await
    }

    pub async fn rebalance_plan(&self) -> Result<Plan, ClientError> {
        self.get(REBALANCE_PATH, &()).await
    }
}
