//! Every read path gives exactly what the model says, and leaves a record of it.

use std::{cell::RefCell, collections::BTreeSet};

use futures::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};

use super::{
    rules::{AREAS, Key, State, word},
    run::Run,
    writing::WORD,
};
use crate::{
    mcp,
    world::{ids, list, text, with, world},
};

/// The admin, a writer in every audience, the narrow key, and a dreamer in none. The others take turns.
const OBSERVERS: [usize; 4] = [0, 1, 3, 5];
const OTHERS: [usize; 5] = [2, 4, 6, 7, 8];

pub fn sorted(mut ids: Vec<String>) -> Vec<String> {
    ids.sort();
    ids
}

/// What is remembered between checks.
pub struct Watch {
    database: tokio_postgres::Client,
    /// The key, the path and the memories of each answer since the read log was last looked at.
    given: RefCell<Vec<(String, &'static str, Vec<String>)>>,
    last_read: String,
    /// The real memories that had been promoted, and the scores that an outsider got.
    ranking: (Value, Value),
}

impl Watch {
    pub async fn new() -> Self {
        let (database, last_read) = (world().database().await, "0".repeat(32));
        Self { database, given: RefCell::default(), last_read, ranking: Default::default() }
    }
}

/// The choices of one look, made beforehand since looks run side by side.
struct Look {
    named: Option<usize>,
    then: usize,
    memories: Vec<usize>,
    /// Whether it also takes the paths that walk the index.
    explores: bool,
}

impl Run {
    /// A step that journalled nothing is checked through one key only, which keeps runs short.
    pub async fn check_reads(&mut self, changed: &[usize], journalled: bool) {
        let (dice, model) = (&self.dice, &self.model);
        let keys = match journalled {
            true => OBSERVERS.into_iter().chain(dice.pick(&OTHERS)).collect(),
            false => vec![dice.below(self.keys.len())],
        };
        let look = |k: usize| {
            let key = &self.keys[k];
            let look = Look {
                named: dice.among(AREAS.len(), |area| key.reaches(area)).filter(|_| dice.chance(50)),
                then: dice.below(model.now + 1),
                explores: dice.chance(35),
                memories: dice.pick(changed).into_iter().chain(dice.among(model.memories.len(), |_| true)).collect(),
            };
            self.look(key, look)
        };
        let scores = join_all(keys.into_iter().map(look).collect::<Vec<_>>()).await.swap_remove(0);
        if journalled {
            self.check_ranking(scores);
        }
        self.check_read_log().await;
    }

    /// Gives the hits of a plain recall, with their scores.
    async fn look(&self, key: &Key, Look { named, then, memories, explores }: Look) -> Value {
        let (model, user, area) = (&self.model, &key.user, named.map(|area| AREAS[area]));
        let within = area.map_or(String::new(), |area| format!("workarea={area}"));
        let listed = user.get(&format!("/v1/memories?{within}")).await;
        self.check_exactly(key, "list", &listed["items"], &model.served(key, named, model.now));

        let query = json!({"query": WORD, "mode": "lexical", "limit": 100});
        let plain = user.post("/v1/recall", query.clone()).await;
        self.check_recall(key, &plain, None, model.now);
        let past = user.post("/v1/recall", with(query.clone(), json!({"workarea": area, "as_of": self.times[then]})));
        self.check_recall(key, &past.await, named, then);
        let by_tool = mcp::call(user, "recall", with(query, json!({"workarea": area, "max_tokens": 100_000}))).await;
        self.check_recall(key, &by_tool, named, model.now);

        let (status, work) = user.try_get("/v1/my-work?limit=1000").await;
        assert_eq!(status, if key.writes() { 200 } else { 403 });
        if key.writes() {
            let notes = model.all(|m, memory| {
                memory.author == key.principal
                    && memory.working
                    && memory.state == State::Held
                    && model.in_scope(key, m, None, model.now)
            });
            self.check_exactly(key, "list", &user.get("/v1/my-work?tier=working&limit=1000").await["items"], &notes);
            let own = model.all(|m, memory| {
                memory.author == key.principal
                    && !memory.working
                    && matches!(memory.state, State::Held | State::Rejected | State::Demoted)
                    && model.in_scope(key, m, None, model.now)
            });
            self.check_exactly(key, "list", &work["items"], &own);
            assert_eq!(plain["own_held"], own.iter().filter(|m| model.memories[**m].state == State::Held).count());
        }

        if explores {
            self.explore(key, named, memories.first().copied()).await;
        }
        for m in &memories {
            self.check_get(key, *m, named).await;
        }
        if let Some(memory) = memories.first().map(|m| &model.memories[*m]) {
            let got = mcp::try_call(user, "get", json!({"id": memory.id})).await;
            assert_eq!(got.is_ok(), key.gets(memory, None), "{} gets {memory:?}: {got:?}", key.principal);
            match got {
                Ok(got) => self.check_given(key, "get", [&got]),
                Err(refusal) => assert!(refusal.starts_with("not_found"), "{refusal}"),
            }
        }
        list(&plain["hits"]).iter().map(|hit| json!([hit["id"], hit["score"]])).collect()
    }

