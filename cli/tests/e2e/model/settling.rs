//! Settling conflicts, and reverting that.

use serde_json::json;

use super::{
    rules::{Key, Memory, Role, State},
    run::{Needs, Run},
    writing::WORD,
};
use crate::world::text;

fn is_reviewed(memory: &Memory) -> bool {
    memory.state == State::Promoted && !memory.self_signed
}

fn are_together(a: &Memory, b: &Memory) -> bool {
    (a.area, a.fence, a.subject) == (b.area, b.fence, b.subject)
}

fn loser([new, old]: [usize; 2], resolution: &str) -> Option<usize> {
    [("keep_new", old), ("keep_old", new)].into_iter().find(|(name, _)| *name == resolution).map(|(_, m)| m)
}

impl Run {
    /// Mostly someone who may decide on the two, and what that takes.
    fn judge_of(&self, pair: [usize; 2]) -> (Key, Needs) {
        let needs = |key: &Key| {
            let sides = pair.map(|m| &self.model.memories[m]);
            vec![
                (key.role == Role::Dreamer && sides.iter().all(|side| side.author != key.principal), 403),
                (sides.iter().all(|side| key.handles(side)), 404),
                (pair[0] != pair[1], 422),
            ]
        };
        let key = self.someone(|key| needs(key).iter().all(|need| need.0));
        let needs = needs(&key);
        (key, needs)
    }

    pub async fn settle(&mut self) {
        let memories = &self.model.memories;
        let partners = |one: &Memory, other: &Memory| {
            is_reviewed(one) && is_reviewed(other) && are_together(one, other) && one.id != other.id
        };
        let Some((a, one)) = self.something(|one| memories.iter().any(|other| partners(one, other))) else { return };
        let Some((b, other)) = self.something(|other| partners(&one, other)) else { return };
        let pair = [a.max(b), a.min(b)];
        let (key, mut needs) = self.judge_of(pair);
        needs.push((is_reviewed(&one) && is_reviewed(&other) && are_together(&one, &other), 409));
        let has_files = one.file.or(other.file).is_some();
        let resolution = self
            .dice
            .pick(&["keep_new", "keep_old", "keep_both", if has_files { "keep_both" } else { "merge" }])
            .unwrap();

        let mut merge = None;
        if resolution == "merge" {
            let base = pair.into_iter().find(|m| memories[*m].key.is_some()).unwrap_or(pair[0]);
            let Memory { area, kind, subject, key: chain, .. } = memories[base];
            let (text, names) = (format!("The {WORD} has {} stripes.", memories.len()), one.names || other.names);
            let (supersedes, derives_from) = (Some(base), pair.into());
            let mut new = Memory {
                text,
                author: key.principal,
                area,
                kind,
                subject,
                key: chain,
                names,
                supersedes,
                derives_from,
                ..Memory::default()
            };
            needs.push((!self.model.is_frozen(area), 409));
            new.fence = self.taint(&key, &new, None, &mut needs);
            merge = Some((self.replaced(&key, &new, &mut needs), new));
        }
        let body = json!({"between": [one.id, other.id], "resolution": resolution, "text": merge.as_ref().map(|(_, new)| &new.text)});
        let act = if merge.is_some() { "merge" } else { "settle" };
        let Some(answer) = self.attempt(&[act], &key, "/v1/conflicts/settle", body, needs).await else { return };
        let merged = merge.map(|(replaced, new)| {
            self.admit(&key, Memory { id: text(&answer["merged"]["id"]).to_owned(), ..new }, replaced);
            self.model.memories.len() - 1
        });
        let earlier = self.model.memories[pair[0]].settlements.get(&pair[1]).and_then(|(_, merged)| *merged);
        if let Some(m) = earlier.filter(|m| self.model.memories[*m].state == State::Held) {
            self.model.memories[m].retire();
        }
        for (m, with) in [(a, b), (b, a)] {
            self.model.memories[m].settlements.insert(with, (resolution, merged));
        }
        loser(pair, resolution).into_iter().for_each(|m| self.model.memories[m].retire());
    }

    pub async fn revert(&mut self) {
        let Some((a, one)) = self.something(|memory| !memory.settlements.is_empty()) else { return };
        let b = self.dice.pick(&Vec::from_iter(one.settlements.keys().copied())).unwrap_or(0);
        let (pair, model) = ([a.max(b), a.min(b)], &self.model);
        let (key, mut needs) = self.judge_of(pair);
        let settlement = one.settlements.get(&b).copied().filter(|_| model.memories[b].settlements.contains_key(&a));
        let (resolution, merged) = settlement.unwrap_or_default();
        let is_replaced = pair.iter().any(|m| model.memories[*m].successor.is_some_and(|(by, _)| Some(by) == merged));
        needs.push((settlement.is_some() && !is_replaced, 409));
        let loser = loser(pair, resolution);
        if let Some((m, memory)) = loser.map(|m| (m, &model.memories[m])) {
            needs.push((self.is_restorable(memory) && !model.is_frozen(memory.area) && !model.is_outdated(m), 409));
        }
        let body = json!({"between": model.ids(&[a, b])});
        if self.attempt(&["revert"], &key, "/v1/conflicts/revert", body, needs).await.is_none() {
            return;
        }
        let model = &mut self.model;
        for (m, with) in [(a, b), (b, a)] {
            model.memories[m].settlements.remove(&with);
        }
        if let Some(m) = loser {
            if model.is_stranded(&model.memories[m]) {
                model.memories[m].fence = None;
            }
            model.memories[m].hold(model.now);
        }
        if let Some(m) = merged.filter(|m| model.memories[*m].state == State::Held) {
            model.memories[m].retire();
        }
    }
}
