//! A request's body, held so that the request can be sent more than once.
//!
//! A small body is kept in memory. A large one stays unread until a cell has accepted the headers, which it says with
//! `100 Continue`, and is then streamed. So a cell can turn an upload away before any of it is spent.

use std::{
    pin::Pin,
    sync::{Arc, Mutex, PoisonError},
    task::{Context, Poll, ready},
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
use oml_domain::{Code, Refusal};
use tokio::{sync::oneshot, time::timeout};

/// Room for the longest claim with its fields.
const SMALL_BYTES: u64 = 128 << 10;
const SMALL_WITHIN: Duration = Duration::from_secs(30);
const DISCARD_FOR: Duration = Duration::from_secs(10);

type Slot<T> = Arc<Mutex<Option<T>>>;

fn take<T>(slot: &Slot<T>) -> Option<T> {
    slot.lock().unwrap_or_else(PoisonError::into_inner).take()
}

pub enum Payload {
    Small(Bytes),
    Large { unread: Slot<Body>, size: SizeHint, client_waits: bool },
}

/// One sending of a large body. Dropping it before it is accepted closes that connection.
pub struct Offer(Arc<Gate>);

struct Gate {
    unread: Slot<Body>,
    sender: Slot<oneshot::Sender<Body>>,
}

impl Gate {
    fn open(&self) {
        if let Some(sender) = take(&self.sender)
            && let Some(body) = take(&self.unread)
        {
            sender.send(body).ok();
        }
    }
}

impl Offer {
    /// Lets the body flow to a cell that began to answer without asking for it.
    pub fn accept(&self) {
        self.0.open();
    }
}

impl Drop for Offer {
    fn drop(&mut self) {
        take(&self.0.sender);
    }
}

impl Payload {
    /// `headers` are the client's, as they came.
    pub async fn new(body: Body, headers: &mut HeaderMap) -> Result<Self, Refusal> {
        let size = body.size_hint();
        match size.exact() {
            Some(0) => return Ok(Self::Small(Bytes::new())),
            Some(..=SMALL_BYTES) => {
                let read = timeout(SMALL_WITHIN, body.collect()).await.ok().and_then(Result::ok);
                return read.map(|body| Self::Small(body.to_bytes())).ok_or_else(broke_off);
            }
            Some(_) => {}
            // The body is chunked, so a length beside it is false, and must not frame it for the cell.
            None => drop(headers.remove(CONTENT_LENGTH)),
        }
        Ok(Self::Large { unread: Arc::new(Mutex::new(Some(body))), size, client_waits: headers.contains_key(EXPECT) })
    }

    /// Whether all of it can still be sent.
    pub fn is_whole(&self) -> bool {
        match self {
            Self::Small(_) => true,
            Self::Large { unread, .. } => unread.lock().is_ok_and(|body| body.is_some()),
        }
    }

    /// Makes this the body of `request`.
    pub fn attach(&self, request: &mut Request<Body>) -> Option<Offer> {
        let (unread, size) = match self {
            Self::Small(bytes) => {
                *request.body_mut() = bytes.clone().into();
                return None;
            }
            Self::Large { unread, size, .. } => (unread.clone(), *size),
        };
        let (sender, receiver) = oneshot::channel();
        let gate = Arc::new(Gate { unread, sender: Arc::new(Mutex::new(Some(sender))) });
        let offer = Offer(gate.clone());
        *request.body_mut() = Body::new(Gated::Shut(receiver, size));
        request.headers_mut().insert(EXPECT, HeaderValue::from_static("100-continue"));
        hyper::ext::on_informational(request, move |answer| {
            if answer.status() == StatusCode::CONTINUE {
                gate.open();
            }
        });
        Some(offer)
    }

    /// Reads away a body that no cell took. Most clients send all of it before they read, and would see a reset
    /// connection in place of the refusal.
    pub fn discard(self) {
        if let Self::Large { unread, client_waits: false, .. } = self
            && let Some(mut body) = take(&unread)
        {
            tokio::spawn(timeout(DISCARD_FOR, async move { while let Some(Ok(_)) = body.frame().await {} }));
        }
    }
}

pub fn broke_off() -> Refusal {
    Refusal::new(Code::Unparsable, "The body broke off. Send it again.")
}

/// A body that yields nothing until the real one is handed to it.
enum Gated {
    Shut(oneshot::Receiver<Body>, SizeHint),
    Open(Body),
}

impl HttpBody for Gated {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        loop {
            match &mut *self {
                Self::Open(body) => return Pin::new(body).poll_frame(cx),
                Self::Shut(receiver, _) => {
                    *self = Self::Open(ready!(Pin::new(receiver).poll(cx)).map_err(axum::Error::new)?);
                }
            }
        }
    }

    fn size_hint(&self) -> SizeHint {
        match self {
            Self::Shut(_, size) => *size,
            Self::Open(body) => body.size_hint(),
        }
    }
}
