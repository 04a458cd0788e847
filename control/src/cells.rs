//! Calling cells: signed orders, and what their failures are called.

use std::time::Duration;

use oml_api::{
    Client, ClientError,
    internal::{Act, Order, Report, Site, SiteAct, SiteOrder},
};
use oml_domain::{
    Code, Name, Refusal,
    placement::{Cell, Tenant},
    tenure::Tenure,
};

use crate::Service;

/// For a call that does little work.
pub const BRIEF: Duration = Duration::from_secs(5);
/// For an order, which may have to go through all of a tenant.
const ORDER_WITHIN: Duration = Duration::from_secs(120);

/// Why a call to a cell failed.
#[derive(Clone, Debug)]
pub struct Fault {
    /// A sentence that names the cell.
    pub detail: String,
    /// Whether the cell has refused, and will go on refusing.
    pub is_final: bool,
}

impl From<Fault> for Refusal {
    fn from(Fault { detail, is_final }: Fault) -> Self {
        if is_final { Self::wrong_state(detail) } else { Self::unavailable(detail) }
    }
}

impl From<Refusal> for Fault {
    fn from(refusal: Refusal) -> Self {
        Self { detail: refusal.detail, is_final: refusal.code != Code::Unavailable }
    }
}

/// The rest of a sentence that begins with who was called.
pub fn describe(error: &ClientError) -> String {
    match error {
        ClientError::Refused(problem) if problem.code == Code::BadKey => {
            "has another cluster token, control key or control secret".to_owned()
        }
        ClientError::Refused(problem) => {
            format!("answered `{}`: {}", problem.code.as_str(), problem.detail.trim_end_matches('.'))
        }
        ClientError::Foreign(status) => format!("answered with status {status}"),
        ClientError::Transport(_) => "cannot be reached".to_owned(),
    }
}

pub async fn call<T>(
    cell: &Name,
    within: Duration,
    call: impl Future<Output = Result<T, ClientError>>,
) -> Result<T, Fault> {
    let (what, is_final) = match tokio::time::timeout(within, call).await {
        Ok(Ok(answer)) => return Ok(answer),
        Ok(Err(error)) => (describe(&error), matches!(error, ClientError::Refused(problem) if problem.status < 500)),
        Err(_) => ("did not answer in time".to_owned(), false),
    };
    Err(Fault { detail: format!("Cell `{cell}` {what}."), is_final })
}

impl Service {
    pub fn client(&self, cell: &Cell) -> Client {
        self.cells.at(&cell.site.internal_url)
    }

    /// The cell as it is now: its site may have changed since a duty began.
    pub fn cell(&self, name: &Name) -> Result<Cell, Refusal> {
        self.node.local().cell(name).cloned()
    }

    /// Gives an order at the epoch of a tenant's duty.
    pub async fn order(&self, cell: &Name, tenant: &Tenant, act: Act) -> Result<Report, Fault> {
        let (cell, operator) = (self.cell(cell)?, tenant.duty.as_ref().and_then(|duty| duty.operator));
        self.send(&cell, Order { cell: cell.signer.id, tenant: tenant.spec.id, epoch: tenant.epoch, operator, act })
            .await
    }

    pub async fn send(&self, cell: &Cell, order: Order) -> Result<Report, Fault> {
        call(&cell.name, ORDER_WITHIN, self.client(cell).order(&self.authority.sign(&order))).await
    }

    pub async fn order_site(&self, cell: &Cell, url: &str, act: SiteAct) -> Result<Site, Fault> {
        let order = self.authority.sign(&SiteOrder { cell: cell.signer.id, generation: cell.generation, act });
        let within = if act == SiteAct::Promote { ORDER_WITHIN } else { BRIEF };
        call(&cell.name, within, self.cells.at(url).order_site(&order)).await
    }

    /// Asks a site who it is, and whether it is in a state to serve.
    pub async fn probe(&self, cell: &Name, url: &str) -> Result<Site, Fault> {
        let site = call(cell, BRIEF, self.cells.at(url).site()).await?;
        let why = match site {
            Site { standby: true, .. } => "a standby",
            Site { lost: true, .. } => "a site that has lost a failover",
            _ => return Ok(site),
        };
        Err(Fault { detail: format!("Cell `{cell}` at {url} is {why}."), is_final: true })
    }

    /// Whether a site has anything of any tenant.
    pub async fn is_used(&self, cell: &Name, url: &str) -> Result<bool, Refusal> {
        Ok(call(cell, ORDER_WITHIN, self.cells.at(url).roll()).await?.iter().any(|entry| entry.tenure != Tenure::Gone))
    }

    /// Whether a site could take over from the cell with this key.
    pub async fn probe_standby(&self, cell: &Name, signer: &oml_domain::Signer, url: &str) -> Result<Site, Refusal> {
        let site = call(cell, BRIEF, self.cells.at(url).site()).await;
        let site = site
            .map_err(|fault| Refusal::from(Fault { detail: format!("At its standby: {}", fault.detail), ..fault }))?;
        let why = match site {
            _ if site.signer != *signer => "has another signing key",
            Site { lost: true, .. } => "has lost a failover. Make it a replica again",
            _ => return Ok(site),
        };
        Err(Refusal::wrong_state(format!("The standby of cell `{cell}` {why}.")))
    }
}
