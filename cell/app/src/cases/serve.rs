//! Leasing held memories to a reviewer, each with what is needed to judge it.

use std::collections::{HashMap, HashSet};

use oml_api::{
    Empty,
    attachments::Extract,
    memories::Memory,
    reviews::{NextReviews, Serve},
};
use oml_domain::{
    Blind, MemoryId, MemoryState, Name, ReadScope, ServeId,
    attachment::Attachment,
    can, limits,
    recall::{Spot, bm25, fuse},
    review, text,
};
use uuid::Uuid;

use crate::{
    Result, Session,
    index::Extracts,
    ports::{Conditions, Connection, ReadPath, Row, Wanted},
};

/// How many sources are shown with a claim. The rest are there by id.
const SOURCES: usize = 16;
const SIMILAR: usize = 3;
/// How much of a source or a neighbour is shown.
const EXCERPT_TOKENS: usize = 300;
/// The search for neighbours is bounded: this many of a claim's terms, and this many postings of each.
const TERMS: usize = 48;
const POSTINGS: usize = 128;
/// The bound for a claim whose terms are nearly all too common for that.
const MORE_POSTINGS: usize = 4096;
/// How much of an attachment's text comes with a serve.
const EXTRACT_TOKENS: usize = 2000;

impl Session<can::Review> {
    /// Leases the oldest held memories that the caller may judge.
    pub async fn next_reviews(&self, request: NextReviews) -> Result<Vec<Serve>> {
        let limit = limits::SERVES.count(request.limit, 10)?;
        let scope = self.permit.review_scope(self.directory(), request.workarea.as_ref())?;
        let connection = self.connect().await?;
        let leases = self.lease(&*connection, &scope, limit).await?;

        let rows = connection.contents(&leases.iter().map(|lease| lease.memory).collect::<Vec<_>>()).await?;
        // A verdict can land between the look at the queue and the lease.
        let held = rows.iter().filter(|row| row.memory.state == MemoryState::Held);
        let held: HashMap<_, _> = held.map(|row| (row.memory.id, row)).collect();
        let mut leases: Vec<_> = leases.into_iter().filter(|lease| held.contains_key(&lease.memory)).collect();
        let memories = leases.iter().map(|lease| self.view(held[&lease.memory])).collect::<Result<Vec<_>>>()?;
        let (related, mut similar) =
            tokio::try_join!(self.related(&*connection, &memories), self.similar(&*connection, &memories))?;

        let mut serves = Vec::with_capacity(leases.len());
        for (lease, memory) in leases.iter_mut().zip(memories) {
            let record = &held[&memory.id].memory;
            let extracts = self.starts_of_files(&*connection, held[&memory.id]).await?;
            let policy = &self.permit.workarea(self.directory(), &record.workarea)?.policy;
            let serve = Serve {
                serve_id: lease.id,
                digest: record.origin.commitment,
                expires_at: lease.expires_at,
                findings: record
                    .origin
                    .findings
                    .iter()
                    .filter(|finding| policy.raises(finding.class))
                    .cloned()
                    .collect(),
                extracts,
                replaces: memory.supersedes.and_then(|id| related.get(&id)).cloned(),
                lineage: sources(&memory).filter_map(|id| related.get(&id)).map(excerpt).collect(),
                similar: similar.remove(&memory.id).unwrap_or_default(),
                approvals: record.approvers.len(),
                approvals_needed: policy.approvals.into(),
                memory,
            };
            lease.shown =
                serve.replaces.iter().chain(&serve.lineage).chain(&serve.similar).map(|shown| shown.id).collect();
            serves.push(serve);
        }
        let read: Vec<_> = leases.iter().flat_map(|lease| lease.shown.iter().chain([&lease.memory])).copied().collect();
        self.log_read(&*connection, ReadPath::Serve, read).await?;
        connection.record_shown(&leases).await?;
        Ok(serves)
    }

    async fn starts_of_files(
        &self,
        connection: &dyn Connection,
        Row { memory, content, .. }: &Row,
    ) -> Result<Vec<Extract>> {
        let Some(content) = content.as_ref().filter(|_| !memory.origin.files.is_empty()) else { return Ok(Vec::new()) };
        let (claim, texts) = Extracts::load(connection, [memory]).await?.open(&self.keyring, memory, content)?;
        let start = |(attachment, whole): (&Attachment, &String)| {
            let text = text::prefix_within(whole, EXTRACT_TOKENS).to_owned();
            Extract { digest: attachment.digest, truncated: text.len() < whole.len(), text }
        };
        Ok(claim.attachments.iter().zip(&texts).filter(|(_, whole)| !whole.is_empty()).map(start).collect())
    }

    /// Gives a serve back, so that the memory can be served again at once.
    pub async fn release(&self, id: ServeId) -> Result<Empty> {
        let connection = self.connect().await?;
        review::live(&self.permit, connection.serves(&[id]).await?.first())?;
        connection.close(&[id]).await?;
        Ok(Empty {})
    }

