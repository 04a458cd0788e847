//! All that the checker is given: what clients asked and were told, the faults, and how things stood at the end.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Instant,
};

use oml_domain::{Digest, MemoryId, MemoryState, Seq};
use serde::Serialize;

/// A word that is in every claim, and must be in no log.
pub const CANARY: &str = "quillwort";

/// Milliseconds since the run began.
pub type Time = u64;

/// One text that a tenant writes, however often it has to try.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Claim {
    pub tenant: usize,
    pub number: usize,
}

impl Claim {
    /// A word that no other claim has.
    pub fn word(self) -> String {
        let letters = self
            .number
            .to_string()
            .bytes()
            .map(|digit| char::from(b"bcfghjkmpr"[usize::from(digit - b'0')]))
            .collect::<String>();
        format!("z{}{letters}q", char::from(b'v' + self.tenant as u8))
    }

    pub fn text(self) -> String {
        format!("{} {} is the {CANARY} called {}.", self.tenant, self.number, self.word())
    }

    /// The claim whose text this is, exactly.
    pub fn of(text: &str) -> Option<Self> {
        let mut numbers = text.split(' ').map(str::parse);
        Some(Self { tenant: numbers.next()?.ok()?, number: numbers.next()?.ok()? }).filter(|claim| claim.text() == text)
    }

    pub fn file(self) -> Option<String> {
        self.number.is_multiple_of(7).then(|| format!("The file of the {CANARY} {}.\n", self.word()).repeat(20))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum Act {
    Write(Claim),
    Lease,
    Approve(Claim),
    Reject(Claim),
    Erase(Claim),
    /// By a reader, in a way that must find the claim if it is promoted.
    Read(Claim),
    /// By a reader, for whatever there is.
    Search,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub enum Outcome {
    Done,
    Written(MemoryId),
    Served(Vec<Claim>),
    /// A 503, or no answer. It may have had its effect.
    Unavailable(String),
    /// An answer that no fault excuses.
    Wrong(String),
}

#[derive(Clone, Debug, Serialize)]
pub struct Call {
    pub tenant: usize,
    pub router: usize,
    pub act: Act,
    pub began: Time,
    pub ended: Time,
    pub outcome: Outcome,
}

/// From a fault's start until all is mended, the tenants that it may fail, each through one router.
#[derive(Clone, Debug, Serialize)]
pub struct Excuse {
    pub scenario: String,
    pub paths: Vec<(usize, usize)>,
    /// Only for what needs the object store.
    pub files_only: bool,
    pub began: Time,
    pub ended: Time,
}

/// A journal entry.
#[derive(Clone, Debug, Serialize)]
pub struct Link {
    pub seq: Seq,
    pub prev: Digest,
    pub hash: Digest,
}

/// A memory that the journal says was written.
#[derive(Clone, Debug, Serialize)]
pub struct Kept {
    pub id: MemoryId,
    pub state: MemoryState,
    /// Unless its text or its file is gone or not what was written.
    pub claim: Option<Claim>,
}

/// A tenant once the faults are over.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Ending {
    pub journal: Vec<Link>,
    pub memories: Vec<Kept>,
    /// How many sites would serve it.
    pub owners: usize,
    /// Why its evidence does not verify.
    pub flaw: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct History {
    pub calls: Vec<Call>,
    pub excuses: Vec<Excuse>,
    /// Each head of a tenant's journal that its cell has shown.
    pub heads: BTreeSet<(usize, Seq, Digest)>,
    /// When two cells were found to serve one tenant.
    pub shared: Vec<(usize, Time)>,
    /// By tenant.
    pub endings: Vec<Ending>,
    /// What did not catch up: a lake, or the vectors.
    pub behind: Vec<String>,
    /// The lines of logs that hold content or a secret, are not JSON, or tell of a panic.
    pub bad_lines: Vec<String>,
}

impl History {
    /// Whether an erasure of this tenant's was acknowledged.
    pub fn has_erased(&self, tenant: usize) -> bool {
        let mut calls = self.calls.iter().filter(|call| call.tenant == tenant);
        calls.any(|call| matches!((&call.act, &call.outcome), (Act::Erase(_), Outcome::Done)))
    }

    pub fn summary(&self) -> String {
        let count = |is: fn(&Outcome) -> bool| self.calls.iter().filter(|call| is(&call.outcome)).count();
        let written = count(|outcome| matches!(outcome, Outcome::Written(_)));
        let failed = count(|outcome| matches!(outcome, Outcome::Unavailable(_)));
        format!("{} calls, {written} writes acknowledged, {failed} calls unavailable", self.calls.len())
    }
}

/// The history as it is being written.
#[derive(Clone)]
pub struct Recorder(Arc<Mutex<History>>, Instant);

impl Recorder {
    pub fn start() -> Self {
        Self(Arc::default(), Instant::now())
    }

    pub fn now(&self) -> Time {
        self.1.elapsed().as_millis() as Time
    }

    pub fn history(&self) -> MutexGuard<'_, History> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
