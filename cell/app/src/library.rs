//! The parts of search indexes that this server holds in memory.
//!
//! Every search reads its tenant's edition from the store and first brings its parts up to that. So no replica answers
//! from an older index than another, and any part can be dropped at any time.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
    time::Duration,
};

use moka::{policy::EvictionPolicy, sync::Cache};
use oml_domain::{
    Action, Code, Refusal, Seq, TenantId,
    recall::{Index, Lens, Part, Search},
};
use tokio::sync::{OwnedRwLockReadGuard, OwnedRwLockWriteGuard, RwLock, Semaphore};

use crate::{
    Cell, Error, Result, Session,
    ports::{Connection, Edition, Listed, Since},
};

/// How long an unused part stays, and with it the terms and vectors of whatever has been erased since its last use.
const IDLE: Duration = Duration::from_secs(30 * 60);
const REFUSED_FOR: Duration = Duration::from_secs(5 * 60);
const LONG_LOADS: usize = 2;
const MEMORIES_AT_ONCE: usize = 2000;
const PASSAGES_AT_ONCE: usize = 4000;
/// Below this many passages, handing a search to another thread costs more than it spares other requests.
const HEAVY: usize = 20_000;

#[derive(Default)]
struct Loaded {
    /// `None` until it is whole.
    edition: Option<Edition>,
    index: Index,
}

impl Loaded {
    fn is_as_new_as(&self, wanted: &Edition) -> bool {
        self.edition.as_ref().is_some_and(|own| own.era == wanted.era && own.version >= wanted.version)
    }
}

#[derive(Default)]
struct Slot {
    loaded: Arc<RwLock<Loaded>>,
    kibibytes: AtomicU32,
}

/// Parts are always locked in this order, and never by a task that holds a connection.
type Slots = BTreeMap<Part, Arc<Slot>>;

pub struct Library {
    parts: Cache<(TenantId, Part), Arc<Slot>>,
    most_bytes: usize,
    /// The sets of parts that were just found to be too large, by their hash, so that a retry is refused at once.
    too_large: Cache<(TenantId, u64), Refusal>,
    /// Taken by a load of more than one page, which does not count toward `most_bytes` until it is done.
    long_loads: Semaphore,
}

impl Library {
    pub fn new(most_bytes: usize) -> Self {
        let parts = Cache::builder().eviction_policy(EvictionPolicy::lru()).time_to_idle(IDLE);
        let parts = parts.weigher(|_, slot: &Arc<Slot>| 1 + slot.kibibytes.load(Ordering::Relaxed));
        Self {
            parts: parts.max_capacity(most_bytes as u64 >> 10).build(),
            most_bytes,
            too_large: Cache::builder().time_to_live(REFUSED_FOR).build(),
            long_loads: Semaphore::new(LONG_LOADS),
        }
    }

    /// Drops the parts that have been idle for too long.
    pub fn sweep(&self) {
        self.parts.run_pending_tasks();
        metrics::gauge!("oml_search_memory_fill")
            .set(self.parts.weighted_size() as f64 / self.parts.policy().max_capacity().unwrap_or(1) as f64);
    }

    pub fn forget(&self, tenant: TenantId) {
        self.parts.iter().filter(|(key, _)| key.0 == tenant).for_each(|(key, _)| self.parts.invalidate(&*key));
    }

    fn check_room(&self, bytes: usize) -> Result<(), Refusal> {
        if bytes <= self.most_bytes {
            return Ok(());
        }
        let detail = format!(
            "Searching all this takes more than the server's {} MiB of index. Name a `workarea` or a subject, or ask the operator to raise `--search-memory`.",
            self.most_bytes >> 20
        );
        Err(Refusal::new(Code::TooLarge, detail))
    }
}

/// Parts that cannot change for as long as this is held.
pub struct Open(BTreeMap<Part, OwnedRwLockReadGuard<Loaded>>);

impl Open {
    pub fn search<'a>(&'a self, lens: &'a Lens) -> Search<'a> {
        Search::new(lens, |part| self.0.get(part).map(|loaded| &loaded.index))
    }

