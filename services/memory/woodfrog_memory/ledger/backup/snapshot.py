"""One backup: a snapshot of the ledger, applied and verified in one transaction of the target."""

from itertools import dropwhile
from pathlib import Path

import sqlalchemy as sa

from woodfrog.errors import Reason, WoodfrogError
from woodfrog_memory.ledger import schema, store
from woodfrog_memory.ledger.backup import archive, layout, locks, tables
from woodfrog_memory.ledger.backup.locations import Location
from woodfrog_memory.ledger.backup.tables import TableError, TableReport
from woodfrog_memory.ledger.database import Database
from woodfrog_memory.ledger.losses import record
from woodfrog_memory.model import records

_KEPT = "The last good backup, if there was one, is as it was."
_START_ANEW = "If the target is damaged, move it away or name another, and a full backup is made."
_FAULTS = (archive.UnreachableError, layout.DamagedError, sa.exc.DBAPIError, OSError)


def back_up(ledger: Database, target: Location) -> list[TableReport]:
    """It blocks and holds the GIL for long, so the service runs it in a separate process."""
    with ledger.reading() as source:
        locks.outlast_timeouts(source)
        identity, time = store.read(source), records.now()
        try:
            _refuse_working_files(ledger, target)
            with archive.writing(target) as (copy, previous):
                _check_target(copy, previous, identity, target, record.read(source))
                layout.make_current(copy, previous)
                reports = _copy_tables(source, copy, target)
                manifest = layout.Manifest(
                    format=layout.FORMAT,
                    ledger_format=store.FORMAT,
                    store_id=identity.id,
                    epoch=identity.epoch,
                    time=time,
                    scrubbed_erasures=_scrubbed_erasures(previous, identity),
                    tables={
                        report.table: layout.Contents(
                            row_count=report.row_count, digest=report.digest
                        )
                        for report in reports
                    },
                )
                layout.write_manifest(copy, manifest)
        except _FAULTS as error:
            advice = "" if isinstance(error, archive.UnreachableError | OSError) else _START_ANEW
            raise _failure(target, f"{_why(error)}. {_KEPT} {advice}") from None
    if manifest.scrubbed_erasures != identity.erasures:
        _scrub(target, identity.erasures)
    return reports


def _scrubbed_erasures(previous: layout.Manifest | None, identity: store.Store) -> int:
    if previous is None:
        return identity.erasures
    # After a loss, the same count may stand for other erasures.
    return previous.scrubbed_erasures if previous.epoch == identity.epoch else 0


def _refuse_working_files(ledger: Database, target: Location) -> None:
    """Refuse a ledger's own files by name, since they may be empty or absent for now."""
    if isinstance(target.address, Path):
        path = target.address.resolve()
        itself = isinstance(ledger.location, Path) and path == ledger.location.resolve()
        if itself or path.name.endswith(("-wal", "-shm", "-journal", ".lock")):
            what = "the live ledger itself" if itself else "a name that a ledger's own files have"
            raise Reason.STORE_MISMATCH.error(f"{target.name} is {what}. Name another file.")


def _check_target(
    copy: sa.Connection,
    previous: layout.Manifest | None,
    identity: store.Store,
    target: Location,
    losses: list[record.Loss],
) -> None:
    if previous is None:
        return
    if previous.store_id != identity.id:
        raise Reason.STORE_MISMATCH.error(
            f"{target.name} holds the backup of another store, and was left as it is. To get that "
            "store back, use `woodfrog restore`. To back this one up, name another target."
        )
    since = list(dropwhile(lambda loss: not loss.ended(previous.epoch), losses))
    if any(loss.accept_time is None for loss in since):
        raise Reason.STORE_MISMATCH.error(
            f"{target.name} may hold writes that the ledger has lost, so it was left as it is. "
            "Restore it, name another target, or run `woodfrog verify --accept-loss`."
        )
    if previous.epoch != identity.epoch and not since:
        raise Reason.STORE_MISMATCH.error(
            f"{target.name} holds a backup from another epoch of this store: one of the two has "
            "been through a restore since, so the backup may hold memories that the ledger lacks. "
            "It was left as it is. Name another target, or move this one away."
        )
    # Reading the rows back would not notice damage to the file's other pages.
    sqlite = copy.dialect.name == "sqlite"
    if sqlite and copy.exec_driver_sql("PRAGMA quick_check(1)").scalar() != "ok":
        raise layout.DamagedError("its file is damaged")


def _copy_tables(source: sa.Connection, copy: sa.Connection, target: Location) -> list[TableReport]:
    """Try every table, so that the error names each one that fails."""
    reports, failed = [], {}
    for table in layout.TABLES:
        for connection in (source, copy):
            connection.exec_driver_sql("SAVEPOINT one_table")
        try:
            reports.append(tables.copy(source, copy, table, _refuse_damaged_text))
        except tables.FAULTS as error:
            failed[table.name] = tables.cause(error)
            try:
                for connection in (source, copy):
                    connection.exec_driver_sql("ROLLBACK TO one_table")
            except sa.exc.SQLAlchemyError:
                break  # the whole transaction is gone, so nothing more may be written
        for connection in (source, copy):
            connection.exec_driver_sql("RELEASE one_table")
    if failed:
        causes = "; ".join(f"table {name}: {why}" for name, why in failed.items())
        raise _failure(target, f"{causes}. {_KEPT} {_START_ANEW}", tables=",".join(failed))
    return reports


def _refuse_damaged_text(table: sa.Table, row: tables.Row) -> None:
    """A text that was damaged in the ledger must not replace its good copy."""
    if table is schema.memories:
        memory = dict(zip(table.c.keys(), row, strict=True))
        if records.text_hash(memory["text"]) != memory["text_hash"]:
            raise TableError(
                "a text in the ledger does not match its hash, so keep this backup and run "
                "`woodfrog verify`"
            )


def _scrub(target: Location, erasures: int) -> None:
    """Rewrite the target, whose pages still hold erased rows. The next run retries a failure."""
    try:
        with archive.connected(target) as connection:
            if connection.dialect.name == "sqlite":
                connection.exec_driver_sql("VACUUM")
            else:
                connection.execution_options(isolation_level="AUTOCOMMIT")
                names = ", ".join(table.name for table in layout.TABLES)
                connection.exec_driver_sql(f"VACUUM FULL {names}")
        with archive.writing(target) as (connection, manifest):
            if manifest is None:
                raise layout.DamagedError("it has been emptied")
            layout.write_manifest(
                connection, manifest.model_copy(update={"scrubbed_erasures": erasures})
            )
    except (*_FAULTS, WoodfrogError) as error:
        raise _failure(
            target,
            "the snapshot was stored and verified, but erased memories may linger in the target's "
            f"files, which could not be rewritten: {_why(error)}. The next run tries again.",
        ) from None


def _why(error: Exception) -> str:
    return tables.cause(error) if isinstance(error, sa.exc.DBAPIError) else str(error)


def _failure(target: Location, why: str, **details: object) -> WoodfrogError:
    message = f"the backup to {target.name} failed: {why}".strip()
    return Reason.BACKUP_FAILED.error(message, retry_after=None, **details)
