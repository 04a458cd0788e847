//! An evidence bundle: one JSON [`Line`] to a line, ending in a signature over every byte before it.

mod verify;

use aws_lc_rs::digest::{Context, SHA256};
use http::Method;
use oml_domain::{Digest, KeyId, MemoryId, Name, PrincipalId, ProposalId, ReadId, Seq, Timestamp};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
pub use verify::{Checked, Flaw, Prepared, Summary, Verifier};

use crate::{Client, ClientError, checkpoint::Checkpoint, journal::SignedEntry, proposals::Proposal};

/// The version of the bundle format.
pub const VERSION: u32 = 1;

/// What to export: at most one of `memory`, `workarea` and `subject`. With none, the whole tenant.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Export {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory: Option<MemoryId>,
    /// It, and all below it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workarea: Option<Name>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    /// The caller's ratified disclosure for `subject`, which adds the text that is not promoted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub disclosure: Option<ProposalId>,
    /// With `workarea`: only its real, reviewed, promoted memories, and not who has read them.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub promoted: bool,
}

impl Export {
    pub fn is_whole(&self) -> bool {
        *self == Self::default()
    }
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewDisclosure {
    pub subject: String,
    /// It is kept after the subject is dropped, so it should not name the person.
    pub reason: String,
}

/// In the order in which they come.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Line {
    Header(Header),
    /// An entry that names a signer: the first, and each hand-over that was taken up.
    Signer(Proven),
    /// The next entry of the journal, which a bundle of the whole tenant holds in full.
    Journal(SignedEntry),
    /// The name of a principal, before its first use. The journal does not hold names.
    Principal {
        id: PrincipalId,
        name: String,
    },
    /// No later memory needs an entry from before this line, so a reader may forget them.
    Chapter {},
    Entry(Proven),
    Memory(Dossier),
    /// The entry that anchors the reads after it.
    Anchor(Proven),
    Read(ProvenRead),
    Manifest(Manifest),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Header {
    pub v: u32,
    pub of: Export,
    pub at: Timestamp,
    /// Who asked for it.
    pub by: String,
    pub checkpoint: Checkpoint,
}

/// An entry, with its inclusion proof under the header's checkpoint.
#[derive(Serialize, Deserialize)]
pub struct Proven {
    pub entry: SignedEntry,
    pub proof: Vec<Digest>,
}

#[derive(Serialize, Deserialize)]
pub struct Dossier {
    pub id: MemoryId,
    /// The position of every entry about it, up to the checkpoint.
    pub history: Vec<Seq>,
    /// Absent if it is erased, or the exporter may not read it.
    pub opening: Option<Opening>,
    /// The reasons given with its entries. They are withheld with its text.
    pub reasons: Vec<(Seq, String)>,
}

/// What ties a claim to the commitment in the journal.
#[derive(Serialize, Deserialize)]
pub struct Opening {
    /// The claim's JSON text, exactly as it was committed to.
    pub claim: String,
    /// The key of the commitment. It decrypts nothing.
    pub secret: Digest,
}

/// HMAC-SHA-256 of a claim's JSON text.
pub fn commitment(secret: &[u8], claim: &[u8]) -> Digest {
    crate::crypto::hmac(secret, &[claim])
}

/// A record of the read log.
#[derive(Serialize, Deserialize)]
pub struct LoggedRead {
    pub id: ReadId,
    pub at: Timestamp,
    pub key: KeyId,
    pub principal: PrincipalId,
    pub path: String,
    pub memories: Vec<MemoryId>,
}

impl LoggedRead {
    /// Its leaf hash under an anchor. The text is spelled out here, since anchors outlive any serializer.
    pub fn leaf(&self) -> Digest {
        let Self { id, at, key, principal, path, memories } = self;
        let memories: String = memories.iter().map(|id| format!(" {id}")).collect();
        crate::journal::entry_hash(&format!("{id} {at} {key} {principal} {path}{memories}"))
    }
}

/// A read, with its inclusion proof under the last anchor.
#[derive(Serialize, Deserialize)]
pub struct ProvenRead {
    pub record: LoggedRead,
    pub index: u64,
    pub proof: Vec<Digest>,
}

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    /// Of every byte before this line.
    pub sha256: Digest,
    /// Ed25519 over [`Manifest::text`], in standard base64.
    pub signature: String,
}

impl Manifest {
    /// It cannot be taken for an entry or a checkpoint, which the same key signs.
    pub fn text(sha256: Digest) -> String {
        format!("oml bundle {VERSION}\n{sha256}\n")
    }
}

/// The hash of a bundle so far.
#[derive(Clone)]
pub struct RunningHash(Context);

impl Default for RunningHash {
    fn default() -> Self {
        Self(Context::new(&SHA256))
    }
}

impl RunningHash {
    pub fn add(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    pub fn sha256(&self) -> Digest {
        let mut digest = Digest::default();
        digest.0.copy_from_slice(self.0.clone().finish().as_ref());
        digest
    }
}

impl Client {
    /// The answer's body is the bundle.
    pub async fn export_evidence(&self, export: &Export) -> Result<reqwest::Response, ClientError> {
        Self::send(self.request(Method::POST, "/v1/audit/exports").json(export)).await
    }

    pub async fn propose_disclosure(&self, disclosure: &NewDisclosure) -> Result<Proposal, ClientError> {
        self.post("/v1/disclosures", disclosure).await
    }
}
