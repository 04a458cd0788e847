//! Leasing held memories to a reviewer, each with what is needed to judge it.

use std::collections::{HashMap, HashSet};

use oml_api::{
    Empty,
    attachments::Extract,
    memories::Memory,
    reviews::{NextReviews, Serve},
};
use oml_domain::{MemoryId, MemoryState, ReadScope, ServeId, attachment::Attachment, can, limits, review, text};
use uuid::Uuid;

use crate::{
    Result, Session,
    index::Extracts,
    ports::{Connection, ReadPath, Row, Wanted},
};

/// How many sources are shown with a claim. The rest are there by id.
const SOURCES: usize = 16;

/// How much of a source or a neighbour is shown.
pub const EXCERPT_TOKENS: usize = 300;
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
        let memories = self.views(&*connection, Vec::from_iter(leases.iter().map(|lease| held[&lease.memory]))).await?;
        drop(connection);
        let mut similar = self.similar(&memories, &held).await?;
        let connection = self.connect().await?;
        let related = self.related(&*connection, &memories).await?;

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
            lease.shown = serve
                .replaces
                .iter()
                .chain(&serve.lineage)
                .chain(serve.similar.iter().map(|one| &one.memory))
                .map(|shown| shown.id)
                .collect();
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
        let visible: Vec<_> = rows.iter().filter(|row| self.permit.sees(&state, &row.memory)).collect();
        Ok(self.views(connection, visible).await?.into_iter().map(|memory| (memory.id, memory)).collect())
    }
}

fn sources(memory: &Memory) -> impl Iterator<Item = MemoryId> {
    memory.envelope.derives_from.iter().copied().take(SOURCES)
}

pub fn excerpt(memory: &Memory) -> Memory {
    let mut excerpt = memory.clone();
    excerpt.shorten(EXCERPT_TOKENS);
    excerpt
}
