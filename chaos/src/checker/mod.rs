//! What must hold of any history.

#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use oml_domain::MemoryState;

use crate::history::{Act, Call, Claim, Ending, Excuse, History, Outcome, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rule {
    /// An acknowledged write, verdict or erasure did not last, or a read did not show it.
    Lost,
    Doubled,
    ServedHeld,
    ServedErased,
    CrossedTenants,
    NotOneOwner,
    NotOneChain,
    DidNotConverge,
    HealthyTenantFailed,
    WrongAnswer,
    BadLog,
    /// So little worked that the other rules say nothing.
    TooLittleDone,
}

pub struct Violation {
    pub rule: Rule,
    pub detail: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.rule, self.detail)
    }
}

/// When an act was first tried, from which time on it may have its effect, and when it was first acknowledged.
#[derive(Clone, Copy)]
struct Attempts {
    tried: Time,
    acknowledged: Time,
}

impl Default for Attempts {
    fn default() -> Self {
        Self { tried: Time::MAX, acknowledged: Time::MAX }
    }
}

impl Attempts {
    fn was_tried(self) -> bool {
        self.tried < Time::MAX
    }

    fn was_acknowledged(self) -> bool {
        self.acknowledged < Time::MAX
    }
}

#[derive(Clone, Default)]
struct Life {
    write: Attempts,
    approve: Attempts,
    reject: Attempts,
    erase: Attempts,
    ids: BTreeSet<oml_domain::MemoryId>,
}

struct Checker<'a> {
    history: &'a History,
    lives: BTreeMap<Claim, Life>,
    violations: Vec<Violation>,
}

pub fn check(history: &History) -> Vec<Violation> {
    let mut checker = Checker { history, lives: lives(&history.calls), violations: Vec::new() };
    history.calls.iter().for_each(|call| checker.call(call));
    for (tenant, ending) in history.endings.iter().enumerate() {
        checker.memories(tenant, ending);
        checker.journal(tenant, ending);
        checker.liveness(tenant);
    }
    for (tenant, at) in &history.shared {
        checker.demand(false, Rule::NotOneOwner, || format!("two cells served tenant {tenant} at {at} ms"));
    }
    history.behind.iter().for_each(|what| checker.demand(false, Rule::DidNotConverge, || what.clone()));
    history.bad_lines.iter().for_each(|line| checker.demand(false, Rule::BadLog, || line.clone()));
    checker.violations
}

fn lives(calls: &[Call]) -> BTreeMap<Claim, Life> {
    let mut lives = BTreeMap::<_, Life>::new();
    for Call { act, began, ended, outcome, .. } in calls {
        let (Act::Write(claim) | Act::Approve(claim) | Act::Reject(claim) | Act::Erase(claim)) = act else { continue };
        let life = lives.entry(*claim).or_default();
        let attempts = match act {
            Act::Approve(_) => &mut life.approve,
            Act::Reject(_) => &mut life.reject,
            Act::Erase(_) => &mut life.erase,
            _ => &mut life.write,
        };
        attempts.tried = attempts.tried.min(*began);
        if matches!(outcome, Outcome::Done | Outcome::Written(_)) {
            attempts.acknowledged = attempts.acknowledged.min(*ended);
        }
        if let Outcome::Written(id) = outcome {
            life.ids.insert(*id);
        }
    }
    lives
}

impl Excuse {
    fn covers(&self, call: &Call) -> bool {
        let needs_files = match call.act {
            Act::Write(claim) | Act::Approve(claim) | Act::Reject(claim) => claim.file().is_some(),
            Act::Erase(_) => true,
            Act::Lease | Act::Read(_) | Act::Search => false,
        };
        self.began <= call.ended
            && call.began <= self.ended
            && self.paths.contains(&(call.tenant, call.router))
            && (needs_files || !self.files_only)
    }
}

