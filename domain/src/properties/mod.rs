//! Seeded property tests of the rules, on a tenant that lives in memory.

mod access;
mod admission;

use proptest::test_runner::{Config, RngSeed};
use uuid::Uuid;

use crate::{
    Access, Action, Actor, Credential, Digest, ENTRY_VERSION, Entry, Event, Key, KeyId, Name, Permit, PolicyChange,
    Role, Signer, State, Timestamp, can, workarea,
};

pub(crate) fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

fn id<T: From<Uuid>>(number: usize) -> T {
    Uuid::from_u128(number as u128).into()
}

/// Workarea 0 is the root.
fn name(number: usize) -> Name {
    if number == 0 { "root".to_owned() } else { format!("w{number}") }.try_into().unwrap()
}

struct World {
    state: State,
    journal: Vec<Entry>,
}

impl World {
    /// A tenant in which workarea `n + 1` lies under workarea `parents[n]`. Key 0 is its first admin's.
    fn new(parents: &[usize]) -> Self {
        let mut world = Self { state: State::default(), journal: Vec::new() };
        let signer = Signer { id: id(0), public_key: String::new() };
        world.record(Event::founding(name(1), signer, (id(0), Digest::default(), id(0)), Timestamp::default()));
        for (n, parent) in parents.iter().enumerate() {
            let (admin, parent) = (world.permit::<can::Manage>(id(0)), Some(name(*parent)));
            world.record([workarea::create(
                world.state.directory(),
                &admin,
                name(n + 1),
                parent,
                PolicyChange::default(),
                None,
            )
            .unwrap()]);
        }
        world
    }

    fn now(&self) -> Timestamp {
        Timestamp::from_micros(self.journal.len() as i64)
    }

    fn record(&mut self, events: impl IntoIterator<Item = Event>) {
        for event in events {
            let (seq, prev) = (self.journal.len() as i64 + 1, Digest::default());
            let entry = Entry {
                v: ENTRY_VERSION,
                tenant: id(0),
                epoch: 1,
                seq,
                prev,
                at: self.now(),
                signer: id(0),
                actor: Actor::System,
                event,
            };
            self.state.project(&entry).unwrap();
            self.journal.push(entry);
        }
    }

    fn key(&self, principal: usize, role: Role, access: Access) -> Key {
        Key::new(id(self.journal.len()), Digest::default(), id(principal), role, access, self.now())
    }

    fn issue(&mut self, principal: usize, role: Role, access: Access) -> KeyId {
        let key = self.key(principal, role, access);
        let id = key.id;
        self.record([Event::KeyIssued(key)]);
        id
    }

    fn permit<A: Action>(&self, key: KeyId) -> Permit<A> {
        Permit::check(self.state.directory(), Credential { key, hash: Digest::default(), pin: None }, self.now())
            .unwrap()
    }
}
