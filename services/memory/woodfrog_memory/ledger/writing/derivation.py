"""Follows `derived_from` backwards, from memories to the records that were made from them."""

import json
from collections.abc import Collection, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from woodfrog import fields
from woodfrog_memory.ledger import rows, schema
from woodfrog_memory.ledger.graph.directory import Directory
from woodfrog_memory.ledger.lookup import attributes, marks
from woodfrog_memory.ledger.sql import among
from woodfrog_memory.model.records import Record

# Well below the number of parameters that either database takes in one statement.
_PER_QUERY = 2000

_memory, _entry, _namespace = schema.memories.c, schema.attributes.c, schema.namespaces.c


class Links(NamedTuple):
    """A record, deleted or not, without its large fields."""

    key: int
    id: str
    record_kind: str
    type: str
    entities: Sequence[str]
    derived_from: Sequence[str]


def made_from(connection: sa.Connection, sources: Sequence[Record]) -> list[Links]:
    """The records that name one of these, which share a namespace, in their `derived_from`."""
    if not sources:
        return []
    return _naming(connection, sources[0].namespace, "derived_from", {s.id for s in sources})


def dependants(connection: sa.Connection, record: Record) -> list[int]:
    """The keys of all that must be erased with a record.

    That is whatever was made from it, directly or not. An entity is shared, so one that was made
    from others goes only with the last record that names it, and only if it is just a name.
    """
    found = {record.key: record.content.entities}
    level = [record.id]
    while level:
        made = _naming(connection, record.namespace, "derived_from", level)
        made = [m for m in made if m.key not in found and m.record_kind != fields.ENTITY]
        found |= {each.key: tuple(each.entities) for each in made}
        level = [each.id for each in made]
    names = {name for each in found.values() for name in each}
    keys = [*found, *_orphans(connection, record.namespace, names, found.keys())]
    return [key for key in keys if key != record.key]


def _orphans(
    connection: sa.Connection, namespace: str, names: Collection[str], going: Collection[int]
) -> list[int]:
    orphans = []
    for entity in _naming(connection, namespace, "entities", names, kind=fields.ENTITY):
        if not entity.derived_from or entity.key in going:
            continue
        content = rows.by_key(connection, [entity.key])[entity.key].content
        if content.entities != (content.text,) or content.superseded_by:
            continue
        directory, leaving = Directory(connection, namespace), {entity.key, *going}
        # A name may have very many users, so one is looked for before all of them are read.
        one_user = sa.select(_entry.memory_key).where(
            among(_entry.namespace_key, directory.owners.values()),
            _entry.entry.in_(attributes.of_values(("entities",), content.entities)),
            ~among(_entry.memory_key, leaving),
        )
        if connection.scalar(one_user.limit(1)) or directory.merged_into([entity.id])[entity.id]:
            continue
        users = _naming(connection, namespace, "entities", content.entities)
        if all(user.key in leaving for user in users):
            orphans.append(entity.key)
    return orphans


def _naming(
    connection: sa.Connection, namespace: str, field: str, names: Collection[str], kind: str = ""
) -> list[Links]:
    """The records, of any kind or of one, that have one of these names in a field."""
    if not names:
        return []
    query = sa.select(_namespace.key, _namespace.record_kind).where(_namespace.name == namespace)
    kinds = {key: its for key, its in connection.execute(query) if kind in ("", its)}
    wanted = set(attributes.of_values((field,), names))
    # A marked memory's entries are out of date, so each is read.
    entries, keys = [marks.Index.ATTRIBUTES.value, *wanted], set[int]()
    holders = sa.select(_entry.memory_key).where(among(_entry.namespace_key, kinds))
    for at in range(0, len(entries), _PER_QUERY):
        some = _entry.entry.in_(entries[at : at + _PER_QUERY])
        keys.update(connection.scalars(holders.where(some)))
    found = (
        Links(key, memory_id, kinds[owner], type_ or "", json.loads(about), json.loads(sources))
        for key, memory_id, owner, type_, about, sources in connection.execute(
            _LINKS.where(among(_memory.key, keys))
        )
    )
    return [
        f for f in found if wanted.intersection(attributes.of_values((field,), getattr(f, field)))
    ]


_LINKS = sa.select(
    _memory.key,
    _memory.id,
    _memory.namespace_key,
    _memory.type,
    _memory.entities_json,
    _memory.derived_from_json,
)
