//! The small part of a tenant's state that every request needs: its workareas, keys, simulations and signers.

use std::{collections::BTreeSet, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::{Key, KeyId, Name, PrincipalId, Seq, Signer, SimulationId, WebhookId, Workarea, simulation::Simulation};

/// What the journal says of the tenant as a whole.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tenant {
    pub name: Name,
    /// Oldest first. Only the last may sign.
    pub signers: Vec<Signer>,
    /// The position of the hand-over to each signer but the first.
    pub hand_overs: Vec<Seq>,
    /// Whom the last entry hands over to, if it does.
    pub heir: Option<Signer>,
    pub suspended: bool,
    /// The name and version of each plugin that runs.
    pub plugins: Vec<String>,
    /// The oldest generation of the tenant key that still wraps anything.
    pub oldest_key: i32,
    /// The principals whose names were erased.
    pub nameless: BTreeSet<PrincipalId>,
    pub webhooks: BTreeSet<WebhookId>,
}

impl Tenant {
    pub(crate) fn new(name: Name, signer: Signer) -> Self {
        Self {
            name,
            signers: vec![signer],
            hand_overs: Vec::new(),
            heir: None,
            suspended: false,
            plugins: Vec::new(),
            oldest_key: 1,
            nameless: BTreeSet::new(),
            webhooks: BTreeSet::new(),
        }
    }
}

/// One record of a directory, as it is stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Listing {
    Tenant(Tenant),
    Workarea(Workarea),
    Key(Key),
    Simulation(Simulation),
}

impl Listing {
    /// Names the record among all of a tenant's.
    pub fn id(&self) -> String {
        match self {
            Self::Tenant(_) => "tenant".to_owned(),
            Self::Workarea(workarea) => format!("workarea/{}", workarea.name),
            Self::Key(key) => format!("key/{}", key.id),
            Self::Simulation(simulation) => format!("simulation/{}", simulation.id),
        }
    }
}

/// A copy shares all its structure with the original, so each request can hold its own.
#[derive(Clone, Default)]
pub struct Directory {
    tenant: Option<Arc<Tenant>>,
    workareas: imbl::OrdMap<Name, Arc<Workarea>>,
    children: imbl::HashMap<Name, imbl::Vector<Name>>,
    keys: imbl::OrdMap<KeyId, Arc<Key>>,
    simulations: imbl::OrdMap<SimulationId, Arc<Simulation>>,
}

impl Directory {
    /// Adds a record, or replaces the one with its id.
    pub fn put(&mut self, listing: Listing) {
        match listing {
            Listing::Tenant(tenant) => self.tenant = Some(tenant.into()),
            Listing::Key(key) => drop(self.keys.insert(key.id, key.into())),
            Listing::Simulation(simulation) => drop(self.simulations.insert(simulation.id, simulation.into())),
            Listing::Workarea(workarea) => {
                if let (Some(parent), None) = (&workarea.parent, self.workareas.get(&workarea.name)) {
                    self.children.entry(parent.clone()).or_default().push_back(workarea.name.clone());
                }
                self.workareas.insert(workarea.name.clone(), workarea.into());
            }
        }
    }

    /// `None` until the journal's first entry.
    pub fn tenant(&self) -> Option<&Tenant> {
        self.tenant.as_deref()
    }

    pub fn key(&self, id: KeyId) -> Option<&Arc<Key>> {
        self.keys.get(&id)
    }

    /// In the order of their ids.
    pub fn keys(&self) -> impl Iterator<Item = &Arc<Key>> {
        self.keys.values()
    }

    pub fn simulation(&self, id: SimulationId) -> Option<&Simulation> {
        self.simulations.get(&id).map(Arc::as_ref)
    }

    /// In the order of their ids.
    pub fn simulations(&self) -> impl Iterator<Item = &Simulation> {
        self.simulations.values().map(Arc::as_ref)
    }

    pub fn workarea(&self, name: &Name) -> Option<&Workarea> {
        self.workareas.get(name).map(Arc::as_ref)
    }

    /// In the order of their names.
    pub fn workareas(&self) -> impl Iterator<Item = &Workarea> {
        self.workareas.values().map(Arc::as_ref)
    }

    /// A workarea, then its ancestors up to the root.
    pub fn path(&self, name: &Name) -> impl Iterator<Item = &Workarea> + use<'_> {
        std::iter::successors(self.workarea(name), |step| self.workarea(step.parent.as_ref()?))
    }

    pub fn children(&self, name: &Name) -> impl Iterator<Item = &Workarea> + use<'_> {
        self.children.get(name).into_iter().flatten().filter_map(|child| self.workarea(child))
    }

    /// A workarea and all below it.
    pub fn subtree(&self, name: &Name) -> impl Iterator<Item = &Workarea> + use<'_> {
        let mut open: Vec<_> = self.workarea(name).into_iter().collect();
        std::iter::from_fn(move || open.pop().inspect(|next| open.extend(self.children(&next.name))))
    }
}
