"""One build of an index, with how far it has followed the ledger."""

import asyncio
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import TypeVar, TypeVarTuple

import numpy as np
import sqlalchemy as sa

from woodfrog_memory.index import points
from woodfrog_memory.index.vector_index import DamagedError, Index, Mark
from woodfrog_memory.ledger import store
from woodfrog_memory.ledger.database import Database
from woodfrog_memory.ledger.embeddings import index_source
from woodfrog_memory.ledger.embeddings.vectors import LogGapError, Stored

T = TypeVar("T")
Ts = TypeVarTuple("Ts")

# Measured: Edge stores this many in about 3 ms, which is what a search may have to wait.
_POINTS_A_CALL = 128


class LedgerError(Exception):
    """The ledger could not be read. That says nothing against the index."""


@dataclass(frozen=True)
class Source:
    """The generation that is mirrored, and the threads in which backends are called."""

    database: Database
    epoch: str
    generation: int
    threads: Executor

    async def read(self, work: Callable[[sa.Connection, *Ts], T], *args: *Ts) -> T:
        try:
            return await self.database.read(work, *args)
        except LogGapError:
            raise
        except Exception as error:
            raise LedgerError("the ledger cannot be read") from error

    async def call(self, work: Callable[[*Ts], T], *args: *Ts) -> T:
        return await asyncio.get_running_loop().run_in_executor(self.threads, work, *args)


class Build:
    def __init__(self, source: Source, index: Index, mark: Mark) -> None:
        self._source, self.index = source, index
        #: Searches are complete through this change.
        self.position = mark.position
        #: The erasures that came before this build, and those that the ledger has had by now.
        self.erasures = self.ledger_erasures = mark.erasures
        #: About how many texts it holds, and when that last changed.
        self.texts, self.changed_at = 0, time.monotonic()
        #: Set from any thread, at the first fault.
        self.broken = False
        self._saved = mark.position
        self._turn = asyncio.Lock()

    async def fill(self) -> None:
        """Copy every vector into a draft.

        Pages come from different snapshots. That is sound because the position was read before the
        first: whatever they miss, or hold too long, is in the log after it.
        """
        after = 0
        while page := await self._source.read(index_source.page, self._source.generation, after):
            await self._add(page)
            after = page[-1].key

    async def catch_up(self) -> None:
        """Apply at least what is committed now."""
        source, goal = self._source, None
        async with self._turn:
            while goal is None or self.position < goal:
                found, delta = await source.read(
                    index_source.changes, source.generation, self.position
                )
                if found.epoch != source.epoch:
                    raise LedgerError("the ledger was replaced by another; restart the service")
                goal = found.last_change if goal is None else goal
                await self._add(delta.added)
                ids = [
                    points.point_id(r.key, n) for r in delta.removed for n in range(r.window_count)
                ]
                for start in range(0, len(ids), _POINTS_A_CALL):
                    await source.call(self.index.remove, ids[start : start + _POINTS_A_CALL])
                    self.changed_at = time.monotonic()
                self.texts -= len(delta.removed)
                self.position, self.ledger_erasures = delta.through, found.erasures

    async def publish(self) -> None:
        position = self.position
        await self._source.call(self.index.publish, Mark(position, self.erasures))
        self._saved = position

    async def save(self) -> None:
        if (position := self.position) != self._saved:
            await self._source.call(self.index.save, position)
            self._saved = position

    async def audit(self) -> int:
        """A quick test for lost points. Returns how many texts it surely holds too many."""
        source = self._source
        sample = await source.read(index_source.first, source.generation)
        before, expected = await source.read(index_source.census, source.generation)
        await self.catch_up()
        self.texts = await source.call(self.index.count)
        found = sample is None or await source.call(self._finds, sample)
        # Each change since the census may have added or removed one, here or through a replica.
        slack = (await source.read(store.read)).last_change - before.last_change
        if self.texts < expected - slack:
            raise DamagedError(f"it holds {self.texts} of the ledger's {expected} texts")
        if sample and not found:
            still = await source.read(index_source.first, source.generation)
            if still and still.key == sample.key:
                raise DamagedError("it does not find a vector that it should hold")
        return max(0, self.texts - expected - slack)

    def _finds(self, text: Stored) -> bool:
        vector = text.windows[0]
        hits = points.best_texts(self.index.nearest, vector, [text.namespace_key], 1, [text.key])
        # The second search goes through the graph, if only to see that it can.
        self.index.nearest(points.Query(vector, [text.namespace_key], 1))
        return bool(hits) and hits[0][1] > min(1, float(np.dot(vector, vector))) - 0.01

    async def _add(self, texts: Sequence[Stored]) -> None:
        new = [
            p for text in texts for p in points.of_text(text.key, text.namespace_key, text.windows)
        ]
        for start in range(0, len(new), _POINTS_A_CALL):
            await self._source.call(self.index.upsert, new[start : start + _POINTS_A_CALL])
            self.changed_at = time.monotonic()
        self.texts += len(texts)
