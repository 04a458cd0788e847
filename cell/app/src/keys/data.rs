//! A memory's own key. To destroy it is to erase the memory.

use oml_api::bundle::{Opening, commitment};
use oml_domain::{Claim, Digest, MemoryId, Seq, TenantId};

use uuid::Uuid;
use zeroize::Zeroizing;

use super::{Cipher, FileKey, Secret};
use crate::{Error, Result, ports::Note};

const CLAIM: &str = "claim";
const COMMIT: &str = "commit";

/// A file's id and then its key.
const FILE_KEY: usize = 16 + 32;

pub struct DataKey {
    secret: Secret,
    cipher: Cipher,
    tenant: TenantId,
    memory: MemoryId,
}

impl DataKey {
    pub(super) fn new(secret: Secret, tenant: TenantId, memory: MemoryId) -> Self {
        Self { cipher: Cipher::new(&secret.derive("seal"), tenant), secret, tenant, memory }
    }

    /// Seals the claim's JSON, a line break, and the keys of its files. Also gives the commitment that the journal holds.
    pub(super) fn seal<'a>(
        &self,
        claim: &Claim,
        files: impl Iterator<Item = &'a FileKey>,
    ) -> Result<(Vec<u8>, Digest)> {
        let mut plain = Zeroizing::new(serde_json::to_vec(claim)?);
        let commitment = commitment(self.secret.derive(COMMIT).expose(), &plain);
        plain.push(b'\n');
        files.for_each(|key| plain.extend(key.file.uuid().as_bytes().iter().chain(key.secret.expose())));
        Ok((self.cipher.seal(CLAIM, self.memory.uuid(), &plain), commitment))
    }

    /// The claim, and the key of each of its attachments.
    pub fn open(&self, sealed: &[u8]) -> Result<(Claim, Vec<FileKey>)> {
        let plain = self.cipher.open(CLAIM, self.memory.uuid(), sealed)?;
        let mut parts = plain.splitn(2, |byte| *byte == b'\n');
        let claim = serde_json::from_slice(parts.next().unwrap_or_default())?;
        let key = |bytes: &[u8]| {
            let (id, secret) = bytes.split_at(16);
            Ok(FileKey::new(
                Secret::from_bytes(secret)?,
                self.tenant,
                Uuid::from_slice(id).map_err(Error::broken)?.into(),
            ))
        };
        Ok((claim, parts.next().unwrap_or_default().chunks_exact(FILE_KEY).map(key).collect::<Result<_>>()?))
    }

    /// The claim's exact JSON and the key of its commitment, which tells nothing of the data key.
    pub fn opening(&self, sealed: &[u8]) -> Result<Opening> {
        let plain = self.cipher.open(CLAIM, self.memory.uuid(), sealed)?;
        let json = plain.split(|byte| *byte == b'\n').next().unwrap_or_default();
        let secret = Digest(self.secret.derive(COMMIT).expose().try_into().map_err(Error::broken)?);
        Ok(Opening { claim: str::from_utf8(json).map_err(Error::broken)?.to_owned(), secret })
    }

    pub fn seal_note(&self, seq: Seq, reason: &str) -> Note {
        Note { memory: self.memory, seq, sealed: self.cipher.seal(&note(seq), self.memory.uuid(), reason.as_bytes()) }
    }

    pub fn open_note(&self, Note { seq, sealed, .. }: &Note) -> Result<String> {
        self.cipher.open_text(&note(*seq), self.memory.uuid(), sealed)
    }
}

fn note(seq: Seq) -> String {
    format!("note {seq}")
}
