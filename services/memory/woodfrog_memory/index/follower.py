"""The job that applies the ledger's change log to the live build."""

import asyncio
from collections.abc import Callable, Iterable

from woodfrog_memory.index.build import Build
from woodfrog_memory.index.live import LiveBuild
from woodfrog_memory.model.jobs import DONE, MORE, Job, Pause

# Guessed: how often the log is read when nothing wakes the job. On SQLite every writer wakes it.
# On PostgreSQL other replicas write too, and cannot.
_POLL_SQLITE_SECONDS, _POLL_SHARED_SECONDS = 1.0, 0.25


class Follower:
    """`on_erasure` is called when the live build may hold the vectors of an erased memory."""

    def __init__(
        self, live: LiveBuild, space: str, *, only_writer: bool, on_erasure: Callable[[], None]
    ) -> None:
        self._live, self._on_erasure = live, on_erasure
        # Each with the change that it waits for.
        self._waiters: dict[asyncio.Event, float] = {}
        interval = _POLL_SQLITE_SECONDS if only_writer else _POLL_SHARED_SECONDS
        self.job = Job("index_follow", lambda: live.while_live(self._step), interval, space)

    async def catch_up(self, enough: float) -> None:
        """Wait for a step that begins after this call, or for `release_waiters`.

        A step that is under way will do too, if it reaches the change numbered `enough`.
        """
        self._waiters[applied := asyncio.Event()] = enough
        self.job.wake.set()
        try:
            await applied.wait()
        finally:
            del self._waiters[applied]

    def release_waiters(self) -> None:
        """End every `catch_up`, because the index is unavailable."""
        _release(self._waiters)

    async def _step(self, build: Build) -> Pause:
        return await self._live.guarded(build, self._apply_log(build))

    async def _apply_log(self, build: Build) -> Pause:
        waiting = list(self._waiters)
        await build.catch_up()
        if build is not self._live.build:  # its successor may not be as far along
            return MORE
        if build.holds_erased:
            self._on_erasure()
        _release(waiting)
        _release(waiter for waiter, enough in self._waiters.items() if build.position >= enough)
        return DONE


def _release(waiters: Iterable[asyncio.Event]) -> None:
    for waiter in waiters:
        waiter.set()
