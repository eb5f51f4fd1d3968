"""Keeps one generation's index in step with the ledger, and brings it back when it fails.

While there is a working index, three loops run. One applies the change log. One saves the position
and watches for loss. One builds a fresh index beside the live one, catches up and swaps, whenever
an erasure, growth or a repair asks for it. A fault ends all three, and the probe takes over: it
opens the index again or, by the same build, replaces it.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import TypeVar

from woodfrog.errors import Reason, WoodfrogError
from woodfrog.settings import MemorySettings
from woodfrog_memory import outages
from woodfrog_memory.index import comparison, metrics, points, schedule
from woodfrog_memory.index.backends import selection
from woodfrog_memory.index.build import Build, LedgerError, Source
from woodfrog_memory.index.schedule import BuildReason
from woodfrog_memory.index.vector_index import (
    Backend,
    BusyError,
    DamagedError,
    FaultError,
    Index,
    Mark,
)
from woodfrog_memory.ledger.database import Database
from woodfrog_memory.ledger.embeddings import generations, index_source
from woodfrog_memory.ledger.embeddings.generations import Generation
from woodfrog_memory.ledger.embeddings.vectors import LogGapError
from woodfrog_memory.ledger.store import Store
from woodfrog_memory.model.checks import Check
from woodfrog_memory.model.recovery import Outage, Recovery

T = TypeVar("T")

# All guessed. In seconds: how often the log is read unasked (on SQLite every writer calls `wake`),
# the position is saved, and the points are counted; and when opening begins to count as an outage.
_POLL_SHARED, _POLL_EMBEDDED, _SAVE, _AUDIT, _SLOW_OPENING = 0.25, 1.0, 5.0, 60.0, 10.0
# A new generation's first texts can arrive before its index is made. That is no outage.
_FIRST_TEXTS = 1000


class Follower:
    def __init__(
        self,
        database: Database,
        settings: MemorySettings,
        store: Store,
        generation: Generation,
        backend: Backend | None = None,
    ) -> None:
        self._backend = backend or selection.backend(settings, store, generation)
        self._discard_others = partial(selection.discard_others, settings, store)
        self._space, self._interval = generation.space, settings.revalidate_interval
        self._source = Source(database, store.epoch, generation.key, ThreadPoolExecutor(5, "index"))
        self._loop = asyncio.get_running_loop()
        self._recovery = Recovery(
            self._probe,
            name="the vector index",
            unavailable=Reason.INDEX_UNAVAILABLE,
            interval=self._interval,
            probe_timeout=None,  # A rebuild takes as long as it takes. Each call has its own limit.
            on_change=outages.reporter("index", space=generation.space),
        )
        self._grown, self._chore, self._failed = asyncio.Event(), asyncio.Event(), asyncio.Event()
        # Set when the next reading of the log to begin has been applied.
        self._next_pass = asyncio.Event()
        self._swapping = asyncio.Lock()
        self._condemned: tuple[str, BuildReason] | None = None
        self._repairs: list[asyncio.Future[str]] = []
        self._scrubbed: int | None = None
        self._stopped = False

    @property
    def position(self) -> int | None:
        """The change through which `search` is complete, or None while it cannot search."""
        live = self._recovery.backend
        return None if live is None or live.broken else live.position

    @property
    def outage(self) -> Outage | None:
        return self._recovery.outage

    @property
    def scrubbed_erasures(self) -> int:
        """The store's count of erasures whose vectors have left this index's files."""
        return self._scrubbed or 0

    def why_not(self) -> Outage:
        return self._recovery.why_not()

    def wake(self) -> None:
        """The log has grown."""
        self._grown.set()

    async def catch_up(self) -> None:
        """Wait until all that is committed now is applied, unless the index is unavailable."""
        if self.outage is None and not self._stopped:
            self._grown.set()
            await self._next_pass.wait()

    def search(
        self,
        vector: points.Vector,
        namespace_keys: Sequence[int],
        limit: int,
        among: Sequence[int] | None = None,
    ) -> list[tuple[int, float]]:
        """Distinct vector keys, best first, with their best windows' cosines. It blocks."""
        return self._using(
            lambda index: points.best_texts(index.nearest, vector, namespace_keys, limit, among)
        )

    async def verify(self, repair: bool) -> Check:
        """Compare the contents with the ledger and, if asked, rebuild what differs."""
        check = await self._compare()
        if check.ok or not repair:
            return check
        self._repairs.append(done := self._loop.create_future())
        self._chore.set()
        if failure := await done:
            return replace(check, error=f"the repair failed: {failure}")
        if (await self._compare()).ok:
            return replace(check, repaired=True)
        return replace(check, error="it still differs after a rebuild")

    async def run(self) -> None:
        """Follow the ledger until cancelled."""
        slow = self._loop.call_later(
            _SLOW_OPENING, self._degrade, FaultError("it is still opening")
        )
        try:
            while True:
                await self._recovery.revalidate()
                slow.cancel()
                if self._recovery.backend is None:
                    self._release_waiters()
                    await asyncio.sleep(self._interval / 8)
                else:
                    await self._serve()
        finally:
            slow.cancel()
            await self._stop()

    async def _serve(self) -> None:
        """Run the three loops, until a fault."""
        self._failed.clear()
        async with asyncio.TaskGroup() as group:
            loops = [group.create_task(job()) for job in (self._follow, self._watch, self._renew)]
            await self._failed.wait()
            for task in loops:
                task.cancel()

    async def _follow(self) -> None:
        poll = _POLL_EMBEDDED if self._source.database.embedded else _POLL_SHARED
        while True:
            self._grown.clear()
            this_pass, self._next_pass = self._next_pass, asyncio.Event()
            try:
                while not await self._apply_log():  # noqa: ASYNC110 - the ledger is away
                    await asyncio.sleep(_POLL_SHARED)
            finally:
                this_pass.set()
            with suppress(TimeoutError):
                async with asyncio.timeout(poll):
                    await self._grown.wait()

    async def _apply_log(self) -> bool:
        if live := self._recovery.backend:
            async with self._guarding(live):
                await live.catch_up()
                if live is not self._recovery.backend:
                    return await self._apply_log()
                if live.ledger_erasures > live.erasures:
                    self._chore.set()
                return True
            if live is not self._recovery.backend:  # closed under it, by a swap
                return await self._apply_log()
        return False

    async def _watch(self) -> None:
        saved = audited = time.monotonic()
        surplus = 0
        while True:
            await asyncio.sleep(min(1.0, self._interval / 2))
            async with self._swapping:
                if (live := self._recovery.backend) is None:
                    return
                async with self._guarding(live):
                    if not await self._source.call(live.index.is_current):
                        await self._adopt()
                        continue
                    # A shared index notices a restore by its saved position, so that is kept close.
                    if self._backend.grace or time.monotonic() - saved >= _SAVE:
                        saved = time.monotonic()
                        await live.save()
                    if time.monotonic() - audited >= _AUDIT:
                        audited = time.monotonic()
                        # Once may be a lagging replica, about to remove what it has put back.
                        before, surplus = surplus, await live.audit()
                        if before and surplus:
                            self._repairs.append(self._loop.create_future())

    async def _adopt(self) -> None:
        """Move to the index that another replica has published."""
        if (opened := await self._source.call(self._backend.open)) is None:
            raise FaultError("it has disappeared")
        await self._swap(Build(self._source, *opened))

    async def _renew(self) -> None:
        swept, rested = None, 0.0
        while live := self._recovery.backend:
            self._chore.clear()
            began, reason = time.monotonic(), self._reason_to_build(live)
            try:
                if swept is not live:
                    await self._sweep(live)
                    swept = live
                    continue
                due = reason != "growth" or began >= rested
                if reason and due and await self._source.call(live.index.is_current):
                    await self._build(reason, optimize=True)
                    # Growth may keep builds going for at most half of the time.
                    rested = 2 * time.monotonic() - began
                    continue
            except Exception as error:  # noqa: BLE001 - the live index is none the worse
                self._end_repairs(self._repairs, error)
                took = time.monotonic() - began
                await asyncio.sleep(schedule.pause_after_failure(took, self._interval))
            with suppress(TimeoutError):
                async with asyncio.timeout(min(1.0, self._interval)):
                    await self._chore.wait()

    async def _sweep(self, live: Build) -> None:
        """Destroy all that came before the live index. Only then have its erasures taken effect."""
        await asyncio.sleep(self._backend.grace)
        with metrics.sweep(self._space):
            await self._source.call(live.index.sweep)
            keep = [generation.key for generation in await self._source.read(generations.read)]
            # Other epochs only once, or a restored copy and its original would fight for ever.
            first = self._scrubbed is None
            await self._source.call(partial(self._discard_others, keep, other_epochs=first))
        self._scrubbed = live.erasures

    def _reason_to_build(self, live: Build) -> BuildReason | None:
        if self._repairs:
            return "repair"
        if live.ledger_erasures > live.erasures:
            return "erasure"
        quiet_for = time.monotonic() - live.changed_at
        return "growth" if schedule.outgrown(live.texts, live.index.untidy, quiet_for) else None

    async def _build(self, reason: BuildReason, *, optimize: bool) -> Build:
        """Build a fresh index, catch up and publish it. It takes the place of any live one."""
        source, repairs = self._source, list(self._repairs)
        with metrics.build(reason, self._space):
            # The erasures are read before any vector, so the draft cannot hold what they erased.
            start, _ = await source.read(index_source.census, source.generation)
            index = await source.call(self._backend.create)
            fresh = Build(source, index, Mark(start.last_change, start.erasures))
            async with self._closing_on_error(index):
                await fresh.fill()
                if optimize:
                    await source.call(index.optimize)
                await fresh.catch_up()
                async with self._swapping:
                    await fresh.publish()
                    if self._recovery.backend:
                        await self._swap(fresh)
        self._end_repairs(repairs, None)
        return fresh

    async def _swap(self, fresh: Build) -> None:
        """Replace the live index. The position never goes back."""
        async with self._closing_on_error(fresh.index):
            await fresh.audit()
            while (old := self._recovery.backend) and fresh.position < old.position:
                await fresh.catch_up()
            if old is None:
                raise FaultError("it failed while it was being replaced")
            self._recovery.backend = fresh
        self._grown.set()
        self._chore.set()
        await self._source.call(old.index.close)

    async def _probe(self) -> Build:
        began = None
        try:
            if isinstance(found := await self._open(), Build):
                return found
            began = time.monotonic()
            # An outage ends soonest without a graph. Growth then asks for one.
            return await self._build(found, optimize=False)
        except Exception as error:
            self._end_repairs(self._repairs, error)
            took = time.monotonic() - began if began else 0
            raise _unavailable(error, schedule.pause_after_failure(took, self._interval)) from error

    async def _open(self) -> Build | BuildReason:
        """The published index, if it is sound, or else why one must be built."""
        source = self._source
        reason: BuildReason = "missing"
        try:
            if opened := await source.call(self._backend.open):
                live = Build(source, *opened)
                async with self._closing_on_error(live.index):
                    if self._condemned and self._condemned[0] == live.index.name:
                        reason = self._condemned[1]
                    elif self._repairs:
                        reason = "repair"
                    else:
                        await live.audit()
                        return live
                await source.call(live.index.close)
        except (DamagedError, LogGapError) as error:
            reason = _verdict(error)
            self._degrade(FaultError(f"{error}; it is being rebuilt from the ledger"))
        else:
            if (
                self.outage
                or (await source.read(index_source.census, source.generation))[1] > _FIRST_TEXTS
            ):
                self._degrade(FaultError("it is being rebuilt from the ledger"))
        return reason

    async def _compare(self) -> Check:
        async def scan(start: int, limit: int) -> list[points.Point]:
            return await asyncio.to_thread(self._using, lambda index: index.scan(start, limit))

        part = f"vector index {self._space}"
        await self.catch_up()
        if (position := self.position) is None:
            return Check(part, error=self.why_not().message)
        try:
            return await comparison.compare(self._source, scan, position, self._backend.grace, part)
        except (WoodfrogError, LedgerError) as error:
            return Check(part, error=str(error))

    def _using(self, work: Callable[[Index], T]) -> T:
        """Call the live index from any thread, and again if it was swapped meanwhile."""
        while (live := self._recovery.backend) and not live.broken:
            try:
                return work(live.index)
            except Exception as error:
                if live is self._recovery.backend:
                    live.broken = True
                    self._loop.call_soon_threadsafe(self._fail, live, error)
                    raise _unavailable(error, self._interval) from error
        raise self.why_not().error()

    @asynccontextmanager
    async def _guarding(self, live: Build) -> AsyncIterator[None]:
        try:
            yield
        except LedgerError:
            pass  # The database reports its own outage, and the position shows any lag.
        except Exception as error:  # noqa: BLE001 - whatever it is, the index is in doubt
            self._fail(live, error)

    @asynccontextmanager
    async def _closing_on_error(self, index: Index) -> AsyncIterator[None]:
        try:
            yield
        except BaseException:
            if not (live := self._recovery.backend) or live.index is not index:
                await self._source.call(index.close)
            raise

    def _fail(self, live: Build, error: Exception) -> None:
        if live is not self._recovery.backend:
            return
        if isinstance(error, DamagedError | LogGapError):
            self._condemned = (live.index.name, _verdict(error))
        self._degrade(error)
        self._failed.set()
        self._source.threads.submit(live.index.close)

    def _degrade(self, error: Exception) -> None:
        self._recovery.fail(_unavailable(error))
        self._release_waiters()

    def _release_waiters(self) -> None:
        waited, self._next_pass = self._next_pass, asyncio.Event()
        waited.set()

    def _end_repairs(self, repairs: list[asyncio.Future[str]], error: Exception | None) -> None:
        if isinstance(error, BusyError):
            return
        for done in repairs:
            if not done.done():
                done.set_result(_unavailable(error).message if error else "")
        self._repairs = [done for done in self._repairs if not done.done()]

    async def _stop(self) -> None:
        live, self._recovery.backend, self._stopped = self._recovery.backend, None, True
        self._release_waiters()
        self._end_repairs(self._repairs, FaultError("it was closed"))
        try:
            # Saving only shortens the replay at the next start.
            with suppress(Exception):
                async with asyncio.timeout(2):
                    if live and not live.broken:
                        await live.save()
        finally:
            await asyncio.to_thread(self._backend.close)
            self._source.threads.shutdown(wait=False, cancel_futures=True)


def discard_others(settings: MemorySettings, store: Store, keep: Collection[int]) -> None:
    """Remove this store's indexes, but for the current epoch's generations in `keep`. It blocks.

    What cannot be reached now is left to the followers. Each does the same whenever it gains an
    index, and until it has, its `scrubbed_erasures` stays behind.
    """
    with suppress(FaultError, OSError):
        selection.discard_others(settings, store, keep, other_epochs=True)


def _verdict(error: DamagedError | LogGapError) -> BuildReason:
    return "behind" if isinstance(error, LogGapError) else "damaged"


def _unavailable(error: Exception, retry_after: float | None = None) -> WoodfrogError:
    known = isinstance(error, FaultError | LogGapError | LedgerError | OSError)
    why = str(error) if known else f"it raised {type(error).__name__}"
    return Reason.INDEX_UNAVAILABLE.error(
        f"the vector index is unavailable: {why}", retry_after=retry_after
    )
