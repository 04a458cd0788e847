//! Registering and listing cells, with an operator's key.

use http::uri::Authority;
use oml_domain::{
    Name, Refusal,
    placement::{self, CellSpec, CellState},
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Client, ClientError, Page, Paging};

pub const CELLS_PATH: &str = "/v1/cells";

/// A cell to register. Registering a name again updates that cell.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewCell {
    pub name: Name,
    /// Fixed while the cell holds tenants.
    pub region: Name,
    /// Where routers reach its servers, each as `http://HOST:PORT`.
    #[schema(min_items = 1, max_items = 64)]
    pub urls: Vec<String>,
    /// Where the control plane reaches its internal listener.
    pub internal_url: String,
    /// Its share of new tenants. Left out, it stays as it was, at first 1.
    #[schema(minimum = 1, maximum = 100)]
    pub weight: Option<u32>,
    /// The most tenants that it takes. Left out, it stays as it was, at first unlimited.
    pub capacity: Option<u32>,
}

/// A registered cell.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Cell {
    pub name: Name,
    pub region: Name,
    pub state: CellState,
    pub urls: Vec<String>,
    pub internal_url: String,
    pub weight: u32,
    /// Null when unlimited.
    pub capacity: Option<u32>,
    /// How many tenants it holds.
    pub tenants: u32,
}

impl TryFrom<NewCell> for CellSpec {
    type Error = Refusal;

    fn try_from(NewCell { name, region, urls, internal_url, weight, capacity }: NewCell) -> Result<Self, Refusal> {
        let checked = |field: &str, url: &str| match endpoint(url) {
            Ok(authority) => Ok(format!("http://{authority}")),
            Err(refusal) => Err(Refusal::invalid(format!("`{field}`: {refusal}."))),
        };
        let urls = urls.iter().map(|url| checked("urls", url)).collect::<Result<_, _>>()?;
        Ok(Self { name, region, urls, internal_url: checked("internal_url", &internal_url)?, weight, capacity })
    }
}

impl From<&placement::Cell> for Cell {
    fn from(cell: &placement::Cell) -> Self {
        let placement::Cell { name, region, urls, internal_url, weight, capacity, state, tenants } = cell.clone();
        Self { name, region, state, urls, internal_url, weight, capacity, tenants }
    }
}

/// The host and port in the URL of a cell or a control node.
pub fn endpoint(url: &str) -> Result<Authority, Refusal> {
    // `Authority` takes user names and any text as a port, and the HTTP client has its own view of hosts.
    let dialable = |authority: &Authority| {
        let port_fits = authority.as_str() == authority.host() || authority.port_u16().is_some_and(|port| port > 0);
        port_fits && !authority.host().is_empty() && !url.contains('@') && reqwest::Url::parse(url).is_ok()
    };
    url.strip_prefix("http://")
        .filter(|rest| rest.len() <= 260)
        .and_then(|rest| rest.strip_suffix('/').unwrap_or(rest).parse().ok())
        .filter(dialable)
        .ok_or_else(|| Refusal::invalid("a URL is `http://HOST` or `http://HOST:PORT`, with no path"))
}

impl Client {
    pub async fn add_cell(&self, cell: &NewCell) -> Result<Cell, ClientError> {
        self.post(CELLS_PATH, cell).await
    }

    pub async fn cells(&self, paging: &Paging) -> Result<Page<Cell>, ClientError> {
        self.get(CELLS_PATH, paging).await
    }
}
