"""The vector index of one generation, as the rest of the service uses it.

Three jobs keep it working. `follower.py` applies the ledger's changes, `watcher.py` saves the
position and watches for loss, and `builder.py` opens the index and makes new builds.
"""

import asyncio
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

from woodfrog.errors import WoodfrogError
from woodfrog.settings import MemorySettings
from woodfrog_memory.index import comparison, points
from woodfrog_memory.index.backends import selection
from woodfrog_memory.index.builder import Builder
from woodfrog_memory.index.follower import Follower
from woodfrog_memory.index.live import LiveBuild
from woodfrog_memory.index.repairs import Repairs
from woodfrog_memory.index.source import LedgerError, Source
from woodfrog_memory.index.vector_index import Backend, FaultError
from woodfrog_memory.index.watcher import Watcher
from woodfrog_memory.ledger.database import Database
from woodfrog_memory.ledger.embeddings.generations import Generation
from woodfrog_memory.ledger.store import Store
from woodfrog_memory.model.checks import Check
from woodfrog_memory.model.recovery import Outage

_JOB_THREADS, _SEARCH_THREADS = 5, 4
_LAST_SAVE_SECONDS = 2


class GenerationIndex:
    """Its owner runs `jobs`, and calls `aclose` when they have ended."""

    def __init__(
        self,
        database: Database,
        settings: MemorySettings,
        store: Store,
        generation: Generation,
        backend: Backend | None = None,
    ) -> None:
        def discard(keep: Collection[int], other_epochs: bool) -> None:
            selection.discard_others(settings, store, keep, other_epochs=other_epochs)

        space, interval = generation.space, settings.revalidate_interval
        backend = backend or selection.backend(settings, store, generation)
        threads = ThreadPoolExecutor(_JOB_THREADS, "index")
        source, repairs = Source(database, store.epoch, generation.key, threads), Repairs()
        live = LiveBuild(
            source,
            space,
            interval,
            probe=lambda: self._builder.probe(),
            on_outage=lambda: self._follower.release_waiters(),
            on_new_build=self._wake_all,
        )
        self._builder: Builder = Builder(source, backend, live, repairs, discard, space, interval)
        self._follower: Follower = Follower(
            live, space, only_writer=database.embedded, on_erasure=self._builder.job.wake.set
        )
        watcher = Watcher(source, backend, live, repairs, space, interval)
        self.jobs = [self._builder.job, self._follower.job, watcher.job]
        self._space, self._backend, self._source = space, backend, source
        self._live, self._repairs, self._closed = live, repairs, False
        # Searches have threads of their own, so that they never queue behind a build.
        self._search_threads = ThreadPoolExecutor(_SEARCH_THREADS, "index-search")

    @property
    def position(self) -> int | None:
        """The last change that `search` reflects, or None while the index cannot be searched."""
        return self._live.position

    @property
    def outage(self) -> Outage | None:
        return self._live.recovery.outage

    @property
    def scrubbed_erasures(self) -> int:
        """How many of the store's erasures have left this index's files."""
        return self._builder.cleaned.erasures if self._builder.cleaned else 0

    def wake(self) -> None:
        """The change log has grown."""
        self._follower.job.wake.set()

    async def catch_up(self) -> None:
        """Wait until all that is committed now is applied, unless the index is unavailable."""
        if self.outage is None and not self._closed:
            await self._follower.catch_up()

    async def search(
        self,
        vector: points.Vector,
        namespace_keys: Sequence[int],
        limit: int,
        among: Sequence[int] | None = None,
    ) -> list[tuple[int, float]]:
        """The closest vector keys, best first, each with the cosine of its closest window."""
        if self._live.build is None:
            raise self._live.recovery.why_not().error()
        return await asyncio.get_running_loop().run_in_executor(
            self._search_threads,
            self._live.use,
            lambda index: points.best_texts(index.nearest, vector, namespace_keys, limit, among),
        )

    async def verify(self, repair: bool) -> Check:
        """Compare the contents with the ledger and, if asked, rebuild an index that differs."""
        check = await self._compare()
        if check.ok or not repair:
            return check
        request = self._repairs.request()
        self._builder.job.wake.set()
        if failure := await request:
            return replace(check, error=f"the repair failed: {failure}")
        if (await self._compare()).ok:
            return replace(check, repaired=True)
        return replace(check, error="it still differs after a rebuild")

    async def aclose(self) -> None:
        build, self._live.recovery.backend, self._closed = self._live.build, None, True
        self._follower.release_waiters()
        self._repairs.fail(FaultError("it was closed"))
        try:
            # If this fails, the next start only has more changes to apply.
            with suppress(Exception):
                async with asyncio.timeout(_LAST_SAVE_SECONDS):
                    if build and not build.broken:
                        await build.save()
        finally:
            await asyncio.to_thread(self._backend.close)
            self._source.threads.shutdown(wait=False, cancel_futures=True)
            self._search_threads.shutdown(wait=False)

    def _wake_all(self) -> None:
        self.wake()
        self._builder.job.wake.set()

    async def _compare(self) -> Check:
        async def scan(start: int, limit: int) -> list[points.Point]:
            return await asyncio.to_thread(self._live.use, lambda index: index.scan(start, limit))

        part = f"vector index {self._space}"
        await self.catch_up()
        if (position := self.position) is None:
            return Check(part, error=self._live.recovery.why_not().message)
        try:
            return await comparison.compare(self._source, scan, position, self._backend.grace, part)
        except (WoodfrogError, LedgerError) as error:
            return Check(part, error=str(error))
