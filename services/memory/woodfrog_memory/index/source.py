"""How the index's code reaches the ledger and its backend without blocking the event loop."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar, TypeVarTuple

from woodfrog_memory.ledger import store
from woodfrog_memory.ledger.database import Database
from woodfrog_memory.ledger.embeddings import generations, index_source
from woodfrog_memory.ledger.embeddings.vectors import Delta, LogGapError, Stored
from woodfrog_memory.ledger.store import Store

T = TypeVar("T")
Ts = TypeVarTuple("Ts")


class LedgerError(Exception):
    """The ledger could not be read. The index is not at fault, and stays in use."""


@dataclass(frozen=True)
class Source:
    """The generation whose vectors an index holds, and the threads that call its backend."""

    database: Database
    epoch: str
    generation: int
    threads: Executor

    async def call(self, work: Callable[[*Ts], T], *args: *Ts) -> T:
        """Call one of the backend's blocking methods."""
        return await asyncio.get_running_loop().run_in_executor(self.threads, work, *args)

    async def changes(self, after: int) -> tuple[Store, Delta]:
        """The store's counters, and the next batch of changes after the one numbered `after`."""
        with _reading():
            found, delta = await self.database.read(index_source.changes, self.generation, after)
        if found.epoch != self.epoch:
            raise LedgerError("the ledger has begun a new epoch, which needs a new index")
        return found, delta

    async def page(self, after_key: int) -> list[Stored]:
        """The next batch of vectors, in order of key."""
        with _reading():
            return await self.database.read(index_source.page, self.generation, after_key)

    async def first(self) -> Stored | None:
        with _reading():
            return await self.database.read(index_source.first, self.generation)

    async def count(self) -> tuple[Store, int]:
        """The store's counters, and how many texts have vectors, in one snapshot."""
        with _reading():
            return await self.database.read(index_source.count, self.generation)

    async def last_change(self) -> int:
        with _reading():
            return (await self.database.read(store.read)).last_change

    async def keys_changed_after(self, position: int) -> set[int]:
        with _reading():
            return await self.database.read(index_source.keys_changed_after, position)

    async def all_generations(self) -> list[int]:
        with _reading():
            return [generation.key for generation in await self.database.read(generations.read)]


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except LogGapError:
        raise
    except Exception as error:
        raise LedgerError("the ledger cannot be read") from error
