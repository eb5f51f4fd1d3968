"""What a backup and a restore promise, with SQLite and PostgreSQL on either side."""

import itertools
import json
import os
import shutil
import sqlite3
import stat
import tracemalloc
from pathlib import Path

import filelock
import pytest
from alembic import script

from tests.integration.backup.stores import (
    KINDS,
    MODEL,
    POSTGRES,
    SQLITE,
    add,
    back_up,
    break_table,
    claim,
    contents,
    embed,
    mend_table,
    overwrite_page,
    refused,
    settings_for,
    sql,
    state,
    stores,  # noqa: F401
)
from tests.support.postgres import PASSWORD
from tests.support.processes import free_port
from woodfrog.errors import WoodfrogError
from woodfrog_memory.backup import archive, layout, locations, tables
from woodfrog_memory.backup.restore import restore
from woodfrog_memory.ledger import audit, generations, schema, store, writes
from woodfrog_memory.ledger.database import WHOLE_STORE
from woodfrog_memory.records import Content

# ruff: noqa: F811

either_kind = pytest.mark.parametrize("kind", KINDS)


def changes(reports):
    return {
        name: (report.upserted_count, report.deleted_count)
        for name, report in reports.items()
        if report.upserted_count or report.deleted_count
    }


def edit_manifest(target, **fields):
    ((text,),) = sql(target, "SELECT manifest FROM woodfrog_backup")
    sql(target, f"UPDATE woodfrog_backup SET manifest = '{json.dumps(json.loads(text) | fields)}'")


@pytest.mark.parametrize(
    ("source", "kind", "destination"),
    [
        pytest.param(*kinds, marks=[pytest.mark.servers] * (POSTGRES in kinds))
        for kinds in itertools.product((SQLITE, POSTGRES), repeat=3)
        if kinds == (SQLITE,) * 3 or kinds.count(POSTGRES) > 1 or kinds[2] == POSTGRES
    ],
)
def test_a_restored_store_is_the_same_store_in_a_new_epoch(stores, source, kind, destination):
    ledger, target = stores.ledger(source), stores.place(kind)
    reports = back_up(ledger, target)
    assert all(report.row_count for report in reports.values())

    place = stores.place(destination)
    counts = restore(str(target), settings_for(place))
    restored = stores.open(place)

    assert counts == {name: report.row_count for name, report in reports.items()}
    assert contents(restored) == contents(ledger)
    assert audit.check_keywords(restored, repair=False).ok
    old, new = store.prepare(ledger), store.prepare(restored)
    assert (new.id == old.id, new.epoch == old.epoch) == (True, False)
    add(restored, "newcomer", {"n": Content("keys and change numbers go on")})
    embed(restored)
    assert audit.check_ledger(restored).ok
    assert add(restored, "ana/b", {"m2": Content("was erased")}).written[0][0].version == 2


def test_every_table_is_copied_or_left_out_on_purpose():
    left_out = set(schema.metadata.tables) - {table.name for table in layout.TABLES}
    assert left_out == {"changes", "keyword_totals", "backup_runs"}


def test_the_bytes_that_are_digested_never_change():
    assert tables.encode((None, -2, 0.5, "é", b"\0")).hex() == (
        "2d" "69fffffffffffffffe" "663fe0000000000000" "620000000000000002c3a9" "62000000000000000100"
    )  # fmt: skip
    assert tables.encode(("ab", "c")) != tables.encode(("a", "bc"))


@either_kind
def test_a_later_run_writes_only_the_differences(stores, kind):
    ledger, target = stores.ledger(SQLITE), stores.place(kind)
    first = back_up(ledger, target)
    again = back_up(ledger, target)
    assert changes(again) == {}
    assert [r.digest for r in again.values()] == [r.digest for r in first.values()]

    with ledger.writing(WHOLE_STORE) as connection:
        writes.delete(connection, [writes.Target("ana/b", "m3")], allow_missing=False)
        writes.erase(connection, writes.Target("ana/b", "m4"))
    add(ledger, "ana/b", {"m4": Content("the same id, under a new key")})

    assert changes(back_up(ledger, target)) == {
        "store": (1, 0),
        "memories": (2, 1),
        "revisions": (1, 0),
        "tombstones": (1, 0),
        "attributes": (0, 1),
        "vectors": (0, 2),
        "backlog": (1, 0),
    }
    assert contents(stores.restored(target)) == contents(ledger)


