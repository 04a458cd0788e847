//! The acts of one identity: demoting, moving, erasing, simulations, policy and revocation.

use serde_json::json;

use super::{
    reading::sorted,
    rules::{AREAS, Key, NARROW, Role, STRICT, Simulation, State, word},
    run::{CAST, Run},
    writing::SUBJECTS,
};
use crate::world::{list, text};

fn is_admin(key: &Key) -> bool {
    key.role == Role::Admin
}

impl Run {
    pub async fn demote(&mut self) {
        let Some((m, memory)) = self.something(|memory| memory.promoted.is_some()) else { return };
        let (key, cascade) = (self.someone(Key::governs), self.dice.chance(50));
        let needs = vec![
            (key.governs(), 403),
            (key.handles(&memory), 404),
            (memory.promoted.is_some() || memory.state == State::Demoted, 409),
        ];
        let (path, body) = (format!("/v1/memories/{}/demote", memory.id), json!({"reason": "r", "cascade": cascade}));
        let act = if cascade { "cascade" } else { "demote" };
        let Some(answer) = self.attempt(&[act], &key, &path, body, needs).await else { return };
        let mut told = Vec::new();
        for m in if cascade { self.model.with_descendants(&[m]) } else { [m].into() } {
            let memory = &mut self.model.memories[m];
            let before = memory.state;
            memory.retire();
            // A cascade goes behind a fence, but tells an outsider nothing of that.
            let is_private = memory.working && memory.author != key.principal;
            told.extend(
                (memory.state != before && !is_private && (is_admin(&key) || key.passes(memory)))
                    .then(|| memory.id.clone()),
            );
        }
        let named = ["demoted", "rejected"].iter().flat_map(|field| list(&answer[field]));
        assert_eq!(sorted(named.map(|id| text(id).to_owned()).collect()), sorted(told));
    }

    pub async fn relocate(&mut self) {
        let Some((m, memory)) = self.something(|memory| memory.state == State::Promoted) else { return };
        let (key, model) = (self.someone(Key::governs), &self.model);
        let to = self.dice.among(AREAS.len(), |area| area != memory.area).unwrap();
        let in_the_way = model.all(|_, other| {
            let corrects = other.state == State::Held && !other.working && other.supersedes == Some(m);
            let has_the_key = other.state == State::Promoted && other.area == to && other.shares_key_with(&memory);
            other.fence == memory.fence && (corrects || has_the_key)
        });
        let needs = vec![
            (key.governs(), 403),
            (key.handles(&memory), 404),
            (memory.state == State::Promoted && in_the_way.is_empty(), 409),
            (!model.is_frozen(memory.area) && !model.is_frozen(to), 409),
        ];
        let path = format!("/v1/memories/{}/move", memory.id);
        let Some(answer) = self.attempt(&["move"], &key, &path, json!({"workarea": AREAS[to]}), needs).await else {
            return;
        };
        self.model.memories[m].area = to;
        if memory.self_signed || [NARROW, STRICT].contains(&to) {
            self.model.memories[m].hold(self.model.now);
        }
        if let Some(simulation) = memory.fence {
            self.model.simulations[simulation].areas.insert(to);
        }
        assert_eq!(answer["state"], word(self.model.memories[m].state));
    }

    pub async fn erase(&mut self) {
        let (key, cascade, model) = (self.keys[self.admin_or_any()].clone(), self.dice.chance(40), &self.model);
        let mut body = json!({"reason": "r", "cascade": cascade, "dry_run": false});
        let one = self.dice.among(model.memories.len(), |m| model.memories[m].state != State::Erased);
        let (act, path, selected) = match one.filter(|_| self.dice.chance(55)) {
            Some(m) => ("erase", format!("/v1/memories/{}/erase", model.memories[m].id), vec![m]),
            None => {
                let subject = self.dice.pick(&SUBJECTS);
                body["subject"] = json!(subject);
                ("erase a subject", "/v1/erasures".to_owned(), model.all(|_, memory| memory.subject == subject))
            }
        };
        let Some(answer) = self.attempt(&[act], &key, &path, body, vec![(is_admin(&key), 403)]).await else { return };
        let mut count = 0;
        for m in self.model.with_descendants(&selected) {
            let memory = &mut self.model.memories[m];
            if memory.state != State::Erased && (cascade || selected.contains(&m)) {
                memory.unserve(State::Erased);
                (memory.subject, memory.key, memory.file) = (None, None, None);
                count += 1;
            }
            memory.retire();
        }
        assert_eq!(answer["count"], count);
    }

    /// These acts are rare, so they are given to the wrong role more often than others are.
    fn admin_or_any(&self) -> usize {
        if self.model.now < 2 || self.dice.chance(60) { 0 } else { self.dice.below(CAST.len()) }
    }

    pub async fn simulate(&mut self) {
        let key = self.keys[self.admin_or_any()].clone();
        let (needs, simulations) = (vec![(is_admin(&key), 403)], &self.model.simulations);
        let live = self.dice.among(simulations.len(), |s| !simulations[s].ended);
        if let Some(s) = live.filter(|_| self.dice.chance(50)) {
            let path = format!("/v1/simulations/{}/end", simulations[s].id);
            if self.attempt(&["end a simulation"], &key, &path, json!({}), needs).await.is_some() {
                (self.model.simulations[s].ended, self.model.simulations[s].shadows) = (true, Vec::new());
                self.model.memories.iter_mut().filter(|memory| memory.fence == Some(s)).for_each(|m| m.retire());
            }
            return;
        }
        let audience: Vec<_> = (0..CAST.len()).filter(|k| CAST[*k].3 && (*k == 1 || self.dice.chance(90))).collect();
        let body =
            json!({"name": "drill", "audience": Vec::from_iter(audience.iter().map(|k| self.keys[*k].user.key_id()))});
        if let Some(answer) = self.attempt(&["open a simulation"], &key, "/v1/simulations", body, needs).await {
            for k in audience {
                self.keys[k].attends.insert(self.model.simulations.len());
            }
            self.model.simulations.push(Simulation { id: text(&answer["id"]).to_owned(), ..Simulation::default() });
        }
    }

    pub async fn self_sign(&mut self) {
        let key = self.keys[self.admin_or_any()].clone();
        let area = if self.model.now < 2 || self.dice.chance(50) { NARROW } else { self.dice.below(AREAS.len()) };
        let on = !self.model.areas[area].self_sign;
        let needs = vec![(is_admin(&key), 403), (self.model.areas[area].rung == 0, 409)];
        let path = format!("/v1/workareas/{}/policy", AREAS[area]);
        if self.attempt(&["self-sign"], &key, &path, json!({"self_sign": on}), needs).await.is_some() {
            self.model.areas[area].self_sign = on;
        }
    }

    /// The principal gets a new key, which is in no audience and is still the author of all that the old one wrote.
    pub async fn revoke(&mut self) {
        let (key, part) = (self.keys[self.admin_or_any()].clone(), 2 + self.dice.below(CAST.len() - 2));
        let old = self.keys[part].user.clone();
        let path = format!("/v1/keys/{}/revoke", old.key_id());
        if self.attempt(&["revoke"], &key, &path, json!({}), vec![(is_admin(&key), 403)]).await.is_some() {
            assert_eq!(old.try_get("/v1/memories").await.0, 401);
            self.keys[part] = self.issue(part).await;
            self.follow_journal().await;
        }
    }
}
