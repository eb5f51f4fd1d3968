"""The job that saves the live build's position, and notices when the build is lost or replaced."""

import time

from woodfrog_memory.index.build import Build
from woodfrog_memory.index.live import LiveBuild
from woodfrog_memory.index.repairs import Repairs
from woodfrog_memory.index.source import Source
from woodfrog_memory.index.vector_index import Backend, FaultError
from woodfrog_memory.model.jobs import DONE, WAITING, Job, Pause

# Guessed: how often the position is saved, and how often the points are counted.
_SAVE_SECONDS, _AUDIT_SECONDS = 5.0, 60.0


class Watcher:
    def __init__(
        self,
        source: Source,
        backend: Backend,
        live: LiveBuild,
        repairs: Repairs,
        space: str,
        interval: float,
    ) -> None:
        self._source, self._backend, self._live, self._repairs = source, backend, live, repairs
        self._saved = self._audited = time.monotonic()
        self._had_surplus = False
        pause = min(1.0, interval / 2)
        self.job = Job(
            "index_watch", lambda: live.while_live(self._step), pause, space, delay=pause
        )

    async def _step(self, _before_lock: Build) -> Pause:
        async with self._live.swapping:
            if (build := self._live.build) is None:
                return WAITING
            return await self._live.guarded(build, self._check(build))

    async def _check(self, build: Build) -> Pause:
        if not await self._source.call(build.index.is_current):
            await self._adopt_published()
            return DONE
        # A shared index is saved at every step, because a saved position that has gone back is how
        # a replica notices that the server was restored from a snapshot.
        if self._backend.grace or time.monotonic() - self._saved >= _SAVE_SECONDS:
            self._saved = time.monotonic()
            await build.save()
        if time.monotonic() - self._audited >= _AUDIT_SECONDS:
            self._audited = time.monotonic()
            # A lagging replica briefly puts removed points back, so one surplus proves nothing.
            before, self._had_surplus = self._had_surplus, await build.audit() > 0
            if before and self._had_surplus:
                self._repairs.request()
        return DONE

    async def _adopt_published(self) -> None:
        """Move to the build that another replica has published."""
        if (opened := await self._source.call(self._backend.open)) is None:
            raise FaultError("it has disappeared")
        await self._live.swap(Build(self._source, *opened))
