"""What an index reads from the ledger, in batches of bounded size."""

from collections.abc import Iterable
from itertools import accumulate, takewhile

import sqlalchemy as sa

from woodfrog_memory.ledger import schema, store
from woodfrog_memory.ledger.embeddings import vectors
from woodfrog_memory.ledger.store import Store

# Guessed: a batch is a few milliseconds of Python, and a few megabytes. One text may exceed it.
_TEXTS, _WINDOWS = 256, 2048
# Up to this many changes are read without first asking for their size, which saves a query.
_FEW = 8

_vectors, _changes = schema.vectors.c, schema.changes.c


def changes(connection: sa.Connection, generation: int, after: int) -> tuple[Store, vectors.Delta]:
    """The store, with the next batch of changes after the one numbered `after`."""
    found = store.read(connection)
    if after == found.last_change:
        return found, vectors.Delta([], [], after, more=False)
    limit = _FEW
    if found.last_change - after > _FEW:
        sizes = sa.select(_changes.windows).where(_changes.number > after).order_by(_changes.number)
        limit = _fitting(connection.scalars(sizes.limit(_TEXTS)).all())
    return found, vectors.delta(connection, generation, after, limit)


def page(connection: sa.Connection, generation: int, after_key: int) -> list[vectors.Stored]:
    sizes = sa.select(_vectors.windows).where(
        _vectors.generation == generation, _vectors.key > after_key
    )
    limit = _fitting(connection.scalars(sizes.order_by(_vectors.key).limit(_TEXTS)).all())
    return vectors.scan(connection, generation, after_key, limit)


def count(connection: sa.Connection, generation: int) -> tuple[Store, int]:
    """The store, with the number of vector rows that it has in this generation."""
    query = sa.select(sa.func.count()).where(_vectors.generation == generation)
    return store.read(connection), connection.execute(query).scalar_one()


def first(connection: sa.Connection, generation: int) -> vectors.Stored | None:
    return next(iter(vectors.scan(connection, generation, 0, 1)), None)


def keys_changed_after(connection: sa.Connection, after: int) -> set[int]:
    """The vector keys that were added or removed after a change."""
    return set(connection.scalars(sa.select(_changes.vector_key).where(_changes.number > after)))


def _fitting(sizes: Iterable[int]) -> int:
    """How many of these texts, given as their counts of windows, make one batch."""
    return max(1, len(list(takewhile(lambda total: total <= _WINDOWS, accumulate(sizes)))))