@either_kind
def test_a_backup_follows_a_move_to_another_model(stores, kind, monkeypatch):
    monkeypatch.setattr(tables, "_WRITE_ROWS", 3)
    ledger, target = stores.ledger(SQLITE), stores.place(kind)
    with ledger.writing(WHOLE_STORE) as connection:
        generations.begin_move(connection, "default", MODEL)
    back_up(ledger, target)
    embed(ledger, 2)
    with ledger.writing(WHOLE_STORE) as connection:
        generations.finish_move(connection, generations.read(connection)[1])
    assert changes(back_up(ledger, target))["generations"] == (1, 1)
    assert contents(stores.restored(target)) == contents(ledger)


@either_kind
def test_writes_go_on_during_a_run_and_stay_out_of_its_snapshot(stores, kind, monkeypatch):
    ledger, target = stores.ledger(kind), stores.place(SQLITE)
    before, copy = contents(ledger), tables.copy

    def copy_after_a_write(source, destination, table, guard):
        add(ledger, table.name, {"late": Content("too late", tags=("t",))})
        return copy(source, destination, table, guard)

    with monkeypatch.context() as patch:
        patch.setattr(tables, "copy", copy_after_a_write)
        back_up(ledger, target)
    assert contents(stores.restored(target)) == before != contents(ledger)


@either_kind
def test_an_erased_memory_leaves_the_bytes_of_the_target(stores, kind, request):
    ledger, target = stores.ledger(SQLITE), stores.place(kind)
    secrets = {
        f"xyzzy{n}": Content(f"xyzzy {'pad ' * (n % 90)}", metadata_json='{"k": "xyzzy"}')
        for n in range(300)
    }
    add(ledger, "doomed", secrets)
    back_up(ledger, target)

    def holders():
        if kind == SQLITE:
            folder = target.parent
        else:
            here = "SELECT oid FROM pg_database WHERE datname = current_database()"
            ((oid,),) = sql(target, "ANALYZE", "CHECKPOINT", here)
            folder = request.getfixturevalue("postgres").data / "base" / str(oid)
        return [file for file in folder.iterdir() if b"xyzzy" in file.read_bytes()]

    assert holders()
    with ledger.writing(WHOLE_STORE) as connection:
        writes.erase_namespace(connection, "doomed", len(secrets))
    back_up(ledger, target)
    assert holders() == []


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


@either_kind
def test_the_backup_of_another_store_or_epoch_is_refused_with_what_to_do(stores, kind):
    ledger, target = stores.ledger(SQLITE), stores.place(kind)
    back_up(ledger, target)
    before = state(target)
    with refused("STORE_MISMATCH", "another store.*name another target"):
        back_up(stores.ledger(SQLITE), target)
    with refused("STORE_MISMATCH", "another epoch.*Name another target"):
        back_up(stores.restored(target), target)
    assert state(target) == before


@either_kind
def test_a_live_ledger_or_an_unrelated_database_is_refused_untouched(stores, kind):
    ledger, other, unrelated = stores.ledger(kind), stores.ledger(kind), stores.place(kind)
    other.close()
    sql(unrelated, "CREATE TABLE invoices (total int)", "INSERT INTO invoices VALUES (3)")
    for place, saying in ((other.location, "live ledger"), (unrelated, "not a Woodfrog backup")):
        before = state(place)
        with refused("STORE_MISMATCH", saying):
            back_up(ledger, place)
        with refused("STORE_MISMATCH", saying):
            restore(str(place), settings_for(stores.place(SQLITE)))
        assert state(place) == before
    before = contents(ledger)
    with refused("STORE_MISMATCH", "live ledger"):
        back_up(ledger, ledger.location)
    assert contents(ledger) == before


