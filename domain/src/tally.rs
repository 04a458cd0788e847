//! Counts of the claims that await review, kept in step with every change, so that reading one never walks a queue.

use std::collections::BTreeMap;

use crate::{Blind, Fence, MemoryId, MemoryState, Name, PrincipalId, ReadScope, State};

/// A claim with a subject is counted under that, and again under this.
pub const ANY_SUBJECT: Blind = Blind(-1);

/// Claims that await review, and that every scope covers either all or none of.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pile {
    pub author: PrincipalId,
    pub subject: Blind,
    pub workarea: Name,
    pub fence: Fence,
}

/// The scope that covers the piles that add up to the claims in this one.
pub fn piles_of(scope: &ReadScope) -> ReadScope {
    ReadScope { pin: scope.pin.or(Some(ANY_SUBJECT)), shadows: Vec::new(), ..scope.clone() }
}

impl State {
    /// A claim with no labels has no content, and is in no pile. A replay meets those that are erased further on.
    fn pile(&self, id: MemoryId) -> Option<Pile> {
        let memory = self.memory(id).filter(|memory| memory.state == MemoryState::Held && !memory.is_working())?;
        let (author, subject) = (memory.origin.author.principal, self.labels(id)?.subject);
        Some(Pile { author, subject, workarea: memory.workarea.clone(), fence: memory.fence })
    }

    /// To be called before a memory or its labels change.
    pub(crate) fn note_pile(&mut self, id: MemoryId) {
        if !self.piled.contains_key(&id) {
            self.piled.insert(id, self.pile(id));
        }
    }

    /// By how much each pile has grown since this was last asked.
    pub(crate) fn take_growth(&mut self) -> Vec<(Pile, i64)> {
        let mut growth = BTreeMap::<_, i64>::new();
        for (id, before) in std::mem::take(&mut self.piled) {
            for (pile, change) in before.map(|pile| (pile, -1)).into_iter().chain(self.pile(id).map(|pile| (pile, 1))) {
                if pile.subject != Blind::NONE {
                    *growth.entry(Pile { subject: ANY_SUBJECT, ..pile.clone() }).or_default() += change;
                }
                *growth.entry(pile).or_default() += change;
            }
        }
        growth.into_iter().filter(|(_, change)| *change != 0).collect()
    }
}
