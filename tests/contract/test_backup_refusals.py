"""Places that a backup or a restore must not touch, and errors that hold no password."""

import json
import stat
from pathlib import Path

import filelock
import pytest

from tests.integration.backup.stores import (
    KINDS,
    POSTGRES,
    SQLITE,
    back_up,
    contents,
    refused,
    settings_for,
    sql,
    state,
    stores,  # noqa: F401
)
from tests.support.postgres import PASSWORD
from tests.support.processes import free_port
from woodfrog.errors import WoodfrogError
from woodfrog_memory.ledger import store
from woodfrog_memory.ledger.backup import archive, locations
from woodfrog_memory.ledger.backup.restore import restore

# ruff: noqa: F811

either_kind = pytest.mark.parametrize("kind", KINDS)


def edit_manifest(target, **fields):
    ((text,),) = sql(target, "SELECT manifest FROM woodfrog_backup")
    sql(target, f"UPDATE woodfrog_backup SET manifest = '{json.dumps(json.loads(text) | fields)}'")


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


@pytest.mark.parametrize("later", [{"format": 2, "tables": 0}, {"ledger_format": "9999"}])
def test_a_backup_from_a_later_version_is_refused(stores, later):
    ledger, target = stores.ledger(SQLITE), stores.place(SQLITE)
    back_up(ledger, target)
    edit_manifest(target, **later)
    with refused("STORE_MISMATCH", "upgrade"):
        back_up(ledger, target)
    with refused("STORE_MISMATCH", "upgrade"):
        stores.restored(target)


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
