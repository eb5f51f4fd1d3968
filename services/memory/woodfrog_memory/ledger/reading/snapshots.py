"""Runs a function on a View, so that code outside the ledger never handles a connection."""

import asyncio
from collections.abc import Callable
from typing import TypeVar, TypeVarTuple

import sqlalchemy as sa

from woodfrog.errors import Reason
from woodfrog_memory.ledger.database import Database
from woodfrog_memory.ledger.graph import filtering
from woodfrog_memory.ledger.reading.reads import Scope, View

T = TypeVar("T")
Ts = TypeVarTuple("Ts")

# Guessed.
_ATTEMPTS, _PAUSE_SECONDS = 100, 0.1


async def read(
    database: Database, scope: Scope | View, work: Callable[[View, *Ts], T], *args: *Ts
) -> T:
    """Run `work` in a new snapshot. Pass an earlier View to skip looking its namespaces up.

    If the scope's filter cannot be judged yet, because a large write to the same namespaces is
    still being indexed, it waits for that.
    """

    def attempt(connection: sa.Connection) -> tuple[T] | None:
        if isinstance(scope, View):
            view = scope.later(connection)
        else:
            view = View(connection, filtering.widened(connection, scope))
        return (work(view, *args),) if view.filter_is_ready() else None

    tenant = (scope.scope if isinstance(scope, View) else scope).tenant
    for _ in range(_ATTEMPTS):
        if done := await database.read_for(tenant, attempt):
            return done[0]
        await asyncio.sleep(_PAUSE_SECONDS)
    raise Reason.OVERLOADED.error(
        "the tags and metadata of a large write to this namespace are still being indexed, "
        "so the filter cannot be judged yet",
        retry_after=1,
    )


async def read_slowly(
    database: Database, scope: Scope, work: Callable[[View, *Ts], T], *args: *Ts
) -> T:
    """Like `read`, for work so long that it must not take a thread from searches."""
    return await database.read_slowly(lambda connection: work(View(connection, scope), *args))
