//! What each event means for the silver and gold tables.

use std::ops::{Index, IndexMut};

use serde::{Deserialize, Serialize};

use crate::{Event, MemoryId, Timestamp};

/// A day in UTC, counted from 1970.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Day(pub i32);

impl Day {
    pub fn of(at: Timestamp) -> Self {
        Self(at.micros().div_euclid(86_400_000_000) as i32)
    }

    /// Gold has a file for each run of 32 days.
    pub fn run(self) -> i64 {
        i64::from(self.0.div_euclid(32))
    }
}

/// What gold counts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Measure {
    Written,
    Vetoed,
    Approved,
    Rejected,
    Promoted,
    SelfSigned,
    Superseded,
    Demoted,
    Expired,
    Erased,
}

/// A count for each [`Measure`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Figures([i64; Measure::Erased as usize + 1]);

impl Index<Measure> for Figures {
    type Output = i64;

    fn index(&self, measure: Measure) -> &i64 {
        &self.0[measure as usize]
    }
}

impl IndexMut<Measure> for Figures {
    fn index_mut(&mut self, measure: Measure) -> &mut i64 {
        &mut self.0[measure as usize]
    }
}

impl Figures {
    pub fn count(&mut self, measure: Measure) {
        self[measure] += 1;
    }

    pub fn add(&mut self, other: Self) {
        self.0.iter_mut().zip(other.0).for_each(|(sum, more)| *sum = sum.saturating_add(more));
    }
}

/// How many rows of a tenant's lake are wrong.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Differences {
    pub missing: u64,
    pub extra: u64,
    pub altered: u64,
}

impl Event {
    /// Whether its memories are in silver afterwards, if it settles that. What nobody has reviewed never is.
    pub fn leaves_in_silver(&self) -> Option<bool> {
        match self {
            Self::Promoted { self_signed, .. } => Some(!self_signed),
            Self::Superseded { .. } | Self::Demoted { .. } | Self::Reheld { .. } | Self::Erased { .. } => Some(false),
            _ => None,
        }
    }

    /// The memories whose rows in silver it may add, change or retract.
    pub fn touches_in_silver(&self) -> Vec<MemoryId> {
        if self.leaves_in_silver().is_some() || matches!(self, Self::Moved { .. }) {
            self.memories()
        } else {
            Vec::new()
        }
    }

    /// Whether the tenant's lake is to be dropped and built again.
    pub fn rebuilds_lake(&self) -> bool {
        matches!(self, Self::Recovered { .. } | Self::LakeRepaired(_))
    }

    /// What it adds to gold. A vetoed write is no memory.
    pub fn measures(&self) -> Vec<(Measure, Option<MemoryId>)> {
        let each = |measure, ids: &[MemoryId]| ids.iter().map(|id| (measure, Some(*id))).collect::<Vec<_>>();
        let measure = match self {
            Self::Vetoed { .. } => return vec![(Measure::Vetoed, None)],
            Self::Demoted { demoted, rejected, .. } => {
                return [each(Measure::Demoted, demoted), each(Measure::Rejected, rejected)].concat();
            }
            Self::Held { .. } => Measure::Written,
            Self::Approved { .. } => Measure::Approved,
            Self::Rejected { .. } | Self::Overtaken { .. } => Measure::Rejected,
            Self::Promoted { self_signed: false, .. } => Measure::Promoted,
            Self::Promoted { self_signed: true, .. } => Measure::SelfSigned,
            Self::Superseded { .. } => Measure::Superseded,
            Self::Expired { .. } => Measure::Expired,
            Self::Erased { .. } => Measure::Erased,
            _ => return Vec::new(),
        };
        each(measure, &self.memories())
    }
}
