//! An erasure's certificate: each class of copy, and what has become of it.

use std::collections::HashSet;

use base64::prelude::*;
use oml_api::erasures::{Certificate, CopyClass, CopyState, ErasureState, Statement};
use oml_domain::{
    Action, Entry, ErasureId, Event, MemoryState, Refusal, Seq, can,
    erasure::{Erasure, Selector},
};

use super::erasures::Aside;
use crate::{Result, Session, ports::Wanted};

const CERTIFICATE_VERSION: u32 = 1;

impl<A: Action> Session<A> {
    pub(super) fn in_words(&self, selector: &Selector, subject: Option<&str>) -> String {
        match (selector, subject) {
            (Selector::Memories(ids), _) if ids.len() == 1 => format!("memory {}", ids[0]),
            (Selector::Memories(ids), _) => format!("{} memories", ids.len()),
            (Selector::Subject, Some(subject)) => format!("the memories about {subject}"),
            (Selector::Subject, None) => "the memories about one subject".to_owned(),
            (Selector::Author(author), _) => format!("the memories by {}", self.snapshot.names.of(author.uuid())),
            (Selector::Workarea(name), _) => format!("the memories in and below {name}"),
            (Selector::Name(principal), _) => {
                format!("the name of principal {}", self.snapshot.names.of(principal.uuid()))
            }
        }
    }
}

impl Session<can::Manage> {
    pub async fn certificate(&self, id: ErasureId) -> Result<Certificate> {
        let statement = self.statement(id).await?;
        let signed = serde_json::to_string(&statement)?;
        Ok(Certificate { statement, signature: BASE64_STANDARD.encode(self.cell.signing_key.sign(&signed)), signed })
    }

    pub(super) async fn statement(&self, id: ErasureId) -> Result<Statement> {
        let (connection, directory) = (self.connect().await?, self.directory());
        let erasure =
            connection.erasures(&[id]).await?.pop().filter(|erasure| erasure.is_visible(directory, &self.permit));
        let erasure = erasure.ok_or_else(|| Refusal::not_found("such erasure"))?;
        let (aside, entries, doomed, in_lake) = tokio::try_join!(
            Aside::load(&*connection, &self.keyring, id.uuid()),
            connection.entries(&erasure.entries),
            connection.doomed(),
            connection.in_lake()
        )?;

        let (mut erased, mut demoted) = (Vec::new(), HashSet::new());
        for entry in entries {
            match serde_json::from_str::<Entry>(&entry.event)?.event {
                Event::Erased { memories, .. } => erased.extend(memories),
                other => demoted.extend(other.memories()),
            }
        }
        let demoted = connection
            .memories(&Wanted { memories: demoted, ..Wanted::default() })
            .await?
            .into_iter()
            .map(|row| row.memory);
        let demoted = demoted
            .filter(|memory| memory.state != MemoryState::Erased && self.permit.reaches(directory, &memory.workarea));
        let mut demoted: Vec<_> = demoted.map(|memory| memory.id).collect();
        erased.sort_unstable();
        demoted.sort_unstable();
        Ok(Statement {
            certificate: CERTIFICATE_VERSION,
            tenant: self.tenant,
            id,
            state: if erasure.finished.is_some() { ErasureState::Done } else { ErasureState::Running },
            of: self.in_words(&erasure.order.selector, None),
            reason: aside.reason,
            cascade: erasure.order.cascade,
            started_at: erasure.started.at,
            finished_at: erasure.finished.map(|moment| moment.at),
            issued_at: self.cell.clock.now(),
            count: erasure.erased,
            erased,
            demoted,
            copies: copies(
                &erasure,
                doomed.is_empty(),
                in_lake,
                directory.tenant().map_or(1, |tenant| tenant.oldest_key),
            ),
            entries: erasure.entries,
            signer: self.cell.signing_key.signer().id,
        })
    }
}

fn copies(erasure: &Erasure, objects_are_gone: bool, in_lake: Seq, oldest_key: i32) -> Vec<CopyClass> {
    use CopyState::*;
    let class =
        |class: &str, state, detail: &str| CopyClass { class: class.to_owned(), state, detail: detail.to_owned() };
    let done = if erasure.finished.is_some() { Destroyed } else { Pending };
    let rotate = match erasure.key_generation.filter(|generation| *generation < oldest_key) {
        Some(generation) => format!(
            "The tenant key has been rotated since. Destroy every root key that wrapped generation {generation} or an earlier one."
        ),
        None => "Rotate the tenant key under a new root key, then destroy every root key that wrapped the old one."
            .to_owned(),
    };
    let backups = class(
        "keys_in_backups",
        Outstanding,
        &format!("Older backups and WAL hold the sealed records and their wrapped keys. {rotate}"),
    );
    let journal = class(
        "journal",
        Retained,
        "Ids, times, envelopes, and commitments that cannot be checked without the destroyed keys.",
    );
    let reads = class("read_log", Retained, "Ids only, until the retention window ends.");
    if matches!(erasure.order.selector, Selector::Name(_)) {
        return vec![
            class("name", done, "The sealed name. The principal's keys are revoked."),
            backups,
            journal,
            reads,
        ];
    }
    vec![
        class("data_keys", done, "Each memory's wrapped data key."),
        class("content", done, "Sealed text, fields and reasons."),
        class(
            "index",
            done,
            "Search terms, vectors, filter values and duplicate hashes. A server drops its copy of them before its next search there, or else within 30 idle minutes.",
        ),
        class(
            "attachments",
            if objects_are_gone { done } else { Pending },
            "The objects, keys and extracted text of the files that no surviving memory cites.",
        ),
        class(
            "lake",
            if erasure.finished.is_some_and(|end| end.seq <= in_lake) { Expiring } else { Pending },
            "Ciphertext without its key. It leaves the table when the lake takes the erasure, and the store within 75 minutes of that.",
        ),
        class(
            "idempotency_records",
            Expiring,
            "A keyed hash of each request that had an idempotency key, for 24 hours from that request.",
        ),
        backups,
        class(
            "index_in_backups",
            Outstanding,
            "Hashed terms and vectors, which tell something of a text, leave backups only when those expire.",
        ),
        journal,
        reads,
    ]
}