def test_a_path_that_cannot_be_a_backup_is_refused_untouched(stores):
    ledger, path = stores.ledger(SQLITE), stores.place(SQLITE)
    for data in (b"\n", b"a shopping list\n", b"x" * 10_000):
        path.write_bytes(data)
        with refused("STORE_MISMATCH", "no Woodfrog backup"):
            back_up(ledger, path)
        assert state(path) == {path.name: data}
    (link := path.with_name("link")).symlink_to(ledger.location)
    for own in (link, f"{ledger.location}-wal", ledger.location.with_name("memory.lock")):
        with refused("STORE_MISMATCH", "ledger"):
            back_up(ledger, own)
    with refused("INVALID_ARGUMENT", "not a file"):
        back_up(ledger, path.parent)
    with refused("BACKUP_FAILED", "cannot be created in .*unmounted"):
        back_up(ledger, path.parent / "unmounted" / "backup")
    with refused("INVALID_ARGUMENT", "absolute"):
        back_up(ledger, "relative.sqlite")
    with refused("NOT_FOUND"):
        restore(str(path.with_name("absent")), settings_for(stores.place(SQLITE)))


@either_kind
def test_a_target_that_another_run_is_writing_is_locked(stores, kind, monkeypatch):
    monkeypatch.setattr(archive, "_BUSY_SECONDS", 0)
    ledger, target = stores.ledger(SQLITE), stores.place(kind)
    with archive.writing(locations.parse(str(target))), refused("LOCKED"):
        back_up(ledger, target)
    assert back_up(ledger, target)["memories"].row_count == 12


@either_kind
def test_a_backup_cannot_be_served_as_a_ledger(stores, kind):
    target = stores.place(kind)
    back_up(stores.ledger(SQLITE), target)
    with refused("STORE_MISMATCH"):
        store.prepare(stores.open(target))


@either_kind
def test_a_restore_never_overwrites_a_store(stores, kind):
    target, existing = stores.place(SQLITE), stores.ledger(kind)
    back_up(stores.ledger(SQLITE), target)
    existing.close()
    before = state(existing.location)
    with refused("STORE_MISMATCH", "never overwrites"):
        restore(str(target), settings_for(existing.location))
    assert state(existing.location) == before


def test_a_restore_keeps_out_of_a_folder_in_use_and_clears_up_after_a_killed_one(stores):
    ledger, target, place = stores.ledger(SQLITE), stores.place(SQLITE), stores.place(SQLITE)
    back_up(ledger, target)
    with filelock.FileLock(place.with_name("memory.lock")), refused("LOCKED"):
        restore(str(target), settings_for(place))
    (log := Path(f"{place}-wal")).write_bytes(b"of a ledger that was moved away")
    with refused("STORE_MISMATCH", "ledger.sqlite-wal"):
        restore(str(target), settings_for(place))
    log.unlink()

    place.with_name("restoring-ledger.sqlite").write_bytes(b"half")
    restore(str(target), settings_for(place))
    assert set(state(place)) - {"memory.lock"} == {place.name}
    assert [stat.S_IMODE(path.stat().st_mode) for path in (target, place)] == [0o600, 0o600]
    assert set(state(target)) == {target.name}


def test_a_text_that_was_being_embedded_is_not_blamed_after_a_restore(stores):
    ledger, target = stores.ledger(SQLITE), stores.place(SQLITE)
    with ledger.writing(WHOLE_STORE) as connection:
        assert len(claim(connection)) == 1
    back_up(ledger, target)
    restored = stores.restored(target)
    assert sql(restored.location, "SELECT sent_to, not_before FROM backlog") == [(None, 0)]


