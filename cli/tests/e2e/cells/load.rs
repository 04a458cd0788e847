//! Writes that go on while something else happens.

use std::time::Duration;

use oml_api::memories::NewMemory;
use oml_domain::Event;
use oml_testkit::in_time;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::world::Tenant;

pub struct Load {
    stop: CancellationToken,
    task: JoinHandle<(Vec<String>, usize)>,
}

impl Load {
    pub fn on(tenant: &Tenant) -> Self {
        let (stop, writer) = (CancellationToken::new(), tenant.writer.client.clone());
        let stopped = stop.clone();
        let task = tokio::spawn(async move {
            let (mut acknowledged, mut failed) = (Vec::new(), 0);
            while acknowledged.is_empty() || !stopped.is_cancelled() {
                let text = format!("Write {}.", hex::encode(oml_api::crypto::random::<6>()));
                let claim = NewMemory { text, workarea: "main".parse().ok(), ..NewMemory::default() };
                match writer.remember(&claim).await {
                    Ok(written) => acknowledged.push(written.id.to_string()),
                    Err(_) => failed += 1,
                }
                tokio::time::sleep(Duration::from_millis(25)).await;
            }
            (acknowledged, failed)
        });
        Self { stop, task }
    }

    /// Checks that one verifiable journal holds every acknowledged write, and that its text opens. Says how many failed.
    pub async fn check(self, tenant: &Tenant) -> usize {
        self.stop.cancel();
        let (acknowledged, failed) = in_time("an acknowledged write", self.task).await.unwrap();
        let journal = tenant.journal().await;
        for id in acknowledged {
            let wrote = |event: &Event| matches!(event, Event::Held { memory, .. } if memory.to_string() == id);
            assert_eq!(journal.iter().filter(|entry| wrote(&entry.event)).count(), 1, "{id}");
            assert!(tenant.writer.memory(&id).await["text"].as_str().unwrap().starts_with("Write "));
        }
        failed
    }
}
