"""The scrub: after an erasure, it rewrites the ledger's files so that no old bytes remain."""

import asyncio
import time
from collections.abc import Callable, Iterable
from contextlib import suppress

from woodfrog.errors import Reason, WoodfrogError
from woodfrog_memory.ledger import maintenance, store
from woodfrog_memory.ledger.database import Database
from woodfrog_memory.ledger.lookup import keywords
from woodfrog_memory.model.jobs import DONE, MORE, Job, Pause

_INTERVAL, _READER_SECONDS = 2, 0.5
# Guessed. A scrub holds up every writer and fills what is left of the disk. So one that ran out of
# room rests for this many times as long as it took.
_REST = 20


class Scrubber:
    """`elsewhere` gives, for each vector index, how many erasures have left its files."""

    def __init__(self, database: Database, elsewhere: Callable[[], Iterable[int]]) -> None:
        self._database, self._elsewhere = database, elsewhere
        # The count of erasures that the main file was rewritten for, until the scrub is complete.
        self._rewritten: int | None = None
        self.job = Job("scrub", self._step, _INTERVAL)

    async def scrubbed(self, timeout: float) -> bool:
        """Wait until the bytes of all that was erased so far have left the data folder."""
        self.job.wake.set()
        with suppress(TimeoutError, WoodfrogError):
            async with asyncio.timeout(timeout):
                goal = (await self._database.read(store.read)).erasures
                while await self._scrubbed_erasures() < goal:  # noqa: ASYNC110
                    await asyncio.sleep(0.02)
                return True
        return False

    async def _scrubbed_erasures(self) -> int:
        found = await self._database.read(store.read)
        return min([found.scrubbed_erasures, *self._elsewhere()])

    async def _step(self) -> Pause:
        began = time.monotonic()
        try:
            return await self._scrub()
        except WoodfrogError as error:
            if error.reason != Reason.DISK_UNWRITABLE:
                raise
            self._rewritten = None
            raise Reason.DISK_UNWRITABLE.error(
                "there is no room on the disk to rewrite the ledger, so its files may still hold "
                "erased memories",
                retry_after=_INTERVAL + _REST * (time.monotonic() - began),
            ) from error

    async def _scrub(self) -> Pause:
        database = self._database
        if self._rewritten is None:
            found = await database.read(store.read)
            if found.scrubbed_erasures >= found.erasures:
                return DONE
            await database.write((), keywords.scrub)
            await asyncio.to_thread(database.rewrite_file)
            self._rewritten = found.erasures
        if not await asyncio.to_thread(database.truncate_log):
            # A reader, such as a backup, still needs the old pages in the write-ahead log.
            return Pause(_READER_SECONDS, waiting=True)
        await database.write((), maintenance.mark_scrubbed, self._rewritten)
        self._rewritten = None
        return MORE  # more may have been erased meanwhile
