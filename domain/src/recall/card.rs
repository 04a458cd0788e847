//! What the search index knows of a memory. Its words and values are there only as keyed hashes.

use crate::{Blind, Envelope, Fence, Memory, MemoryId, Name, Seq, Timestamp, conflict::Statement};

/// One passage of one memory, which is named by the position at which it was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Spot {
    pub doc: Seq,
    pub passage: i32,
}

/// Each distinct term of a passage, and how often it occurs.
pub type Terms = Vec<(Blind, u16)>;

#[derive(Clone, Debug)]
pub struct Card {
    pub doc: Seq,
    pub memory: MemoryId,
    pub workarea: Name,
    pub fence: Fence,
    pub steering: bool,
    pub times: Times,
    pub traits: Traits,
}

/// When a memory is served, and when it says that it is true. Each end is exclusive.
#[derive(Clone, Copy, Debug, Default)]
pub struct Times {
    pub served_from: Timestamp,
    pub served_until: Option<Timestamp>,
    pub valid_from: Option<Timestamp>,
    pub valid_until: Option<Timestamp>,
    pub occurred_at: Timestamp,
}

/// What it takes the memory's key to work out.
#[derive(Clone, Debug, Default)]
pub struct Traits {
    pub subject: Blind,
    pub thread: Blind,
    /// For a turn of a conversation, the first term of its speaker's name.
    pub speaker: Blind,
    /// Whether it is a turn that asks something.
    pub asks: bool,
    /// The values by which it can be filtered.
    pub facets: Box<[Blind]>,
    pub statement: Option<Statement>,
}

impl Times {
    /// Whether a claim says that it is true at any time at which this is.
    pub fn overlaps(&self, claim: &Envelope) -> bool {
        let is_before = |until: Option<Timestamp>, from: Option<Timestamp>| {
            until.zip(from).is_some_and(|(until, from)| until <= from)
        };
        !is_before(self.valid_until, claim.valid_from) && !is_before(claim.valid_until, self.valid_from)
    }

    /// `None` unless it is in the index.
    pub fn of(memory: &Memory) -> Option<Self> {
        let (shelf, envelope) = (memory.shelf()?, &memory.origin.envelope);
        Some(Self {
            served_from: shelf.from.at,
            served_until: shelf.until,
            valid_from: envelope.valid_from,
            valid_until: envelope.valid_until,
            occurred_at: envelope.occurred_at.unwrap_or(memory.written.at),
        })
    }
}

impl Card {
    pub fn new(memory: &Memory, traits: Traits) -> Option<Self> {
        Some(Self {
            doc: memory.written.seq,
            memory: memory.id,
            workarea: memory.workarea.clone(),
            fence: memory.fence,
            steering: memory.origin.envelope.is_steering(),
            times: Times::of(memory)?,
            traits,
        })
    }

    /// Whether it is real, current and true at any time, as nearly all memories are.
    pub(super) fn is_ordinary(&self) -> bool {
        let Times { served_until, valid_from, valid_until, .. } = self.times;
        self.fence == Fence::REAL && served_until.or(valid_from).or(valid_until).is_none()
    }
}