    /// Does work that reads all of it, without holding up the other requests on this thread.
    pub async fn run<T: Send + 'static>(self, work: impl FnOnce(&Self) -> T + Send + 'static) -> Result<T> {
        let is_heavy = self.0.values().map(|loaded| loaded.index.passages()).sum::<usize>() > HEAVY;
        Ok(if is_heavy { tokio::task::spawn_blocking(move || work(&self)).await? } else { work(&self) })
    }
}

impl<A: Action> Session<A> {
    /// The parts, as new as an edition that was read during this request or newer. The caller must hold no connection.
    pub(crate) async fn open(&self, parts: Vec<Part>, edition: Option<Edition>) -> Result<Open> {
        let mut edition = match edition {
            Some(edition) => edition,
            None => self.connect().await?.edition().await?,
        };
        let slot = |part: Part| (part.clone(), self.cell.library.parts.get_with((self.tenant, part), Arc::default));
        let slots: Slots = BTreeSet::from_iter(parts).into_iter().map(slot).collect();
        loop {
            let (mut open, mut stale, mut fresh_bytes) = (BTreeMap::new(), Slots::new(), 0);
            for (part, slot) in &slots {
                let loaded = slot.loaded.clone().read_owned().await;
                if loaded.is_as_new_as(&edition) {
                    fresh_bytes += loaded.index.bytes();
                    open.insert(part.clone(), loaded);
                } else {
                    stale.insert(part.clone(), slot.clone());
                }
            }
            if stale.is_empty() {
                return Ok(Open(open));
            }
            drop(open);
            // In a task of its own, so that what a request with a short deadline began is there for the next.
            let (cell, tenant, wanted) = (self.cell.clone(), self.tenant, edition.clone());
            let all = (tenant, BuildHasherDefault::<DefaultHasher>::default().hash_one(Vec::from_iter(slots.keys())));
            let newest = tokio::spawn(async move { cell.refresh(all, stale, &wanted, fresh_bytes).await }).await??;
            if let Some(newest) = newest.filter(|newest| newest.era != edition.era) {
                edition = newest;
            }
        }
    }

    /// Reads the index through one lens.
    pub(crate) async fn search<T: Send + 'static>(
        &self,
        lens: Lens,
        read: impl FnOnce(Search) -> T + Send + 'static,
    ) -> Result<T> {
        self.open(lens.parts(), None).await?.run(move |open| read(open.search(&lens))).await
    }
}

type Stale = (Part, Arc<Slot>, OwnedRwLockWriteGuard<Loaded>);

impl Cell {
    /// Gives the edition that it has brought the parts up to, unless another request has done so meanwhile.
    async fn refresh(
        &self,
        all @ (tenant, _): (TenantId, u64),
        slots: Slots,
        wanted: &Edition,
        other_bytes: usize,
    ) -> Result<Option<Edition>> {
        let mut stale: Vec<Stale> = Vec::new();
        for (part, slot) in slots {
            let loaded = slot.loaded.clone().write_owned().await;
            stale.extend((!loaded.is_as_new_as(wanted)).then_some((part, slot, loaded)));
        }
        if stale.is_empty() {
            return Ok(None);
        }
        let outcome = match self.library.too_large.get(&all) {
            Some(refusal) => return Err(refusal.into()),
            None => self.catch_up(tenant, &mut stale, other_bytes).await,
        };
        if let Err(Error::Refused(refusal @ Refusal { code: Code::TooLarge, .. })) = &outcome {
            self.library.too_large.insert(all, refusal.clone());
        }
        for (part, slot, mut loaded) in stale {
            match &outcome {
                Ok(edition) => loaded.edition = Some(edition.clone()),
                Err(_) if loaded.edition.is_none() => loaded.index = Index::default(),
                Err(_) => {}
            }
            let kibibytes = u32::try_from(loaded.index.bytes() >> 10).unwrap_or(u32::MAX - 1);
            if slot.kibibytes.swap(kibibytes, Ordering::Relaxed) != kibibytes {
                self.library.parts.insert((tenant, part), slot);
            }
        }
        outcome.map(Some)
    }

