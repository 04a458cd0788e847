//! Founding a cluster, and adding, replacing and removing its voters.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use futures::future::join_all;
use oml_api::control::{ControlStatus, Member, endpoint};
use oml_domain::Refusal;
use openraft::{BasicNode, ChangeMembers};
use tokio::time::{sleep, timeout};

use super::{Node, node::agreed};
use crate::cells::describe;

const GREET_EVERY: Duration = Duration::from_millis(250);
const CATCH_UP_WITHIN: Duration = Duration::from_secs(90);

fn spelled(id: u64) -> String {
    format!("{id:016x}")
}

fn checked(url: &str) -> Result<String, Refusal> {
    endpoint(url).map(|endpoint| endpoint.to_string()).map_err(|error| Refusal::invalid(format!("`url`: {error}.")))
}

/// How many more of these voters could fail.
fn margin<'a>(voters: impl Iterator<Item = &'a Member>) -> i64 {
    let (all, up) = voters.fold((0, 0), |(all, up), voter| (all + 1, up + i64::from(voter.fault.is_none())));
    up - (all / 2 + 1)
}

impl Node {
    /// Returns once this node belongs to a cluster. With no `peers`, a new node is its own.
    ///
    /// Otherwise the peer with the lowest id founds one, when all have answered and none was ever used. So a node that
    /// comes back with an empty disk founds nothing, and waits to be added.
    pub async fn found(&self, peers: &[String]) -> anyhow::Result<()> {
        let (own, mut has_said) = (*self.raft.node_id(), false);
        while !self.raft.is_initialized().await? {
            let greetings = join_all(peers.iter().map(|url| self.network.greet(url))).await;
            let unused = greetings.iter().zip(peers).map(|(greeting, url)| {
                greeting
                    .as_ref()
                    .ok()
                    .filter(|greeting| !greeting.is_used)
                    .map(|greeting| (greeting.id, BasicNode::new(url)))
            });
            let mut founders = unused.collect::<Option<BTreeMap<_, _>>>().unwrap_or_default();
            founders.extend(peers.is_empty().then(|| (own, BasicNode::new(""))));
            if founders.keys().next() == Some(&own) {
                return Ok(self.raft.initialize(founders).await?);
            }
            if !std::mem::replace(&mut has_said, true) {
                tracing::info!("waiting for all peers to start, or to be added with `oml control add`");
            }
            sleep(GREET_EVERY).await;
        }
        Ok(())
    }

    pub async fn status(&self) -> ControlStatus {
        let metrics = self.metrics();
        let voters: BTreeSet<_> = metrics.membership_config.voter_ids().collect();
        let member = async |id: u64, url: String| {
            let greeting = match id == metrics.id {
                true => self.greeting().await.map_err(|refusal| refusal.detail),
                false => self.network.greet(&url).await.map_err(|error| describe(&error)),
            };
            let lost = || "has lost its disk. Replace it with `oml control add`".to_owned();
            let greeting = greeting.and_then(|greeting| if greeting.id == id { Ok(greeting) } else { Err(lost()) });
            let (leader, applied) =
                greeting.as_ref().map_or((false, None), |greeting| (greeting.is_leader, greeting.applied));
            Member { id: spelled(id), url, voter: voters.contains(&id), leader, applied, fault: greeting.err() }
        };
        let nodes: Vec<_> =
            metrics.membership_config.nodes().map(|(id, node)| member(*id, node.addr.clone())).collect();
        let mut members = join_all(nodes).await;
        members.sort_by(|a, b| a.url.cmp(&b.url));
        ControlStatus { margin: margin(members.iter().filter(|member| member.voter)), members }
    }

    /// Makes the node at `url` a learner, and a voter once it has caught up, in place of any that had that URL.
    pub async fn add(&self, url: &str) -> Result<(), Refusal> {
        let (url, _reshaping) = (checked(url)?, self.reshaping.lock().await);
        let unreachable = |error| Refusal::wrong_state(format!("The node at {url} {}.", describe(&error)));
        let (greeting, members) =
            (self.network.greet(&url).await.map_err(unreachable)?, self.metrics().membership_config);
        let id = greeting.id;
        if members.get_node(&id).is_none() && greeting.is_used {
            let detail = "That node has belonged to a cluster. Start it on an empty folder, with `--peers`.";
            return Err(Refusal::wrong_state(detail));
        }
        if members.nodes().any(|(other, node)| *other != id && node.addr.is_empty()) {
            return Err(Refusal::wrong_state("The first node does not know its own URL. Add that first."));
        }
        let node = BTreeMap::from([(id, BasicNode::new(&url))]);
        let learned = agreed(self.raft.change_membership(ChangeMembers::SetNodes(node), true)).await?.log_id;
        let has_caught_up = self.until(|now| now.replication.as_ref().and_then(|all| *all.get(&id)?) >= Some(learned));
        let late = |_| Refusal::unavailable("The node is still catching up, as a learner. Add it again.");
        timeout(CATCH_UP_WITHIN, has_caught_up).await.map_err(late)?;

        let replaced =
            members.nodes().filter(|(other, node)| **other != id && node.addr == url).map(|(other, _)| *other);
        self.reshape([id].into(), replaced.collect()).await
    }

    pub async fn remove(&self, member: &str) -> Result<(), Refusal> {
        let (url, _reshaping) = (checked(member).ok(), self.reshaping.lock().await);
        let members = self.metrics().membership_config;
        let named = members.nodes().find(|(id, node)| spelled(**id) == member || Some(&node.addr) == url.as_ref());
        let id = *named.ok_or_else(|| Refusal::not_found("such member"))?.0;
        if margin(self.status().await.members.iter().filter(|other| other.voter && other.id != spelled(id))) < 0 {
            return Err(Refusal::wrong_state("The voters that remain would have no quorum."));
        }
        self.reshape(BTreeSet::new(), [id].into()).await
    }

    async fn reshape(&self, added: BTreeSet<u64>, removed: BTreeSet<u64>) -> Result<(), Refusal> {
        let voters: BTreeSet<_> = self.metrics().membership_config.voter_ids().collect();
        let learners = ChangeMembers::RemoveNodes(&removed - &voters);
        let change =
            ChangeMembers::Batch(vec![learners, ChangeMembers::ReplaceAllVoters(&(&voters | &added) - &removed)]);
        // In a task of its own, since a caller that hangs up would leave the joint membership in force.
        let raft = self.raft.clone();
        let changed = tokio::spawn(async move { agreed(raft.change_membership(change, false)).await.map(drop) });
        agreed(changed).await?
    }
}
