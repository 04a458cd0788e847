import asyncio
from typing import TypedDict

import pytest
from langgraph.graph import START, StateGraph
from langgraph.store.base import BaseStore, GetOp, PutOp
from langgraph.store.memory import InMemoryStore

import oml
from oml.langgraph import OmlStore

ADA = ("users", "ada")


@pytest.fixture
def store(lab):
    return OmlStore(lab.writer, lab.workarea)


@pytest.fixture
def other(lab):
    return OmlStore(lab.client("reader"), lab.workarea)


def names(items):
    return [(*item.namespace, item.key) for item in items]


class State(TypedDict):
    said: str
    found: list[str]


def chat(state: State, *, store: BaseStore):
    store.put(ADA, state["said"], {"said": state["said"]})
    assert store.get(ADA, state["said"]).value == {"said": state["said"]}
    return {"found": [item.key for item in store.search(ADA, query=state["said"], limit=1)]}


async def achat(state: State, *, store: BaseStore):
    await store.aput(ADA, state["said"], {"said": state["said"]})
    assert (await store.aget(ADA, state["said"])).value == {"said": state["said"]}
    return {"found": [item.key for item in await store.asearch(ADA, query=state["said"], limit=1)]}


@pytest.mark.parametrize("node", [chat, achat])
def test_a_graph_finds_what_was_reviewed(lab, store, node):
    graph = StateGraph(State).add_node("chat", node).add_edge(START, "chat").compile(store=store)

    def say(said):
        return (graph.invoke({"said": said}) if node is chat else asyncio.run(graph.ainvoke({"said": said})))["found"]

    assert say("My car is red") == say("I drink green tea") == []
    lab.review()
    assert say("Which beverage?") == ["I drink green tea"]


def test_the_layout_is_the_one_that_an_import_writes(lab, store):
    store.put(("users", "zoë"), "prefs", {"z": "tea", "a": [1, {"b": "milk"}]})
    store.put(ADA, "count", {"n": 1, "é": " "})
    count, prefs = lab.writer.my_work().items
    assert (prefs.key, prefs.text, count.text) == ('["users","zoë","prefs"]', "tea\nmilk", '{"n":1,"é":" "}')
    value = {"z": "tea", "a": [1, {"b": "milk"}]}
    assert prefs.metadata == {
        "namespace": ["users", "zoë"],
        "key": "prefs",
        "value": value,
        "ns0": "users",
        "ns1": "zoë",
    }


def test_others_see_a_version_only_after_review(lab, store, other):
    store.put(ADA, "k", {"v": 1})
    store.put(ADA, "k", {"v": 2})
    assert (store.get(ADA, "k").value, other.get(ADA, "k")) == ({"v": 2}, None)
    assert (store.list_namespaces(), other.list_namespaces()) == ([ADA], [])
    lab.review()
    store.put(ADA, "k", {"v": 3})
    assert (store.get(ADA, "k").value, other.get(ADA, "k").value) == ({"v": 3}, {"v": 2})
    lab.review()
    assert [item.value for item in other.search(ADA)] == [{"v": 3}]


def test_a_delete_is_a_dispute(lab, store, other):
    store.put(ADA, "k", {"v": 1})
    lab.review()
    for key in ("k", "k", "absent"):
        store.delete(ADA, key)
    assert [proposal.kind for proposal in lab.dreamer.proposals().items] == ["dispute"]
    assert other.get(ADA, "k").value == {"v": 1}
    lab.ratify()
    assert (store.get(ADA, "k"), other.search(ADA), other.list_namespaces()) == (None, [], [])


@pytest.mark.parametrize("promoted_before", [False, True])
def test_a_deleted_held_item_is_never_promoted(lab, store, other, promoted_before):
    if promoted_before:
        store.put(ADA, "k", {"v": 0})
        lab.review()
    store.put(ADA, "k", {"v": 1})
    store.delete(ADA, "k")
    assert store.get(ADA, "k") is None
    assert len(lab.dreamer.proposals().items) == promoted_before
    lab.review()
    assert (other.get(ADA, "k"), other.search(ADA, query="k"), store.list_namespaces()) == (None, [], [])
    store.put(ADA, "k", {"v": 2})
    assert store.get(ADA, "k").value == {"v": 2}


@pytest.mark.parametrize("value", [{"v": 1}, {"v": 2}])
@pytest.mark.parametrize("acts", [("ratify", "review"), ("review", "ratify")])
def test_a_put_outlives_the_delete_before_it(lab, store, other, value, acts):
    store.put(ADA, "k", {"v": 1})
    lab.review()
    store.delete(ADA, "k")
    store.put(ADA, "k", value)
    for act in acts:
        getattr(lab, act)()
    assert other.get(ADA, "k").value == value


def test_odd_items_come_back_the_same(lab, store, other):
    items = [
        (("a/b",), "c", {}),
        (("a", "b"), "c", {"": None}),
        (("a",), "b/c", {"n": [0.1, 1.0, 1e300, 5e-324, -(2**63), 2**64 - 1, True]}),
        (('a","b',), "c", {"text": "e\u0301 \x00 \u2028 🙂"}),
        ((" ", "*", "%_\\"), "", {"blank": " \n"}),
        (("日本語", "é"), "a.b?c=d&e#f+\n\x00", {"deep": [[{"a": []}]], "namespace": ["x"], "$gt": 1}),
    ]
    for item in items:
        store.put(*item)
    lab.review()
    for namespace, key, value in items:
        assert repr(sorted(other.get(namespace, key).value.items())) == repr(sorted(value.items()))
        assert (*namespace, key) in names(other.search(namespace, query="anything"))
    assert [(item.namespace, item.key, item.value) for item in other.search(())] == items


