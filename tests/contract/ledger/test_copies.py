"""A search from a copy in memory answers exactly as one from the ledger and an exact index does."""

import random
from contextlib import closing, suppress
from dataclasses import replace

import numpy as np
import pytest

from tests.contract.ledger.test_pipeline import VECTOR, Sources
from woodfrog.errors import WoodfrogError
from woodfrog_memory.ledger.copies import cache
from woodfrog_memory.ledger.database import WHOLE_STORE, Database
from woodfrog_memory.ledger.embeddings import backlog, generations
from woodfrog_memory.ledger.losses.witness import Witness
from woodfrog_memory.ledger.reading import candidates
from woodfrog_memory.ledger.reading.reads import Scope
from woodfrog_memory.ledger.writing import writes
from woodfrog_memory.model import filters, records
from woodfrog_memory.model.changes import Draft, OnConflict
from woodfrog_memory.model.records import Content
from woodfrog_memory.search import pipeline
from woodfrog_memory.search.duplicates import similar
from woodfrog_memory.search.query import Query

WORDS = ["kayak", "harbour", "lentil", "violin", "I", "yesterday", "piano?", "Ana"]
EVENTS = filters.Condition("type", filters.Operator.IN, ("event",))
TAGGED = filters.Condition("tags", filters.Operator.IN, ("red",))


@pytest.fixture
def writer(database, tmp_path):
    """Another replica: the searches learn of its writes only through the ledger."""
    with closing(Database(database.location)) as other:
        other.witness = Witness(tmp_path / "mark")
        with other.writing(WHOLE_STORE) as connection:
            generations.bind(connection, 1, generations.Model("model", "print", 4, b""))
        yield other


def with_copies(database, budget=10**8):
    sources = Sources(database)
    sources.copies = cache.Copies(budget)
    return sources


def random_content(dice):
    return Content(
        " ".join(dice.choices(WORDS, k=dice.choice([2, 5, 200]))),
        type=dice.choice(["", "event"]),
        tags=dice.choice([(), ("red",)]),
        thread=dice.choice(["", "one", "one", "two"]),
        author=dice.choice(["", "Ana"]),
        role=dice.choice(["", "user", "system"]),
        event_time=dice.choice([None, dice.randrange(1000)]),
        valid_until=dice.choice([None, None, None, 2000]),
        expire_time=dice.choice([None, None, None, 1, 2**57]),
    )


def random_write(connection, dice):
    target = writes.Target(dice.choice(["a", "a", "a/b"]), f"m{dice.randrange(25)}")
    kind = dice.random()
    if kind < 0.8:
        draft = Draft(target.namespace, target.id, random_content(dice))
        writes.add(connection, [draft], OnConflict.OVERWRITE)
    elif kind < 0.9:
        writes.delete(connection, [target], allow_missing=True)
    else:
        writes.erase(connection, target)


def embed(database, dice):
    def windows():
        made = np.array([[dice.gauss() for _ in range(4)] for _ in range(dice.randint(1, 2))])
        return (made / np.linalg.norm(made, axis=1, keepdims=True)).astype(np.float32)

    claim = backlog.Claim(generation=1, incarnation="", lease=1, texts=99, characters=10**9)
    with database.writing(WHOLE_STORE) as connection:
        backlog.finish(connection, 1, [(t, windows()) for t in backlog.claim(connection, claim)], 0)


def random_query(dice):
    scope = Scope("a", dice.random() < 0.3, "default", dice.choice([None, None, EVENTS, TAGGED]))
    moment = dice.choice([None, records.now(), 500])
    return Query(
        text=" ".join(dice.sample(WORDS, 2)),
        scope=replace(scope, holding_at=moment, begun_by=moment),
        limit=8,
        mode=dice.choice(["hybrid", "hybrid", "keyword", "vector"]),
        **dice.choice(
            [{}, {"neighbours": 2}, {"diversity": 0.5}, {"budget": 300, "thread": "one"}]
        ),
    )


