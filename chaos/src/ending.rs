//! How things stand once the faults and the workload are over.

use std::time::Duration;

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use oml_api::{
    Client,
    attachments::Via,
    bundle::{Export, Verifier},
    journal::{JournalQuery, entry_hash},
};
use oml_domain::{Entry, Event, MemoryId, MemoryState};
use tokio::time::{sleep, timeout};

use crate::{
    history::{CANARY, Claim, Ending, Kept, Link},
    stage::Stage,
    until,
    workload::Tenant,
};

impl Stage {
    pub async fn take_stock(&self) -> Result<()> {
        let mut behind = Vec::new();
        for tenant in self.tenants.iter() {
            let admin = self.fleet.operator.with_token(&tenant.admin);
            let level = async || {
                let status = admin.status().await?;
                ensure!(status.index_pending + status.lake_pending + status.lake_set_aside == 0, "{status:?}");
                Ok(())
            };
            behind.extend(until("the lake and the vectors", level).await.err());
            let ending = self.ending(tenant, &admin).await?;
            self.recorder.history().endings.push(ending);
        }
        for cell in &self.fleet.cells {
            let env = [&cell.env[..], &[("OML_DATABASE_URL", cell.site.database.url("reconciler"))]].concat();
            let reconcile = async || {
                let outcome = self.fleet.setup.run("oml-reconciler", &env).await;
                if outcome.is_err() {
                    sleep(Duration::from_secs(2)).await;
                }
                outcome
            };
            behind.extend(until(&format!("the lake of {}", cell.name), reconcile).await.err());
        }
        let (bad_lines, mut history) = (self.bad_lines()?, self.recorder.history());
        (history.behind, history.bad_lines) = (behind.iter().map(|error| format!("{error:#}")).collect(), bad_lines);
        Ok(())
    }

    async fn ending(&self, tenant: &Tenant, admin: &Client) -> Result<Ending> {
        let (mut journal, mut written, mut erased) = (Vec::<Link>::new(), Vec::new(), Vec::new());
        while let page =
            admin.journal(&JournalQuery { after: journal.last().map(|last| last.seq), limit: Some(1000) }).await?
            && !page.items.is_empty()
        {
            for signed in page.items {
                let Entry { seq, prev, event, .. } = serde_json::from_str(&signed.event)?;
                journal.push(Link { seq, prev, hash: entry_hash(&signed.event) });
                match event {
                    Event::Held { memory, .. } => written.push(memory),
                    Event::Erased { memories, .. } => erased.extend(memories),
                    _ => {}
                }
            }
        }
        let writer = admin.with_token(&tenant.writer);
        let memories =
            stream::iter(written).map(|id| kept(&writer, id, erased.contains(&id))).buffered(4).try_collect().await?;

        let mut owners = 0;
        for site in self.fleet.cells.iter().flat_map(|cell| cell.lost.iter().chain([&cell.site])) {
            // Asked as a router with a stale map would ask. A lost site may hang, since its standby is gone.
            let answer = timeout(Duration::from_secs(5), admin.at(&site.servers[0].url()).me()).await;
            owners += usize::from(matches!(answer, Ok(Ok(_))));
        }
        Ok(Ending { journal, memories, owners, flaw: verify(admin).await.err().map(|flaw| format!("{flaw:#}")) })
    }

    fn bad_lines(&self) -> Result<Vec<String>> {
        let keys =
            self.tenants.iter().flat_map(|tenant| [&tenant.admin, &tenant.writer, &tenant.dreamer, &tenant.reader]);
        let banned: Vec<&str> =
            keys.chain(&self.fleet.secrets).map(String::as_str).chain([CANARY, "panicked"]).collect();
        let is_bad = |line: &&str| banned.iter().any(|word| line.contains(word)) || !line.starts_with("{\"timestamp\"");
        let mut bad = Vec::new();
        for log in self.fleet.setup.logs().read_dir()? {
            let log = log?;
            let text = std::fs::read_to_string(log.path())?;
            bad.extend(text.lines().filter(is_bad).map(|line| format!("{}: {line}", log.file_name().display())));
        }
        Ok(bad)
    }
}

/// A memory as its author can read it, in any state but erased.
async fn kept(writer: &Client, id: MemoryId, is_erased: bool) -> Result<Kept> {
    let memory = match writer.memory(id).await {
        Err(oml_api::ClientError::Refused(problem)) if problem.status == 404 => {
            return Ok(Kept {
                id,
                state: if is_erased { MemoryState::Erased } else { MemoryState::Held },
                claim: None,
            });
        }
        memory => memory?,
    };
    let mut file = None;
    for attachment in &memory.claim.attachments {
        if let Ok(download) = writer.download(Via::Memory(id), attachment.digest).await {
            file = download.text().await.ok();
        }
    }
    Ok(Kept { id, state: memory.state, claim: Claim::of(&memory.claim.text).filter(|claim| claim.file() == file) })
}

/// Checks every signature and every hand-over, from the first signer's key alone.
async fn verify(admin: &Client) -> Result<()> {
    let mut verifier = Verifier::new(admin.signers().await?.remove(0));
    for line in admin.export_evidence(&Export::default()).await?.bytes().await?.split_inclusive(|byte| *byte == b'\n') {
        verifier.feed(line)?;
    }
    Ok(verifier.finish().map(drop)?)
}
