//! The cell's signing key.

use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use oml_api::journal::signer_of;
use oml_domain::Signer;

use super::Secret;

pub struct SigningKey {
    pair: Ed25519KeyPair,
    signer: Signer,
}

impl SigningKey {
    pub fn new(seed: &Secret) -> Self {
        let pair = Ed25519KeyPair::from_seed_unchecked(seed.expose()).expect("any 32 bytes are a seed");
        Self { signer: signer_of(pair.public_key().as_ref()), pair }
    }

    pub fn signer(&self) -> &Signer {
        &self.signer
    }

    pub(crate) fn sign(&self, text: &str) -> Vec<u8> {
        self.pair.sign(text.as_bytes()).as_ref().to_vec()
    }
}
