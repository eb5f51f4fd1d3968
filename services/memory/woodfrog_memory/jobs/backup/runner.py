"""Runs backups one at a time, by hand or on a schedule, and reports how the last one went."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, replace

import sqlalchemy as sa
import structlog
from prometheus_client import Counter, Gauge

from woodfrog.errors import Reason, WoodfrogError
from woodfrog.serving import logs
from woodfrog.settings import MemorySettings
from woodfrog_memory.jobs.backup import worker
from woodfrog_memory.ledger.backup import history, locations
from woodfrog_memory.ledger.backup.history import ERROR, OK, RUNNING, BackupRun
from woodfrog_memory.ledger.backup.locations import Location
from woodfrog_memory.ledger.backup.locks import RunLock
from woodfrog_memory.ledger.backup.tables import TableReport
from woodfrog_memory.ledger.database import Database
from woodfrog_memory.model import records

__all__ = ["BackupRun", "Backups", "Report", "TableReport"]

log = structlog.get_logger()

# Guessed: how stale the metrics may be about another replica's run.
_LOOK_SECONDS = 10
_LEDGER_FAULTS = (WoodfrogError, sa.exc.SQLAlchemyError)

_LAST_SUCCESS = Gauge(
    "woodfrog_backup_last_success_time_seconds",
    "When a backup last succeeded: to the scheduled target, if there is one. 0: never.",
)
_FAILED = Gauge(
    "woodfrog_backup_failed", "1 if the last run failed, or the last one to the scheduled target."
)
_INTERVAL = Gauge("woodfrog_backup_interval_seconds", "The schedule's interval. 0: there is none.")
_RUNS = Counter("woodfrog_backup_runs", "Backup runs, by result.", ("result",))
_RESULTS = {result: _RUNS.labels(result) for result in (OK, ERROR, "locked")}


@dataclass(frozen=True)
class Report:
    #: Without any password.
    target: str
    tables: list[TableReport]


class Backups:
    def __init__(self, database: Database, settings: MemorySettings) -> None:
        self._database, self._interval = database, settings.backup_interval
        self._scheduled: Location | None = None
        if settings.backup_target:
            self._scheduled = locations.parse(settings.backup_target.get_secret_value(), local=True)
        self._lock = RunLock(database)
        # The latest run to each target, as last seen.
        self._runs: dict[str, BackupRun] = {}
        # Records that the ledger has not taken yet, as when its disk is full.
        self._unsaved: dict[str, BackupRun] = {}
        _INTERVAL.set(self._interval if self._scheduled else 0)

    async def run_once(self, target: str) -> Report:
        """Back up to `target`, or to the scheduled one. Cancelling this stops the run."""
        location = locations.parse(target) if target else self._scheduled
        if location is None:
            raise Reason.INVALID_ARGUMENT.error("name a target, or set backup_target")
        if not await self._acquire(location):
            _RESULTS["locked"].inc()
            raise Reason.LOCKED.error("another backup is running; nothing was changed")
        try:
            return await self._back_up(location)
        finally:
            await self._lock.release()

    async def status(self) -> BackupRun | None:
        """The latest run. While the ledger is away, the latest that this process knows of."""
        await self._look()
        return max(self._runs.values(), key=lambda run: run.start_time, default=None)

    async def run(self) -> None:
        """Keep to the schedule, and keep the record and the metrics current. It never ends."""
        while True:
            await self._look()
            await self._save()
            pause = min(_LOOK_SECONDS, self._interval / 4)
            if self._scheduled and (left := self._left(self._scheduled)) > 0:
                pause = min(pause, left)
            elif self._scheduled:
                with suppress(WoodfrogError):  # it is in the record, the metrics and the log
                    await self._back_up_if_due(self._scheduled)
            await asyncio.sleep(pause)

    def _left(self, target: Location) -> float:
        return history.seconds_until_due(self._runs.get(target.name), self._interval, records.now())

    async def _back_up_if_due(self, target: Location) -> None:
        if await self._acquire(target):
            try:
                # Looked at again under the lock: another replica may just have done it.
                if self._left(target) <= 0:
                    await self._back_up(target)
            finally:
                await self._lock.release()

    async def _acquire(self, target: Location) -> bool:
        try:
            if not await self._lock.acquire():
                return False
        except _LEDGER_FAULTS as error:
            raise self._fail(self._new_run(target), error) from None
        try:
            await self._look(mine=True)
        except BaseException:
            await self._lock.release()
            raise
        return True

    async def _back_up(self, target: Location) -> Report:
        run = self._new_run(target)
        self._note(run)
        try:
            await self._save()
            reports = await worker.back_up(self._database.location, target)
        except asyncio.CancelledError:
            self._finish(run.interrupted())
            raise
        except Exception as error:  # noqa: BLE001 - whatever failed, the record must say so
            failure = self._fail(run, error)
            await self._save()
            raise failure from None
        self._finish(replace(run, state=OK, last_success_time=records.now()))
        await self._save()
        return Report(target.name, reports)

    def _new_run(self, target: Location) -> BackupRun:
        # Later than every other, whatever the clocks of the replicas say.
        start = max([records.now(), *(run.start_time + 1 for run in self._runs.values())])
        last = self._runs.get(target.name)
        return BackupRun(target.name, RUNNING, start, "", last.last_success_time if last else None)

    def _fail(self, run: BackupRun, error: Exception) -> WoodfrogError:
        if not isinstance(error, WoodfrogError):
            log.error("unexpected_fault", job="backup", **logs.fault(error))
            error = Reason.INTERNAL.error(
                f"unexpected {type(error).__name__} in the backup; the memory log has more"
            )
        self._finish(replace(run, state=ERROR, error=error.message))
        return error

    def _finish(self, run: BackupRun) -> None:
        self._note(run)
        _RESULTS[run.state].inc()
        if run.state == OK:
            log.info("backed_up", target=run.target)
        else:
            log.error("backup_failed", target=run.target, why=run.error)

    def _note(self, run: BackupRun) -> None:
        self._runs[run.target] = self._unsaved[run.target] = run
        self._publish()

    async def _save(self) -> None:
        """A ledger that cannot be written needs its backup all the more, so this never fails."""
        if runs := list(self._unsaved.values()):
            with suppress(*_LEDGER_FAULTS):  # they stay in `_unsaved`, and `run` tries again
                await self._database.write((), history.save, runs)
                self._unsaved = {r.target: r for r in self._unsaved.values() if r not in runs}

    async def _look(self, *, mine: bool = False) -> None:
        """Catch up with the ledger's record. `mine`: the lock was just taken, so no run lives."""
        try:
            stored = await self._database.read(history.read)
            running = [run for run in stored.values() if run.state == RUNNING]
            dead = []
            if running and (mine or not await self._lock.held()):
                # A run saves its end before it lets go. So if it still reads so, it never ended.
                stored = await self._database.read(history.read)
                dead = [run for run in running if stored.get(run.target) == run]
        except _LEDGER_FAULTS:
            return  # the ledger's outage is reported as such, and what was last seen still holds
        for run in stored.values():
            self._runs[run.target] = history.merge(self._runs.get(run.target, run), run)
        for run in dead:
            known = self._runs[run.target]
            if (known.start_time, known.state) == (run.start_time, RUNNING):
                self._note(known.interrupted())
        self._publish()

    def _publish(self) -> None:
        runs = sorted(self._runs.values(), key=lambda run: run.start_time)
        name = self._scheduled.name if self._scheduled else None
        watched = [run for run in runs if name in (None, run.target)]
        _LAST_SUCCESS.set(max([0, *(r.last_success_time or 0 for r in watched)]) / records.MICROS)
        states = {run.state for run in (*runs[-1:], *watched[-1:])}
        # A retry does not clear the alarm until it has succeeded.
        if ERROR in states or RUNNING not in states:
            _FAILED.set(ERROR in states)
