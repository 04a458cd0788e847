//! Each tenant's directory and names, kept in memory and brought up to date by every request.

use std::sync::Arc;

use oml_domain::{Directory, Epoch, PrincipalId, Refusal, Seq, TenantId};
use uuid::Uuid;

use crate::{
    Cell, Error, Result,
    keys::Keyring,
    ports::{Facts, Head},
};

/// The names of principals and simulations, and other short texts, which the journal knows only by id.
#[derive(Clone, Default)]
pub struct Names {
    by_id: imbl::HashMap<Uuid, Arc<str>>,
    by_name: imbl::HashMap<Arc<str>, PrincipalId>,
}

impl Names {
    /// Adds a name, or with `None` erases it.
    pub fn put(&mut self, id: Uuid, is_principal: bool, name: Option<&str>) {
        if let Some(old) = self.by_id.remove(&id).filter(|old| self.by_name.get(old) == Some(&id.into())) {
            self.by_name.remove(&old);
        }
        let Some(name) = name.map(Arc::<str>::from) else { return };
        self.by_id.insert(id, name.clone());
        if is_principal {
            self.by_name.insert(name, id.into());
        }
    }

    pub fn principal(&self, name: &str) -> Option<PrincipalId> {
        self.by_name.get(name).copied()
    }

    /// The name, or the id where there is none.
    pub fn of(&self, id: Uuid) -> String {
        self.by_id.get(&id).map_or_else(|| id.simple().to_string(), ToString::to_string)
    }
}

#[derive(Clone, Default)]
pub struct Snapshot {
    pub epoch: Epoch,
    /// Nothing up to this position is missing from it.
    pub seq: Seq,
    pub directory: Directory,
    pub names: Names,
}

/// A tenant that this cell owns, as of one read of its head row.
pub struct Owned {
    pub head: Head,
    pub snapshot: Arc<Snapshot>,
    pub keyring: Arc<Keyring>,
}

impl Cell {
    /// Checks that the cell owns the tenant, and loads whatever has changed since the last request.
    ///
    /// Every request reads the head row, which is why a revocation holds at once on every replica.
    pub(crate) async fn owned(&self, tenant: TenantId, head: Option<Head>, facts: &dyn Facts) -> Result<Owned> {
        let head = head.filter(|head| !head.is_lost).ok_or_else(Refusal::misdirected)?;
        head.tenure.serves()?;
        if !head.is_vouched {
            return Err(Error::Unavailable("the database has restarted since the request began".to_owned()));
        }
        self.load(tenant, head, facts).await
    }

    /// The same whatever the tenure, if the cell has the tenant's keys.
    pub(crate) async fn load(&self, tenant: TenantId, head: Head, facts: &dyn Facts) -> Result<Owned> {
        let keyring = self.keyrings.get(tenant, head.key_generation, async { facts.wrapped_keys().await }).await?;
        let known = self.snapshots.get(&tenant).filter(|known| known.epoch == head.epoch);
        let mut snapshot = match known {
            Some(snapshot) if snapshot.seq == head.directory_seq => return Ok(Owned { head, snapshot, keyring }),
            Some(older) if older.seq < head.directory_seq => Snapshot::clone(&older),
            // One from ahead of the head is from a commit since, or else from before a restore.
            Some(snapshot) if facts.head().await?.is_some_and(|now| now.directory_seq >= snapshot.seq) => {
                return Ok(Owned { head, snapshot, keyring });
            }
            _ => Snapshot { epoch: head.epoch, ..Snapshot::default() },
        };
        let (listings, names) = facts.directory(snapshot.seq).await?;
        listings.into_iter().for_each(|listing| snapshot.directory.put(listing));
        for name in names {
            snapshot.names.put(name.id, name.is_principal, keyring.open_name(&name)?.as_deref());
        }
        snapshot.seq = head.directory_seq;
        let snapshot = Arc::new(snapshot);
        self.snapshots.insert(tenant, snapshot.clone());
        Ok(Owned { head, snapshot, keyring })
    }
}
