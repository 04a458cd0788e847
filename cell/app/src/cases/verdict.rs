//! Judging served memories.

use std::collections::HashMap;

use async_trait::async_trait;
use oml_api::reviews::{ServeVerdict, Standing};
use oml_domain::{
    Fingerprint, MemoryId, Name, Permit, Refusal, can, limits,
    review::{self, Decision},
};

use crate::{
    Error, Result, Session,
    commit::{Command, Needs, Work, only},
    index::Extracts,
    keys::Keyring,
    ports::{Row, Words},
    session::compute,
};

impl Session<can::Review> {
    pub async fn verdict(&self, verdict: ServeVerdict) -> Result<Standing> {
        only(self.verdicts(vec![Ok(verdict)]).await?)
    }

    /// An item that could not be read keeps its place in the answer.
    pub async fn verdicts(&self, items: Vec<Result<ServeVerdict, Refusal>>) -> Result<Vec<Result<Standing, Refusal>>> {
        limits::BATCH.check("verdicts", items.len())?;
        let submission = self.submission("verdict", &items)?;
        let connection = self.connect().await?;
        let serves = connection.serves(&items.iter().flatten().map(|item| item.serve_id).collect::<Vec<_>>()).await?;
        let rows = connection.contents(&serves.iter().map(|serve| serve.memory).collect::<Vec<_>>()).await?;
        let extracts = Extracts::load(&*connection, rows.iter().map(|row| &row.memory).collect::<Vec<_>>()).await?;
        drop(connection);
        let checked = |mut item: ServeVerdict| {
            item.reason =
                item.reason.filter(|reason| !reason.trim().is_empty()).map(|reason| self.reason(reason)).transpose()?;
            Ok(item)
        };
        let items: Vec<_> = items.into_iter().map(|item| item.and_then(checked)).collect();

        let bytes =
            rows.iter().filter_map(|row| row.content.as_ref()).map(|content| content.sealed.len()).sum::<usize>()
                + extracts.bytes();
        let (keyring, permit) = (self.keyring.clone(), self.permit.clone());
        let prepare = move || {
            let serves: HashMap<_, _> = serves.iter().map(|serve| (serve.id, serve)).collect();
            let rows: HashMap<_, _> = rows.iter().map(|row| (row.memory.id, row)).collect();
            let prepare = |item: Result<ServeVerdict, Refusal>| {
                let verdict = item?;
                // Whether it is live is left to the commit: a revocation closes serves, and must answer as one.
                let memory = review::own(&permit, serves.get(&verdict.serve_id).copied())?.memory;
                Judge::prepare(
                    &keyring,
                    &extracts,
                    verdict,
                    rows.get(&memory).ok_or_else(|| Refusal::no_memory(memory))?,
                )
            };
            items.into_iter().map(|item| Error::sift(prepare(item))).collect::<Result<_>>()
        };
        submission.all(compute(bytes, prepare).await??).await
    }
}

struct Judge {
    verdict: ServeVerdict,
    memory: MemoryId,
    supersedes: Option<MemoryId>,
    chain: Option<(Name, Fingerprint)>,
    words: Option<Words>,
}

impl Judge {
    fn prepare(
        keyring: &Keyring,
        extracts: &Extracts,
        verdict: ServeVerdict,
        Row { memory, labels, content }: &Row,
    ) -> Result<Self> {
        let approved = content.as_ref().filter(|_| verdict.decision == Decision::Approve);
        Ok(Self {
            verdict,
            memory: memory.id,
            supersedes: memory.origin.supersedes,
            chain: labels.and_then(|labels| labels.chain).map(|chain| (memory.workarea.clone(), chain)),
            words: approved.map(|content| extracts.words(keyring, memory, content)).transpose()?,
        })
    }
}

#[async_trait]
impl Command for Judge {
    type By = Permit<can::Review>;
    type Receipt = Standing;

    fn needs(&self, Needs { wanted, serves, .. }: &mut Needs) {
        serves.push(self.verdict.serve_id);
        wanted.lineages.insert(self.memory);
        wanted.corrections.extend(self.supersedes);
        wanted.chains.extend(self.chain.clone());
    }

    async fn run(self, work: &mut Work, permit: &Self::By) -> Result<Standing> {
        let ServeVerdict { serve_id, digest, decision, reason } = self.verdict;
        let events = review::judge(work.state(), permit, work.serve(serve_id), digest, decision)?;
        let seq = work.record(events)?;
        work.use_serve(serve_id);
        if let Some(reason) = reason {
            work.keep_reason(self.memory, seq, reason);
        }
        if let Some(words) = self.words {
            work.offer_words(self.memory, words);
        }
        work.standing(self.memory)
    }
}
