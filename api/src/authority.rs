//! The control plane's signature, on orders to cells and on the routers' map.
//!
//! The cluster's token is known to every router and cell, so it must not be enough to move or purge a tenant.

use std::{fmt, marker::PhantomData, str::FromStr};

use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use base64::prelude::*;
use oml_domain::{Code, Refusal, Signer};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{
    crypto::sha256,
    journal::{is_signature, parse_signer, signer_of},
    server::from_json,
};

/// What the control plane signs. The purpose is signed too, so that one sort cannot stand in for another.
pub trait Signable: Serialize + DeserializeOwned {
    const PURPOSE: &str;
}

/// A value as the JSON text that was signed.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Signed<T> {
    pub json: String,
    /// Ed25519 over the purpose, a line break and the text, in standard base64.
    pub signature: String,
    #[serde(skip)]
    value: PhantomData<fn() -> T>,
}

/// The private key, which follows from the secret that only control nodes have.
pub struct Authority(Ed25519KeyPair);

impl Authority {
    pub fn new(secret: &str) -> Self {
        let seed = sha256(&[b"oml control signing key\n", secret.trim().as_bytes()]);
        Self(Ed25519KeyPair::from_seed_unchecked(&seed.0).expect("any 32 bytes are a seed"))
    }

    pub fn public_key(&self) -> ControlKey {
        ControlKey(signer_of(self.0.public_key().as_ref()))
    }

    pub fn sign<T: Signable>(&self, value: &T) -> Signed<T> {
        let json = serde_json::to_string(value).expect("what is signed has only text for keys");
        let signature = BASE64_STANDARD.encode(self.0.sign(format!("{}\n{json}", T::PURPOSE).as_bytes()));
        Signed { json, signature, value: PhantomData }
    }
}

/// The public key, which routers and cells are given.
#[derive(Clone, Debug, PartialEq)]
pub struct ControlKey(Signer);

impl ControlKey {
    pub fn open<T: Signable>(&self, Signed { json, signature, .. }: &Signed<T>) -> Result<T, Refusal> {
        let signature = BASE64_STANDARD.decode(signature).unwrap_or_default();
        if !is_signature(&self.0, &format!("{}\n{json}", T::PURPOSE), &signature) {
            return Err(Refusal::new(Code::BadKey, "That is not signed by the key in `--control-key`."));
        }
        from_json(json.as_bytes())
    }
}

impl FromStr for ControlKey {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        parse_signer(text.trim()).map(Self).ok_or("the control plane's public key is 32 bytes in standard base64")
    }
}

impl fmt::Display for ControlKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.public_key)
    }
}
