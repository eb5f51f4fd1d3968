"""The ledger's background work: watching its health, sweeping, and scrubbing what was erased."""

import asyncio
import time
from contextlib import suppress

import sqlalchemy as sa
import structlog

from woodfrog.errors import Reason, WoodfrogError
from woodfrog.settings import MemorySettings
from woodfrog_memory import outages
from woodfrog_memory.ledger import schema, store
from woodfrog_memory.ledger.database import WHOLE_STORE, Database
from woodfrog_memory.ledger.lookup import keywords
from woodfrog_memory.ledger.writing import sweeps
from woodfrog_memory.model.recovery import Recovery
from woodfrog_memory.spaces.manager import Spaces

log = structlog.get_logger()

_SCRUB_POLL_SECONDS = 2
# Guessed: a scrub that ran out of room rests for this many times as long as it took.
_SCRUB_REST = 20


class Upkeep:
    """A fault of the ledger reaches `health` by itself, so the jobs here only try again later."""

    def __init__(self, database: Database, settings: MemorySettings, spaces: Spaces) -> None:
        self._database, self._settings, self._spaces = database, settings, spaces
        self._erased = asyncio.Event()
        #: Only reports. Writes are always tried, so they resume the moment that they can.
        self.health: Recovery[Database] = Recovery(
            self._probe,
            name="the ledger",
            unavailable=Reason.LEDGER_UNAVAILABLE,
            interval=settings.revalidate_interval,
            probe_timeout=30,
            on_change=outages.reporter("ledger"),
        )
        self.health.backend = database
        database.on_fault = self._note_fault

    async def run(self) -> None:
        async with asyncio.TaskGroup() as jobs:
            for job in (self.health.run, self._sweep, self._scrub):
                jobs.create_task(job())

    async def scrubbed(self, timeout: float) -> bool:
        """Wait until the bytes of all that was erased so far have left the data folder."""
        self._erased.set()
        with suppress(TimeoutError, WoodfrogError):
            async with asyncio.timeout(timeout):
                goal = (await self._database.read(store.read)).erasures
                while await self._scrubbed_erasures() < goal:  # noqa: ASYNC110
                    await asyncio.sleep(0.02)
                return True
        return False

    async def _scrubbed_erasures(self) -> int:
        ledger = (await self._database.read(store.read)).scrubbed_erasures
        return min(
            [
                ledger,
                *(
                    active.index.scrubbed_erasures
                    for active in self._spaces.active()
                    if active.index
                ),
            ]
        )

    def _note_fault(self, error: WoodfrogError) -> None:
        # A stream of failures must not keep putting the probe off.
        self.health.fail(error, self._database)

    async def _probe(self) -> Database:
        await self._database.write((), _write_something)
        return self._database

    async def _sweep(self) -> None:
        retention = (self._settings.delete_retention, self._settings.request_retention)
        while True:
            await asyncio.sleep(self._settings.sweep_interval)
            with suppress(WoodfrogError):
                while await self._database.write(WHOLE_STORE, sweeps.step, *retention):
                    self._spaces.wake()

    async def _scrub(self) -> None:
        while True:
            self._erased.clear()
            began = time.monotonic()
            try:
                state = await self._database.read(store.read)
                if state.scrubbed_erasures < state.erasures:
                    await self._database.write((), keywords.scrub)
                    await asyncio.to_thread(self._database.rewrite_file)
                    while not await asyncio.to_thread(self._database.truncate_log):  # noqa: ASYNC110
                        await asyncio.sleep(0.5)  # a reader, such as a backup, holds old pages
                    await self._database.write((), _mark_scrubbed, state.erasures)
            except WoodfrogError as error:
                if error.reason == Reason.DISK_UNWRITABLE:
                    log.warning("scrub_failed", why="no room on the disk to rewrite the ledger")
                    # Each try holds up every writer, and fills what is left of the disk.
                    await asyncio.sleep(_SCRUB_REST * (time.monotonic() - began))
            with suppress(TimeoutError):
                await asyncio.wait_for(self._erased.wait(), _SCRUB_POLL_SECONDS)


def _mark_scrubbed(connection: sa.Connection, erasures: int) -> None:
    behind = schema.store.c.scrubbed_erasures < erasures
    connection.execute(schema.store.update().where(behind).values(scrubbed_erasures=erasures))


def _write_something(connection: sa.Connection) -> None:
    """Large enough not to fit in the slack of a full disk. No request has the empty namespace."""
    row = {
        "namespace": "",
        "request_id": "",
        "payload_digest": bytes(1 << 18),
        "time": 0,
        "reply_json": "",
    }
    connection.execute(schema.requests.insert(), row)
    connection.execute(schema.requests.delete().where(schema.requests.c.namespace == ""))
