"""The store, against what LangGraph documents and inside a compiled graph."""

from datetime import UTC, datetime, timedelta
from typing import TypedDict

import pytest
from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime
from langgraph.store.base import GetOp, InvalidNamespaceError, PutOp
from langgraph.store.memory import InMemoryStore

from tests.support.processes import wait_until
from woodfrog import DegradedWarning, InvalidInputError, UnavailableError
from woodfrog.langgraph import WoodfrogStore

DOCS = ("docs",)


@pytest.fixture
def store(shared_stack, namespace):
    return WoodfrogStore(shared_stack.client, namespace=namespace)


def keys(items):
    return [item.key for item in items]


class Turn(TypedDict, total=False):
    user: str
    said: str
    recalled: list[str]


def converse(turn: Turn, runtime: Runtime):
    mine = ("users", turn["user"])
    recalled = runtime.store.search(mine, query=turn["said"], limit=1)
    runtime.store.put(mine, turn["said"], {"text": turn["said"]})
    return {"recalled": [item.value["text"] for item in recalled]}


async def converse_async(turn: Turn, runtime: Runtime):
    mine = ("users", turn["user"])
    recalled = await runtime.store.asearch(mine, query=turn["said"], limit=1)
    await runtime.store.aput(mine, turn["said"], {"text": turn["said"]})
    return {"recalled": [item.value["text"] for item in recalled]}


@pytest.mark.parametrize("node", [converse, converse_async])
async def test_a_graph_recalls_by_meaning_across_runs_and_for_one_user(store, node):
    graph = StateGraph(Turn).add_node("talk", node).add_edge(START, "talk").compile(store=store)

    async def say(user, said):
        turn = {"user": user, "said": said}
        return (graph.invoke(turn) if node is converse else await graph.ainvoke(turn))["recalled"]

    assert await say("ana", "dog") == []
    await say("ana", "taxes")
    assert await say("ana", "puppy") == ["dog"]
    assert await say("ana2", "puppy") == []


def test_a_put_replaces_the_value_and_keeps_the_creation_time(store):
    store.put(DOCS, "k", {"old": 1})
    first = store.get(DOCS, "k")
    value = {"n": 2**60, "x": 1.0, "none": None, "deep": {"list": [1, "北京"]}}
    store.put(DOCS, "k", value)

    item = store.get(DOCS, "k")
    assert (item.namespace, item.key, repr(item.value)) == (DOCS, "k", repr(value))
    assert item.created_at == first.created_at < item.updated_at


async def test_what_is_missing_is_none_and_deleting_it_is_harmless(store):
    await store.aput(DOCS, "k", {})
    assert (await store.aget(DOCS, "k")).value == {}
    await store.adelete(DOCS, "k")
    await store.adelete(DOCS, "k")
    assert await store.aget(DOCS, "k") is None
    assert await store.alist_namespaces() == []


def test_a_batch_runs_in_order(store):
    get = GetOp(DOCS, "k")
    puts = [PutOp(DOCS, "k", {"n": 1}), PutOp(DOCS, "k", {"n": 2})]
    results = store.batch([get, *puts, get, PutOp(DOCS, "k", None), get])
    assert [item and item.value for item in results] == [None, None, None, {"n": 2}, None, None]


def test_labels_stay_apart_whatever_they_hold(store):
    places = [("a/b",), ("a", "b"), ("a%2Fb",), ("a\nb",), ("ab",), ("é 北", "*")]
    for place in places:
        store.put(place, "k", {"place": place})

    assert store.list_namespaces() == sorted(places)
    assert [tuple(store.get(place, "k").value["place"]) for place in places] == places
    assert [item.namespace for item in store.search(("a",))] == [("a", "b")]
    assert [item.namespace for item in store.search(())] == places


def test_namespaces_are_listed_as_langgraphs_own_store_lists_them(store):
    reference = InMemoryStore()
    places = [("a", "b", "c"), ("a", "b", "d", "e"), ("a", "c"), ("b", "b", "c"), ("c",)]
    for each in (store, reference):
        each.batch([PutOp(place, "k", {"n": 1}) for place in places])

    for options in [
        {"prefix": ("a",)},
        {"prefix": ("*", "b"), "suffix": ("c",)},
        {"suffix": ("b", "*")},
        {"suffix": ("*", "*", "c")},
        {"prefix": ("a", "b"), "max_depth": 3},
        {"max_depth": 1, "offset": 1, "limit": 1},
    ]:
        assert store.list_namespaces(**options) == reference.list_namespaces(**options) != []