    async fn check_get(&self, key: &Key, m: usize, named: Option<usize>) {
        let (memory, path) = (&self.model.memories[m], format!("/v1/memories/{}", self.model.memories[m].id));
        let within = named.map_or(String::new(), |area| format!("?workarea={}", AREAS[area]));
        let (status, got) = key.user.try_get(&format!("{path}{within}")).await;
        assert_eq!(status, if key.gets(memory, named) { 200 } else { 404 }, "{} gets {memory:?}", key.principal);
        self.check_given(key, "get", (status == 200).then_some(&got));
        if let Some(file) = memory.file {
            self.check_download(key, &path, m, file, key.gets(memory, None)).await;
        }
    }

    /// Fetches a file through a memory or a serve.
    pub async fn check_download(&self, key: &Key, through: &str, m: usize, file: usize, allowed: bool) {
        let (file, memory) = (&self.model.files[file], &self.model.memories[m]);
        let request = key.user.client.request(Method::GET, &format!("{through}/attachments/{}", file.digest));
        let response = request.send().await.unwrap();
        assert_eq!(response.status(), if allowed { 200 } else { 404 }, "{} downloads {memory:?}", key.principal);
        if allowed {
            assert_eq!(response.text().await.unwrap(), file.bytes);
            self.expect_logged(key, "attachment", vec![memory.id.clone()]);
        }
    }

    pub async fn check_every_memory(&mut self) {
        for m in 0..self.model.memories.len() {
            join_all(OBSERVERS.map(|k| self.check_get(&self.keys[k], m, None))).await;
        }
        self.check_read_log().await;
    }

    fn check_recall(&self, key: &Key, answer: &Value, named: Option<usize>, then: usize) {
        let (steering, hits): (Vec<_>, Vec<_>) =
            self.model.served(key, named, then).into_iter().partition(|m| self.model.memories[*m].steers());
        assert_eq!(ids(&answer["steering"]), self.model.ids(&steering), "steering of {} at {then}", key.principal);
        self.check_given(key, "recall", list(&answer["steering"]));
        self.check_exactly(key, "recall", &answer["hits"], &hits);
    }

    pub fn check_exactly(&self, key: &Key, path: &'static str, items: &Value, expected: &[usize]) {
        assert_eq!(sorted(ids(items)), sorted(self.model.ids(expected)), "{path} by {:?} {}", key.role, key.principal);
        self.check_given(key, path, list(items));
    }

    /// Each memory of an answer is as the model has it. Those with content must turn up in the read log.
    pub fn check_given<'a>(&self, key: &Key, path: &'static str, items: impl IntoIterator<Item = &'a Value>) {
        let (model, mut given) = (&self.model, Vec::new());
        for item in items {
            let memory = model.memories.iter().find(|memory| item["id"] == memory.id).unwrap();
            let is_erased = memory.state == State::Erased;
            let expected = json!({
                "state": word(memory.state), "workarea": AREAS[memory.area], "author": memory.author,
                "subject": memory.subject, "key": memory.key, "kind": memory.kind,
                "self_signed": memory.self_signed.then_some(true),
                "simulation": memory.mark.map(|simulation| &model.simulations[simulation].id),
                "supersedes": memory.supersedes.map(|old| &model.memories[old].id),
                "superseded_by": memory.successor.map(|(by, _)| &model.memories[by].id),
            });
            let is_seen = |other: &&usize| key.gets(&model.memories[**other], Some(memory.area));
            let sources = Vec::from_iter(BTreeSet::from_iter(memory.derives_from.iter().filter(is_seen).copied()));
            assert_eq!(
                item["derives_from"],
                json!((!sources.is_empty()).then(|| sorted(model.ids(&sources)))),
                "{item}"
            );
            for (field, value) in expected.as_object().unwrap() {
                assert_eq!(&item[field], value, "`{field}` of {item}");
            }
            assert_eq!(item["text"].as_str().unwrap_or(""), if is_erased { "" } else { &memory.text });
            given.extend((!is_erased).then(|| text(&item["id"]).to_owned()));
        }
        self.expect_logged(key, path, given);
    }

    pub fn expect_logged(&self, key: &Key, path: &'static str, given: Vec<String>) {
        if !given.is_empty() {
            self.watch.given.borrow_mut().push((key.user.key_id().to_owned(), path, given));
        }
    }

    /// R3 and the fence: nothing that is held, simulated or self-signed moves an outsider's scores.
    fn check_ranking(&mut self, scores: Value) {
        let real = self.model.memories.iter().filter(|m| m.promoted.is_some() && m.fence.is_none() && !m.self_signed);
        let real: Value = real.map(|memory| json!([memory.id, memory.successor])).collect();
        if self.watch.ranking.0 == real {
            assert_eq!(scores, self.watch.ranking.1);
        }
        self.watch.ranking = (real, scores);
    }

    async fn check_read_log(&mut self) {
        let query = "select id::text, key::text, path, memories::text[] from reads
                     where tenant = $1::text::uuid and id > $2::text::uuid order by id";
        let rows = self.watch.database.query(query, &[&self.tenant.id, &self.watch.last_read]).await.unwrap();
        let same = |a: &str, b: &str| a.replace('-', "") == b.replace('-', "");
        for (key, path, given) in self.watch.given.take() {
            let is_logged = rows.iter().any(|row| {
                let logged: Vec<&str> = row.get(3);
                same(row.get(1), &key)
                    && row.get::<_, &str>(2) == path
                    && given.iter().all(|id| logged.iter().any(|logged| same(logged, id)))
            });
            assert!(is_logged, "{given:?} went to {key} by {path} with no record");
        }
        if let Some(last) = rows.last() {
            self.watch.last_read = last.get(0);
        }
    }
}
