//! A request's body, held so that the request can be sent more than once.
//!
//! A small body is read at once. A large one stays unread until a cell has accepted the headers, which it says with
//! `100 Continue`, and is then streamed. A freeze can still overtake it, so it is kept as it passes, within a budget.

use std::{
    pin::Pin,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    task::{Context, Poll, Waker, ready},
    time::Duration,
};

use axum::body::Body;
use bytes::Bytes;
use http::{
    HeaderMap, HeaderValue, Request, StatusCode,
    header::{CONTENT_LENGTH, EXPECT},
};
use http_body_util::BodyExt;
use hyper::body::{Body as HttpBody, Frame, SizeHint};
use oml_api::server::broke_off;
use oml_domain::Refusal;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::timeout,
};

/// Room for the longest claim with its fields.
const SMALL_BYTES: u64 = 128 << 10;
const SMALL_WITHIN: Duration = Duration::from_secs(30);
const DISCARD_FOR: Duration = Duration::from_secs(10);
const KEPT_BYTES: usize = 128 << 20;

/// The bytes of large bodies that may be kept at once. A body that finds none left is only streamed.
#[derive(Clone)]
pub struct Budget(Arc<Semaphore>);

impl Default for Budget {
    fn default() -> Self {
        Self(Semaphore::new(KEPT_BYTES).into())
    }
}

pub enum Payload {
    Small(Bytes),
    Large { tape: Tape, size: SizeHint, client_waits: bool },
}

/// A large body, shared by its sendings.
#[derive(Clone)]
pub struct Tape(Arc<Mutex<Reel>>);

struct Reel {
    source: Body,
    /// All that has been read of `source`, or `None` once that no longer fits the budget.
    kept: Option<Vec<(Bytes, OwnedSemaphorePermit)>>,
    budget: Budget,
    /// The number of the sending that may read. It rises when one begins and when one ends.
    turn: u64,
    /// Whether that sending has been accepted, and how to wake it if it waits for that.
    is_open: bool,
    waker: Option<Waker>,
}

impl Tape {
    fn reel(&self) -> MutexGuard<'_, Reel> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Opens a sending or ends it, unless it has ended.
    fn set(&self, turn: u64, is_open: bool) {
        let mut reel = self.reel();
        if reel.turn == turn {
            (reel.is_open, reel.turn) = (is_open, turn + u64::from(!is_open));
            reel.waker.take().into_iter().for_each(Waker::wake);
        }
    }
}

/// One sending of a large body. Dropping it before the body is through closes that connection.
pub struct Offer(Tape, u64);

impl Offer {
    /// Lets the body flow to a cell that began to answer without asking for it.
    pub fn accept(&self) {
        self.0.set(self.1, true);
    }
}

impl Drop for Offer {
    fn drop(&mut self) {
        self.0.set(self.1, false);
    }
}

impl Payload {
    /// `headers` are the client's, as they came.
    pub async fn new(source: Body, headers: &mut HeaderMap, budget: &Budget) -> Result<Self, Refusal> {
        let size = source.size_hint();
        match size.exact() {
            Some(0) => return Ok(Self::Small(Bytes::new())),
            Some(..=SMALL_BYTES) => {
                let read = timeout(SMALL_WITHIN, source.collect()).await.ok().and_then(Result::ok);
                return read.map(|body| Self::Small(body.to_bytes())).ok_or_else(broke_off);
            }
            Some(_) => {}
            // The body is chunked, so a length beside it is false, and must not frame it for the cell.
            None => drop(headers.remove(CONTENT_LENGTH)),
        }
        let reel =
            Reel { source, kept: Some(Vec::new()), budget: budget.clone(), turn: 0, is_open: false, waker: None };
        Ok(Self::Large { tape: Tape(Arc::new(reel.into())), size, client_waits: headers.contains_key(EXPECT) })
    }

    /// Whether all of it can still be sent.
    pub fn is_whole(&self) -> bool {
        match self {
            Self::Small(_) => true,
            Self::Large { tape, .. } => tape.reel().kept.is_some(),
        }
    }

    /// Makes this the body of `request`. Any earlier offer must have been dropped.
    pub fn attach(&self, request: &mut Request<Body>) -> Option<Offer> {
        let (tape, size) = match self {
            Self::Small(bytes) => {
                *request.body_mut() = bytes.clone().into();
                return None;
            }
            Self::Large { tape, size, .. } => (tape.clone(), *size),
        };
        let turn = tape.reel().turn;
        let offer = Offer(tape.clone(), turn);
        *request.body_mut() = Body::new(Sending { tape: tape.clone(), turn, chunks: 0, size });
        request.headers_mut().insert(EXPECT, HeaderValue::from_static("100-continue"));
        // The connection may keep its callback, which must not keep the body.
        let tape = Arc::downgrade(&tape.0);
        hyper::ext::on_informational(request, move |answer| {
            if let Some(tape) = tape.upgrade().filter(|_| answer.status() == StatusCode::CONTINUE) {
                Tape(tape).set(turn, true);
            }
        });
        Some(offer)
    }

    /// Reads away a body that no cell is taking. Most clients send all of it before they read, and would see a reset
    /// connection in place of the refusal.
    pub fn discard(self) {
        if let Self::Large { tape, client_waits: false, .. } = self
            && let mut reel = tape.reel()
            && !reel.is_open
        {
            reel.turn += 1;
            let mut body = std::mem::take(&mut reel.source);
            tokio::spawn(timeout(DISCARD_FOR, async move { while let Some(Ok(_)) = body.frame().await {} }));
        }
    }
}

/// Yields nothing until it is accepted, then what was kept, and then the rest.
struct Sending {
    tape: Tape,
    turn: u64,
    chunks: usize,
    size: SizeHint,
}

impl HttpBody for Sending {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        let Self { tape, turn, chunks, .. } = self.get_mut();
        let reel = &mut *tape.reel();
        if reel.turn != *turn {
            return Poll::Ready(Some(Err(axum::Error::new("the offer was withdrawn"))));
        }
        reel.waker = Some(cx.waker().clone());
        if !reel.is_open {
            return Poll::Pending;
        }
        let frame = match reel.kept.as_ref().and_then(|kept| kept.get(*chunks)) {
            Some((chunk, _)) => Some(Ok(Frame::data(chunk.clone()))),
            None => {
                let frame = ready!(Pin::new(&mut reel.source).poll_frame(cx));
                frame.iter().for_each(|frame| reel.keep(frame.as_ref().ok().and_then(Frame::data_ref)));
                frame
            }
        };
        *chunks += 1;
        Poll::Ready(frame)
    }

    fn size_hint(&self) -> SizeHint {
        self.size
    }
}

impl Reel {
    /// After anything but data that fits the budget, the body cannot be sent again.
    fn keep(&mut self, chunk: Option<&Bytes>) {
        // A tiny chunk costs more than its length, and would pin the whole buffer that it was read into.
        let room =
            |chunk: &Bytes| self.budget.0.clone().try_acquire_many_owned(u32::try_from(chunk.len() + 128).ok()?).ok();
        match (&mut self.kept, chunk.and_then(|chunk| Some((chunk, room(chunk)?)))) {
            (Some(kept), Some((chunk, room))) => kept.push((Bytes::copy_from_slice(chunk), room)),
            _ => self.kept = None,
        }
    }
}
