//! A root key in a file: 64 hex digits, readable by their owner alone.

use std::{
    fs::File,
    io::{self, Write},
    path::Path,
};

use async_trait::async_trait;
use oml_app::{
    Error, Result,
    keys::{Cipher, Secret},
    ports::Kms,
};
use oml_domain::TenantId;
use zeroize::Zeroizing;

const TENANT_KEY: &str = "tenant key";

/// Writes a new random root key. It never replaces a file.
pub fn create_key_file(path: &Path) -> io::Result<()> {
    write_whole(path, &Zeroizing::new(hex::encode(Secret::generate().expose())), false)
}

pub fn write_whole(path: &Path, text: &str, may_replace: bool) -> io::Result<()> {
    let folder = std::path::absolute(path)?.parent().map(Path::to_owned).unwrap_or_default();
    let mut file = tempfile::NamedTempFile::new_in(&folder)?;
    writeln!(file, "{text}")?;
    file.as_file().sync_all()?;
    if may_replace { file.persist(path) } else { file.persist_noclobber(path) }?;
    File::open(folder)?.sync_all()
}

pub fn unusable(path: &Path, why: impl std::fmt::Display) -> Error {
    Error::broken(format_args!("cannot use the key file {}: {why}", path.display()))
}

pub struct FileKms(Secret);

impl FileKms {
    pub fn open(path: &Path) -> Result<Self> {
        let text = Zeroizing::new(std::fs::read_to_string(path).map_err(|error| unusable(path, error))?);
        let key = hex::decode(text.trim()).ok().and_then(|bytes| Secret::from_bytes(&Zeroizing::new(bytes)).ok());
        key.map(Self).ok_or_else(|| unusable(path, "it must hold 64 hex digits"))
    }
}

#[async_trait]
impl Kms for FileKms {
    async fn wrap(&self, tenant: TenantId, key: &[u8]) -> Result<Vec<u8>> {
        Ok(Cipher::new(&self.0, tenant).seal(TENANT_KEY, tenant.uuid(), key))
    }

    async fn unwrap(&self, tenant: TenantId, wrapped: &[u8]) -> Result<Zeroizing<Vec<u8>>> {
        Cipher::new(&self.0, tenant).open(TENANT_KEY, tenant.uuid(), wrapped)
    }
}
