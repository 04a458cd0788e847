//! Lists, and the answers to batches.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::Problem;

/// One page of a list.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// The `cursor` of the next page, or null on the last.
    pub next: Option<String>,
}

/// Which page of a list.
#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Paging {
    /// The `next` of the page before.
    pub cursor: Option<String>,
    /// 100 by default, 1,000 at most.
    pub limit: Option<usize>,
}

/// The answer to a batch: one result for each item, in order.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Results<T> {
    #[schema(inline)]
    pub results: Vec<Outcome<T>>,
}

/// One item's answer, or why it was refused.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(untagged)]
pub enum Outcome<T> {
    Refused { error: Problem },
    Done(T),
}

impl<T> Outcome<T> {
    pub fn into_result(self) -> Result<T, Problem> {
        match self {
            Self::Done(answer) => Ok(answer),
            Self::Refused { error } => Err(error),
        }
    }
}

impl<T, E: Into<Problem>> FromIterator<Result<T, E>> for Results<T> {
    fn from_iter<I: IntoIterator<Item = Result<T, E>>>(results: I) -> Self {
        let outcome =
            |result: Result<T, E>| result.map_or_else(|error| Outcome::Refused { error: error.into() }, Outcome::Done);
        Self { results: results.into_iter().map(outcome).collect() }
    }
}

/// A list that is never longer than one page.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Items<T> {
    pub items: Vec<T>,
}

/// A request or an answer with no fields.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Empty {}
