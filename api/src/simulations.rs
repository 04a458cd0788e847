//! Simulations.

use oml_domain::{KeyId, SimulationId, Timestamp};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Client, ClientError, Empty, Page, Paging};

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewSimulation {
    pub name: String,
    /// The keys that write, review and read in it. Without a dreamer's, nothing in it promotes.
    pub audience: Vec<KeyId>,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct Simulation {
    pub id: SimulationId,
    pub name: String,
    /// Each key as it was first issued, before any rotation.
    pub audience: Vec<KeyId>,
    pub opened_at: Timestamp,
    pub ended_at: Option<Timestamp>,
}

impl Client {
    pub async fn open_simulation(&self, simulation: &NewSimulation) -> Result<Simulation, ClientError> {
        self.post("/v1/simulations", simulation).await
    }

    pub async fn simulations(&self, paging: &Paging) -> Result<Page<Simulation>, ClientError> {
        self.get("/v1/simulations", paging).await
    }

    pub async fn end_simulation(&self, id: SimulationId) -> Result<Simulation, ClientError> {
        self.post(&format!("/v1/simulations/{id}/end"), &Empty {}).await
    }
}
