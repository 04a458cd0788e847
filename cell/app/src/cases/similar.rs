//! The promoted memories that a reviewer is shown beside a claim.

use std::collections::{HashMap, HashSet};

use oml_api::{memories::Memory, reviews::Similar};
use oml_domain::{
    Blind, Fence, MemoryId, Seq, can,
    conflict::{Likeness, Statement},
    recall::{Conditions, Lens, Search, Spot},
    text,
};

use super::serve::{EXCERPT_TOKENS, excerpt};
use crate::{Error, Result, Session, ports::Row};

const SIMILAR: usize = 3;
/// How many of a claim's terms are looked for.
const TERMS: usize = 48;

/// A claim, as the index can compare it.
struct Blinded {
    record: oml_domain::Memory,
    subject: Blind,
    terms: Vec<Blind>,
    statement: Option<Statement>,
}

impl Blinded {
    fn neighbours(&self, search: &Search, rarities: &mut HashMap<Blind, f32>) -> Vec<(Seq, Option<Likeness>)> {
        let Self { record, subject, terms, statement } = self;
        let fences = [record.fence].into_iter().chain(record.fence.is_simulation().then_some(Fence::REAL));
        let alike = statement.iter().flat_map(|statement| {
            fences.clone().flat_map(|fence| search.likenesses(statement, (&record.workarea, fence, *subject)))
        });
        // A correction is meant to differ from its version, and what holds at another time is no contradiction.
        let marked = alike.filter(|(card, _)| {
            Some(card.memory) != record.origin.supersedes && card.times.overlaps(&record.origin.envelope)
        });
        let marked = marked.map(|(card, likeness)| (card.doc, Some(likeness)));
        let (near, mut seen) =
            (search.nearest(terms, SIMILAR, rarities).into_iter().map(|card| (card.doc, None)), HashSet::new());
        marked.chain(near).filter(|(doc, _)| seen.insert(*doc)).take(SIMILAR).collect()
    }
}

impl Session<can::Review> {
    /// Each claim's neighbours in its workarea, about its subject or none. The caller must hold no connection.
    pub(super) async fn similar(
        &self,
        claims: &[Memory],
        rows: &HashMap<MemoryId, &Row>,
    ) -> Result<HashMap<MemoryId, Vec<Similar>>> {
        let mut places = HashMap::<_, Vec<_>>::new();
        for Memory { id, workarea, claim, envelope, .. } in claims {
            let (traits, terms) = (
                self.keyring.traits(claim, envelope),
                text::query_terms(text::prefix_within(&claim.text, EXCERPT_TOKENS)),
            );
            let terms = terms.iter().take(TERMS).map(|term| self.keyring.term(term)).collect();
            let blinded = Blinded {
                record: rows[id].memory.clone(),
                subject: traits.subject,
                terms,
                statement: traits.statement,
            };
            places.entry((workarea, traits.subject)).or_default().push(blinded);
        }
        let mut lenses = Vec::new();
        for ((workarea, subject), claims) in places {
            let scope = self.permit.scope_at(self.directory(), workarea)?.about(subject);
            lenses.push((Lens { scope, conditions: Conditions::at(self.permit.now()) }, claims));
        }
        // A workarea that is too large to search must still be reviewed.
        let Ok(open) = Error::sift(self.open(lenses.iter().flat_map(|(lens, _)| lens.parts()).collect(), None).await)?
        else {
            return Ok(HashMap::new());
        };
        let neighbours = open.run(move |open| {
            let mut neighbours = Vec::new();
            for (lens, claims) in &lenses {
                let (search, mut rarities) = (open.search(lens), HashMap::new());
                neighbours.extend(claims.iter().map(|claim| {
                    (claim.record.id, claim.record.workarea.clone(), claim.neighbours(&search, &mut rarities))
                }));
            }
            neighbours
        });
        let neighbours = neighbours.await?;

        let mut spots = HashMap::<_, HashSet<_>>::new();
        for (_, workarea, docs) in &neighbours {
            spots.entry(workarea).or_default().extend(docs.iter().map(|(doc, _)| Spot { doc: *doc, passage: 0 }));
        }
        let (connection, mut shown) = (self.connect().await?, HashMap::new());
        for (workarea, spots) in spots {
            let found =
                connection.fetch(&self.permit.scope_at(self.directory(), workarea)?, &Vec::from_iter(spots)).await?;
            let memories = self.views(&*connection, Vec::from_iter(found.iter().map(|found| &found.row))).await?;
            shown.extend(found.iter().zip(memories).map(|(found, memory)| (found.spot.doc, excerpt(&memory))));
        }
        let similar =
            |(doc, likeness): &(Seq, _)| Some(Similar { memory: shown.get(doc)?.clone(), likeness: *likeness });
        Ok(neighbours.iter().map(|(claim, _, docs)| (*claim, docs.iter().filter_map(similar).collect())).collect())
    }
}
