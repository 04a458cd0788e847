//! Opening and ending simulations.

use async_trait::async_trait;
use oml_api::{
    Page, Paging,
    simulations::{NewSimulation, Simulation},
};
use oml_domain::{Action, Permit, SimulationId, can, claim, simulation};
use uuid::Uuid;

use super::paging::{cursor, page, page_size};
use crate::{
    Result, Session,
    commit::{Command, Work},
    ports::Selection,
};

impl<A: Action> Session<A> {
    fn simulation_view(&self, simulation: &simulation::Simulation) -> Simulation {
        Simulation {
            id: simulation.id,
            name: self.snapshot.names.of(simulation.id.uuid()),
            audience: simulation.audience.iter().copied().collect(),
            opened_at: simulation.opened_at,
            ended_at: simulation.ended_at,
        }
    }

    /// As it is now, after this request's own commit.
    async fn simulation(&self, id: SimulationId) -> Result<Simulation> {
        let session = self.refreshed().await?;
        Ok(session.simulation_view(session.directory().simulation(id).ok_or_else(simulation::no_simulation)?))
    }
}

impl Session<can::Read> {
    pub fn simulations(&self, paging: Paging) -> Result<Page<Simulation>> {
        let after: Option<SimulationId> = cursor(paging.cursor.as_deref())?;
        let known = self.permit.known_simulations(self.directory()).filter(|simulation| Some(simulation.id) > after);
        Ok(page(known.map(|simulation| self.simulation_view(simulation)), page_size(paging.limit)?, |simulation| {
            simulation.id.to_string()
        }))
    }
}

impl Session<can::Oversee> {
    pub async fn open_simulation(&self, request: NewSimulation) -> Result<Simulation> {
        let request = NewSimulation { name: claim::label("name", request.name)?, ..request };
        self.simulation(self.submission("open simulation", &request)?.one(Open(request)).await?).await
    }

    pub async fn end_simulation(&self, id: SimulationId) -> Result<Simulation> {
        self.simulation(self.submission("end simulation", &id)?.one(End(id)).await?).await
    }
}

struct Open(NewSimulation);

#[async_trait]
impl Command for Open {
    type By = Permit<can::Oversee>;
    type Receipt = SimulationId;

    async fn run(self, work: &mut Work, permit: &Self::By) -> Result<SimulationId> {
        let id = Uuid::now_v7();
        work.record([simulation::open(work.directory(), permit, id.into(), &self.0.audience)?])?;
        work.keep_text(id, &self.0.name);
        Ok(id.into())
    }
}

struct End(SimulationId);

#[async_trait]
impl Command for End {
    type By = Permit<can::Oversee>;
    type Receipt = SimulationId;
    const WITHDRAWS: bool = true;

    async fn run(self, work: &mut Work, permit: &Self::By) -> Result<SimulationId> {
        let fence = Some(work.directory().simulation(self.0).ok_or_else(simulation::no_simulation)?.fence);
        let fenced = work.load_selected(&Selection { fence, in_play: true, ..Selection::default() }).await?;
        work.record(simulation::end(work.state(), permit, self.0, &fenced)?)?;
        Ok(self.0)
    }
}
