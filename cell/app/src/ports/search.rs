//! The store: searching the index.

use std::collections::HashMap;

use async_trait::async_trait;
use oml_domain::{
    Blind, ReadScope, Timestamp,
    recall::{Place, Postings, Spot, Totals},
};

use super::Row;
use crate::Result;

/// What a memory must satisfy to be a hit, beyond being in scope.
#[derive(Clone, Default)]
pub struct Conditions {
    pub valid_at: Timestamp,
    /// `None` for what is promoted now.
    pub as_of: Option<Timestamp>,
    pub subject: Option<Blind>,
    pub facets: Vec<Blind>,
    pub occurred_after: Option<Timestamp>,
    pub occurred_before: Option<Timestamp>,
}

/// A memory with its content, and where in it a passage lies.
pub struct Found {
    pub spot: Spot,
    pub place: Place,
    pub row: Row,
}

#[async_trait]
pub trait Search: Send + Sync {
    async fn totals(&self, scope: &ReadScope) -> Result<Totals>;
    /// Each term's postings: all of them, or at most `most`, the newer first.
    async fn postings(
        &self,
        scope: &ReadScope,
        conditions: &Conditions,
        terms: &[Blind],
        most: Option<usize>,
    ) -> Result<HashMap<Blind, Postings>>;
    /// The nearest passages, with their cosines.
    async fn nearest(
        &self,
        scope: &ReadScope,
        conditions: &Conditions,
        vector: &[f32],
        limit: usize,
    ) -> Result<Vec<(Spot, f32)>>;
    /// Those of the spots that are still in scope and meet the conditions, in no order.
    async fn fetch(&self, scope: &ReadScope, conditions: &Conditions, spots: &[Spot]) -> Result<Vec<Found>>;
    /// The steering that is in force, with content, in the order of its promotion.
    async fn steering(&self, scope: &ReadScope, conditions: &Conditions) -> Result<Vec<Row>>;
}
