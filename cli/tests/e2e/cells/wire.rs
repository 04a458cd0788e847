//! A relay in front of a cell's internal listener, which can stop at one order and lose it, or its answer, or garble what a
//! move fetches.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use axum::{
    Router,
    body::{Body, to_bytes},
    extract::{Request, State},
    http::StatusCode,
    response::{IntoResponse, Response},
};
use oml_api::{
    authority::Signed,
    internal::{
        Order,
        parcels::{KEY_PATH, PARCEL_PATH, VECTORS_PATH},
    },
};
use oml_testkit::{http, in_time, serve};
use serde_json::Value;
use tokio::sync::oneshot;

use crate::world::Tenant;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum When {
    Before,
    After,
}

/// The order is lost when this is dropped.
pub type Caught = oneshot::Sender<()>;

struct Trap {
    act: &'static str,
    when: When,
    tenant: String,
    sender: oneshot::Sender<Caught>,
}

type Garble = Box<dyn FnMut(&[u8]) -> Vec<u8> + Send>;

struct Relay {
    to: String,
    http: reqwest::Client,
    trap: Mutex<Option<Trap>>,
    /// By tenant id.
    garbles: Mutex<HashMap<String, Garble>>,
}

pub struct Wire {
    pub url: String,
    relay: Arc<Relay>,
}

impl Wire {
    pub async fn to(to: String) -> Self {
        let relay = Arc::new(Relay { to, http: http().unwrap(), trap: Mutex::default(), garbles: Mutex::default() });
        let url = serve(Router::new().fallback(pass).with_state(relay.clone())).await.unwrap();
        Self { url, relay }
    }

    /// Passes each answer that the target of this tenant's move has to parse through `garble`.
    pub fn garble(&self, tenant: &Tenant, garble: impl FnMut(&[u8]) -> Vec<u8> + Send + 'static) {
        self.relay.garbles.lock().unwrap().insert(tenant.id.clone(), Box::new(garble));
    }

    /// Stops the next order to do `act`: on its way, or once the cell has carried it out.
    pub fn trap(&self, act: &'static str, when: When, tenant: &Tenant) -> impl Future<Output = Caught> + use<> {
        let (sender, caught) = oneshot::channel();
        *self.relay.trap.lock().unwrap() = Some(Trap { act, when, tenant: tenant.id.clone(), sender });
        async move { in_time(&format!("the order to {act}"), caught).await.unwrap() }
    }
}

impl Relay {
    async fn catches(&self, body: &[u8], now: When) -> bool {
        let Ok(Signed::<Order> { json, .. }) = serde_json::from_slice(body) else { return false };
        let order: Value = serde_json::from_str(&json).unwrap();
        let is_it = |Trap { act, when, tenant, .. }: &mut Trap| {
            *when == now && order["tenant"] == *tenant && (order["act"] == *act || order["act"].get(*act).is_some())
        };
        let trap = self.trap.lock().unwrap().take_if(is_it);
        let Some(Trap { sender, .. }) = trap else { return false };
        let (caught, released) = oneshot::channel();
        drop(sender.send(caught));
        released.await.unwrap_err();
        true
    }
}

async fn pass(State(relay): State<Arc<Relay>>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let body = to_bytes(body, usize::MAX).await.unwrap_or_default();
    if !relay.catches(&body, When::Before).await
        && let Ok(answer) = relay
            .http
            .request(head.method, format!("{}{}", relay.to, head.uri))
            .headers(head.headers)
            .body(body.clone())
            .send()
            .await
        && !(answer.status().is_success() && relay.catches(&body, When::After).await)
    {
        if answer.status().is_success() && [KEY_PATH, PARCEL_PATH, VECTORS_PATH].contains(&head.uri.path()) {
            let Ok(whole) = answer.bytes().await else { return StatusCode::BAD_GATEWAY.into_response() };
            let (asked, mut garbles) = (String::from_utf8_lossy(&body), relay.garbles.lock().unwrap());
            let garble = garbles.iter_mut().find(|(tenant, _)| asked.contains(*tenant));
            return garble.map_or_else(|| whole.to_vec(), |(_, garble)| garble(&whole)).into_response();
        }
        return (answer.status(), Body::from_stream(answer.bytes_stream())).into_response();
    }
    StatusCode::BAD_GATEWAY.into_response()
}
