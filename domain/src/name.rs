//! The names of workareas, tenants, cells and kinds.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::Refusal;

/// A lower-cased name: `[a-z0-9][a-z0-9_-]{0,62}`. Capitals are accepted and lowered.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(try_from = "String")]
#[schema(value_type = String, pattern = "^[A-Za-z0-9][A-Za-z0-9_-]{0,62}$")]
pub struct Name(String);

impl Name {
    /// A name that the product itself defines.
    pub(crate) fn builtin(name: &'static str) -> Self {
        Self(name.to_owned())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Name {
    type Error = Refusal;

    fn try_from(mut name: String) -> Result<Self, Refusal> {
        let fits = name.len() <= 63
            && name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
        if !fits {
            return Err(Refusal::invalid(
                "a name is 1 to 63 letters, digits, `_` or `-`, and starts with a letter or digit",
            ));
        }
        name.make_ascii_lowercase();
        Ok(Self(name))
    }
}

impl FromStr for Name {
    type Err = Refusal;

    fn from_str(name: &str) -> Result<Self, Refusal> {
        name.to_owned().try_into()
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
