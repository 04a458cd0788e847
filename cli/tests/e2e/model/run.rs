//! One run: a tenant, its keys, its model, and the way in which an act is tried on both.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{
    proposing::Proposal,
    reading::Watch,
    rules::{AREAS, Key, Memory, Model, NARROW, Role, STRICT, word},
};
use crate::{
    dice::Dice,
    world::{Tenant, User, list, text, world},
};

/// Role, principal, single grant, and whether simulations are opened for it.
pub const CAST: [(Role, &str, Option<usize>, bool); 9] = [
    (Role::Admin, "admin", None, false),
    (Role::Writer, "inside", None, true),
    (Role::Writer, "outside", None, false),
    (Role::Writer, "narrow", Some(NARROW), false),
    (Role::Dreamer, "inside-1", None, true),
    (Role::Dreamer, "outside-1", None, false),
    (Role::Dreamer, "inside-2", None, true),
    // A second key of a writer's principal, which R2 must see through.
    (Role::Dreamer, "inside", None, true),
    (Role::Reader, "inside-3", None, true),
];

/// What an act requires, each with the status that answers when it does not hold.
pub type Needs = Vec<(bool, u16)>;

pub struct Run {
    pub tenant: Tenant,
    pub dice: Dice,
    pub model: Model,
    pub keys: Vec<Key>,
    pub proposals: Vec<Proposal>,
    /// The entries as they were first seen, less the anchors of the read log, which come when they like.
    pub journal: Vec<Value>,
    /// The server's time at each of the model's.
    pub times: Vec<Value>,
    pub watch: Watch,
    outcomes: BTreeSet<(String, bool)>,
    story: Vec<String>,
}

impl Run {
    pub async fn start(seed: u64) -> Self {
        let tenant = world().tenant().await;
        for (area, name) in AREAS.iter().enumerate().skip(1) {
            tenant.workarea(name, json!({"policy": {"approvals": if area == STRICT { 2 } else { 1 }}})).await;
        }
        let mut run = Self {
            tenant,
            dice: Dice::new(seed),
            model: Model::default(),
            keys: Vec::new(),
            proposals: Vec::new(),
            journal: Vec::new(),
            times: Vec::new(),
            watch: Watch::new().await,
            outcomes: BTreeSet::new(),
            story: vec![format!("seed {seed}")],
        };
        for part in 0..CAST.len() {
            run.keys.push(run.issue(part).await);
        }
        run.follow_journal().await;
        run.times.push(run.journal.last().unwrap()["at"].clone());
        run
    }

    pub async fn issue(&self, part: usize) -> Key {
        let (role, principal, only, _) = CAST[part];
        let user = self.tenant.admin.issue(&word(role), principal, only.map_or("root", |area| AREAS[area])).await;
        Key { user, role, principal, only, attends: BTreeSet::new() }
    }

    /// Mostly a key that fits.
    pub fn someone(&self, fits: impl Fn(&Key) -> bool) -> Key {
        self.keys[self.dice.mostly(self.keys.len(), |k| fits(&self.keys[k])).unwrap()].clone()
    }

    /// Mostly a memory that fits.
    pub fn something(&self, fits: impl Fn(&Memory) -> bool) -> Option<(usize, Memory)> {
        let memories = &self.model.memories;
        self.dice.mostly(memories.len(), |m| fits(&memories[m])).map(|m| (m, memories[m].clone()))
    }

    pub fn has_covered(&self, act: &str) -> bool {
        [true, false].into_iter().all(|done| self.outcomes.contains(&(act.to_owned(), done)))
    }

    /// Sends an act, which must succeed exactly if all its needs hold, and gives the answer if it did.
    pub async fn attempt(&mut self, acts: &[&str], key: &Key, path: &str, body: Value, needs: Needs) -> Option<Value> {
        let (status, answer) = key.user.try_post(path, body.clone()).await;
        self.story.push(format!("{:?} {} {path} {body} -> {status} {}", key.role, key.principal, brief(&answer)));
        let mut refusals: Vec<_> = needs.iter().filter(|need| !need.0).map(|need| need.1).collect();
        // What is hidden must not give itself away by its state.
        if refusals.contains(&404) {
            refusals.retain(|status| *status <= 404);
        }
        let done = refusals.is_empty();
        assert!(if done { status == 200 } else { refusals.contains(&status) }, "{status} {answer}, given {needs:?}");
        self.outcomes.extend(acts.iter().map(|act| ((*act).to_owned(), done)));
        let added = self.follow_journal().await;
        assert!(done || added == 0, "a refused act was journalled");
        done.then(|| {
            self.model.now += 1;
            self.times.push(self.journal.last().unwrap()["at"].clone());
            answer
        })
    }

    /// Takes in the new entries, and counts them.
    pub async fn follow_journal(&mut self) -> usize {
        let after = self.journal.last().map_or(0, |entry| entry["seq"].as_i64().unwrap());
        let new = entries(&self.tenant.admin, after).await;
        self.journal.extend_from_slice(&new);
        new.len()
    }

    /// R4: each memory that a step changed is named by one of the step's entries. Gives those memories.
    pub fn check_journalled(&self, before: &Model, from: usize) -> Vec<usize> {
        // `committed` tells of its workarea, whose own entry says so.
        let is_same = |old: &Memory, new: &Memory| *new == Memory { committed: new.committed, ..old.clone() };
        let changed = self.model.all(|m, memory| !before.memories.get(m).is_some_and(|old| is_same(old, memory)));
        let entries = json!(self.journal[from..]).to_string();
        for id in self.model.ids(&changed) {
            assert!(entries.contains(&id), "{id} changed silently: {entries}");
        }
        changed
    }

    /// R4: the journal is chained and signed, and no entry has changed or gone since it was first seen.
    pub async fn check_whole_journal(&self) {
        assert!(self.tenant.journal().await.len() >= self.journal.len());
        assert_eq!(entries(&self.tenant.admin, 0).await, self.journal);
    }
}

async fn entries(admin: &User, mut after: i64) -> Vec<Value> {
    let mut entries = Vec::new();
    loop {
        let page = admin.get(&format!("/v1/journal?after={after}&limit=1000")).await;
        for item in list(&page["items"]) {
            after = item["seq"].as_i64().unwrap();
            let entry: Value = serde_json::from_str(text(&item["event"])).unwrap();
            entries.extend((entry["type"] != "reads.anchored").then_some(entry));
        }
        if page["next"].is_null() {
            return entries;
        }
    }
}

fn brief(answer: &Value) -> String {
    ["id", "state", "code"].iter().filter_map(|field| answer[field].as_str()).collect::<Vec<_>>().join(" ")
}

impl Drop for Run {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.story.join("\n"));
        }
    }
}
