//! Naming and choosing scenarios.

use std::{fmt, str::FromStr};

use clap::ValueEnum;

use crate::faults::Fault;

#[derive(Clone, Copy)]
pub struct Scenario {
    pub(crate) fault: Fault,
    pub(crate) during_move: bool,
}

impl Scenario {
    /// Every fault once. Every other one strikes during a move, and with the next seed the others do.
    pub fn all(seed: u64) -> Vec<Self> {
        let scenario = |(number, fault): (u64, &Fault)| Self { fault: *fault, during_move: number % 2 == seed % 2 };
        let mut all: Vec<_> = (0..).zip(Fault::value_variants()).map(scenario).collect();
        fastrand::Rng::with_seed(seed).shuffle(&mut all);
        all
    }

    /// A line for each fault.
    pub fn list() -> impl Iterator<Item = String> {
        let values = Fault::value_variants().iter().filter_map(Fault::to_possible_value);
        values.map(|value| format!("{:20}{}", value.get_name(), value.get_help().cloned().unwrap_or_default()))
    }
}

impl FromStr for Scenario {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let name = text.strip_suffix("+move");
        let fault = Fault::from_str(name.unwrap_or(text), true).map_err(|_| "`oml-chaos list` names the faults")?;
        Ok(Self { fault, during_move: name.is_some() })
    }
}

impl fmt::Display for Scenario {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.fault.to_possible_value().ok_or(fmt::Error)?;
        write!(f, "{}{}", name.get_name(), if self.during_move { "+move" } else { "" })
    }
}