    /// Each step can be done again. What commits after the edition is read may be taken in now, and is again later.
    async fn catch_up(&self, tenant: TenantId, stale: &mut [Stale], other_bytes: usize) -> Result<Edition> {
        let mut connection = self.store.connect(tenant).await?;
        let edition = connection.edition().await?;
        for (.., loaded) in stale.iter_mut() {
            if loaded.edition.as_ref().is_none_or(|own| own.era != edition.era) || loaded.index.is_mostly_empty() {
                **loaded = Loaded::default();
            }
        }
        let version = |loaded: &Loaded| loaded.edition.as_ref().map(|edition| edition.version);
        if let Some(oldest) = stale.iter().filter_map(|(.., loaded)| version(loaded)).min() {
            let departures = connection.departures(oldest, edition.version).await?;
            for (.., loaded) in stale.iter_mut().filter(|(.., loaded)| loaded.index.bytes() > 0) {
                let since = departures.iter().filter(|(left, _)| Some(*left) > version(loaded));
                let docs: Vec<_> = since.map(|(_, doc)| *doc).collect();
                loaded.index.remove(&docs);
            }
        }
        let mut places: Vec<_> =
            stale.iter().map(|(.., loaded)| Since { version: version(loaded).unwrap_or(0), doc: Seq::MAX }).collect();
        let (mut first, mut turn) = (0, None);
        loop {
            let parts: Vec<_> =
                stale[first..].iter().zip(&places[first..]).map(|((part, ..), since)| (part, *since)).collect();
            let listed = connection.listed(&parts, MEMORIES_AT_ONCE).await?;
            let last = listed
                .get(MEMORIES_AT_ONCE - 1)
                .map(|last| (last.part, Since { version: last.version, doc: last.card.doc }));
            let bytes = |parts: &[Stale]| parts.iter().map(|(.., loaded)| loaded.index.bytes()).sum::<usize>();
            let before = other_bytes + bytes(&stale[..first]);
            take_in(&*connection, listed, &mut stale[first..], |parts| self.library.check_room(before + bytes(parts)))
                .await?;
            let Some((part, since)) = last else {
                // A rebuild numbers its versions anew, so the pages from before it and after it do not add up.
                let is_torn = turn.is_some() && connection.edition().await?.era != edition.era;
                return if is_torn {
                    Err(Error::Unavailable("the index was rebuilt during a load".to_owned()))
                } else {
                    Ok(edition)
                };
            };
            if turn.is_none() {
                drop(connection);
                turn = Some(self.library.long_loads.acquire().await);
                connection = self.store.connect(tenant).await?;
            }
            first += part;
            places[first] = since;
        }
    }
}

async fn take_in(
    connection: &dyn Connection,
    listed: Vec<Listed>,
    parts: &mut [Stale],
    check_room: impl Fn(&[Stale]) -> Result<(), Refusal>,
) -> Result<()> {
    let mut listed = listed.into_iter().peekable();
    while listed.peek().is_some() {
        let (mut some, mut count) = (Vec::new(), 0);
        while let Some(next) = listed.next_if(|_| count < PASSAGES_AT_ONCE) {
            count += next.passages;
            some.push(next);
        }
        let (docs, mut passages) =
            (BTreeSet::from_iter(some.iter().map(|one| one.card.doc)), HashMap::<_, Vec<_>>::new());
        for (doc, passage) in connection.indexed(&Vec::from_iter(docs)).await? {
            passages.entry(doc).or_default().push(passage);
        }
        for Listed { part, card, passages: count, .. } in some {
            // One whose passages are gone has left the index since it was listed.
            let own = passages.get(&card.doc).map_or(&[][..], Vec::as_slice);
            if own.len() == count {
                parts[part].2.index.put(card, own);
            }
        }
        check_room(parts)?;
    }
    Ok(())
}
