"""Removes what has run out of time: expired memories, old deletions, request ids and changes.

Each step is small, so that other writers get their turn between steps. None of it can be
undone, so it takes the time from `clock.py`.
"""

from dataclasses import dataclass

import sqlalchemy as sa

from woodfrog_memory.ledger import schema
from woodfrog_memory.ledger.embeddings import vectors
from woodfrog_memory.ledger.losses import commits
from woodfrog_memory.ledger.writing import clock, versions, writes
from woodfrog_memory.ledger.writing.clock import Reading
from woodfrog_memory.model import records

_STEP = 200
# An index that is further behind than this is rebuilt from the stored vectors.
_LOG_RETENTION = 3600 * records.MICROS

_memory, _requests, _backlog = schema.memories.c, schema.requests, schema.backlog


@dataclass(frozen=True)
class Rules:
    """All are microseconds."""

    delete_retention: int
    request_retention: int
    #: The longest that a text in the backlog is ever told to wait.
    longest_hold: int


def step(connection: sa.Connection, rules: Rules, previous: Reading | None) -> tuple[int, Reading]:
    """Sweep one batch. The caller must lock the whole store.

    It returns the size of the batch, and the reading of the clock to pass to the next step.
    """
    longest = max(rules.delete_retention, rules.request_retention)
    time = clock.read(connection, previous, longest)

    # Reads hide an expired memory at once. That ends if the clock is set right, and this does not.
    lapsed = _memory.expire_time <= time.earliest(rules.delete_retention)
    expired = versions.one_step(connection, lapsed & _memory.delete_time.is_(None), _STEP)
    count = len(versions.save(connection, [writes.deletion(each, time.now) for each in expired]))

    purge = time.older_than(_memory.delete_time, rules.delete_retention)
    count += versions.destroy(connection, purge, _STEP)

    old = sa.select(_requests.c.namespace, _requests.c.request_id).limit(10 * _STEP)
    old = old.where(time.older_than(_requests.c.time, rules.request_retention))
    forget = _requests.delete().where(
        sa.tuple_(_requests.c.namespace, _requests.c.request_id).in_(old)
    )
    count += connection.execute(forget).rowcount

    before = time.earliest(_LOG_RETENTION) - _LOG_RETENTION
    count += vectors.prune_log(connection, before, 10 * _STEP)

    if time.went_back:
        # These would wait until the clock came round again.
        stuck = _backlog.update().where(_backlog.c.not_before > time.now + rules.longest_hold)
        count += connection.execute(stuck.values(not_before=time.now)).rowcount

    commits.prune(connection)
    if not count:
        commits.leave_unnumbered(connection)
    return count, time
