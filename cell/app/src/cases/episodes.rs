//! The episodes that wait to be consolidated.

use oml_api::{
    Page,
    memories::{AreaPage, Memory},
};
use oml_domain::{
    Seq, can, limits, lineage, ontology,
    recall::{Conditions, Lens, kind_facet},
};

use super::paging::{cursor, page, page_size};
use crate::{
    Result, Session,
    ports::{ReadPath, Wanted},
};

impl Session<can::Review> {
    /// The promoted episodes from which nothing that the caller can see derives, oldest first.
    pub async fn episodes(&self, query: AreaPage) -> Result<Page<Memory>> {
        let (size, after) = (page_size(query.limit)?, cursor::<Seq>(query.cursor.as_deref())?);
        let scope = self.permit.scope(self.directory(), query.workarea.as_ref())?;
        let facets = vec![self.keyring.facet(&kind_facet(&ontology::episode()))];
        let lens =
            Lens { scope: scope.clone(), conditions: Conditions { facets, ..Conditions::at(self.permit.now()) } };
        let later = self.search(lens, move |search| {
            Vec::from_iter(search.cards().map(|card| (card.doc, card.memory)).filter(|(doc, _)| Some(*doc) > after))
        });
        let (mut episodes, mut waiting) = (later.await?, Vec::new());
        episodes.sort_unstable();
        let connection = self.connect().await?;
        for some in episodes.chunks(limits::PAGE.most) {
            let wanted = Wanted { children: some.iter().map(|(_, id)| *id).collect(), ..Wanted::default() };
            let state = self.state(&connection.memories(&wanted).await?);
            waiting.extend(some.iter().filter(|(_, id)| !lineage::is_consolidated(&state, &self.permit, *id)).copied());
            if waiting.len() > size {
                break;
            }
        }
        let Page { items, next } = page(waiting, size, |(doc, _)| doc.to_string());
        let rows = connection.shelved(&scope, &Vec::from_iter(items.iter().map(|(_, id)| *id))).await?;
        self.log_read(&*connection, ReadPath::List, Vec::from_iter(rows.iter().map(|row| row.memory.id))).await?;
        Ok(Page { items: self.views(&*connection, &rows).await?, next })
    }
}
