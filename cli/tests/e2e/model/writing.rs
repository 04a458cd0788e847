//! Writing claims: sources, versions, files, taint and self-signing.

use std::collections::BTreeSet;

use reqwest::Method;
use serde_json::json;

use super::{
    rules::{AREAS, File, KINDS, Key, Memory, NARROW, State, word},
    run::{Needs, Run},
};
use crate::world::text;

/// In every claim, so that one query finds all that is served.
pub const WORD: &str = "zebra";
pub const SUBJECTS: [&str; 2] = ["u1", "u2"];

impl Run {
    pub async fn write(&mut self) {
        let key = self.someone(Key::writes);
        let (mut new, named) = self.draft(&key);
        let mut needs = vec![(key.writes(), 403), (key.reaches(new.area), 404), (!self.model.is_frozen(new.area), 409)];
        if key.writes() && self.dice.chance(30) {
            new.file = Some(self.file_for(&key, &mut needs).await);
        }
        let model = &self.model;
        let body = json!({
            "workarea": AREAS[new.area], "text": new.text, "subject": new.subject, "key": new.key,
            "kind": new.kind, "tier": if new.working { "working" } else { "semantic" },
            "entities": Vec::from_iter(new.names.then_some("Herd")),
            "derives_from": model.ids(&new.derives_from),
            "supersedes": new.supersedes.map(|old| &model.memories[old].id),
            "simulation": named.map(|simulation| &model.simulations[simulation].id),
            "attachments": Vec::from_iter(new.file.map(|f| json!({"digest": model.files[f].digest, "name": "a.txt"}))),
        });
        let features = [
            (true, "write"),
            (!new.derives_from.is_empty(), "derive"),
            (new.supersedes.is_some(), "supersede"),
            (new.key.is_some(), "write by key"),
            (new.file.is_some(), "cite a file"),
            (named.is_some(), "write in a simulation"),
            (new.working, "write a working memory"),
        ];
        let acts: Vec<_> = features.iter().filter(|feature| feature.0).map(|feature| feature.1).collect();
        new.fence = self.taint(&key, &new, named, &mut needs);
        let replaced = self.replaced(&key, &new, &mut needs);
        if let Some(answer) = self.attempt(&acts, &key, "/v1/memories", body, needs).await {
            let state = self.admit(&key, Memory { id: text(&answer["id"]).to_owned(), ..new }, replaced);
            assert_eq!(answer["state"], word(state));
        }
    }

    /// A claim, and the simulation that its writer names.
    fn draft(&self, key: &Key) -> (Memory, Option<usize>) {
        let (dice, simulations) = (&self.dice, &self.model.simulations);
        let mut new = Memory {
            text: format!("The {WORD} has {} stripes.", self.model.memories.len()),
            author: key.principal,
            area: key.only.filter(|_| dice.chance(90)).or(dice.pick(&[0, 0, 0, NARROW, NARROW, 2, 3])).unwrap(),
            working: dice.chance(10),
            names: dice.chance(30),
            subject: dice.pick(&SUBJECTS).filter(|_| dice.chance(20)),
            key: dice.chance(25).then_some("k"),
            ..Memory::default()
        };
        let is_current = |old: &Memory| key.handles(old) && matches!(old.state, State::Held | State::Promoted);
        if let Some((m, old)) = self.something(is_current).filter(|_| dice.chance(35)) {
            (new.supersedes, new.area, new.subject, new.key) = (Some(m), old.area, old.subject, old.key);
        }
        new.kind =
            KINDS[dice.pick(&[0, 0, 0, 0, 1, 2, if self.model.areas[new.area].has_sub_kind { 3 } else { 0 }]).unwrap()];
        while new.derives_from.len() < 2 && dice.chance(35) {
            new.derives_from.extend(self.something(is_current).map(|(m, _)| m));
        }
        new.derives_from.dedup();
        let named = dice.mostly(simulations.len(), |s| key.attends.contains(&s) && !simulations[s].ended);
        (new, named.filter(|_| dice.chance(if key.attends.is_empty() { 5 } else { 40 })))
    }

