//! What an agent is told before it starts a task: the rules, and a line for each memory.

use std::{cmp::Reverse, collections::HashMap};

use oml_api::brief::{Brief, ManifestEntry, NewBrief};
use oml_domain::{
    can, limits, ontology,
    recall::{Budget, Conditions, Lens, kind_facet},
    text,
};

use super::recall::fit_steering;
use crate::{Result, Session, ports::ReadPath};

const MAX_TOKENS: usize = 2000;
const TITLE_TOKENS: usize = 24;
/// No entry costs less.
const LEAST_ENTRY_TOKENS: usize = 20;
/// What the answer costs with nothing in it.
const FRAME_TOKENS: usize = 20;

impl Session<can::Read> {
    pub async fn brief(&self, NewBrief { workarea, max_tokens }: NewBrief) -> Result<Brief> {
        let max_tokens = max_tokens.unwrap_or(MAX_TOKENS);
        let (mut budget, most) = (Budget::new(max_tokens)?, (max_tokens / LEAST_ENTRY_TOKENS).min(limits::PAGE.most));
        let (scope, conditions) =
            (self.permit.scope(self.directory(), workarea.as_ref())?, Conditions::at(self.permit.now()));
        let episode = self.keyring.facet(&kind_facet(&ontology::episode()));
        let newest = self.search(Lens { scope: scope.clone(), conditions: conditions.clone() }, move |search| {
            let cards = search.cards().filter(|card| !card.steering);
            let mut all: Vec<_> =
                cards.map(|card| (card.traits.facets.contains(&episode), Reverse(card.doc), card.memory)).collect();
            all.sort_unstable();
            (all.len(), all.into_iter().take(most).map(|(.., id)| id).collect::<Vec<_>>())
        });
        let ((known, ids), connection) = (newest.await?, self.connect().await?);
        let (rules, rows) = tokio::try_join!(
            self.steering(&*connection, workarea.as_ref(), &conditions),
            connection.shelved(&scope, &ids)
        )?;

        let (mut steering, mut manifest) = (self.views(&*connection, &rules).await?, Vec::new());
        budget.take_whole(FRAME_TOKENS);
        fit_steering(&mut steering, &mut budget);
        let rows: HashMap<_, _> = rows.iter().map(|row| (row.memory.id, row)).collect();
        for row in ids.iter().filter_map(|id| rows.get(id)) {
            let memory = self.view(row)?;
            let entry =
                ManifestEntry { title: memory.headline(TITLE_TOKENS), kind: memory.envelope.kind, id: memory.id };
            if !budget.take_whole(text::estimate_tokens(&serde_json::to_string(&entry)?) + 1) {
                break;
            }
            manifest.push(entry);
        }
        let given: Vec<_> = steering.iter().map(|rule| rule.id).chain(manifest.iter().map(|entry| entry.id)).collect();
        let omitted = rules.len() + known - given.len();
        self.log_read(&*connection, ReadPath::Brief, given).await?;
        Ok(Brief { steering, manifest, omitted })
    }
}