impl Checker<'_> {
    fn demand(&mut self, holds: bool, rule: Rule, detail: impl FnOnce() -> String) {
        self.violations.extend((!holds).then(|| Violation { rule, detail: detail() }));
    }

    fn life(&self, claim: Claim) -> Life {
        self.lives.get(&claim).cloned().unwrap_or_default()
    }

    fn call(&mut self, call: &Call) {
        let told = || format!("{call:?}");
        match &call.outcome {
            Outcome::Done | Outcome::Written(_) => {}
            Outcome::Wrong(_) => self.demand(false, Rule::WrongAnswer, told),
            Outcome::Unavailable(_) => {
                self.demand(
                    self.history.excuses.iter().any(|excuse| excuse.covers(call)),
                    Rule::HealthyTenantFailed,
                    told,
                );
            }
            Outcome::Served(claims) => {
                for claim in claims {
                    let (life, told) = (self.life(*claim), || format!("{claim:?} in {call:?}"));
                    self.demand(claim.tenant == call.tenant, Rule::CrossedTenants, told);
                    self.demand(call.act == Act::Lease || life.approve.tried <= call.ended, Rule::ServedHeld, told);
                    self.demand(life.erase.acknowledged >= call.began, Rule::ServedErased, told);
                }
                if let Act::Read(claim) = call.act
                    && claim.tenant == call.tenant
                {
                    let life = self.life(claim);
                    let is_due = life.approve.acknowledged < call.began && call.ended < life.erase.tried;
                    self.demand(!is_due || claims.contains(&claim), Rule::Lost, told);
                }
            }
        }
    }

    fn liveness(&mut self, tenant: usize) {
        let calls = self.history.calls.iter().filter(|call| call.tenant == tenant);
        let fruitful = calls.filter(|call| matches!(&call.outcome, Outcome::Served(claims) if !claims.is_empty()));
        let (reads, searches) = (
            fruitful.clone().any(|call| matches!(call.act, Act::Read(_))),
            fruitful.clone().any(|call| call.act == Act::Search),
        );
        let erasures = self.history.has_erased(tenant);
        // A watch for two owners that never saw the tenant could not have seen two.
        let was_watched = self.history.heads.iter().any(|head| head.0 == tenant);
        self.demand(reads && searches && erasures && was_watched, Rule::TooLittleDone, || {
            format!("tenant {tenant}: read {reads}, found {searches}, erased {erasures}, watched {was_watched}")
        });
    }

    fn memories(&mut self, tenant: usize, Ending { memories, .. }: &Ending) {
        let (by_id, mut copies) =
            (BTreeMap::from_iter(memories.iter().map(|kept| (kept.id, kept))), self.lives.clone());
        copies.retain(|claim, _| claim.tenant == tenant);
        for kept in memories {
            match kept.claim {
                Some(claim) if claim.tenant != tenant => {
                    self.demand(false, Rule::CrossedTenants, || format!("tenant {tenant} has {kept:?}"))
                }
                Some(claim) => _ = copies.entry(claim).or_default().ids.insert(kept.id),
                None => self.demand(kept.state == MemoryState::Erased, Rule::Lost, || format!("{kept:?} is not whole")),
            }
        }
        for (claim, life) in copies {
            self.demand(life.ids.len() <= 1, Rule::Doubled, || format!("{claim:?} is {:?}", life.ids));
            for id in &life.ids {
                let (kept, told) = (by_id.get(id), || format!("{claim:?} ended as {:?}", by_id.get(id)));
                let (state, is_erased) = (
                    kept.map(|kept| kept.state),
                    kept.is_some_and(|kept| kept.state == MemoryState::Erased && kept.claim.is_none()),
                );
                if life.erase.was_acknowledged() {
                    self.demand(is_erased, Rule::ServedErased, told);
                } else if !(is_erased && life.erase.was_tried()) {
                    let is_kept = kept.is_some_and(|kept| kept.claim == Some(claim))
                        && (!life.approve.was_acknowledged() || state == Some(MemoryState::Promoted))
                        && (!life.reject.was_acknowledged() || state == Some(MemoryState::Rejected));
                    self.demand(is_kept, Rule::Lost, told);
                    self.demand(
                        state != Some(MemoryState::Promoted) || life.approve.was_tried(),
                        Rule::ServedHeld,
                        told,
                    );
                }
            }
        }
    }

    fn journal(&mut self, tenant: usize, Ending { journal, owners, flaw, .. }: &Ending) {
        self.demand(*owners == 1, Rule::NotOneOwner, || format!("tenant {tenant} ended with {owners} owners"));
        self.demand(flaw.is_none(), Rule::NotOneChain, || format!("tenant {tenant}'s evidence: {flaw:?}"));
        let is_chain = (1..).zip(journal).all(|(seq, link)| link.seq == seq)
            && journal.windows(2).all(|pair| pair[1].prev == pair[0].hash);
        self.demand(is_chain, Rule::NotOneChain, || format!("tenant {tenant}'s journal is broken"));
        let chain = BTreeSet::from_iter(journal.iter().map(|link| (tenant, link.seq, link.hash)));
        for head in self.history.heads.iter().filter(|head| head.0 == tenant) {
            self.demand(chain.contains(head), Rule::NotOneChain, || format!("the head {head:?} is not in the journal"));
        }
    }
}
