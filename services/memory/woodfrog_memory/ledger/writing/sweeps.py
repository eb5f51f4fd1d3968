"""Removes what has run out of time: expired memories, old deletions, request ids and changes.

Each step is small, so that other writers get their turn between steps.
"""

import sqlalchemy as sa

from woodfrog_memory.ledger import rows, schema
from woodfrog_memory.ledger.embeddings import vectors
from woodfrog_memory.ledger.writing import versions, writes
from woodfrog_memory.model import records

_STEP = 200
# An index that is further behind than this is rebuilt from the stored vectors.
_LOG_RETENTION = 3600 * records.MICROS

_memory, _requests = schema.memories.c, schema.requests


def step(connection: sa.Connection, delete_retention: float, request_retention: float) -> int:
    """Sweep one batch, and return its size. The caller must lock the whole store."""
    now = records.now()
    lapsed = rows.CURRENT.where(_memory.expire_time <= now, _memory.delete_time.is_(None))
    expired = map(rows.to_record, connection.execute(lapsed.limit(_STEP)).all())
    count = len(versions.save(connection, [writes.deletion(record, now) for record in expired]))

    purge = _memory.delete_time < now - int(delete_retention * records.MICROS)
    count += versions.destroy(connection, purge, _STEP)

    old = sa.select(_requests.c.namespace, _requests.c.request_id).limit(10 * _STEP)
    old = old.where(_requests.c.time < now - int(request_retention * records.MICROS))
    forget = _requests.delete().where(
        sa.tuple_(_requests.c.namespace, _requests.c.request_id).in_(old)
    )
    count += connection.execute(forget).rowcount

    return count + vectors.prune_log(connection, now - _LOG_RETENTION, 10 * _STEP)