def outcome(search):
    hits = [(h.record, h.passage, h.before, h.after, h.keyword_rank) for h in search.hits]
    return hits, search.selection, search.coverage, search.missed


def scores(search):
    return [n for hit in search.hits for n in (hit.relevance, sum(hit.parts.values()))]


async def test_a_copy_follows_another_replica_and_answers_as_the_ledger_does(database, writer):
    dice, plain, copied, from_copies = random.Random(7), Sources(database), with_copies(database), 0
    for _ in range(60):
        for _ in range(dice.randint(0, 4)):
            with suppress(WoodfrogError), writer.writing(WHOLE_STORE) as connection:
                random_write(connection, dice)
        if dice.random() < 0.6:
            embed(writer, dice)
        for query in (random_query(dice), random_query(dice)):
            expected, found = await pipeline.run(query, plain), await pipeline.run(query, copied)
            assert outcome(found) == outcome(expected)
            assert scores(found) == pytest.approx(scores(expected), abs=1e-4)
            from_copies += bool(found.view.copy and found.hits)
    assert from_copies > 60


async def test_a_narrow_filter_goes_straight_to_its_memories(database, writer, monkeypatch):
    dice = random.Random(3)
    for n in range(80):
        content = replace(random_content(dice), type="", tags=(), valid_until=None)
        content = content if n % 8 else replace(content, type="event", tags=("red",))
        with writer.writing(WHOLE_STORE) as connection:
            writes.add(connection, [Draft("a", f"m{n}", content)])
    embed(writer, dice)
    for test in (EVENTS, TAGGED, filters.AllOf((EVENTS, TAGGED))):
        query = Query(text="kayak", scope=Scope("a", False, "default", test), limit=8)
        expected = await pipeline.run(query, Sources(database))
        with monkeypatch.context() as patch:
            patch.setattr(candidates, "_FEW", 10)
            found = await pipeline.run(query, sources := Sources(database))
        assert (expected.few, len(sources.connections_in_use)) == (None, 1)
        assert found.few
        assert outcome(found) == outcome(expected)


async def test_a_full_cache_keeps_its_copies_until_they_are_idle(database, writer, monkeypatch):
    with writer.writing(WHOLE_STORE) as connection:
        writes.add(connection, [Draft(name, "m", Content("kayak " * 1000)) for name in "ab"])
    sources = with_copies(database, budget=12_000)

    async def is_copied(name):
        query = Query(text="kayak", scope=Scope(name, space="default"), limit=1)
        found = await pipeline.run(query, sources)
        assert [hit.record.namespace for hit in found.hits] == [name]
        return found.view.copy is not None

    assert [await is_copied(name) for name in "abab"] == [True, False, True, False]
    assert sources.copies.size <= 12_000
    monkeypatch.setattr(cache, "_IDLE_SECONDS", 0)
    sources.copies.drop_idle()
    assert sources.copies.size == 0
    monkeypatch.setattr(cache, "_AT_ONCE", 0)
    assert [await is_copied("b"), await is_copied("b")] == [False, True]


@pytest.mark.parametrize("budget", [0, 10**8])
async def test_a_replica_that_missed_a_change_of_model_finds_out(database, writer, budget):
    with writer.writing(WHOLE_STORE) as connection:
        writes.add(connection, [Draft("a", "m", Content("kayak"))])
    embed(writer, random.Random(1))
    sources, scope = with_copies(database, budget), Scope("a", space="default")
    query = Query(text="boat", scope=scope, limit=1, mode="vector")
    assert (await pipeline.run(query, sources)).hits

    with writer.writing(WHOLE_STORE) as connection:
        generations.begin_move(connection, "default", generations.Model("next", "other", 4, b""))
        generations.finish_move(connection, generations.read(connection)[1])
    with pytest.raises(WoodfrogError, match="moved to another model"):
        await similar.find(sources, scope, "boat", VECTOR[None], 0.9, sources.copies)
    assert (await pipeline.run(query, sources)).model_changed
