//! The acts that need a second identity.

use serde_json::json;

use super::{
    rules::{AREAS, COLD, KINDS, Key, LADDER, Memory, NARROW, Role, State},
    run::{Needs, Run},
};
use crate::world::text;

#[derive(Clone, Copy)]
enum Act {
    Dispute(usize),
    Restore(usize),
    Edge(usize, usize),
    Transition(usize, usize),
    SubKind(usize),
}

#[derive(Clone)]
pub struct Proposal {
    id: String,
    kind: String,
    act: Act,
    proposer: &'static str,
    pending: bool,
}

impl Act {
    fn is_proposed_by(self, key: &Key) -> bool {
        match self {
            Self::Dispute(_) | Self::Edge(..) => key.writes(),
            Self::SubKind(_) => key.role != Role::Reader,
            _ => key.governs(),
        }
    }

    fn is_ratified_by(self, key: &Key) -> bool {
        if matches!(self, Self::Edge(..)) { key.role == Role::Dreamer } else { key.governs() }
    }
}

impl Run {
    /// What must hold when an act is proposed, and again when it is ratified.
    fn needs(&self, key: &Key, act: Act) -> Needs {
        let (model, memories) = (&self.model, &self.model.memories);
        match act {
            Act::Dispute(m) => vec![(key.handles(&memories[m]), 404), (memories[m].promoted.is_some(), 409)],
            Act::Restore(m) => vec![
                (key.gets(&memories[m], None), 404),
                (self.is_restorable(&memories[m]) && !model.is_frozen(memories[m].area) && !model.is_outdated(m), 409),
            ],
            Act::Edge(source, target) => {
                let ends = [&memories[source], &memories[target]];
                vec![
                    (ends.iter().all(|end| key.handles(end)), 404),
                    (source != target, 422),
                    (ends.iter().all(|end| end.promoted.is_some() || end.state == State::Held), 409),
                    (
                        !model.is_frozen(ends[0].area) && (ends[1].fence.is_none() || ends[1].fence == ends[0].fence),
                        409,
                    ),
                ]
            }
            Act::SubKind(area) => {
                vec![(key.reaches(area), 404), (!model.is_frozen(area) && !model.areas[area].has_sub_kind, 409)]
            }
            Act::Transition(area, rung) => {
                let in_use = model.simulations.iter().any(|live| !live.ended && live.areas.contains(&area));
                vec![(rung == model.areas[area].rung + 1 && !(LADDER[rung] == "validated" && in_use), 409)]
            }
        }
    }

    pub fn is_restorable(&self, memory: &Memory) -> bool {
        memory.state == State::Demoted || (memory.state == State::Rejected && self.model.is_stranded(memory))
    }

    fn choose(&self, kind: &str) -> Option<Act> {
        let promoted = || self.something(|memory| memory.state == State::Promoted).map(|(m, _)| m);
        Some(match kind {
            "dispute" => Act::Dispute(promoted()?),
            "restore" => Act::Restore(self.something(|memory| self.is_restorable(memory))?.0),
            "kinds" => Act::SubKind(self.dice.below(AREAS.len())),
            "edge" => {
                let source = self.something(|memory| matches!(memory.state, State::Held | State::Promoted))?.0;
                Act::Edge(source, promoted()?)
            }
            _ => {
                // Self-signing gets some time before its workarea is committed.
                let area = if self.model.now > 80 && self.dice.chance(50) { NARROW } else { COLD };
                let next = if area == COLD {
                    self.dice.mostly(3, |rung| rung == self.model.areas[area].rung + 1)
                } else {
                    None
                };
                Act::Transition(area, next.unwrap_or(1))
            }
        })
    }

    pub async fn propose(&mut self, kind: &str) {
        let Some(act) = self.choose(kind) else { return };
        let key = self.someone(|key| act.is_proposed_by(key) && self.needs(key, act).iter().all(|need| need.0));
        let id = |m: usize| &self.model.memories[m].id;
        let (path, body) = match act {
            Act::Dispute(m) | Act::Restore(m) => (format!("/v1/memories/{}/{kind}", id(m)), json!({"reason": "r"})),
            Act::Edge(source, target) => {
                (format!("/v1/memories/{}/edges", id(source)), json!({"relation": "supports", "target": id(target)}))
            }
            Act::SubKind(area) => {
                (format!("/v1/workareas/{}/kinds", AREAS[area]), json!({"name": KINDS[3], "parent": KINDS[0]}))
            }
            Act::Transition(area, rung) => {
                (format!("/v1/workareas/{}/transitions", AREAS[area]), json!({"to": LADDER[rung]}))
            }
        };
        let needs = [vec![(act.is_proposed_by(&key), 403)], self.needs(&key, act)].concat();
        let Some(answer) = self.attempt(&[&format!("propose {kind}")], &key, &path, body, needs).await else { return };
        if let Act::Edge(source, target) = act
            && self.model.memories[source].author == key.principal
        {
            self.model.memories[source].links.insert(target);
        }
        let id = text(&answer["id"]).to_owned();
        let p = self.proposals.iter().position(|same| same.id == id).unwrap_or_else(|| {
            self.proposals.push(Proposal { id, kind: kind.to_owned(), act, proposer: key.principal, pending: true });
            self.proposals.len() - 1
        });
        if self.dice.chance(50) {
            self.ratify(p, &key).await;
        }
        // The rest wait, so that things can change between the proposal and its ratification.
        if self.dice.chance(65) {
            self.ratify(p, &self.ratifier(p)).await;
        }
    }

    pub async fn ratify_any(&mut self) {
        if let Some(p) = self.dice.mostly(self.proposals.len(), |p| self.proposals[p].pending) {
            self.ratify(p, &self.ratifier(p)).await;
        }
    }

    fn ratifier(&self, p: usize) -> Key {
        let Proposal { act, proposer, .. } = self.proposals[p];
        self.someone(|key| act.is_ratified_by(key) && key.principal != proposer)
    }

    async fn ratify(&mut self, p: usize, key: &Key) {
        let Proposal { id, kind, act, proposer, pending } = self.proposals[p].clone();
        let mut needs = self.needs(key, act);
        needs.extend([
            (key.governs() && key.principal != proposer, 403),
            (act.is_ratified_by(key) || key.principal == proposer, 404),
            (pending, 409),
        ]);
        let path = format!("/v1/proposals/{id}/ratify");
        if self.attempt(&[&format!("ratify {kind}")], key, &path, json!({}), needs).await.is_none() {
            return;
        }
        self.proposals[p].pending = false;
        let (now, model) = (self.model.now, &mut self.model);
        match act {
            Act::Dispute(m) => model.memories[m].retire(),
            Act::Restore(m) => {
                if model.is_stranded(&model.memories[m]) {
                    model.memories[m].fence = None;
                }
                model.memories[m].hold(now);
            }
            Act::SubKind(area) => model.areas[area].has_sub_kind = true,
            Act::Edge(source, target) => {
                model.memories[source].links.insert(target);
                model.memories[source].edges.insert(target);
            }
            Act::Transition(area, rung) => {
                (model.areas[area].rung, model.areas[area].self_sign) = (rung, false);
                for m in
                    model.all(|_, memory| memory.area == area && memory.self_signed && memory.state == State::Promoted)
                {
                    model.memories[m].hold(now);
                }
                model.memories.iter_mut().filter(|m| m.area == area && m.self_signed).for_each(|m| m.committed = true);
            }
        }
    }
}
