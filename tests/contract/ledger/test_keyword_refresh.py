"""After a change of the text analysis, the keyword index is renewed while it keeps answering."""

import pytest

from tests.support.processes import wait_until
from tests.support.stack import ids
from woodfrog import DegradedWarning
from woodfrog_memory.ledger import audit, schema, store
from woodfrog_memory.ledger.database import WHOLE_STORE
from woodfrog_memory.ledger.lookup import keyword_refresh, keywords
from woodfrog_memory.ledger.writing import writes
from woodfrog_memory.model.changes import Draft, Target
from woodfrog_memory.model.records import Content
from woodfrog_memory.text import terms


def fill_as_an_old_version(database, monkeypatch, count):
    drafts = [Draft("old", f"m{n}", Content(text=f"call getUser {n}")) for n in range(count)]
    with monkeypatch.context() as old, database.writing(WHOLE_STORE) as connection:
        old.setattr(terms, "_of_compounds", lambda text: ())
        for start in range(0, count, 1000):
            writes.add(connection, drafts[start : start + 1000])
        connection.execute(schema.store.update().values(analyzer="an old one"))


def test_it_goes_in_steps_that_survive_writes_and_restarts(database, monkeypatch):
    def found_by_part():
        assert audit.check_keywords(database, repair=False).ok
        with database.reading() as connection:
            return len(keywords.lookup(connection, [1], ["user"])[0])

    fill_as_an_old_version(database, monkeypatch, 50)
    monkeypatch.setattr(keyword_refresh, "_STEP_MEMORIES", 2)
    store.prepare(database)
    store.prepare(database)
    assert found_by_part() == 20

    with database.writing(WHOLE_STORE) as connection:
        writes.update(connection, Target("old", "m0"), {"text": "changed"})
        writes.delete(connection, [Target("old", "m1")], allow_missing=False)
        assert keyword_refresh.any_stale(connection, [1])
        while keyword_refresh.step(connection):
            pass
        assert not keyword_refresh.any_stale(connection, [1])
        assert store.read(connection).analyzer == terms.ANALYZER
    assert found_by_part() == 48


@pytest.mark.filterwarnings("ignore::woodfrog.DegradedWarning")
def test_a_search_is_marked_until_the_job_has_reached_its_memories(
    database, monkeypatch, new_stack
):
    fill_as_an_old_version(database, monkeypatch, 6000)
    store.prepare(database)
    where = database.location
    stack = new_stack(**{"data": where.parent} if database.embedded else {"ledger_url": where})
    scope = {"mode": "keyword", "filter": {"id": "m0"}, "on_degraded": "allow_empty"}
    # A row that the job cannot read holds it up, as a failing disk would.
    with database.writing(WHOLE_STORE) as connection:
        spoil = "UPDATE memories SET text = {} WHERE id = 'm900'"
        bad = "CAST(x'ff' AS TEXT)" if database.embedded else r"'\xff'"
        connection.exec_driver_sql(spoil.format(bad))
    frog = stack.start(embedder=False).client

    with pytest.warns(DegradedWarning):
        found = frog.search("getuser", namespace="old", **scope)
    assert (ids(found), found.reasons) == (["m0"], ["KEYWORDS_BEHIND"])
    assert not frog.search("getuser", namespace="new", **scope).degraded

    stack.memory.stop()
    with database.writing(WHOLE_STORE) as connection:
        connection.exec_driver_sql(spoil.format("'call getUser 900'"))
    stack.start_memory()
    wait_until(lambda: not frog.search("user", namespace="old", **scope).degraded)
    assert ids(frog.search("user", namespace="old", **scope)) == ["m0"]
