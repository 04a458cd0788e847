//! Handing a tenant's key to another cell, which shares no root key: HPKE, to a key pair that is used once.

use base64::prelude::*;
use oml_api::{
    internal::parcels::{KeyRequest, SealedKey},
    journal::is_signature,
};
use oml_domain::{Epoch, Refusal, Signer, TenantId};
use rustls::crypto::{
    aws_lc_rs::hpke::DH_KEM_X25519_HKDF_SHA256_AES_256 as SUITE,
    hpke::{EncapsulatedSecret, Hpke, HpkePrivateKey, HpkePublicKey},
};
use zeroize::Zeroizing;

use super::SigningKey;
use crate::{
    Error, Result,
    ports::{Kms, WrappedKeys},
};

/// What the target signs, and what the sealed key is bound to.
fn context(KeyRequest { tenant, epoch, public_key, .. }: &KeyRequest) -> String {
    format!("oml tenant key 1\n{tenant}\n{epoch}\n{public_key}\n")
}

fn bytes(text: &str) -> Result<Vec<u8>, Refusal> {
    BASE64_STANDARD.decode(text).map_err(|_| Refusal::invalid("Keys are sent in standard base64."))
}

/// The target's side.
pub struct Recipient {
    pub request: KeyRequest,
    private_key: HpkePrivateKey,
}

impl Recipient {
    pub fn new(tenant: TenantId, epoch: Epoch, signing_key: &SigningKey) -> Result<Self> {
        let (public_key, private_key) = SUITE.generate_key_pair().map_err(Error::broken)?;
        let mut request =
            KeyRequest { tenant, epoch, public_key: BASE64_STANDARD.encode(public_key.0), signature: String::new() };
        request.signature = BASE64_STANDARD.encode(signing_key.sign(&context(&request)));
        Ok(Self { request, private_key })
    }

    /// The same keys, under this cell's root key.
    pub async fn open(self, sealed: &SealedKey, kms: &dyn Kms) -> Result<WrappedKeys> {
        let (encapsulated, info) = (EncapsulatedSecret(bytes(&sealed.encapsulated)?), context(&self.request));
        let key = SUITE.open(&encapsulated, info.as_bytes(), &[], &bytes(&sealed.tenant_key)?, &self.private_key);
        let tenant_key = kms.wrap(self.request.tenant, &Zeroizing::new(key.map_err(Error::broken)?)).await?;
        Ok(WrappedKeys { generation: sealed.generation, tenant_key, index_key: bytes(&sealed.index_key)? })
    }
}

/// The source's side. It answers only a request that `target` has signed.
pub async fn seal_for(
    target: &Signer,
    request: &KeyRequest,
    keys: &WrappedKeys,
    schema: i32,
    kms: &dyn Kms,
) -> Result<SealedKey> {
    let info = context(request);
    if !is_signature(target, &info, &bytes(&request.signature)?) {
        return Err(Refusal::forbidden("The tenant is not being sent to the cell that asks for its key.").into());
    }
    let (key, public_key) =
        (kms.unwrap(request.tenant, &keys.tenant_key).await?, HpkePublicKey(bytes(&request.public_key)?));
    let (encapsulated, tenant_key) = SUITE.seal(info.as_bytes(), &[], &key, &public_key).map_err(Error::broken)?;
    let [encapsulated, tenant_key, index_key] =
        [&encapsulated.0, &tenant_key, &keys.index_key].map(|bytes| BASE64_STANDARD.encode(bytes));
    Ok(SealedKey { schema, generation: keys.generation, encapsulated, tenant_key, index_key })
}
