"""Which build serves searches. A fault takes it out of use, and a swap replaces it."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import TypeVar

from woodfrog.errors import Reason
from woodfrog_memory import outages
from woodfrog_memory.index import faults
from woodfrog_memory.index.build import Build
from woodfrog_memory.index.schedule import BuildReason
from woodfrog_memory.index.source import LedgerError, Source
from woodfrog_memory.index.vector_index import FaultError, Index
from woodfrog_memory.model.jobs import MORE, WAITING, Pause
from woodfrog_memory.model.recovery import Recovery

T = TypeVar("T")

# Guessed: how soon a job looks again when the ledger could not be read.
_LEDGER_RETRY_SECONDS = 0.25


class LiveBuild:
    """`probe` opens or makes a build. The callbacks hear of an outage, and of a new live build."""

    def __init__(
        self,
        source: Source,
        space: str,
        interval: float,
        *,
        probe: Callable[[], Awaitable[Build]],
        on_outage: Callable[[], None],
        on_new_build: Callable[[], None],
    ) -> None:
        self._source, self._interval = source, interval
        self._on_outage, self._on_new_build = on_outage, on_new_build
        self._loop = asyncio.get_running_loop()
        self._interruptible: set[asyncio.Timeout] = set()
        self.recovery = Recovery(
            probe,
            name="the vector index",
            unavailable=Reason.INDEX_UNAVAILABLE,
            interval=interval,
            probe_timeout=None,  # A rebuild may take any time. Each call in it has its own limit.
            on_change=outages.reporter("index", space=space),
        )
        #: Held while the published build is checked or replaced.
        self.swapping = asyncio.Lock()
        #: The name of a build that must not be opened again, and why.
        self.condemned: tuple[str, BuildReason] | None = None

    @property
    def build(self) -> Build | None:
        return self.recovery.backend

    @property
    def position(self) -> int | None:
        build = self.build
        return None if build is None or build.broken else build.position

    def use(self, work: Callable[[Index], T]) -> T:
        """Call the live build, from any thread. A call that a swap breaks is made again."""
        while (build := self.build) and not build.broken:
            try:
                return work(build.index)
            except Exception as error:
                if build is self.build:
                    build.broken = True
                    self._loop.call_soon_threadsafe(self._fail, build, error)
                    raise faults.unavailable(error, self._interval) from error
        raise self.recovery.why_not().error()

    async def while_live(self, work: Callable[[Build], Awaitable[Pause]]) -> Pause:
        """Run a job's step if there is a live build, and interrupt it if that build fails."""
        if (build := self.build) is None:
            return WAITING
        try:
            async with asyncio.timeout(None) as scope:
                self._interruptible.add(scope)
                try:
                    return await work(build)
                finally:
                    self._interruptible.discard(scope)
        except TimeoutError:
            if not scope.expired():
                raise
            return WAITING

    async def guarded(self, build: Build, work: Awaitable[Pause]) -> Pause:
        """Do some work on a build, and take the build out of use if the work fails."""
        try:
            return await work
        except LedgerError as error:
            raise Reason.LEDGER_UNAVAILABLE.error(
                str(error), retry_after=_LEDGER_RETRY_SECONDS
            ) from error
        except Exception as error:
            if build is not self.build:  # a swap closed it under the work
                return MORE
            self._fail(build, error)
            raise faults.unavailable(error, self._interval) from error

    async def bring_back(self, patience: float) -> None:
        """Run the probe if it is due. A first opening is an outage after `patience` seconds."""
        slow = self._loop.call_later(patience, self._report_slow_opening)
        try:
            await self.recovery.revalidate()
        finally:
            slow.cancel()
        (self._on_new_build if self.build else self._on_outage)()

    async def swap(self, fresh: Build) -> None:
        """Replace the live build with one that is at least as far along. Hold `swapping`."""
        async with self.closing_on_error(fresh.index):
            await fresh.audit()
            while (old := self.build) and fresh.position < old.position:
                await fresh.catch_up()
            if old is None:
                raise FaultError("it failed while it was being replaced")
            self.recovery.backend = fresh
        self._on_new_build()
        await self._source.call(old.index.close)

    @asynccontextmanager
    async def closing_on_error(self, index: Index) -> AsyncIterator[None]:
        """Close an index if the block fails, unless it has become the live one by then."""
        try:
            yield
        except BaseException:
            if not (build := self.build) or build.index is not index:
                await self._source.call(index.close)
            raise

    def report_outage(self, error: Exception) -> None:
        self.recovery.fail(faults.unavailable(error))
        self._on_outage()

    def _report_slow_opening(self) -> None:
        if self.recovery.outage is None:
            self.report_outage(FaultError("it is still opening"))

    def _fail(self, build: Build, error: Exception) -> None:
        if build is not self.build:
            return
        if isinstance(error, faults.BEYOND_REPAIR):
            self.condemned = (build.index.name, faults.reason_to_rebuild(error))
        self.report_outage(error)
        while self._interruptible:
            self._interruptible.pop().reschedule(0)
        self._source.threads.submit(build.index.close)
