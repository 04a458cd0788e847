//! What awaits this reviewer, and the calls that decide it.

use std::path::PathBuf;

use anyhow::Result;
use oml_api::{
    Client, ClientError,
    memories::Memory,
    proposals::{Act, Proposal},
    reviews::{NextReviews, Serve},
};
use oml_domain::{Code, MemoryState, Name, review::Decision};

use super::page::Page;
use crate::{
    pages,
    verbs::{
        proposal,
        review::{desk, release},
    },
};

/// Few enough to be judged within their lease, and to leave work for other reviewers.
const LEASED_AT_ONCE: usize = 10;
const HEADLINE_TOKENS: usize = 40;

/// What is `None` is fetched when the item is first shown.
pub enum Item {
    Claim(Box<Serve>, Option<Vec<PathBuf>>),
    Proposal(Box<Proposal>, Option<Vec<Memory>>),
}

impl Item {
    pub fn headline(&self) -> String {
        match self {
            Self::Claim(serve, _) => format!(
                "{}{}",
                if serve.findings.is_empty() { "" } else { "! " },
                serve.memory.headline(HEADLINE_TOKENS)
            ),
            Self::Proposal(proposal, _) => format!("Proposal to {}", proposal::in_words(&proposal.act)),
        }
    }

    pub fn page(&self, width: usize) -> Page {
        match self {
            Self::Claim(serve, files) => Page::of_claim(serve, files.as_deref().unwrap_or_default(), width),
            Self::Proposal(proposal, named) => Page::of_proposal(proposal, named.as_deref().unwrap_or_default(), width),
        }
    }
}

pub struct Queue<'a> {
    client: &'a Client,
    workarea: Option<Name>,
    /// A skipped claim stays here and leased, or it would be the next one served.
    pub items: Vec<Item>,
    pub approved: usize,
    pub rejected: usize,
}

impl<'a> Queue<'a> {
    pub async fn open(client: &'a Client, workarea: Option<Name>) -> Result<Self> {
        let (own, mut proposals) =
            (client.me().await?.key.principal, pages::all(None, async |paging| client.proposals(&paging).await).await?);
        // A proposal is of no one workarea.
        proposals.retain(|proposal| workarea.is_none() && proposal.proposer != own);
        let mut queue = Self { client, workarea, items: Vec::new(), approved: 0, rejected: 0 };
        queue.lease().await?;
        queue.items.extend(proposals.into_iter().map(|proposal| Item::Proposal(proposal.into(), None)));
        Ok(queue)
    }

    /// Adds further claims, if there are any.
    pub async fn lease(&mut self) -> Result<()> {
        for serve in self
            .client
            .next_reviews(&NextReviews { workarea: self.workarea.clone(), limit: Some(LEASED_AT_ONCE) })
            .await?
        {
            // Its earlier serve has run out.
            let earlier = self
                .items
                .iter_mut()
                .find(|item| matches!(item, Item::Claim(old, _) if old.memory.id == serve.memory.id));
            match earlier {
                Some(item) => {
                    if let Item::Claim(old, _) = std::mem::replace(item, Item::Claim(serve.into(), None)) {
                        desk::clear(old.serve_id);
                    }
                }
                None => self.items.push(Item::Claim(serve.into(), None)),
            }
        }
        Ok(())
    }

    pub async fn fetch(&mut self, at: usize) -> Result<()> {
        match &mut self.items[at] {
            Item::Claim(serve, files @ None) => *files = Some(desk::fetch(self.client, serve).await?),
            Item::Proposal(proposal, named @ None) => {
                let ids = match proposal.act {
                    Act::Dispute { memory } | Act::Restore { memory } => vec![memory],
                    Act::Edge { source, target, .. } => vec![source, target],
                    _ => Vec::new(),
                };
                // One that this key cannot read is named by its id alone.
                let memories = futures::future::join_all(ids.into_iter().map(|id| self.client.memory(id))).await;
                *named = Some(memories.into_iter().flatten().collect());
            }
            _ => {}
        }
        Ok(())
    }

    /// Says what came of it. The item leaves the queue, unless it was refused and may be decided another way.
    pub async fn decide(&mut self, at: usize, decision: Decision, reason: Option<String>) -> Result<String> {
        let outcome = match (&self.items[at], decision) {
            (Item::Claim(serve, _), _) => {
                self.client.verdict(serve.verdict(decision, reason)).await.map(|standing| match standing.state {
                    MemoryState::Held => "Approved. It needs further approvals.",
                    MemoryState::Rejected => "Rejected.",
                    _ => "Approved, and promoted.",
                })
            }
            (Item::Proposal(proposal, _), Decision::Approve) => {
                self.client.ratify(proposal.id).await.map(|_| "Ratified.")
            }
            (Item::Proposal(proposal, _), Decision::Reject) => {
                self.client.decline(proposal.id).await.map(|_| "Declined.")
            }
        };
        let said = match outcome {
            Ok(said) => {
                *if decision == Decision::Approve { &mut self.approved } else { &mut self.rejected } += 1;
                said.to_owned()
            }
            Err(ClientError::Refused(problem)) if problem.code == Code::StaleServe => {
                format!("Not recorded. {problem}")
            }
            Err(error) => return Err(error.into()),
        };
        self.remove(at);
        Ok(said)
    }

    pub fn remove(&mut self, at: usize) {
        if let Item::Claim(serve, _) = self.items.remove(at) {
            desk::clear(serve.serve_id);
        }
    }

    pub async fn close(&self) {
        let serves = self
            .items
            .iter()
            .filter_map(|item| if let Item::Claim(serve, _) = item { Some(serve.serve_id) } else { None });
        release(self.client, &Vec::from_iter(serves)).await;
    }
}
