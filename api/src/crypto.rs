//! The hashes and the randomness that every part uses.

use aws_lc_rs::{
    digest::{Context, SHA256},
    hmac,
};
use oml_domain::Digest;

/// SHA-256 of the parts, one after another.
pub fn sha256(parts: &[&[u8]]) -> Digest {
    let mut context = Context::new(&SHA256);
    parts.iter().for_each(|part| context.update(part));
    let mut digest = Digest::default();
    digest.0.copy_from_slice(context.finish().as_ref());
    digest
}

/// HMAC-SHA-256 of the parts, one after another.
pub fn hmac(secret: &[u8], parts: &[&[u8]]) -> Digest {
    let mut context = hmac::Context::with_key(&hmac::Key::new(hmac::HMAC_SHA256, secret));
    parts.iter().for_each(|part| context.update(part));
    let mut digest = Digest::default();
    digest.0.copy_from_slice(context.sign().as_ref());
    digest
}

/// Bytes fit for a key.
pub fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    aws_lc_rs::rand::fill(&mut bytes).expect("the system gives no randomness");
    bytes
}
