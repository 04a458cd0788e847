//! Submitting what people have changed or added.

use std::path::Path;

use anyhow::{Result, ensure};
use oml_api::{Client, memories::NewMemory};
use oml_domain::{MemoryState, Name, ontology};

use super::page::{self, Front, INDEX, KEY_PREFIX, Page, Saved};
use crate::{app::App, connect::Role, verbs::import::Report};

pub async fn run(app: &App, folder: &Path, workarea: Option<Name>) -> Result<()> {
    let client = app.client(Role::Writer)?;
    let (mut report, mut claims) = (Report::new(&client).await?, Vec::new());
    for Saved { name, page, is_edited } in page::read_all(folder)?.into_iter().filter(|saved| saved.name != INDEX) {
        let claim = async { if is_edited { claim(&client, &name, page?, &workarea).await } else { Ok(None) } };
        match claim.await {
            Ok(Some(claim)) => claims.push((name, claim)),
            Ok(None) => report.unchanged += 1,
            Err(error) => report.refuse(name, error)?,
        }
    }
    report.submit(&client, claims).await?;
    report.finish(app)
}

/// `None` if the page says what its memory does.
async fn claim(client: &Client, name: &str, page: Page, workarea: &Option<Name>) -> Result<Option<NewMemory>> {
    let base = match page.front.id {
        None => NewMemory {
            workarea: workarea.clone(),
            key: Some(format!("{KEY_PREFIX}{name}")),
            kind: Some(ontology::page()),
            ..NewMemory::default()
        },
        Some(id) => {
            let (exported, mut current) = (id, client.memory(id).await?);
            while let Some(next) = current.superseded_by.filter(|_| !page.is_said_by(&current)) {
                current = client.memory(next).await?;
            }
            if page.is_said_by(&current) {
                return Ok(None);
            }
            ensure!(
                current.id == exported && current.state == MemoryState::Promoted,
                "Its memory has changed since it was exported. Move the page away, export again, and repeat the edit."
            );
            current.correction()
        }
    };
    let Front { kind, title, subject, tags, entities, valid_from, valid_until, id: _ } = page.front;
    let (kind, tags, entities) = (kind.or(base.kind.clone()), tags.unwrap_or_default(), entities.unwrap_or_default());
    let subject = subject.or(base.subject.clone());
    Ok(Some(NewMemory { text: page.text, kind, title, subject, tags, entities, valid_from, valid_until, ..base }))
}
