//! Keys in files: 64 hex digits, readable by their owner alone.

use std::{
    fs::File,
    io::{self, Write},
    path::{Path, PathBuf},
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

/// Writes a new random key, whole or not at all. It never replaces a file.
pub fn create_key_file(path: &Path) -> io::Result<()> {
    let folder = std::path::absolute(path)?.parent().map(Path::to_owned).unwrap_or_default();
    let mut file = tempfile::NamedTempFile::new_in(&folder)?;
    writeln!(file, "{}", *Zeroizing::new(hex::encode(Secret::generate().expose())))?;
    file.as_file().sync_all()?;
    file.persist_noclobber(path)?;
    File::open(folder)?.sync_all()
}

pub fn read_key_file(path: &Path) -> Result<Secret> {
    let unusable =
        |why: &dyn std::fmt::Display| Error::broken(format_args!("cannot use the key file {}: {why}", path.display()));
    let text = Zeroizing::new(std::fs::read_to_string(path).map_err(|error| unusable(&error))?);
    let key = hex::decode(text.trim()).ok().and_then(|bytes| Secret::from_bytes(&Zeroizing::new(bytes)).ok());
    key.ok_or_else(|| unusable(&"it must hold 64 hex digits"))
}

/// A root key that is kept in a file, and the ones before it that may still wrap a tenant's key.
pub struct FileKms {
    current: Secret,
    older: Vec<Secret>,
}

impl FileKms {
    pub fn open(current: &Path, older: &[PathBuf]) -> Result<Self> {
        Ok(Self {
            current: read_key_file(current)?,
            older: older.iter().map(|path| read_key_file(path)).collect::<Result<_>>()?,
        })
    }
}

#[async_trait]
impl Kms for FileKms {
    async fn wrap(&self, tenant: TenantId, key: &[u8]) -> Result<Vec<u8>> {
        Ok(Cipher::new(&self.current, tenant).seal(TENANT_KEY, tenant.uuid(), key))
    }

    async fn unwrap(&self, tenant: TenantId, wrapped: &[u8]) -> Result<Zeroizing<Vec<u8>>> {
        let open = |root| Cipher::new(root, tenant).open(TENANT_KEY, tenant.uuid(), wrapped);
        open(&self.current).or_else(|error| self.older.iter().find_map(|root| open(root).ok()).ok_or(error))
    }
}
