"""Runs a function on a View, so that code outside the ledger never handles a connection."""

from collections.abc import Callable
from typing import TypeVar, TypeVarTuple

from woodfrog_memory.ledger.database import Database
from woodfrog_memory.ledger.reading.reads import Scope, View

T = TypeVar("T")
Ts = TypeVarTuple("Ts")


async def read(
    database: Database, scope: Scope | View, work: Callable[[View, *Ts], T], *args: *Ts
) -> T:
    """Run `work` in a new snapshot. Pass an earlier View to skip looking its namespaces up."""
    if isinstance(scope, View):
        return await database.read(lambda connection: work(scope.later(connection), *args))
    return await database.read(lambda connection: work(View(connection, scope), *args))


async def read_slowly(
    database: Database, scope: Scope, work: Callable[[View, *Ts], T], *args: *Ts
) -> T:
    """Like `read`, for work so long that it must not take a thread from searches."""
    return await database.read_slowly(lambda connection: work(View(connection, scope), *args))
