"""The record of losses. It is in the ledger, so every replica reports a loss that one has seen."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import sqlalchemy as sa

from woodfrog_memory.ledger import schema
from woodfrog_memory.model import records


@dataclass(frozen=True)
class Loss:
    """A row of `schema.losses`, which explains each field."""

    number: int
    epoch: str
    witnessed_epoch: str
    commit_count: int
    last_kept_time: int | None
    last_lost_time: int
    notice_time: int
    accept_time: int | None = None

    def ended(self, epoch: str) -> bool:
        return epoch in (self.epoch, self.witnessed_epoch)


def read(connection: sa.Connection) -> list[Loss]:
    """Every loss since the store was made or restored, oldest first."""
    return [Loss(*row) for row in connection.execute(_READ)]


def add(connection: sa.Connection, loss: Loss) -> None:
    """Record a loss and begin a new epoch. The caller must lock the whole store.

    The lost keys and change numbers will be given out again. A new epoch makes every vector index
    start anew, and stops a backup that may hold the lost writes from being overwritten.
    """
    connection.execute(schema.losses.insert(), vars(loss))
    connection.execute(schema.store.update().values(epoch=str(uuid.uuid4())))


def accept(connection: sa.Connection, through: int) -> None:
    """Accept the losses up to the one numbered `through`."""
    row = schema.losses.c
    waiting = schema.losses.update().where(row.number <= through, row.accept_time.is_(None))
    connection.execute(waiting.values(accept_time=records.now()))


def describe(losses: Sequence[Loss]) -> str:
    first, last = losses[0], losses[-1]
    since = f"after {_clock(first.last_kept_time)} and " if first.last_kept_time else ""
    return (
        "the ledger has lost writes that were acknowledged: at least "
        f"{sum(loss.commit_count for loss in losses):,} of its commits, made {since}up to "
        f"{_clock(last.last_lost_time)} or a little later. Restore a backup that has them, or "
        "accept the loss with `woodfrog verify --accept-loss`."
    )


def _clock(time: int) -> str:
    return f"{datetime.fromtimestamp(time // records.MICROS, UTC):%Y-%m-%dT%H:%M:%SZ}"


_READ = sa.select(schema.losses).order_by(schema.losses.c.number)
