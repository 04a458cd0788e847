//! Finding held claims that wait in vain.

use std::collections::{BTreeMap, HashMap};

use oml_api::reviews::StuckQueue;
use oml_domain::{MemoryState, can, limits, review::Reviewers};

use crate::{
    Result, Session,
    ports::{Selection, Wanted},
};

/// How many of each workarea's oldest claims are tried. Those that are stuck end up there.
const OLDEST: usize = 1000;

impl Session<can::Manage> {
    pub async fn stuck_reviews(&self) -> Result<Vec<StuckQueue>> {
        let (now, scope) = (self.permit.now(), self.permit.scope(self.directory(), None)?);
        let queued = Selection {
            workareas: Some(scope.workareas.to_vec()),
            state: Some(MemoryState::Held),
            held_until: Some((now, false)),
            ..Selection::default()
        };
        let (mut held, mut seen) = (self.connect().await?.select(&queued).await?, HashMap::<_, usize>::new());
        held.retain(|claim| *seen.entry(claim.workarea.clone()).and_modify(|count| *count += 1).or_insert(1) <= OLDEST);

        let (reviewers, mut stuck) = (Reviewers::at(self.directory(), now), BTreeMap::new());
        for claims in held.chunks(limits::PAGE.most) {
            let wanted = Wanted { lineages: claims.iter().map(|claim| claim.id).collect(), ..Wanted::default() };
            let state = self.state(&self.connect().await?.memories(&wanted).await?);
            for memory in claims
                .iter()
                .filter_map(|claim| state.memory(claim.id))
                .filter(|memory| memory.state == MemoryState::Held)
            {
                if let Some(obstacle) = reviewers.obstacle(&state, memory) {
                    let first =
                        || StuckQueue { workarea: memory.workarea.clone(), obstacle, claims: 0, oldest: memory.id };
                    stuck.entry((memory.workarea.clone(), obstacle)).or_insert_with(first).claims += 1;
                }
            }
        }
        Ok(stuck.into_values().collect())
    }
}
