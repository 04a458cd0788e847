//! A memory's own key. To destroy it is to erase the memory.

use aws_lc_rs::hmac;
use oml_domain::{Claim, Digest, MemoryId, Seq, TenantId};

use super::{Cipher, Secret};
use crate::{Error, Result, ports::Note};

const CLAIM: &str = "claim";

pub struct DataKey {
    secret: Secret,
    cipher: Cipher,
    memory: MemoryId,
}

impl DataKey {
    pub(super) fn new(secret: Secret, tenant: TenantId, memory: MemoryId) -> Self {
        Self { cipher: Cipher::new(&secret.derive("seal"), tenant), secret, memory }
    }

    /// The sealed claim, and the commitment to it that the journal holds.
    pub(super) fn seal_claim(&self, claim: &Claim) -> Result<(Vec<u8>, Digest)> {
        let json = serde_json::to_vec(claim)?;
        let mut commitment = Digest::default();
        commitment.0.copy_from_slice(hmac::sign(&self.secret.derive("commit").mac(), &json).as_ref());
        Ok((self.cipher.seal(CLAIM, self.memory.uuid(), &json), commitment))
    }

    pub fn open_claim(&self, sealed: &[u8]) -> Result<Claim> {
        Ok(serde_json::from_slice(&self.cipher.open(CLAIM, self.memory.uuid(), sealed)?)?)
    }

    pub fn seal_note(&self, seq: Seq, reason: &str) -> Note {
        Note { memory: self.memory, seq, sealed: self.cipher.seal(&note(seq), self.memory.uuid(), reason.as_bytes()) }
    }

    pub fn open_note(&self, Note { seq, sealed, .. }: &Note) -> Result<String> {
        String::from_utf8(self.cipher.open(&note(*seq), self.memory.uuid(), sealed)?.to_vec()).map_err(Error::broken)
    }
}

fn note(seq: Seq) -> String {
    format!("note {seq}")
}
