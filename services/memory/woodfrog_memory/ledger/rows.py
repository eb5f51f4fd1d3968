"""Records to rows and back, and fetching them by name or key."""

import json
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import sqlalchemy as sa

from woodfrog_memory.ledger import schema
from woodfrog_memory.ledger.sql import among_parameter
from woodfrog_memory.model.records import Content, Record

#: A namespace and an id.
Name = tuple[str, str]

_memories, _namespaces, _revisions = schema.memories, schema.namespaces, schema.revisions
_VERSION_COLUMNS = [column.name for column in _revisions.c if column.name != "memory_key"]


def _select(versions: sa.Table) -> sa.Select[*tuple[Any, ...]]:
    columns = (versions.c[name] for name in _VERSION_COLUMNS)
    query = sa.select(_namespaces.c.name, _memories.c.id, _memories.c.key, *columns)
    return query.join_from(_memories, _namespaces, _namespaces.c.key == _memories.c.namespace_key)


#: The rows of these two suit `to_record`.
CURRENT = _select(_memories)
EARLIER = _select(_revisions).join(_revisions, _revisions.c.memory_key == _memories.c.key)


def to_record(row: sa.Row[*tuple[Any, ...]]) -> Record:
    namespace, memory_id, key, version, space, kind, source, thread, importance, *rest = row
    event_time, expire_time, created, updated, deleted, tags, metadata, text = rest
    content = Content(
        text=text,
        type=kind or "",
        tags=() if tags == "[]" else tuple(json.loads(tags)),
        metadata_json=metadata,
        importance=importance,
        source=source or "",
        thread=thread or "",
        event_time=event_time,
        expire_time=expire_time,
        space=space,
    )
    return Record(namespace, memory_id, version, content, created, updated, deleted, key)


def to_columns(record: Record) -> dict[str, Any]:
    """The columns that `memories` and `revisions` share."""
    content = record.content
    return {
        "version": record.version,
        "space": content.space,
        "type": content.type or None,
        "source": content.source or None,
        "thread": content.thread or None,
        "importance": content.importance,
        "event_time": content.event_time,
        "expire_time": content.expire_time,
        "create_time": record.create_time,
        "update_time": record.update_time,
        "delete_time": record.delete_time,
        "tags_json": json.dumps(content.tags, ensure_ascii=False),
        "metadata_json": content.metadata_json,
        "text": content.text,
    }


def by_name(connection: sa.Connection, names: Iterable[Name]) -> dict[Name, Record]:
    """Those of these memories that are stored, deleted or not."""
    ids = defaultdict(list)
    for namespace, memory_id in names:
        ids[namespace].append(memory_id)
    return {
        (namespace, row.id): to_record(row)
        for namespace in ids
        for row in connection.execute(_BY_ID, {"namespace": namespace, "ids": ids[namespace]})
    }


def by_key(connection: sa.Connection, keys: Iterable[int]) -> dict[int, Record]:
    found = map(to_record, connection.execute(_BY_KEY, {"keys": list(keys)}).all())
    return {record.key: record for record in found}


def at_version(connection: sa.Connection, current: Record, version: int) -> Record | None:
    if version == current.version:
        return current
    query = EARLIER.where(_memories.c.key == current.key, _revisions.c.version == version)
    row = connection.execute(query).first()
    return to_record(row) if row else None


_BY_ID = CURRENT.where(
    _namespaces.c.name == sa.bindparam("namespace"), among_parameter(_memories.c.id, "ids")
)
_BY_KEY = CURRENT.where(among_parameter(_memories.c.key, "keys"))
