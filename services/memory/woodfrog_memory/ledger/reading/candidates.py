"""Checks what the indexes found against the ledger, and reads what ranking needs of it."""

from collections.abc import Collection, Sequence
from typing import Any

import sqlalchemy as sa

from woodfrog_memory.ledger import rows, schema
from woodfrog_memory.ledger.reading import reads
from woodfrog_memory.ledger.reading.reads import Statement, View
from woodfrog_memory.ledger.sql import among_parameter
from woodfrog_memory.model.records import Record
from woodfrog_memory.search.fusion import NEIGHBOUR_SHARES, Facts

_memories, _vectors = schema.memories, schema.vectors
_memory = _memories.c


def by_key(view: View, keys: Collection[int]) -> dict[int, Facts]:
    """Those of these memories that are visible and in scope."""
    found = view.run(view.filtered(_BY_KEY, finding=False), keys=keys).all() if keys else ()
    return {row[0]: Facts(*row) for row in found}


def by_vector(view: View, vector_keys: Collection[int]) -> dict[int, Facts]:
    """Those of these vectors that are current, and of visible memories in scope."""
    found = view.run(view.filtered(_BY_VECTOR, finding=False), keys=vector_keys).all()
    return {row[0]: Facts(*row[1:]) for row in found}


def neighbours(view: View, keys: Collection[int]) -> dict[int, Sequence[int | None]]:
    """The keys around each of these memories in its thread, in the order of NEIGHBOUR_SHARES."""
    found = view.run(_NEIGHBOURS, keys=keys).all() if keys else ()
    return {row[0]: row[1:] for row in found}


def vectors_in_scope(view: View, generation: int) -> list[int]:
    query = view.matching(_vectors.c.key).join(_vectors, _vectors.c.memory_key == _memory.key)
    return list(view.run(query.where(_vectors.c.generation + 0 == generation)).scalars())


def around(view: View, record: Record, count: int) -> tuple[list[Record], list[Record]]:
    """The members of a memory's thread just before it, and just after it, in written order."""
    if not (count and record.content.thread):
        return [], []
    thread = rows.CURRENT.where(
        schema.namespaces.c.name == record.namespace,
        _memory.thread == record.content.thread,
        reads.visible(_memory),
    ).limit(count)
    before = view.run(thread.where(_memory.key < record.key).order_by(_memory.key.desc())).all()
    after = view.run(thread.where(_memory.key > record.key).order_by(_memory.key)).all()
    return list(map(rows.to_record, reversed(before))), list(map(rows.to_record, after))


def _neighbour(distance: int) -> sa.ColumnElement[Any]:
    other, later = _memories.alias().c, distance > 0
    return (
        sa.select(other.key)
        .where(other.namespace_key == _memory.namespace_key, other.thread == _memory.thread)
        .where(other.key > _memory.key if later else other.key < _memory.key, reads.visible(other))
        .order_by(other.key if later else other.key.desc())
        .limit(sa.literal_column("1"))
        .offset(sa.literal_column(str(abs(distance) - 1)))
        .scalar_subquery()
    )


def _in_scope(statement: Statement) -> Statement:
    return statement.where(reads.IN_NAMESPACES_CHECK, reads.IN_SPACE, reads.visible(_memory))


_FACTS = (_memory.key, _memory.version, _memory.moment, _memory.importance, _memory.thread)
_NEIGHBOURS = sa.select(_memory.key, *map(_neighbour, NEIGHBOUR_SHARES)).where(
    among_parameter(_memory.key, "keys")
)
_BY_KEY = _in_scope(sa.select(*_FACTS).where(among_parameter(_memory.key, "keys")))
_BY_VECTOR = _in_scope(
    sa.select(_vectors.c.key, *_FACTS)
    .join_from(_vectors, _memories, _memory.key == _vectors.c.memory_key)
    .where(among_parameter(_vectors.c.key, "keys"))
)