@pytest.mark.parametrize("query", [None, "report"])
def test_filters_mean_the_same_with_and_without_a_query(store, query):
    values = {
        "a": {"score": 4.99, "color": "red", "by": {"name": "Ana", "age": 30}},
        "b": {"score": 5, "color": "blue", "tags": ["x", "y"], "a.b": 1},
        "c": {"score": "9", "color": None},
        "d": {},
    }
    store.batch([PutOp(DOCS, key, {"text": "report", **value}) for key, value in values.items()])

    for filter, expected in [
        ({"color": "red"}, "a"),
        ({"score": {"$gt": 4.99}}, "b"),
        ({"score": {"$gte": 3.0, "$lt": 5}}, "a"),
        ({"score": {"$lte": 5}, "color": {"$eq": "blue"}}, "b"),
        ({"color": {"$ne": "red"}}, "bcd"),
        ({"color": None}, "c"),
        ({"by": {"age": {"$gt": 18}}}, "a"),
        ({"tags": ["x", "y"], "a.b": 1}, "b"),
        ({"tags": "x"}, ""),
    ]:
        assert "".join(sorted(keys(store.search(DOCS, filter=filter, query=query)))) == expected


@pytest.mark.parametrize("query", [None, "note"])
def test_pages_neither_overlap_nor_skip(store, query):
    store.batch([PutOp(DOCS, f"k{n}", {"text": "note " + "x " * n}) for n in range(7)])
    pages = [store.search(DOCS, query=query, limit=3, offset=at) for at in (0, 3, 6, 9)]
    items = [item for page in pages for item in page]
    assert keys(items) == [f"k{n}" for n in range(7)]
    assert all((item.score is None) == (query is None) for item in items)


def test_only_indexed_fields_are_searched(shared_stack, namespace):
    store = WoodfrogStore(shared_stack.client, namespace=namespace, index={"fields": ["title"]})
    value = {"title": "dog", "parts": [{"text": "tax"}, {"text": "car"}]}
    store.put(DOCS, "default", value)
    store.put(DOCS, "parts", value, index=["parts[*].text"])
    store.put(DOCS, "unindexed", value, index=False)
    store.put(DOCS, "fieldless", {"other": "dog"})

    assert keys(store.search(DOCS, query="puppy")) == ["default", "parts"]
    assert keys(store.search(DOCS, query="automobile")) == ["parts", "default"]
    assert keys(store.search(DOCS)) == ["default", "parts", "unindexed", "fieldless"]


def test_an_item_expires_unless_its_ttl_is_none(shared_stack, namespace):
    store = WoodfrogStore(shared_stack.client, namespace=namespace, ttl={"default_ttl": 0.003})
    store.put(DOCS, "brief", {"n": 1})
    store.put(DOCS, "lasting", {"n": 1}, ttl=None)
    wait_until(lambda: store.get(DOCS, "brief", refresh_ttl=False) is None)
    assert keys(store.search(DOCS)) == ["lasting"]


@pytest.mark.parametrize("read", ["get", "search"])
def test_a_read_renews_the_ttl_when_it_must_and_is_no_update(store, namespace, read):
    def stored():
        return store.client.get("k", namespace=f"{namespace}/docs")

    def touch(**options):
        return store.get(DOCS, "k", **options) if read == "get" else store.search(DOCS, **options)

    store.put(DOCS, "k", {"n": 1}, ttl=600)
    before = touch()
    assert stored().version == 1

    soon = datetime.now(UTC) + timedelta(minutes=599)
    store.client.update("k", namespace=f"{namespace}/docs", expire_time=soon)
    touch(refresh_ttl=False)
    assert stored().expire_time == soon
    touch()
    assert stored().expire_time > datetime.now(UTC) + timedelta(minutes=600)
    assert touch() == before


def test_bad_input_is_refused_by_name(store):
    for call, words in [
        (lambda: store.put(DOCS, "k", {"when": datetime.now(UTC)}), "datetime"),
        (lambda: store.put(DOCS, "k", {"text": "x" * 70_000}), "the limit is 65,536"),
        (lambda: store.put(DOCS, "k", {"n": 1}, ttl=-1), "ttl"),
        (lambda: store.search(DOCS, filter={"n": {"$like": 1}}), "unknown operator"),
        (lambda: WoodfrogStore(store.client, index={"dims": 3}), "its own model"),
    ]:
        with pytest.raises(InvalidInputError, match=words):
            call()
    with pytest.raises(InvalidNamespaceError):
        store.batch([PutOp(DOCS, "k", {"n": 1}), PutOp(("",), "k", {"n": 1})])
    assert store.search(()) == []


def test_an_outage_is_said_aloud_and_ends(new_stack):
    stack = new_stack().start(embedder=False)
    store = WoodfrogStore(stack.client)
    store.put(DOCS, "k", {"text": "walk the\ndog"})

    with pytest.warns(DegradedWarning, match="EMBEDDER_UNAVAILABLE"):
        assert keys(store.search(DOCS, query="dog")) == ["k"]
    with pytest.raises(UnavailableError):
        store.search(DOCS, query="puppy")

    stack.embedder.start()
    stack.wait_until_whole()
    assert keys(store.search(DOCS, query="puppy")) == ["k"]