def test_what_would_not_come_back_is_refused(lab, store):
    store.put(ADA, "é", {"v": 1})
    for key, value, error, message in [
        ("e\u0301", {}, ValueError, "NFC"),
        ("k", {"n": 2**64}, ValueError, "64 bits"),
        ("k", {"n": float("nan")}, ValueError, "nan"),
        ("k", {"s": "\ud800"}, ValueError, "surrogate"),
        ("k", {1: "one"}, TypeError, "not a string"),
        ("k", {"s": {1}}, TypeError, "set"),
        ("k", ["one"], TypeError, "mapping"),
        ("k" * 1024, {}, oml.TooLarge, "key"),
        ("k", {"s": "x" * 17_000}, oml.TooLarge, "metadata"),
    ]:
        with pytest.raises(error, match=message):
            store.put(ADA, key, value)
    assert store.get(ADA, "e\u0301") is None
    store.delete(ADA, "e\u0301")
    assert [claim.metadata["value"] for claim in lab.writer.my_work().items] == [{"v": 1}]


def test_searches_and_namespaces_agree_with_langgraphs_own_store(lab, store):
    reference = InMemoryStore()
    spaces = [("users",), ADA, (*ADA, "notes"), ("users", "adam"), ("users2", "ada"), ("teams", "ada", "notes")]
    for number, namespace in enumerate(space for space in spaces for _ in range(2)):
        value = {"n": number, "drink": ["tea", "coffee", ["tea"]][number % 3], "home": {"floor": number % 2, "a": 1}}
        for each in (store, reference):
            each.put(namespace, f"k{number}", value)
    lab.review()

    filters = [
        None,
        {"drink": "tea"},
        {"drink": ["tea"]},
        {"drink": {"$ne": "tea"}},
        {"n": {"$gt": 2, "$lte": "8"}},
        {"n": 3.0},
        {"home": {"floor": 1}},
        {"home": {"$eq": {"floor": 1}}},
        {"absent": None},
    ]
    for prefix in [(), ADA, ("user",)]:
        for filter in filters:
            wanted = names(reference.search(prefix, filter=filter, limit=99))
            assert names(store.search(prefix, filter=filter, limit=99)) == wanted
            assert names(store.search(prefix, filter=filter, limit=2, offset=1)) == wanted[1:3]
            assert sorted(names(store.search(prefix, filter=filter, limit=99, query="tea"))) == sorted(wanted)

    for options in [
        {},
        {"prefix": ADA},
        {"prefix": ("*", "ada")},
        {"suffix": ("ada", "*")},
        {"prefix": ("users",), "suffix": ("notes",)},
        {"max_depth": 1},
        {"max_depth": 2, "offset": 1, "limit": 2},
    ]:
        assert store.list_namespaces(**options) == reference.list_namespaces(**options)

    assert store.search((), limit=0) == store.search((), filter={"drink": {"$gt": 1}}) == []
    with pytest.raises(ValueError, match="Unsupported operator"):
        store.search(("empty",), filter={"n": {"$in": [1]}})


def test_a_search_reaches_past_what_recall_ranks(lab, store, monkeypatch):
    monkeypatch.setattr("oml.langgraph._store._PAGE", 40)
    store.batch(PutOp(ADA, str(n), {"n": n, "text": "tea" if n < 105 else "car"}) for n in range(110))
    lab.review()
    found = [item for offset in (0, 50, 100) for item in store.search(ADA, query="tea", limit=50, offset=offset)]
    assert sorted(item.value["n"] for item in found) == list(range(110))
    assert [item.score is None for item in found] == [False] * 100 + [True] * 10
    assert len(store.search(ADA, query="tea", filter={"n": {"$gte": 105}})) == 5


def test_a_batch_reads_first_and_its_last_write_wins(lab, store):
    assert store.batch([PutOp(ADA, "k", {"v": 1}), GetOp(ADA, "k"), PutOp(ADA, "k", {"v": 2})]) == [None] * 3
    with pytest.raises(TypeError):
        store.batch([PutOp(ADA, "k", {"v": 3}), PutOp(ADA, "bad", {"v": b""})])
    assert store.get(ADA, "k").value == {"v": 2}


def test_a_store_holds_only_its_own_subjects_and_workareas_items(lab, store):
    below = f"{lab.workarea}-below"
    lab.admin.post("/workareas", json={"name": below, "parent": lab.workarea}).raise_for_status()
    stores = [store, OmlStore(lab.writer, below), *(OmlStore(lab.writer.pinned(who), lab.workarea) for who in "ab")]
    for number, each in enumerate(stores):
        each.put(ADA, "k", {"v": number})
    lab.writer.remember("No item.", metadata={"namespace": ADA, "key": "k", "value": {}, "ns0": "users", "ns1": "ada"})
    lab.review()
    for number, each in enumerate(stores):
        found = [each.get(ADA, "k"), *each.search(ADA), *each.search(ADA, query="v")]
        assert [item.value for item in found] == [{"v": number}] * 3