    /// A file that the key reads in a served memory, or one that it only knows the digest of, or a new upload.
    async fn file_for(&mut self, key: &Key, needs: &mut Needs) -> usize {
        let model = &self.model;
        if let Some(file) = self.dice.among(model.files.len(), |_| true).filter(|_| self.dice.chance(60)) {
            let citers = model.all(|_, memory| memory.file == Some(file));
            if model.served(key, None, model.now).iter().any(|m| citers.contains(m)) {
                return file;
            }
            if model.files[file].uploader != key.principal && !citers.iter().any(|m| key.handles(&model.memories[*m])) {
                needs.push((false, 404));
                return file;
            }
        }
        let bytes = format!("File number {}.", model.files.len());
        let request = key.user.client.request(Method::POST, "/v1/attachments").header("content-type", "text/plain");
        let (status, answer) = key.user.send(request.body(bytes.clone())).await;
        assert_eq!(status, 200, "{answer}");
        self.model.files.push(File { digest: text(&answer["digest"]).to_owned(), bytes, uploader: key.principal });
        self.model.files.len() - 1
    }

    /// The one simulation that the claim names or rests on.
    pub fn taint(&self, key: &Key, new: &Memory, named: Option<usize>, needs: &mut Needs) -> Option<usize> {
        let memories = &self.model.memories;
        let sources: Vec<_> = new.derives_from.iter().chain(&new.supersedes).map(|m| &memories[*m]).collect();
        needs.push((sources.iter().all(|source| key.handles(source)), 404));
        let citers = memories.iter().filter(|memory| new.file.is_some() && memory.file == new.file);
        let first_citer = citers.min_by_key(|memory| memory.fence.is_some());
        let taints: BTreeSet<_> =
            sources.into_iter().chain(first_citer).filter_map(|source| source.fence).chain(named).collect();
        needs.push((taints.is_subset(&key.attends), 404));
        needs.push((taints.len() < 2 && taints.iter().all(|s| !self.model.simulations[*s].ended), 409));
        taints.first().copied()
    }

    /// The version whose place the claim takes: the one that it names, or the one under its key.
    pub fn replaced(&self, key: &Key, new: &Memory, needs: &mut Needs) -> Option<usize> {
        let model = &self.model;
        let current = model.all(|m, old| {
            let shows_through = old.fence.is_none() && new.fence.is_some_and(|s| model.shadow(s, m).is_none());
            let is_live = match old.state {
                State::Held => old.fence == new.fence,
                State::Promoted => old.fence == new.fence || shows_through,
                _ => false,
            };
            is_live && old.area == new.area && key.handles(old)
        });
        let keyed = current.iter().copied().filter(|m| new.shares_key_with(&model.memories[*m]));
        let keyed = keyed.max_by_key(|m| (model.memories[*m].state == State::Held, model.memories[*m].fence.is_some()));
        if let Some(old) = new.supersedes {
            needs.push((current.contains(&old), 409));
            needs.push((keyed.is_none_or(|m| m == old || model.memories[m].supersedes == Some(old)), 409));
        }
        needs.push((!new.working || keyed.or(new.supersedes).is_none_or(|old| model.memories[old].working), 409));
        keyed.or(new.supersedes)
    }

    pub fn admit(&mut self, key: &Key, mut new: Memory, replaced: Option<usize>) -> State {
        let model = &mut self.model;
        let (m, now) = (model.memories.len(), model.now);
        let sources = replaced.iter().flat_map(|old| &model.memories[*old].derives_from);
        new.derives_from.extend(sources.filter(|source| !key.handles(&model.memories[**source])));
        (new.supersedes, new.mark, new.held) = (replaced, new.fence, now);
        if let Some(withdrawn) = replaced.filter(|old| model.memories[*old].state == State::Held) {
            let promoted = model.all(|o, old| {
                let shows_through = old.fence.is_none() && new.fence.is_some_and(|s| model.shadow(s, o).is_none());
                (old.state, old.area) == (State::Promoted, new.area)
                    && new.shares_key_with(old)
                    && (old.fence == new.fence || shows_through)
            });
            let promoted = promoted.into_iter().max_by_key(|o| model.memories[*o].fence.is_some());
            new.supersedes = promoted.or(model.memories[withdrawn].supersedes);
            new.links.insert(withdrawn);
            model.memories[withdrawn].supersede(m, now);
        }
        let may_sign = |old: usize| model.memories[old].self_signed && model.memories[old].successor.is_none();
        if let Some(simulation) = new.fence {
            model.simulations[simulation].areas.insert(new.area);
        } else if model.areas[new.area].self_sign && !new.working && new.supersedes.is_none_or(may_sign) {
            (new.state, new.promoted, new.self_signed) = (State::Promoted, Some(now), true);
            if let Some(old) = new.supersedes {
                model.memories[old].supersede(m, now);
            }
        }
        model.memories.push(new);
        model.memories[m].state
    }
}
