//! Briefs, traces, conflicts, episodes, passages and filters by kind give exactly what the model says.

use serde_json::json;

use super::{
    reading::sorted,
    rules::{AREAS, Key, Memory, Role, State},
    run::Run,
    writing::WORD,
};
use crate::world::{ids, list};

/// With more memories than this, the variants of the one statement are a series.
const SERIES: usize = 9;

impl Run {
    pub async fn explore(&self, key: &Key, named: Option<usize>, start: Option<usize>) {
        let (model, user, area) = (&self.model, &key.user, named.map(|area| AREAS[area]));
        let (served, within) =
            (model.served(key, named, model.now), area.map_or(String::new(), |area| format!("workarea={area}")));
        let those = |fits: &dyn Fn(&Memory) -> bool| {
            Vec::from_iter(served.iter().copied().filter(|m| fits(&model.memories[*m])))
        };
        let check = |path, given: Vec<String>, expected: &[usize]| {
            assert_eq!(sorted(given.clone()), sorted(model.ids(expected)), "{path} by {}", key.principal);
            self.expect_logged(key, path, given);
        };

        let brief = user.post("/v1/brief", json!({"workarea": area, "max_tokens": 100_000})).await;
        self.check_exactly(key, "brief", &brief["steering"], &those(&Memory::steers));
        check("brief", ids(&brief["manifest"]), &those(&|memory| !memory.steers()));

        let facts =
            json!({"query": WORD, "workarea": area, "mode": "lexical", "limit": 100, "filter": {"kind": "fact"}});
        let expected = those(&|memory| ["fact", "stripe"].contains(&memory.kind));
        self.check_exactly(key, "recall", &user.post("/v1/recall", facts).await["hits"], &expected);

        let naming = those(&|memory| memory.names);
        let by_entity =
            user.post("/v1/trace", json!({"entity": "herd", "workarea": area, "depth": 0, "limit": 500})).await;
        check("trace", ids(&by_entity["memories"]), &naming);

        if key.role == Role::Dreamer {
            let mut waiting = those(&|memory| memory.kind == "episode");
            let consolidates = |summary: &Memory| {
                (summary.promoted.is_some() || summary.state == State::Held) && !summary.working && key.handles(summary)
            };
            waiting.retain(|m| {
                !model.memories.iter().any(|summary| summary.derives_from.contains(m) && consolidates(summary))
            });
            self.check_exactly(key, "list", &user.get(&format!("/v1/episodes?{within}")).await["items"], &waiting);
        }

        let statements = those(&|memory| memory.kind != "episode" && memory.file.is_none() && !memory.self_signed);
        let (place, mut pairs) =
            (|m: usize| (model.memories[m].area, model.memories[m].fence, model.memories[m].subject), Vec::new());
        for new in &statements {
            let variants: Vec<_> = statements.iter().filter(|m| place(**m) == place(*new)).collect();
            let is_open = |old: &&&usize| {
                **old < new && model.memories[*new].settlements.get(old).is_none_or(|(how, _)| *how != "keep_both")
            };
            pairs.extend(
                variants
                    .iter()
                    .filter(|_| variants.len() <= SERIES)
                    .filter(is_open)
                    .map(|old| model.ids(&[*new, **old]).join(" ")),
            );
        }
        let conflicts = user.get(&format!("/v1/conflicts?limit=1000&{within}")).await;
        let listed = list(&conflicts["items"]).iter().map(|one| ids(&json!([one["new"], one["old"]])).join(" "));
        assert_eq!(sorted(listed.collect()), sorted(pairs), "conflicts of {}", key.principal);
        self.check_given(key, "list", list(&conflicts["items"]).iter().flat_map(|one| [&one["new"], &one["old"]]));

        let Some((start, memory)) = start.map(|m| (m, &model.memories[m])) else { return };
        let (status, part) = user.try_get(&format!("/v1/memories/{}/passages?passage=0&{within}", memory.id)).await;
        let text = if memory.state == State::Erased { "" } else { &memory.text };
        assert!(if key.gets(memory, named) { part["text"] == text } else { status == 404 }, "{part}");

        let is_traced = |m: usize| model.memories[m].promoted.is_some() && model.in_scope(key, m, named, model.now);
        let (status, trace) =
            user.try_post("/v1/trace", json!({"id": memory.id, "workarea": area, "depth": 1, "limit": 500})).await;
        assert_eq!(status, if is_traced(start) { 200 } else { 404 });
        if status == 200 {
            let points = |from: &Memory, to: usize| from.derives_from.contains(&to) || from.edges.contains(&to);
            let near = model.all(|m, other| {
                let is_version = memory.supersedes == Some(m) || memory.successor.is_some_and(|(by, _)| by == m);
                let is_linked =
                    points(memory, m) || points(other, start) || is_version || (memory.names && naming.contains(&m));
                is_traced(m) && (m == start || is_linked)
            });
            check("trace", ids(&trace["memories"]), &near);
        }
    }
}