    /// Walks the queue until `limit` are leased, passing over what R2 bars and what another reviewer gets first.
    async fn lease(&self, connection: &dyn Connection, scope: &ReadScope, limit: usize) -> Result<Vec<review::Serve>> {
        let (now, mut leased, mut stride) = (self.permit.now(), Vec::new(), limit);
        let mut after = (0, Uuid::nil().into());
        while leased.len() < limit {
            let queue = connection.queue(scope, after, now, stride).await?;
            let Some(last) = queue.last() else { break };
            let wanted = Wanted { lineages: queue.iter().map(|(_, id)| *id).collect(), ..Wanted::default() };
            let state = self.state(&connection.memories(&wanted).await?);
            let mut open = (queue.iter().filter_map(|(_, id)| state.memory(*id)))
                .filter(|memory| review::check_reviewable(&state, &self.permit, memory).is_ok())
                .map(|memory| review::lease(&self.permit, Uuid::new_v4().into(), memory));
            let offered: Vec<_> = open.by_ref().take(limit - leased.len()).collect();
            after = open.next().and(offered.last()).map_or(*last, |serve| (serve.round, serve.memory));
            let won: HashSet<_> = connection.lease(&offered, now).await?.into_iter().collect();
            leased.extend(offered.into_iter().filter(|serve| won.contains(&serve.id)));
            stride = (stride * 4).min(limits::PAGE.most);
        }
        Ok(leased)
    }

    /// The versions that the claims replace and the memories that they derive from, as far as the caller may read them.
    async fn related(&self, connection: &dyn Connection, claims: &[Memory]) -> Result<HashMap<MemoryId, Memory>> {
        let ids: HashSet<_> = claims.iter().flat_map(|claim| sources(claim).chain(claim.supersedes)).collect();
        let rows = connection.contents(&Vec::from_iter(ids)).await?;
        let state = self.state(&rows);
        let visible = rows.iter().filter(|row| self.permit.sees(&state, &row.memory));
        visible.map(|row| Ok((row.memory.id, self.view(row)?))).collect()
    }

    /// Each claim's nearest promoted neighbours by words. The claims of one workarea share one read of the index.
    async fn similar(&self, connection: &dyn Connection, claims: &[Memory]) -> Result<HashMap<MemoryId, Vec<Memory>>> {
        let mut workareas: HashMap<&Name, Vec<(&Memory, Vec<Blind>)>> = HashMap::new();
        for claim in claims {
            let terms = text::query_terms(text::prefix_within(&claim.claim.text, EXCERPT_TOKENS));
            let terms = terms.iter().take(TERMS).map(|term| self.keyring.term(term)).collect();
            workareas.entry(&claim.workarea).or_default().push((claim, terms));
        }
        let (conditions, mut similar) =
            (Conditions { valid_at: self.permit.now(), ..Conditions::default() }, HashMap::new());
        for (workarea, claims) in workareas {
            let scope = self.permit.scope_at(self.directory(), workarea)?;
            let terms = Vec::from_iter(claims.iter().flat_map(|(_, terms)| terms).copied().collect::<HashSet<_>>());
            let (totals, mut postings) = tokio::try_join!(
                connection.totals(&scope),
                connection.postings(&scope, &conditions, &terms, Some(POSTINGS))
            )?;
            let is_rare = |term: &&Blind| postings.get(term).is_some_and(|found| found.postings.len() < POSTINGS);
            let vague = claims
                .iter()
                .filter(|(_, terms)| terms.iter().filter(is_rare).count() < 2)
                .flat_map(|(_, terms)| terms);
            let common: HashSet<_> =
                vague.filter(|term| postings.contains_key(term) && !is_rare(term)).copied().collect();
            postings
                .extend(connection.postings(&scope, &conditions, &Vec::from_iter(common), Some(MORE_POSTINGS)).await?);
            let nearest =
                |terms: &[Blind]| fuse(bm25(totals, terms.iter().filter_map(|term| postings.get(term))), &[], SIMILAR);
            let nearest: Vec<_> = claims.iter().map(|(claim, terms)| (claim.id, nearest(terms))).collect();
            let spots: HashSet<Spot> = nearest.iter().flat_map(|(_, ranked)| ranked).map(|(spot, _)| *spot).collect();
            let found = connection.fetch(&scope, &conditions, &Vec::from_iter(spots)).await?;
            let found = found.iter().map(|found| Ok((found.spot, excerpt(&self.view(&found.row)?))));
            let found: HashMap<_, _> = found.collect::<Result<_>>()?;
            for (claim, ranked) in nearest {
                similar.insert(claim, ranked.iter().filter_map(|(spot, _)| found.get(spot).cloned()).collect());
            }
        }
        Ok(similar)
    }
}

fn sources(memory: &Memory) -> impl Iterator<Item = MemoryId> {
    memory.envelope.derives_from.iter().copied().take(SOURCES)
}

fn excerpt(memory: &Memory) -> Memory {
    let mut excerpt = memory.clone();
    excerpt.shorten(EXCERPT_TOKENS);
    excerpt
}
