"""Keeps one tenant from taking all the threads of a pool."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from weakref import WeakValueDictionary


class Shares:
    """There are `total` places, and a tenant may hold or queue for `each` of them at a time.

    Its other requests wait behind its own, so they are never ahead of another tenant's.
    """

    def __init__(self, *, each: int, total: int) -> None:
        self._each, self._all = each, asyncio.Semaphore(total)
        self._tenants: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()

    @asynccontextmanager
    async def place(self, tenant: str) -> AsyncIterator[None]:
        own = self._tenants.setdefault(tenant, asyncio.Semaphore(self._each))
        async with own, self._all:
            yield
