"""The calls to the live build that a request waits for. Each has a deadline.

The rules are those of the embedder's link. An index that lets a whole request deadline pass has
stalled: nothing waits for it any more, until it answers a probe. If the caller had less time than
that, only the one call fails.

A stall leaves the build open, since a slow disk or a burst of searches can cause one. A backend
gives up on a call after a much longer time of its own. That is a fault, which closes the build.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from woodfrog.errors import Reason, WoodfrogError
from woodfrog_memory.index import faults
from woodfrog_memory.index.live import LiveBuild
from woodfrog_memory.index.points import Query
from woodfrog_memory.index.threads import DaemonThreads
from woodfrog_memory.index.vector_index import FaultError, Index
from woodfrog_memory.model.deadlines import NO_DEADLINE, Deadline
from woodfrog_memory.model.jobs import DONE, WAITING, Job, Pause
from woodfrog_memory.model.recovery import Recovery

T = TypeVar("T")

_THREADS = 4


class Calls:
    """`probe` is the search that shows whether the index answers. `limit` is in seconds.

    `on_change` is called when a stall begins or ends. The owner runs `job`, and then calls `close`.
    """

    def __init__(
        self,
        live: LiveBuild,
        probe: Query,
        space: str,
        *,
        limit: float,
        interval: float,
        on_change: Callable[[], None],
    ) -> None:
        self._live, self._query, self._limit, self._interval = live, probe, limit, interval
        # These calls have threads of their own, so that they never queue behind a build.
        self._threads = DaemonThreads(_THREADS, "index-search")
        self._waiting: set[asyncio.Timeout] = set()
        self.stall: Recovery[Calls] = Recovery(
            self._probe,
            name="the vector index",
            unavailable=Reason.INDEX_UNAVAILABLE,
            interval=interval,
            probe_timeout=None,
            on_change=lambda outage: on_change(),
        )
        self.stall.backend = self
        self.job = Job("index_probe", self._step, min(1.0, interval), space)

    async def call(self, work: Callable[[Index], T], caller: Deadline = NO_DEADLINE) -> T:
        """Run `work` on the live build. It raises WoodfrogError, at once during an outage."""
        if self._live.build is None:
            raise self._live.recovery.why_not().error()
        if self.stall.outage:
            raise self.stall.outage.error()
        return await self._within(caller.shrink(self._limit), work)

    def close(self) -> None:
        self._threads.shutdown()

    async def _within(self, seconds: float, work: Callable[[Index], T]) -> T:
        loop = asyncio.get_running_loop()
        try:
            async with asyncio.timeout(seconds) as scope:
                self._waiting.add(scope)
                try:
                    return await loop.run_in_executor(self._threads, self._live.use, work)
                finally:
                    self._waiting.discard(scope)
        except TimeoutError:
            if seconds < self._limit and not self.stall.outage:
                raise Reason.INDEX_UNAVAILABLE.error(
                    f"the vector index did not answer in the {seconds:.2f} s that were left"
                ) from None
            raise self._stalled() from None

    def _stalled(self) -> WoodfrogError:
        cause = FaultError(f"it did not answer within {self._limit:g} s")
        self.stall.fail(error := faults.unavailable(cause, self._interval), self)
        while self._waiting:
            if not (scope := self._waiting.pop()).expired():
                scope.reschedule(0)
        return error

    async def _probe(self) -> "Calls":
        # With no live build there is nothing to stall, and the outage is that of `LiveBuild`.
        if self._live.build:
            await self._within(self._limit, lambda index: index.nearest(self._query))
        return self

    async def _step(self) -> Pause:
        if self.stall.outage:
            return await self.stall.step()
        # This notices a stall when there is no traffic to show it.
        with suppress(WoodfrogError):  # then there is an outage, which the status shows
            await self.call(lambda index: index.nearest(self._query))
            return DONE
        return WAITING
