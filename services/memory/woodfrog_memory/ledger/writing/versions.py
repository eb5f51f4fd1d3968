"""Stores new versions of memories, and erases memories, with all that is derived from them.

Every write comes through here, so the ledger's invariants are kept in this one place.
"""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import sqlalchemy as sa

from woodfrog_memory.ledger import rows, schema
from woodfrog_memory.ledger.embeddings import backlog, generations, vectors
from woodfrog_memory.ledger.lookup import attributes, keywords
from woodfrog_memory.ledger.sql import among, among_parameter
from woodfrog_memory.model import records
from woodfrog_memory.model.records import Record
from woodfrog_memory.text import terms

_memories, _namespaces, _tombstones = schema.memories, schema.namespaces, schema.tombstones


@dataclass(frozen=True)
class Step:
    """A memory's move to its next version."""

    old: Record | None
    new: Record

    @property
    def reindexed(self) -> bool:
        """Whether the memory needs a new keyword entry and new vectors."""
        return self.old is None or _searched(self.old) != _searched(self.new)


def _searched(record: Record) -> tuple[str, str, bool]:
    return record.content.text, record.content.space, record.delete_time is None


def save(connection: sa.Connection, steps: Sequence[Step]) -> list[Record]:
    """Store the new versions, each of a different memory, and return them with their keys."""
    if not steps:
        return []
    namespace_keys = _namespace_keys(connection, {step.new.namespace for step in steps})
    steps = _save_rows(connection, steps, namespace_keys)
    owners = {step.new.key: namespace_keys[step.new.namespace] for step in steps}

    _delete(connection, schema.attributes, [step.new.key for step in steps if step.old])
    _insert(
        connection,
        schema.attributes,
        [
            {"memory_key": step.new.key, "entry": entry, "namespace_key": owners[step.new.key]}
            for step in steps
            for entry in attributes.entries(step.new.content)
        ],
    )

    _unindex(connection, {s.new.key: owners[s.new.key] for s in steps if s.old and s.reindexed})
    fresh = [step.new for step in steps if step.reindexed and step.new.delete_time is None]
    keywords.add(
        connection,
        [keywords.Entry(r.key, owners[r.key], terms.of_document(r.content.text)) for r in fresh],
    )
    now = records.now()
    _insert(
        connection,
        schema.backlog,
        [
            backlog.new_row(generation.key, owners[record.key], record, now)
            for generation in generations.read(connection)
            for record in fresh
            if record.content.space == generation.space
        ],
    )
    return [step.new for step in steps]


def destroy(connection: sa.Connection, which: sa.ColumnElement[bool], limit: int) -> int:
    """Remove up to `limit` memories for good, leaving only their last version numbers."""
    memory = _memories.c
    query = sa.select(
        memory.key, memory.namespace_key, _namespaces.c.name, memory.id, memory.version
    )
    query = query.join_from(_memories, _namespaces, _namespaces.c.key == memory.namespace_key)
    found = connection.execute(query.where(which).limit(limit)).all()
    if found:
        keys = [row.key for row in found]
        connection.execute(
            _SAVE_TOMBSTONE,
            [{"digest": _digest(row.name, row.id), "version": row.version} for row in found],
        )
        _unindex(connection, {row.key: row.namespace_key for row in found})
        _delete(connection, schema.attributes, keys)
        _delete(connection, schema.revisions, keys)
        connection.execute(_memories.delete().where(among(memory.key, keys)))
    return len(found)


def last_erased(connection: sa.Connection, names: Iterable[rows.Name]) -> dict[rows.Name, int]:
    """The version at which each of these was last erased, if it ever was."""
    wanted = {_digest(*name): name for name in names}
    found = connection.execute(_FIND_TOMBSTONES, {"digests": list(wanted)})
    return {wanted[digest]: version for digest, version in found}


def _save_rows(
    connection: sa.Connection, steps: Sequence[Step], namespace_keys: dict[str, int]
) -> list[Step]:
    def columns(record: Record) -> dict[str, Any]:
        event_time = record.content.event_time
        return rows.to_columns(record) | {
            "namespace_key": namespace_keys[record.namespace],
            "id": record.id,
            "text_hash": records.text_hash(record.content.text),
            "moment": record.create_time if event_time is None else event_time,
        }

    if changed := [(step.old, step.new) for step in steps if step.old]:
        superseded = [rows.to_columns(old) | {"memory_key": old.key} for old, _ in changed]
        connection.execute(schema.revisions.insert(), superseded)
        connection.execute(_UPDATE, [columns(new) | {"which": old.key} for old, new in changed])
    keys = {}
    if added := [columns(step.new) for step in steps if not step.old]:
        keys = {(owner, name): key for owner, name, key in connection.execute(_INSERT, added)}
    return [
        Step(old, replace(new, key=old.key if old else keys[namespace_keys[new.namespace], new.id]))
        for old, new in ((step.old, step.new) for step in steps)
    ]


def _namespace_keys(connection: sa.Connection, names: set[str]) -> dict[str, int]:
    keys = {name: key for key, name in connection.execute(_NAMED, {"names": names})}
    if missing := [{"name": name} for name in sorted(names - keys.keys())]:
        created = connection.execute(_namespaces.insert().returning(*_namespaces.c), missing)
        keys |= {name: key for key, name in created}
    return keys


def _unindex(connection: sa.Connection, owners: dict[int, int]) -> None:
    keywords.remove(connection, owners)
    _delete(connection, schema.backlog, list(owners))
    vectors.remove(connection, list(owners))


def _insert(connection: sa.Connection, table: sa.Table, values: list[dict[str, Any]]) -> None:
    if values:
        connection.execute(table.insert(), values)


def _delete(connection: sa.Connection, table: sa.Table, memory_keys: list[int]) -> None:
    if memory_keys:
        connection.execute(table.delete().where(among(table.c.memory_key, memory_keys)))


def _digest(namespace: str, memory_id: str) -> bytes:
    return hashlib.blake2b(f"{namespace}\0{memory_id}".encode(), digest_size=16).digest()


_INSERT = _memories.insert().returning(_memories.c.namespace_key, _memories.c.id, _memories.c.key)
_UPDATE = _memories.update().where(_memories.c.key == sa.bindparam("which"))
_NAMED = sa.select(_namespaces).where(among_parameter(_namespaces.c.name, "names"))
_FIND_TOMBSTONES = sa.select(_tombstones).where(
    _tombstones.c.digest.in_(sa.bindparam("digests", expanding=True))
)
_SAVE_TOMBSTONE = sa.text(
    "INSERT INTO tombstones (digest, version) VALUES (:digest, :version)"
    " ON CONFLICT (digest) DO UPDATE SET version = excluded.version"
)
