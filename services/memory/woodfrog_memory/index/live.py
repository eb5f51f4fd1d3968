"""Which build serves searches. A fault takes it out of use, and a swap replaces it."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import TypeVar

from woodfrog.errors import Reason
from woodfrog_memory.index import faults
from woodfrog_memory.index.build import Build
from woodfrog_memory.index.schedule import BuildReason
from woodfrog_memory.index.source import LedgerError, Source
from woodfrog_memory.index.vector_index import AlteredError, FaultError, Index
from woodfrog_memory.model.jobs import MORE, WAITING, Pause
from woodfrog_memory.model.recovery import Recovery

T = TypeVar("T")

# Guessed: how soon a job looks again when the ledger could not be read.
_LEDGER_RETRY_SECONDS = 0.25
# Guessed: how long a failed or cancelled build waits for its index to close.
_CLOSE_SECONDS = 2


class LiveBuild:
    """`probe` opens or makes a build. `on_change` is called when an outage begins or ends."""

    def __init__(
        self,
        source: Source,
        interval: float,
        *,
        probe: Callable[[], Awaitable[Build]],
        on_change: Callable[[], None],
        on_new_build: Callable[[], None],
    ) -> None:
        self._source, self._interval = source, interval
        self._on_new_build = on_new_build
        self._loop = asyncio.get_running_loop()
        self._interruptible: set[asyncio.Timeout] = set()
        self.recovery = Recovery(
            probe,
            name="the vector index",
            unavailable=Reason.INDEX_UNAVAILABLE,
            interval=interval,
            probe_timeout=None,  # A rebuild may take any time. Each call in it has its own limit.
            on_change=lambda outage: on_change(),
        )
        #: Held while the published build is checked or replaced.
        self.swapping = asyncio.Lock()
        #: The name of a build that must not be opened again, and why.
        self.condemned: tuple[str, BuildReason] | None = None
        #: The name of a build whose files something else has changed.
        self.altered: str | None = None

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
                    self._loop.call_soon_threadsafe(self.fail, build, error)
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
            self.fail(build, error)
            raise faults.unavailable(error, self._interval) from error

    async def bring_back(self, patience: float) -> None:
        """Run the probe if it is due. A first opening is an outage after `patience` seconds."""
        slow = self._loop.call_later(patience, self._report_slow_opening)
        try:
            await self.recovery.revalidate()
        finally:
            slow.cancel()
        if self.build:
            self._on_new_build()

    async def swap(self, fresh: Build) -> None:
        """Replace the live build with one that is at least as far along. Hold `swapping`."""
        async with self.closing_on_error(fresh.index):
            await fresh.prove()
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
                # Shielded, so that it is closed even if that takes longer than this waits.
                with suppress(TimeoutError):
                    closed = asyncio.shield(self._source.call(index.close))
                    await asyncio.wait_for(closed, _CLOSE_SECONDS)
            raise

    def report_outage(self, error: Exception) -> None:
        self.recovery.fail(faults.unavailable(error))

    def _report_slow_opening(self) -> None:
        if self.recovery.outage is None:
            self.report_outage(FaultError("it is still opening"))

    def fail(self, build: Build, error: Exception) -> None:
        """Take a build out of use, and close it. It does nothing if another is live by now."""
        if build is not self.build:
            return
        if isinstance(error, faults.BEYOND_REPAIR):
            self.condemned = (build.index.name, faults.reason_to_rebuild(error))
        if isinstance(error, AlteredError):
            self.altered = build.index.name
        self.report_outage(error)
        while self._interruptible:
            self._interruptible.pop().reschedule(0)
        self._source.threads.submit(build.index.close)
