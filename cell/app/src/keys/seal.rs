//! Sealed records: a version byte, a random nonce, then AES-256-GCM-SIV.

use aws_lc_rs::{
    aead::{AES_256_GCM_SIV, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey},
    hmac,
};
use oml_api::crypto::random;
use oml_domain::TenantId;
use uuid::Uuid;
use zeroize::Zeroizing;

use crate::{Error, Result};

const VERSION: u8 = 1;
/// How much longer a record is than what it seals.
pub(super) const OVERHEAD: usize = 1 + NONCE_LEN + 16;

/// 256 secret bits.
#[derive(Clone)]
pub struct Secret(Zeroizing<[u8; 32]>);

impl Secret {
    pub fn generate() -> Self {
        Self(random().into())
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Ok(Self(Zeroizing::new(bytes.try_into().map_err(|_| Error::broken("a key is not 32 bytes long"))?)))
    }

    pub fn expose(&self) -> &[u8] {
        self.0.as_slice()
    }

    /// A key for one purpose, which tells nothing of this one.
    pub(crate) fn derive(&self, purpose: &str) -> Self {
        let mut derived = Zeroizing::new([0; 32]);
        derived.copy_from_slice(hmac::sign(&self.mac(), purpose.as_bytes()).as_ref());
        Self(derived)
    }

    pub(crate) fn mac(&self) -> hmac::Key {
        hmac::Key::new(hmac::HMAC_SHA256, self.expose())
    }
}

/// Seals one tenant's records. Each is bound to its purpose and id, so none can stand in for another.
pub struct Cipher {
    key: LessSafeKey,
    tenant: TenantId,
}

impl Cipher {
    pub fn new(secret: &Secret, tenant: TenantId) -> Self {
        let key = UnboundKey::new(&AES_256_GCM_SIV, secret.expose()).expect("a secret has the length of a key");
        Self { key: LessSafeKey::new(key), tenant }
    }

    fn binding(&self, purpose: &str, id: Uuid) -> Aad<Vec<u8>> {
        Aad::from([&[VERSION][..], self.tenant.uuid().as_bytes(), id.as_bytes(), purpose.as_bytes()].concat())
    }

    pub fn seal(&self, purpose: &str, id: Uuid, plain: &[u8]) -> Vec<u8> {
        let nonce = random::<NONCE_LEN>();
        let mut record = Vec::with_capacity(plain.len() + OVERHEAD);
        record.push(VERSION);
        record.extend(nonce);
        record.extend(plain);
        let body = &mut record[1 + NONCE_LEN..];
        let tag = self.key.seal_in_place_separate_tag(Nonce::from(&nonce), self.binding(purpose, id), body);
        record.extend(tag.expect("a record is far below the cipher's limit").as_ref());
        record
    }

    pub fn open_text(&self, purpose: &str, id: Uuid, record: &[u8]) -> Result<String> {
        String::from_utf8(std::mem::take(&mut *self.open(purpose, id, record)?)).map_err(Error::broken)
    }

    pub fn open(&self, purpose: &str, id: Uuid, record: &[u8]) -> Result<Zeroizing<Vec<u8>>> {
        let open = || {
            let (nonce, body) = record.strip_prefix(&[VERSION])?.split_first_chunk::<NONCE_LEN>()?;
            let mut plain = Zeroizing::new(body.to_vec());
            let length = self.key.open_in_place(Nonce::from(nonce), self.binding(purpose, id), &mut plain).ok()?.len();
            plain.truncate(length);
            Some(plain)
        };
        open().ok_or_else(|| {
            Error::broken(format_args!("the sealed {purpose} of {} does not open under its key", id.simple()))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_opens_only_whole_and_in_its_own_place() {
        let (secret, tenant, id) = (Secret::generate(), Uuid::new_v4().into(), Uuid::new_v4());
        let cipher = Cipher::new(&secret, tenant);
        let record = cipher.seal("claim", id, b"words");
        assert_eq!(**cipher.open("claim", id, &record).unwrap(), *b"words");
        assert!(cipher.open("note", id, &record).is_err());
        assert!(cipher.open("claim", Uuid::new_v4(), &record).is_err());
        assert!(Cipher::new(&secret, Uuid::new_v4().into()).open("claim", id, &record).is_err());
        for at in 0..record.len() {
            let mut changed = record.clone();
            changed[at] ^= 1;
            assert!(cipher.open("claim", id, &changed).is_err() && cipher.open("claim", id, &record[..at]).is_err());
        }
    }
}
