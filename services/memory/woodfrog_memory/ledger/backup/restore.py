"""Makes a new ledger from a backup. Nothing is in place until all of it has been verified."""

import uuid
from contextlib import closing
from pathlib import Path

import filelock
import sqlalchemy as sa

from woodfrog.errors import Reason, WoodfrogError
from woodfrog.settings import MemorySettings
from woodfrog_memory.ledger import files, schema, store
from woodfrog_memory.ledger.backup import archive, layout, locations, locks, tables
from woodfrog_memory.ledger.database import WHOLE_STORE, Database
from woodfrog_memory.ledger.lookup import keywords
from woodfrog_memory.ledger.writing import clock

_NOTHING = "Nothing was restored."


def restore(source: str, settings: MemorySettings) -> dict[str, int]:
    """Restore into the ledger that `settings` name, and return the count of rows in each table."""
    origin, destination = locations.parse(source, local=True), store.location(settings)
    if isinstance(origin.address, Path) and not origin.address.exists():
        raise Reason.NOT_FOUND.error(f"there is no backup at {origin.name}")
    try:
        with archive.reading(origin) as (backup, manifest):
            if manifest is None:
                raise Reason.STORE_MISMATCH.error(f"{origin.name} is empty: it holds no backup")
            if isinstance(destination, Path):
                _into_file(backup, manifest, destination)
            else:
                with closing(Database(destination)) as database:
                    _fill(backup, manifest, database)
    except archive.UnreachableError as error:
        raise Reason.UNREACHABLE.error(f"{origin.name} cannot be opened: {error}") from None
    except (layout.DamagedError, sa.exc.DBAPIError) as error:
        why = error if isinstance(error, layout.DamagedError) else tables.cause(error)
        raise Reason.VERIFICATION_FAILED.error(
            f"the backup in {origin.name} did not verify: {why}. {_NOTHING}"
        ) from None
    except OSError as error:
        raise Reason.DISK_UNWRITABLE.error(f"{error}. {_NOTHING}") from None
    return {name: contents.row_count for name, contents in manifest.tables.items()}


def _into_file(backup: sa.Connection, manifest: layout.Manifest, path: Path) -> None:
    folder, draft = path.parent, path.with_name(f"restoring-{path.name}")
    _refuse_existing(path)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(folder / "memory.lock", mode=0o600).acquire(blocking=False)
    except filelock.Timeout:
        raise Reason.LOCKED.error(
            f"a memory service or another restore is using {folder}. {_NOTHING}"
        ) from None
    with lock:
        _refuse_existing(path)
        _remove(draft)  # what a killed restore left
        try:
            draft.touch(mode=0o600)
            with closing(Database(draft)) as database:
                _fill(backup, manifest, database)
                # Closing would do this too, but would not report a failure.
                if not database.truncate_log():
                    raise Reason.LOCKED.error(f"another program is reading {draft}. {_NOTHING}")
            files.sync(draft)
            with closing(Database(draft)) as database, database.reading() as written:
                if written.exec_driver_sql("PRAGMA quick_check(1)").scalar() != "ok":
                    raise Reason.VERIFICATION_FAILED.error(
                        f"the new ledger reads back damaged: check the disk of {folder}. {_NOTHING}"
                    )
            draft.rename(path)
            files.sync(folder)
        finally:
            _remove(draft)


def _with_companions(path: Path) -> list[Path]:
    return [path.with_name(path.name + suffix) for suffix in ("", "-wal", "-shm", "-journal")]


def _remove(path: Path) -> None:
    for file in _with_companions(path):
        file.unlink(missing_ok=True)


def _refuse_existing(path: Path) -> None:
    # A leftover write-ahead log counts too, since SQLite would replay it into the new ledger.
    if found := [
        file.name for file in _with_companions(path) if file.exists() or file.is_symlink()
    ]:
        raise _occupied(f"{path.parent} holds {', '.join(found)}", "another --data folder")


def _occupied(what: str, instead: str) -> WoodfrogError:
    return Reason.STORE_MISMATCH.error(
        f"{what}, and a restore never overwrites a store. Move that away, or name {instead}."
    )


def _fill(backup: sa.Connection, manifest: layout.Manifest, database: Database) -> None:
    """In one transaction: copy in the backup's own format, verify, and only then migrate."""
    with database.writing(WHOLE_STORE) as ledger:
        locks.outlast_timeouts(ledger)
        if sa.inspect(ledger).get_table_names():
            raise _occupied("the ledger's database already holds tables", "an empty database")
        for table in layout.create_ledger(ledger, manifest.ledger_format):
            try:
                report = tables.copy(backup, ledger, table)
            except tables.FAULTS as error:
                if isinstance(error, sa.exc.OperationalError):
                    raise  # the new ledger's own trouble, such as a full disk
                raise layout.DamagedError(f"table {table.name}: {tables.cause(error)}") from None
            found = layout.Contents(row_count=report.row_count, digest=report.digest)
            if found != manifest.tables.get(table.name):
                raise layout.DamagedError(f"table {table.name} differs from what was backed up")
        store.migrate(ledger)
        _begin_epoch(ledger)
        clock.start_from(ledger, manifest.time)
        keywords.rebuild(ledger)
        if not database.embedded:
            _advance_sequences(ledger)
            ledger.exec_driver_sql(f"ANALYZE keywords, {', '.join(schema.metadata.tables)}")


def _begin_epoch(ledger: sa.Connection) -> None:
    row, backlog = schema.store.c, schema.backlog
    ledger.execute(
        schema.store.update().values(
            epoch=str(uuid.uuid4()),
            # The log was not copied, so all of it counts as pruned.
            pruned_change=row.last_change,
            scrubbed_erasures=row.erasures,
        )
    )
    # Texts that were being embedded during the backup would otherwise look like crashes.
    in_flight = backlog.update().where(backlog.c.sent_to.is_not(None))
    ledger.execute(in_flight.values(sent_to=None, not_before=0))


def _advance_sequences(ledger: sa.Connection) -> None:
    for table in layout.TABLES:
        if (key := table.autoincrement_column) is not None:
            sequence = sa.func.pg_get_serial_sequence(table.name, key.name)
            ledger.execute(sa.select(sa.func.setval(sequence, sa.func.max(key))))
