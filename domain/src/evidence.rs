//! What an export may show, and what an auditor checks of a memory's history.

use std::{collections::BTreeMap, time::Duration};

use crate::{
    Actor, DisclosureId, Entry, Event, Fence, Memory, MemoryId, MemoryState, Permit, Refusal, Seq, State, Timestamp,
    can, lineage,
    policy::Independence,
    proposal::{Act, Proposal, ProposalState, no_proposal},
    review,
};

/// How long a disclosure waits to be ratified, and how long it can be used after that.
pub(crate) const DISCLOSURE_WINDOW: Duration = Duration::from_secs(7 * 24 * 3600);

/// The side record of a disclosure whose subject is no longer needed.
pub fn lapsed(proposal: &Proposal, now: Timestamp) -> Option<DisclosureId> {
    let Act::Disclosure { request } = proposal.act else { return None };
    let since = proposal.decided.map_or(proposal.proposed, |(_, when)| when).at;
    (proposal.state == ProposalState::Declined || since.plus(DISCLOSURE_WINDOW) <= now).then_some(request)
}

/// Proof that a second identity has agreed to show a subject's unpromoted text. Only this module can make one.
pub struct Disclosed(());

/// The side record of one of the caller's own disclosures.
pub fn own_disclosure(permit: &Permit<can::Audit>, proposal: &Proposal) -> Result<DisclosureId, Refusal> {
    match proposal.act {
        Act::Disclosure { request } if proposal.proposer.principal == permit.key().principal => Ok(request),
        Act::Disclosure { .. } => Err(Refusal::forbidden("A disclosure is for the principal who proposed it.")),
        _ => Err(no_proposal()),
    }
}

/// `granted` is the subject in the proposal's side record, and `asked` the one that is being exported.
pub fn disclose(
    permit: &Permit<can::Audit>,
    proposal: &Proposal,
    granted: Option<&str>,
    asked: &str,
) -> Result<Disclosed, Refusal> {
    own_disclosure(permit, proposal)?;
    if granted.is_none() || lapsed(proposal, permit.now()).is_some() {
        return Err(Refusal::wrong_state("The disclosure was declined, or has run out. Propose another."));
    }
    if proposal.state != ProposalState::Ratified {
        return Err(Refusal::wrong_state("The disclosure is not ratified yet. Ask a dreamer or another admin."));
    }
    if granted != Some(asked) {
        return Err(Refusal::forbidden("The disclosure is for another subject."));
    }
    Ok(Disclosed(()))
}

/// Whether an export holds a memory's text. No disclosure lifts a simulation's fence.
pub fn shows_text(state: &State, permit: &Permit<can::Audit>, memory: &Memory, disclosed: Option<&Disclosed>) -> bool {
    memory.state != MemoryState::Erased
        && (permit.handle(state, memory.id).is_ok()
            || disclosed.is_some() && permit.passes_fence(state.directory(), memory))
}

/// Journal entries that are known to be genuine, from which histories are checked.
#[derive(Default)]
pub struct Casebook {
    entries: BTreeMap<Seq, Entry>,
    /// Each memory as it was written. Its lineage is what it declared then.
    written: State,
}

impl Casebook {
    pub fn add(&mut self, entry: Entry) {
        if let Event::Held { memory, workarea, origin } = &entry.event {
            let origin = Clone::clone(&**origin);
            self.written.load(Memory::new(*memory, workarea.clone(), Fence::REAL, origin, entry.moment()), None);
        }
        self.entries.insert(entry.seq, entry);
    }

    pub fn entry(&self, seq: Seq) -> Option<&Entry> {
        self.entries.get(&seq)
    }

    /// The first version of a memory, as far as its lineage is here.
    pub fn first_version(&self, id: MemoryId) -> MemoryId {
        let earlier = |later: &&Memory| {
            self.written.memory(later.origin.supersedes?).filter(|old| old.written.seq < later.written.seq)
        };
        std::iter::successors(self.written.memory(id), earlier).last().map_or(id, |first| first.id)
    }

    /// Replays a memory's entries. Gives what they make of it, or says which rule they break.
    pub fn examine(&self, id: MemoryId, history: &[Seq]) -> Result<Memory, String> {
        let memory = self.written.memory(id).filter(|memory| history.first() == Some(&memory.written.seq));
        let mut memory = memory.ok_or("its history does not begin with its writing")?.clone();
        if !history.is_sorted_by(|earlier, later| earlier < later) {
            return Err("its history is out of order".to_owned());
        }
        lineage::closure(&self.written, id)
            .map_err(|absent| format!("the writing of its ancestor {absent} is missing"))?;
        for seq in history {
            let entry = self.entry(*seq).filter(|entry| entry.event.memories().contains(&id));
            let entry = entry.ok_or_else(|| format!("entry {seq} of its history is missing, or is not about it"))?;
            self.check(&memory, entry).map_err(|rule| format!("in entry {seq}, {rule}"))?;
            memory.apply(entry).ok_or_else(|| format!("entry {seq} cannot follow from the entries before it"))?;
        }
        Ok(memory)
    }

    fn check(&self, memory: &Memory, entry: &Entry) -> Result<(), &'static str> {
        let is_apart = |independence| match &entry.actor {
            Actor::Member(who) => lineage::check_apart(&self.written, who, memory, independence).is_ok(),
            _ => false,
        };
        match &entry.event {
            Event::Approved { basis, .. } | Event::Rejected { basis, .. }
                if basis.digest != memory.origin.commitment =>
            {
                Err("the verdict is on other text than was written")
            }
            Event::Approved { approver, .. } if !matches!(&entry.actor, Actor::Member(who) if who.principal == approver.principal) => {
                Err("the approval is in another's name")
            }
            Event::Approved { .. } if !is_apart(Independence::Principal) => {
                Err("it is approved by an author of it or of its lineage")
            }
            Event::Promoted { policy, self_signed: true, .. } if !policy.self_sign => {
                Err("it is self-signed under a policy that does not allow that")
            }
            Event::Promoted { policy, self_signed: false, .. }
                if !review::is_enough(policy, memory, &memory.approvers) =>
            {
                Err("it is promoted without the approvals that its policy asks for")
            }
            // The policy may have changed since earlier approvals, so only the deciding one answers to it for its crew.
            Event::Promoted { policy, self_signed: false, .. } if !is_apart(policy.independence) => {
                Err("it is promoted by a reviewer who is not independent under its policy")
            }
            _ => Ok(()),
        }
    }
}
