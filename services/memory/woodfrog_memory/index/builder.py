"""The job that makes builds.

While there is a live build, it makes a new one beside it whenever an erasure, growth or a repair
calls for that. While there is none, it opens the published build, or makes one if it cannot.
"""

import time
from dataclasses import dataclass

from woodfrog.errors import Reason
from woodfrog_memory.index import faults, metrics, schedule
from woodfrog_memory.index.build import Build
from woodfrog_memory.index.live import LiveBuild
from woodfrog_memory.index.repairs import Repairs
from woodfrog_memory.index.schedule import BuildReason
from woodfrog_memory.index.source import Source
from woodfrog_memory.index.vector_index import AlteredError, Backend, BusyError, FaultError, Mark
from woodfrog_memory.model.jobs import DONE, MORE, WAITING, Job, Pause

# Guessed: opening an index counts as an outage once it has taken this long.
_SLOW_OPENING_SECONDS = 10.0
# A new generation's first texts can arrive before its index is made. That is not an outage.
_FIRST_TEXTS = 1000


@dataclass(frozen=True)
class _Setback:
    """An attempt to replace a build that came to nothing."""

    build: Build
    #: No new attempt is made for this build before then, on the monotonic clock.
    until: float
    #: Why it failed. Empty: another replica is building, which is not a failure.
    failure: str

    def report(self) -> Pause:
        if self.failure:
            raise Reason.INDEX_UNAVAILABLE.error(self.failure)
        return WAITING


class Builder:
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
        self._space, self._interval = space, interval
        self._no_growth_before = 0.0
        self._setback: _Setback | None = None
        self.job = Job("index_build", self._step, min(1.0, interval), space)

    async def probe(self) -> Build:
        """A working build, for the end of an outage or for the start."""
        began = None
        try:
            if isinstance(found := await self._open(), Build):
                return found
            began = time.monotonic()
            # Skipping the graph ends the outage sooner. A later build for growth adds it.
            return await self._build(found, optimize=False)
        except Exception as error:
            self._repairs.fail(error)
            pause = schedule.pause_after_failure(
                time.monotonic() - began if began else 0, self._interval
            )
            raise faults.unavailable(error, pause) from error

    async def _step(self) -> Pause:
        if self._live.build:
            return await self._live.while_live(self._renew)
        await self._live.bring_back(_SLOW_OPENING_SECONDS)
        if outage := self._live.recovery.outage:
            raise outage.error(retry_after=self._interval / 8)
        return MORE

    async def _open(self) -> Build | BuildReason:
        """The published build if it is sound, or else the reason to make a new one."""
        source, live = self._source, self._live
        reason: BuildReason = "missing"
        try:
            if opened := await source.call(self._backend.open):
                build = Build(source, *opened)
                async with live.closing_on_error(build.index):
                    if live.condemned and live.condemned[0] == build.index.name:
                        reason = live.condemned[1]
                    elif self._repairs.pending:
                        reason = "repair"
                    else:
                        await build.prove()
                        # Without checksums, a change may have done harm that shows only later. So
                        # that build serves, but `_reason_to_build` has it replaced.
                        if not opened[1].in_doubt:
                            live.altered = None
                        return build
                await source.call(build.index.close)
        # Files that change even while they are being opened cannot be vouched for.
        except (*faults.BEYOND_REPAIR, AlteredError) as error:
            reason = faults.reason_to_rebuild(error)
            live.report_outage(FaultError(f"{error}; it is being rebuilt from the ledger"))
        else:
            if live.recovery.outage or (await source.count())[1] > _FIRST_TEXTS:
                live.report_outage(FaultError("it is being rebuilt from the ledger"))
        return reason

    async def _renew(self, build: Build) -> Pause:
        """Replace the live build, if there is a reason to. It stays in use if that fails."""
        # The job keeps stepping during a long pause, so that it can react if the live build fails.
        if (last := self._setback) and last.build is build and time.monotonic() < last.until:
            return last.report()
        began = time.monotonic()
        try:
            reason = self._reason_to_build(build)
            if reason is None or not await self._source.call(build.index.is_current):
                return DONE
            await self._build(reason, optimize=True)
        except Exception as error:  # noqa: BLE001 - `report` raises it, in words that are safe
            self._repairs.fail(error)
            pause = schedule.pause_after_failure(time.monotonic() - began, self._interval)
            busy = isinstance(error, BusyError)
            failure = "" if busy else f"the rebuild failed: {faults.describe(error)}"
            self._setback = _Setback(build, time.monotonic() + pause, failure)
            return self._setback.report()
        # Resting for as long as the build took keeps growth from using more than half the time.
        self._no_growth_before = 2 * time.monotonic() - began
        return MORE

    def _reason_to_build(self, build: Build) -> BuildReason | None:
        if self._repairs.pending or self._live.altered == build.index.name:
            return "repair"
        if build.holds_erased:
            return "erasure"
        now = time.monotonic()
        outgrown = schedule.outgrown(build.texts, build.index.untidy, now - build.changed_at)
        return "growth" if outgrown and now >= self._no_growth_before else None

    async def _build(self, reason: BuildReason, *, optimize: bool) -> Build:
        """Fill a new build, catch up and publish it. It takes the place of any live one."""
        source, live, requests = self._source, self._live, self._repairs.pending
        with metrics.build(reason, self._space):
            # The erasures are counted before any vector is read, so the draft holds none of theirs.
            start, _ = await source.count()
            index = await source.call(self._backend.create)
            fresh = Build(source, index, Mark(start.last_change, start.erasures))
            async with live.closing_on_error(index):
                await fresh.fill()
                if optimize:
                    await source.call(index.optimize)
                await fresh.catch_up()
                async with live.swapping:
                    await fresh.publish()
                    if live.build:
                        await live.swap(fresh)
        self._repairs.succeed(requests)
        return fresh
