//! Values on the command line that more than one verb takes.

use std::{fmt, time::Duration};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde::de::{self, DeserializeOwned, value::StrDeserializer};
use serde_json::{Map, Value};

/// A variant of a wire enum. The choices come from the type, so help and completions cannot fall behind it.
pub fn variant<T: DeserializeOwned + Clone + Send + Sync + 'static>() -> impl TypedValueParser<Value = T> {
    let read = |name: &str| T::deserialize(StrDeserializer::<Choices>::new(name));
    let Choices(choices) = read("").err().unwrap_or_default();
    PossibleValuesParser::new(choices).try_map(move |name| read(&name))
}

/// The error by which serde tells an enum's variants.
#[derive(Debug, Default)]
struct Choices(&'static [&'static str]);

impl de::Error for Choices {
    fn custom<T: fmt::Display>(_: T) -> Self {
        Self::default()
    }

    fn unknown_variant(_: &str, choices: &'static [&'static str]) -> Self {
        Self(choices)
    }
}

impl std::error::Error for Choices {}

impl fmt::Display for Choices {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "use one of: {}", self.0.join(", "))
    }
}

/// The units of a span, in seconds, shortest first.
pub const UNITS: [(char, u64); 4] = [('s', 1), ('m', 60), ('h', 3600), ('d', 86_400)];

/// A length of time, such as `90s`, `15m`, `12h` or `30d`.
pub fn span(text: &str) -> Result<Duration, &'static str> {
    UNITS
        .into_iter()
        .find_map(|(unit, seconds)| text.strip_suffix(unit)?.parse::<u64>().ok()?.checked_mul(seconds))
        .map(Duration::from_secs)
        .ok_or("a span is a whole number and a unit, such as 90s, 15m, 12h or 30d")
}

/// Metadata, to write or to filter by.
#[derive(clap::Args)]
pub struct Metadata {
    /// A metadata field whose value is a string; repeat for more
    #[arg(long, value_name = "NAME=VALUE", value_parser = field)]
    meta: Vec<(String, String)>,
    /// Metadata of any shape, as a JSON object
    #[arg(long, value_name = "JSON", value_parser = |text: &str| serde_json::from_str::<Map<String, Value>>(text))]
    metadata: Option<Map<String, Value>>,
}

fn field(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned())).ok_or("write it as NAME=VALUE")
}

impl Metadata {
    pub fn into_map(self) -> anyhow::Result<Map<String, Value>> {
        let mut map = self.metadata.unwrap_or_default();
        for (name, value) in self.meta {
            anyhow::ensure!(!map.contains_key(&name), "The metadata field `{name}` is given twice.");
            map.insert(name, value.into());
        }
        Ok(map)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_span_needs_a_unit_and_must_fit() {
        assert_eq!(span("2d"), Ok(Duration::from_secs(172_800)));
        for bad in ["", "d", "30", "-1d", "1.5h", "18446744073709551615d"] {
            assert!(span(bad).is_err(), "{bad}");
        }
    }
}