@pytest.mark.parametrize("later", [{"format": 2, "tables": 0}, {"ledger_format": "9999"}])
def test_a_backup_from_a_later_version_is_refused(stores, later):
    ledger, target = stores.ledger(SQLITE), stores.place(SQLITE)
    back_up(ledger, target)
    edit_manifest(target, **later)
    with refused("STORE_MISMATCH", "upgrade"):
        back_up(ledger, target)
    with refused("STORE_MISMATCH", "upgrade"):
        stores.restored(target)


@either_kind
def test_a_backup_in_an_earlier_format_is_restored_and_brought_up_to_date(
    stores, kind, tmp_path, monkeypatch
):
    ledger, target = stores.ledger(SQLITE), stores.place(kind)
    back_up(ledger, target)
    migrations = shutil.copytree(Path(store.__file__).with_name("migrations"), tmp_path / "next")
    (migrations / "versions" / "9000_next.py").write_text(
        f"from alembic import op\nrevision, down_revision = '9000', {store.FORMAT!r}\n"
        "def upgrade():\n"
        "    op.execute('DROP INDEX memories_by_moment')\n"
        "    op.execute('UPDATE tombstones SET version = version + 100')\n"
    )
    monkeypatch.setattr(store, "FORMAT", "9000")
    monkeypatch.setattr(
        script.ScriptDirectory, "from_config", lambda _: script.ScriptDirectory(migrations)
    )
    store.prepare(ledger)

    assert contents(stores.restored(target, kind)) == contents(ledger)
    assert changes(back_up(ledger, target)) == {}
    assert contents(stores.restored(target)) == contents(ledger)
    with refused("STORE_MISMATCH"):
        store.prepare(stores.open(target))


def test_memory_does_not_grow_with_the_size_of_a_table(stores, monkeypatch):
    monkeypatch.setattr(tables, "_FETCH_ROWS", 10)
    monkeypatch.setattr(tables, "_WRITE_BYTES", 200_000)
    ledger, target = stores.ledger(SQLITE), stores.place(SQLITE)
    back_up(ledger, target)
    rows = "WITH n(i) AS (VALUES (1) UNION SELECT i + 1 FROM n LIMIT 1000)"
    sql(
        ledger.location,
        f"{rows} INSERT INTO vectors SELECT NULL, 9, i, 1, 1, randomblob(2e4) FROM n",
    )
    tracemalloc.start()
    try:
        assert back_up(ledger, target)["vectors"].upserted_count == 1000
        assert tracemalloc.get_traced_memory()[1] < 20_000_000 / 5
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "text",
    [
        "postgresql://u:hunter2@127.0.0.1:{port}/d",
        "postgres://u@127.0.0.1:{port}/d?password=hunter2&sslpassword=hunter2",
        "postgresql://u:a@hunter2@127.0.0.1:{port}/d",
        "postgresql://u:hunter2/d",
        "mysql://u:hunter2@127.0.0.1:{port}/d",
        "host=127.0.0.1 port={port} password=hunter2",
    ],
)
def test_no_error_holds_a_password(stores, text):
    text, reasons = text.format(port=free_port()), set()
    for attempt in (
        lambda: back_up(stores.ledger(SQLITE), text),
        lambda: restore(text, settings_for(stores.place(SQLITE))),
    ):
        with pytest.raises(WoodfrogError) as caught:
            attempt()
        assert "hunter2" not in f"{caught.value} {caught.value.details}"
        reasons.add(caught.value.reason)
    assert reasons in ({"INVALID_ARGUMENT"}, {"BACKUP_FAILED", "UNREACHABLE"})


@pytest.mark.servers
def test_a_wrong_password_is_reported_and_not_repeated(stores):
    with refused("BACKUP_FAILED", "authentication failed") as caught:
        back_up(stores.ledger(SQLITE), stores.place(POSTGRES).replace(PASSWORD, "hunter2"))
    assert "hunter2" not in str(caught.value)
