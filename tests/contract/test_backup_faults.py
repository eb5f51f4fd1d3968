"""A backup that fails, or finds damage, says so and leaves the last good one as it was."""

import os
import sqlite3

import pytest

from tests.integration.backup.stores import (
    KINDS,
    SQLITE,
    add,
    back_up,
    break_table,
    changes,
    contents,
    mend_table,
    overwrite_page,
    refused,
    settings_for,
    sql,
    state,
    stores,  # noqa: F401
)
from woodfrog_memory.ledger.backup import tables
from woodfrog_memory.ledger.backup.restore import restore
from woodfrog_memory.ledger.database import WHOLE_STORE
from woodfrog_memory.ledger.writing import writes
from woodfrog_memory.model.records import Content

# ruff: noqa: F811

either_kind = pytest.mark.parametrize("kind", KINDS)


def test_a_rewrite_that_fails_fails_the_run_and_is_tried_again(stores, monkeypatch):
    ledger, target = stores.ledger(SQLITE), stores.place(SQLITE)
    back_up(ledger, target)
    with ledger.writing(WHOLE_STORE) as connection:
        writes.erase(connection, writes.Target("ana/b", "m4"))
    connect = sqlite3.connect

    def without_vacuum(*args, **options):
        connection = connect(*args, **options)
        connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)  # VACUUM attaches its scratch file
        return connection

    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", without_vacuum)
        for _ in range(2):
            with refused("BACKUP_FAILED", "erased memories may linger"):
                back_up(ledger, target)
    assert changes(back_up(ledger, target)) == {}


@either_kind
def test_each_table_that_fails_is_named_and_the_last_good_backup_stays(stores, kind):
    ledger, target = stores.ledger(SQLITE), stores.place(kind)
    back_up(ledger, target)
    add(ledger, "ana", {"new": Content("confidential", tags=("t",))})
    break_table(target, "attributes")
    break_table(target, "backlog", quietly=True)
    before = state(target)

    with refused("BACKUP_FAILED", "attributes: broken.*backlog: .*read back with 1 rows") as caught:
        back_up(ledger, target)

    assert (caught.value.details, caught.value.exit_code) == ({"tables": "attributes,backlog"}, 10)
    assert state(target) == before
    mend_table(target, "attributes")
    mend_table(target, "backlog")
    back_up(ledger, target)
    assert contents(stores.restored(target)) == contents(ledger)


def test_a_target_that_alters_what_it_is_given_fails_the_read_back(stores):
    ledger, target = stores.ledger(SQLITE), stores.place(SQLITE)
    back_up(ledger, target)
    altering = "UPDATE memories SET text = upper(text) WHERE key = new.key"
    sql(target, f"CREATE TRIGGER shout AFTER INSERT ON memories BEGIN {altering}; END")
    add(ledger, "ana", {"new": Content("quiet")})
    with refused("BACKUP_FAILED", "table memories: .*other contents"):
        back_up(ledger, target)


def test_a_target_that_fills_up_keeps_the_last_good_backup(stores, monkeypatch):
    ledger, target = stores.ledger(SQLITE), stores.place(SQLITE)
    back_up(ledger, target)
    add(ledger, "ana", {"big": Content("x" * 500_000, tags=("t",))})
    before, connect = state(target), sqlite3.connect

    def with_no_room(*args, **options):
        connection = connect(*args, **options)
        connection.execute("PRAGMA max_page_count = 1")
        return connection

    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", with_no_room)
        with refused("BACKUP_FAILED", "table memories: database or disk is full"):
            back_up(ledger, target)
    assert state(target) == before


@either_kind
def test_altered_rows_are_refused_by_restore_and_put_right_by_the_next_run(
    stores, kind, monkeypatch
):
    monkeypatch.setattr(tables, "_WRITE_ROWS", 1)
    ledger, target = stores.ledger(SQLITE), stores.place(kind)
    back_up(ledger, target)
    sql(
        target,
        "UPDATE memories SET version = 9 WHERE id = 'm5'",
        # In the way of the true row, on a unique index, and far ahead of it.
        "UPDATE memories SET key = 999 WHERE id = 'Zed'",
        "DELETE FROM vectors",
    )
    place = stores.place(kind)
    with refused("VERIFICATION_FAILED", "table memories differs"):
        restore(str(target), settings_for(place))
    assert set(state(place)) <= {"memory.lock"}

    assert set(changes(back_up(ledger, target))) == {"memories", "vectors"}
    restore(str(target), settings_for(place))
    assert contents(stores.open(place)) == contents(ledger)


DAMAGE = {
    "a page of a table": lambda path: overwrite_page(path, "vectors"),
    "cut short": lambda path: os.truncate(path, path.stat().st_size // 2),
    "a table dropped": lambda path: sql(path, "DROP TABLE revisions"),
    "the manifest": lambda path: sql(path, "UPDATE woodfrog_backup SET manifest = '{'"),
    "no manifest": lambda path: sql(path, "DELETE FROM woodfrog_backup"),
    "not UTF-8": lambda path: path.write_bytes(path.read_bytes().replace(b"note 7", b"note \xff")),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_fails_backup_and_restore_and_is_left_alone(stores, damage):
    ledger, target, place = stores.ledger(SQLITE), stores.place(SQLITE), stores.place(SQLITE)
    back_up(ledger, target)
    DAMAGE[damage](target)
    before = state(target)
    with refused("BACKUP_FAILED", "move it away") as backing_up:
        back_up(ledger, target)
    with refused("VERIFICATION_FAILED", "Nothing was restored") as restoring:
        restore(str(target), settings_for(place))
    assert state(target) == before
    assert set(state(place)) <= {"memory.lock"}
    assert "note " not in f"{backing_up.value} {restoring.value}"


def test_damage_outside_the_rows_fails_a_backup_and_does_not_stop_a_restore(stores):
    ledger, target = stores.ledger(SQLITE), stores.place(SQLITE)
    back_up(ledger, target)
    overwrite_page(target, "memories_by_moment")
    with refused("BACKUP_FAILED", "move it away"):
        back_up(ledger, target)
    assert contents(stores.restored(target)) == contents(ledger)


def test_a_text_that_decayed_in_the_ledger_does_not_replace_its_good_copy(stores):
    ledger, target = stores.ledger(SQLITE), stores.place(SQLITE)
    back_up(ledger, target)
    before = state(target)
    sql(ledger.location, "UPDATE memories SET text = 'nose 5' WHERE id = 'm5'")
    with refused("BACKUP_FAILED", "does not match its hash"):
        back_up(ledger, target)
    assert state(target) == before
