"""Remembers the newest commit that this service has seen, and checks that the ledger still has it.

That commit is the mark. Each transaction looks the mark up before it moves it forward, so new
commits that reuse lost numbers cannot hide a loss. If the mark is missing, the witness is in doubt.
The mark then stays where it is until `judge` has found out why, and `adopt` has ended the doubt.
"""

import threading
from collections.abc import Callable
from pathlib import Path

import sqlalchemy as sa

from woodfrog.errors import Reason
from woodfrog_memory.ledger import schema
from woodfrog_memory.ledger.losses import commits, record
from woodfrog_memory.ledger.losses.commits import Head
from woodfrog_memory.ledger.losses.mark_file import Mark, MarkFile
from woodfrog_memory.ledger.losses.record import Loss
from woodfrog_memory.model import records

# As many as fit in the mark's file.
_LINEAGES = 8


class Witness:
    """Any thread may call it. It starts in doubt."""

    def __init__(self, path: Path) -> None:
        self._file, self._lock = MarkFile(path), threading.Lock()
        self._mark = self._file.read()
        self.in_doubt = True

    def vouches_for(self, epoch: str) -> bool:
        """Whether keys and change numbers from this epoch still mean what they meant."""
        return not self.in_doubt and epoch == self._mark.epoch

    def observe(self, connection: sa.Connection) -> None:
        """It must be a snapshot's first statement, or the mark could be newer than the snapshot."""
        mark = self._mark
        head = commits.head(connection, mark.number)
        if not _continues(mark, head) and _is_standby(connection):
            # Nothing is lost yet, but its answers would be out of date.
            raise Reason.LEDGER_UNAVAILABLE.error(
                "the ledger's server is a standby that lacks the latest writes", retry_after=1
            )
        self._advance(mark, head)

    def number(self, connection: sa.Connection, rows_before: int) -> Callable[[], None]:
        """Number a transaction if it changed anything. Call the result once it has committed."""
        if not commits.take_turn(connection, rows_before):
            return lambda: None
        mark = self._mark
        head = commits.append(connection, mark.number)
        return lambda: self._advance(mark, head)

    def judge(self, connection: sa.Connection) -> Loss | None:
        """The loss that explains the doubt, unless there is none or it is on record already."""
        mark, losses = self._mark, record.read(connection)
        head = commits.head(connection, mark.number)
        if head.earlier_time == mark.time or any(loss.ended(mark.epoch) for loss in losses):
            return None
        store_id, lineage = _identity(connection)
        if store_id != mark.store_id:
            # Moving to another store is a choice. A new, empty one means that the old one is gone.
            if connection.scalar(sa.select(sa.exists(schema.generations))):
                return None
        elif lineage not in mark.lineages:
            return None  # it was restored
        elif lineage == mark.lineages[0] and commits.oldest(connection) > mark.number:
            return None  # it has moved on so far that the mark was pruned
        kept, kept_time = commits.last_before(connection, mark.number, mark.time)
        return Loss(
            number=len(losses) + 1,
            epoch=head.epoch,
            witnessed_epoch=mark.epoch,
            commit_count=mark.number - kept,
            last_kept_time=kept_time,
            last_lost_time=mark.time,
            notice_time=records.now(),
        )

    def adopt(self, connection: sa.Connection) -> None:
        """Take the ledger as it is now for the truth."""
        head, (store_id, lineage) = commits.head(connection, 0), _identity(connection)
        with self._lock:
            lineages = tuple(dict.fromkeys([lineage, *self._mark.lineages]))[:_LINEAGES]
            self._set(Mark(store_id, head.epoch, head.number, head.time, lineages))
            self.in_doubt = False

    def sync(self) -> None:
        """Make the mark durable. It raises if the file cannot be written."""
        if self._file.failing:
            with self._lock:
                self._file.write(self._mark)
        self._file.sync()

    def _advance(self, checked: Mark, head: Head) -> None:
        with self._lock:
            if self.in_doubt or checked.epoch != self._mark.epoch:
                return
            if not _continues(checked, head):
                self.in_doubt = True
            elif head.number > self._mark.number:
                self._set(self._mark._replace(number=head.number, time=head.time))

    def _set(self, mark: Mark) -> None:
        self._mark = mark
        self._file.write(mark)


def _continues(mark: Mark, head: Head) -> bool:
    return (head.epoch, head.earlier_time) == (mark.epoch, mark.time) or not mark.epoch


def _identity(connection: sa.Connection) -> tuple[str, str]:
    """The store's id, and its lineage: the epoch that it was made or restored with."""
    store_id, epoch = connection.execute(sa.select(schema.store.c.id, schema.store.c.epoch)).one()
    losses = record.read(connection)
    return store_id, losses[0].epoch if losses else epoch


def _is_standby(connection: sa.Connection) -> bool:
    postgres = connection.dialect.name == "postgresql"
    return postgres and bool(connection.scalar(sa.select(sa.func.pg_is_in_recovery())))
