//! Walking entities, edges and lineage. It passes only through what the caller may read.

use std::{cmp::Reverse, collections::HashSet};

use oml_api::graph::{Arrow, Descent, NewTrace, Node, Tie, Trace};
use oml_domain::{
    Blind, MemoryId, ReadScope, Refusal, can, claim, limits,
    recall::{Conditions, Lens, entity_facet},
};

use crate::{
    Result, Session,
    ports::{ReadPath, Row},
};

const DEPTH: usize = 2;
const MEMORIES: usize = 30;
const TITLE_TOKENS: usize = 40;

/// What a memory itself says that it is linked to.
fn ties(memory: &oml_domain::Memory) -> impl Iterator<Item = (Tie, MemoryId)> {
    let sources = memory.origin.envelope.derives_from.iter().map(|id| (Tie::Lineage(Descent::DerivesFrom), *id));
    sources.chain(memory.ratified_edges().map(|edge| (Tie::Edge(edge.relation), edge.target)))
}

impl Session<can::Read> {
    pub async fn trace(&self, NewTrace { id, entity, workarea, depth, limit }: NewTrace) -> Result<Trace> {
        let (depth, limit) = (depth.unwrap_or(DEPTH), limits::TRACED.count(limit, MEMORIES)?);
        limits::TRACE_DEPTH.check("depth", depth)?;
        let scope = self.permit.scope(self.directory(), workarea.as_ref())?;
        let facet = |entity: &str| self.keyring.facet(&entity_facet(entity));
        let (mut entities, mut ids) = match (id, entity) {
            (Some(id), None) => (HashSet::new(), vec![id]),
            (None, Some(entity)) => (HashSet::from([facet(&claim::label("entity", entity)?)]), Vec::new()),
            _ => return Err(Refusal::invalid("Give either `id` or `entity`.").into()),
        };

        let (mut trace, mut rows, mut frontier) = (Trace::default(), Vec::<Row>::new(), Vec::new());
        let (mut seen, mut followed) = (HashSet::new(), entities.clone());
        for step in 0..=depth {
            // Enough that one more than the limit is new, if there are that many.
            let most = limit + 1;
            let named = self.naming(&scope, std::mem::take(&mut entities), most).await?;
            let connection = self.connect().await?;
            let found: [_; 3] = tokio::try_join!(
                connection.shelved(&scope, &ids),
                connection.linked(&scope, &frontier, most),
                connection.shelved(&scope, &named)
            )?
            .into();
            (ids, frontier) = (Vec::new(), Vec::new());
            for row in found.into_iter().flatten().filter(|row| seen.insert(row.memory.id)) {
                trace.truncated = rows.len() == limit;
                if trace.truncated {
                    break;
                }
                let (memory, record) = (self.view(&row)?, &row.memory);
                ids.extend(ties(record).map(|(_, id)| id).chain(record.origin.supersedes).chain(memory.superseded_by));
                entities.extend(
                    memory.claim.entities.iter().map(|entity| facet(entity)).filter(|entity| followed.insert(*entity)),
                );
                frontier.push(record.id);
                let title = memory.headline(TITLE_TOKENS);
                trace.memories.push(Node {
                    id: memory.id,
                    state: memory.state,
                    kind: memory.envelope.kind,
                    title,
                    entities: memory.claim.entities,
                    depth: step,
                });
                rows.push(row);
            }
            ids.retain(|id| !seen.contains(id));
            if trace.truncated || frontier.is_empty() {
                break;
            }
        }
        if let Some(id) = id.filter(|_| rows.is_empty()) {
            return Err(Refusal::not_found(format_args!("promoted memory {id}")).into());
        }

        let shown: HashSet<_> = rows.iter().map(|row| row.memory.id).collect();
        for Row { memory, .. } in &rows {
            let from = ties(memory).map(|(relation, target)| Arrow { source: memory.id, relation, target });
            let replaced = memory.successor.map(|(source, _)| Arrow {
                source,
                relation: Tie::Lineage(Descent::Supersedes),
                target: memory.id,
            });
            trace.edges.extend(
                from.chain(replaced).filter(|edge| shown.contains(&edge.source) && shown.contains(&edge.target)),
            );
        }
        self.log_read(&*self.connect().await?, ReadPath::Trace, shown).await?;
        Ok(trace)
    }

    /// The newest memories that name any of the entities.
    async fn naming(&self, scope: &ReadScope, entities: HashSet<Blind>, most: usize) -> Result<Vec<MemoryId>> {
        if entities.is_empty() {
            return Ok(Vec::new());
        }
        let mut entities = Vec::from_iter(entities);
        entities.sort_unstable();
        self.search(Lens { scope: scope.clone(), conditions: Conditions::at(self.permit.now()) }, move |search| {
            let cards = search
                .cards()
                .filter(|card| card.traits.facets.iter().any(|facet| entities.binary_search(facet).is_ok()));
            let mut found: Vec<_> = cards.map(|card| (Reverse(card.doc), card.memory)).collect();
            found.sort_unstable();
            found.into_iter().take(most).map(|(_, id)| id).collect()
        })
        .await
    }
}
