//! Serves, verdicts and reopening.

use serde_json::{Value, json};

use super::{
    rules::{Key, Model, Role, STRICT, State, word},
    run::Run,
};
use crate::world::{ids, list, text};

impl Model {
    /// What a dreamer is served, oldest first.
    fn queue(&self, key: &Key) -> Vec<usize> {
        let mut queue = self.all(|m, memory| {
            memory.state == State::Held
                && !memory.working
                && self.in_scope(key, m, None, self.now)
                && !self.is_frozen(memory.area)
                && !self.bars(key.principal, m)
                && !memory.approvers.contains(key.principal)
        });
        queue.sort_by_key(|m| self.memories[*m].held);
        queue
    }

    /// Promotes a memory, unless another version came first.
    fn promote(&mut self, m: usize, now: usize) -> bool {
        let new = self.memories[m].clone();
        if let Some(old) = new.supersedes {
            let shadowing = new.fence.filter(|_| self.memories[old].fence.is_none());
            let first = shadowing.and_then(|simulation| self.shadow(simulation, old)).or(self.memories[old].successor);
            match (first, shadowing) {
                (Some((by, _)), _) if by == m => {}
                (Some(_), _) => return false,
                _ if self.memories[old].area != new.area => return false,
                (None, Some(simulation)) => self.simulations[simulation].shadows.push((old, m, now)),
                (None, None) => self.memories[old].supersede(m, now),
            }
        }
        let peers = self.all(|other, memory| {
            let is_in_line = other == m || Some(other) == new.supersedes || memory.supersedes == Some(m);
            !is_in_line && !memory.working && (memory.area, memory.fence) == (new.area, new.fence)
        });
        for peer in peers {
            let rival = &mut self.memories[peer];
            let (same_key, same_version) =
                (new.shares_key_with(rival), new.supersedes.is_some() && rival.supersedes == new.supersedes);
            match rival.state {
                State::Held if same_key || same_version => rival.retire(),
                State::Promoted if same_key && rival.self_signed => rival.supersede(m, now),
                State::Promoted if same_key => return false,
                _ => {}
            }
        }
        for side in new.derives_from.iter().filter(|side| Some(**side) != new.supersedes) {
            let side = &mut self.memories[*side];
            let is_merged = side.settlements.values().any(|(_, merged)| *merged == Some(m));
            if is_merged && (side.state, side.area, side.fence) == (State::Promoted, new.area, new.fence) {
                side.supersede(m, now);
            }
        }
        (self.memories[m].state, self.memories[m].promoted) = (State::Promoted, Some(now));
        true
    }
}

impl Run {
    pub async fn review(&mut self) {
        let key = self.someone(|key| key.role == Role::Dreamer && !self.model.queue(key).is_empty());
        let needs = vec![(key.role == Role::Dreamer, 403)];
        let Some(answer) = self.attempt(&["serve"], &key, "/v1/reviews/next", json!({"limit": 200}), needs).await
        else {
            return;
        };
        let (serves, queue) = (list(&answer["items"]), self.model.queue(&key));
        let served: Value = serves.iter().map(|serve| serve["memory"].clone()).collect();
        assert_eq!(ids(&served), self.model.ids(&queue), "the queue of {}", key.principal);
        serves.iter().zip(&queue).for_each(|(serve, m)| self.check_serve(&key, serve, *m));
        for (serve, m) in serves.iter().zip(queue) {
            if !(self.dice.chance(75) && self.judge(&key, serve, m).await) {
                // This also shows that a refused verdict has left the serve live.
                key.user.post(&format!("/v1/reviews/{}/release", text(&serve["serve_id"])), json!({})).await;
            }
        }
    }

    /// What comes with a claim is what the reviewer could read anyway.
    fn check_serve(&self, key: &Key, serve: &Value, m: usize) {
        let (model, memory) = (&self.model, &self.model.memories[m]);
        let readable = |sources: &[usize]| {
            let readable: Vec<_> = sources.iter().copied().filter(|m| key.gets(&model.memories[*m], None)).collect();
            super::reading::sorted(model.ids(&readable))
        };
        let replaces: Value = serve.get("replaces").into_iter().cloned().collect();
        assert_eq!(super::reading::sorted(ids(&serve["lineage"])), readable(&memory.derives_from), "{serve}");
        assert_eq!(ids(&replaces), readable(memory.supersedes.as_slice()), "{serve}");
        let mut neighbours = model.served(key, Some(memory.area), model.now);
        neighbours.retain(|other| [None, memory.subject].contains(&model.memories[*other].subject));
        let (similar, allowed) = (ids(&serve["similar"]), model.ids(&neighbours));
        assert!(similar.iter().all(|id| allowed.contains(id)), "{serve}");
        assert!(!similar.is_empty() || neighbours.iter().all(|m| model.memories[*m].steers()), "{serve}");
        let shown = [&serve["lineage"], &replaces, &serve["similar"]].into_iter().flat_map(list);
        self.check_given(key, "serve", shown.chain([&serve["memory"]]));
    }

    /// Whether the verdict was taken.
    async fn judge(&mut self, holder: &Key, serve: &Value, m: usize) -> bool {
        let (path, memory) = (format!("/v1/reviews/{}", text(&serve["serve_id"])), self.model.memories[m].clone());
        let key =
            if self.dice.chance(10) { self.someone(|key| key.principal == memory.author) } else { holder.clone() };
        let mut needs = vec![
            (key.role == Role::Dreamer, 403),
            (key.user.secret == holder.user.secret, 404),
            (memory.state == State::Held, 409),
        ];
        if let Some(file) = memory.file.filter(|_| memory.state == State::Held) {
            let fetches = self.dice.chance(85);
            if fetches {
                self.check_download(holder, &path, m, file, true).await;
            }
            needs.push((fetches, 409));
        }
        let (mut after, decision) = (self.model.clone(), if self.dice.chance(82) { "approve" } else { "reject" });
        after.now += 1;
        if decision == "reject" {
            after.memories[m].retire();
        } else {
            after.memories[m].approvers.insert(key.principal);
            if memory.area != STRICT || after.memories[m].approvers.len() > 1 {
                needs.push((after.promote(m, after.now), 409));
            }
        }
        let verdict = json!({"digest": serve["digest"], "decision": decision});
        let Some(answer) = self.attempt(&[decision], &key, &format!("{path}/verdict"), verdict, needs).await else {
            return false;
        };
        self.model = after;
        assert_eq!(answer["state"], word(self.model.memories[m].state));
        true
    }

    pub async fn reopen(&mut self) {
        let Some((m, memory)) = self.something(|memory| memory.state == State::Rejected) else { return };
        let (key, model) = (self.someone(|key| key.role == Role::Dreamer), &self.model);
        let needs = vec![
            (key.role == Role::Dreamer && key.principal != memory.author, 403),
            (key.gets(&memory, None), 404),
            (memory.state == State::Rejected && !model.is_stranded(&memory), 409),
            (!model.is_frozen(memory.area) && !model.is_outdated(m), 409),
        ];
        let path = format!("/v1/memories/{}/reopen", memory.id);
        if self.attempt(&["reopen"], &key, &path, json!({}), needs).await.is_some() {
            self.model.memories[m].hold(self.model.now);
        }
    }
}
