"""Reads the chain of a fact: the memories that it replaced, and those that replaced it."""

from collections import deque
from collections.abc import Iterator
from itertools import zip_longest

import sqlalchemy as sa

from woodfrog_memory.ledger import rows, schema
from woodfrog_memory.ledger.reading import reads
from woodfrog_memory.model import abandonment, records, validity
from woodfrog_memory.model.records import Record

# A link is a memory and its distance from the one that was asked for. Before it is negative.
_Link = tuple[int, Record]


def around(
    connection: sa.Connection, namespace: str, memory_id: str, limit: int, show_deleted: bool
) -> tuple[list[Record], bool]:
    """The nearest `limit` members of a memory's chain, oldest first, and whether there are more."""
    origin = reads.get(connection, namespace, memory_id, show_deleted=True)
    now, room, truncated = records.now(), reads.PAGE_BYTES, False
    taken: list[_Link] = []
    for distance, record in _nearest_first(connection, origin):
        abandonment.check()
        if not (show_deleted or record.visible(now)):
            continue
        room -= reads.size_of(record)
        if truncated := len(taken) == limit or (room < 0 and bool(taken)):
            break
        taken.append((distance, record))
    taken.sort(key=lambda link: (validity.start(link[1]), link[0], link[1].key))
    return [record for _, record in taken], truncated


def _nearest_first(connection: sa.Connection, origin: Record) -> Iterator[_Link]:
    def find(memory_id: str) -> Record | None:
        name = origin.namespace, memory_id
        return rows.by_name(connection, [name]).get(name)

    yield 0, origin
    later = enumerate(validity.successors(origin, find), 1)
    for pair in zip_longest(later, _predecessors(connection, origin)):
        yield from filter(None, pair)


def _predecessors(connection: sa.Connection, origin: Record) -> Iterator[_Link]:
    """Breadth first, since one memory may have replaced several."""
    waiting = deque([(0, origin.id)])
    while waiting:
        distance, memory_id = waiting.popleft()
        wanted = {"namespace": origin.namespace, "id": memory_id}
        for key in connection.scalars(_REPLACED_BY, wanted).all():
            if key != origin.key:
                record = rows.by_key(connection, [key])[key]
                waiting.append((distance - 1, record.id))
                yield distance - 1, record


_memory, _namespace = schema.memories.c, schema.namespaces.c
_REPLACED_BY = sa.select(_memory.key).where(
    _memory.namespace_key == _namespace.key,
    _namespace.name == sa.bindparam("namespace"),
    _memory.superseded_by == sa.bindparam("id"),
)
