"""One tenant's bulk import does not hold back another's new memories."""

from collections import Counter

import pytest

from woodfrog_memory.ledger.embeddings import backlog, chooser, generations
from woodfrog_memory.ledger.writing import writes
from woodfrog_memory.model.changes import Draft
from woodfrog_memory.model.records import Content


@pytest.fixture(autouse=True)
def always_list_again(monkeypatch):
    monkeypatch.setattr(chooser, "_REUSE", 0)


def add(database, namespaces, count, text="ten letter"):
    drafts = [Draft(name, f"m{n}", Content(text=text)) for name in namespaces for n in range(count)]
    with database.writing(namespaces) as connection:
        writes.add(connection, drafts, batch=True)


def choose(database, *, texts=40, characters=10_000):
    with database.reading() as connection:
        asked = {"generation": generations.read(connection)[0].key, "incarnation": "one"}
        asked |= {"lease": 10**9, "texts": texts, "characters": characters}
        chosen = chooser.Chooser().choose(connection, backlog.Claim(**asked))
    return backlog.Claim(**asked, chosen=chosen)


def take(database, claim):
    with database.writing(()) as connection:
        return backlog.claim(connection, claim)


def batch(database, **limits):
    return Counter(text.namespace for text in take(database, choose(database, **limits)))


def test_a_late_tenant_is_in_the_next_batch_and_the_import_gets_the_rest(database):
    add(database, ["bulk"], 200)
    assert batch(database) == {"bulk": 40}
    add(database, ["small"], 3)
    assert batch(database) == {"bulk": 37, "small": 3}
    assert batch(database) == {"bulk": 40}


def test_many_namespaces_earn_a_tenant_no_more_and_its_own_share_is_shared(database):
    add(database, [f"bulk/{n}" for n in range(100)], 2)
    add(database, ["acme", "acme/ana"], 50)
    taken = batch(database)
    assert (taken.pop("acme"), taken.pop("acme/ana")) == (10, 10)
    assert list(taken.values()) == [1] * 20


def test_shares_are_of_characters(database):
    add(database, ["long"], 20, "x" * 100)
    add(database, ["short"], 200)
    assert batch(database, texts=200, characters=1000) == {"long": 5, "short": 50}


def test_a_text_that_fills_a_batch_gets_its_turn_and_so_do_the_others(database):
    add(database, ["long"], 50, "x" * 5000)
    add(database, ["short"], 200)
    seen = Counter()
    for _ in range(40):  # each is left out of all of them once in 10^12 runs
        seen += batch(database, texts=4, characters=1000)
    assert seen.keys() == {"long", "short"}


def test_a_replica_whose_choice_was_taken_takes_other_texts(database):
    add(database, ["a", "b"], 50)
    claim = choose(database)
    first, second = ({text.memory_key for text in take(database, claim)} for _ in range(2))
    assert (len(first), len(second), first & second) == (40, 40, set())


def test_the_service_embeds_a_new_tenant_before_an_earlier_import(new_stack, database):
    ledger = {"data": database.location.parent} if database.embedded else {}
    add(database, ["bulk"], 1000)
    add(database, ["small"], 2, "a late arrival")
    stack = new_stack(**ledger or {"ledger_url": database.location}).start()
    embedded = stack.embedder.embedded()
    assert len(embedded) == 1002
    # The first two batches may come back in either order.
    assert embedded[:512].count("a late arrival") == 2
