//! The replicas of a cell, or the nodes of the control plane, and the choice among them.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use axum::body::Body;
use http::{
    Request, Response,
    header::{CONNECTION, HOST},
};
use hyper::body::Incoming;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::timeout,
};

use crate::replica::Replica;

/// Enough to ride out a burst, such as the requests that a cut-over has held.
const QUEUE_FOR: Duration = Duration::from_secs(1);

/// Why there is no answer.
pub enum Failure {
    /// No replica took the request, so it had no effect.
    Unreachable,
    /// The connection failed after the request was sent, so it may have had its effect.
    Broken(hyper::Error),
}

pub struct Upstream {
    name: String,
    urls: Vec<String>,
    replicas: Vec<Arc<Replica>>,
    turn: AtomicUsize,
    /// The bulkhead: a cell that has stopped answering ties up no more requests than this.
    room: Arc<Semaphore>,
}

impl Upstream {
    pub fn new(name: &str, urls: &[String], requests: usize) -> Self {
        let replica = |url: &String| {
            let replica = Replica::new(url);
            if replica.is_none() {
                tracing::warn!(url, "this router cannot use a URL in the map");
            }
            replica
        };
        Self {
            name: name.to_owned(),
            urls: urls.to_vec(),
            replicas: urls.iter().filter_map(replica).map(Arc::new).collect(),
            turn: AtomicUsize::default(),
            room: Semaphore::new(requests).into(),
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn urls(&self) -> &[String] {
        &self.urls
    }

    /// A place for one more request, or `None` if all stay taken.
    pub async fn admit(&self) -> Option<OwnedSemaphorePermit> {
        timeout(QUEUE_FOR, self.room.clone().acquire_owned()).await.ok()?.ok()
    }

    /// Sends to the replicas in turn, moving on for as long as not a byte of the request has left.
    pub async fn send(&self, mut request: Request<Body>) -> Result<Response<Incoming>, Failure> {
        let first = self.turn.fetch_add(1, Relaxed);
        let in_turn =
            (0..self.replicas.len()).map(|step| &self.replicas[first.wrapping_add(step) % self.replicas.len()]);
        let (hung, sound): (Vec<_>, Vec<_>) = in_turn.partition(|replica| replica.seems_hung());
        for replica in sound.into_iter().chain(hung) {
            request.headers_mut().entry(HOST).or_insert_with(|| replica.host.clone());
            let mut pooled = true;
            while pooled {
                let idle = replica.take_idle();
                pooled = idle.is_some();
                let connection = if pooled { idle } else { replica.connect().await };
                let Some(mut connection) = connection else { break };
                let answer = tokio::select! {
                    biased;
                    answer = connection.try_send_request(request) => answer,
                    never = replica.watch(), if self.replicas.len() > 1 => match never {},
                };
                match answer {
                    // It may be draining, and would close the idle ones just as a request is written to one.
                    Ok(response) if response.headers().get(CONNECTION).is_some_and(|option| option == "close") => {
                        replica.drop_idle();
                        return Ok(response);
                    }
                    Ok(response) => {
                        replica.keep(connection);
                        return Ok(response);
                    }
                    Err(mut error) => match error.take_message() {
                        Some(unsent) => request = unsent,
                        None => return Err(Failure::Broken(error.into_error())),
                    },
                }
            }
        }
        Err(Failure::Unreachable)
    }
}
