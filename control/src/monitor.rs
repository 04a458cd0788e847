//! A control node's readiness and metrics.

use std::{convert::Infallible, sync::atomic::Ordering::Relaxed, time::Duration};

use metrics::gauge;
use oml_api::{control::MoveStep, service::Readiness};
use oml_domain::placement::TenantState;

use crate::{Control, Service};

const EVERY: Duration = Duration::from_secs(5);
/// How many entries a ready node may have yet to apply.
const BEHIND: u64 = 100;

impl Control {
    /// Keeps the metrics current for as long as it is polled. A node is ready once it is level with a leader, so that a
    /// rolling restart waits for each.
    pub fn monitor(&self, readiness: &Readiness) -> impl Future<Output = Infallible> + use<> {
        let (service, node) = (self.service.clone(), self.service.node.clone());
        readiness.when(move || {
            let now = node.metrics();
            let is_near = |applied: u64| applied + BEHIND >= node.leaders_commit.load(Relaxed);
            let is_level = now.state.is_leader() || now.last_applied.is_some_and(|applied| is_near(applied.index));
            std::future::ready(match now.current_leader {
                None => Err("It knows no leader.".to_owned()),
                Some(_) if !is_level => Err("It is catching up.".to_owned()),
                Some(_) => Ok(()),
            })
        });
        async move {
            loop {
                service.measure().await;
                tokio::time::sleep(EVERY).await;
            }
        }
    }
}

impl Service {
    async fn measure(&self) {
        let is_leader = *self.leading.borrow();
        gauge!("oml_control_leader").set(u8::from(is_leader));
        gauge!("oml_control_quorum_margin").set(self.node.status().await.margin as f64);
        if !is_leader {
            return;
        }
        let state = self.node.local();
        for cell in state.cells() {
            let of_cell = |name: &'static str| gauge!(name, "cell" => cell.name.to_string());
            let tenants = || state.concerning(&cell.name).filter(|tenant| tenant.cell == cell.name);
            let steps: Vec<_> = (state.busy().filter(|tenant| tenant.cell == cell.name))
                .filter_map(|tenant| Some(self.notes.show(tenant).moving?.step))
                .collect();
            let frozen = steps.iter().filter(|step| matches!(step, MoveStep::Freezing | MoveStep::Frozen));
            of_cell("oml_control_cell_up").set(u8::from(self.notes.is_up(&cell.name)));
            of_cell("oml_control_tenants").set(cell.tenants);
            of_cell("oml_control_tenants_moving").set(steps.len() as f64);
            of_cell("oml_control_tenants_frozen").set(frozen.count() as f64);
            of_cell("oml_control_tenants_fenced")
                .set(tenants().filter(|tenant| tenant.state() == TenantState::Fenced).count() as f64);
        }
    }
}
