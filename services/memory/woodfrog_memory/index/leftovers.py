"""The job that deletes the indexes of generations that the ledger no longer has."""

import asyncio
from collections.abc import Callable, Collection

from woodfrog.settings import MemorySettings
from woodfrog_memory.index import faults
from woodfrog_memory.index.backends import selection
from woodfrog_memory.index.threads import DaemonThreads
from woodfrog_memory.ledger.store import Store
from woodfrog_memory.model.jobs import DONE, MORE, Job, Pause


class Leftovers:
    """`keep` gives the keys of the generations that exist."""

    def __init__(
        self, settings: MemorySettings, store: Store, keep: Callable[[], Collection[int]]
    ) -> None:
        self._settings, self._store, self._keep = settings, store, keep
        self._thread = DaemonThreads(1, "index-leftovers")
        self._asked = self._done = 0
        self.job = Job("index_cleanup", self._step, settings.revalidate_interval)

    @property
    def remain(self) -> bool:
        """Whether such an index may still exist, and hold the vectors of erased memories."""
        return self._done < self._asked

    def look(self) -> None:
        """The service has started, or a generation has gone."""
        self._asked += 1
        self.job.wake.set()

    async def _step(self) -> Pause:
        if not self.remain:
            return DONE
        asked = self._asked
        try:
            await asyncio.wrap_future(self._thread.submit(self._discard, self._keep()))
        except Exception as error:
            raise faults.not_removed(error) from error
        self._done = asked
        return MORE

    def _discard(self, keep: Collection[int]) -> None:
        selection.discard_others(self._settings, self._store, keep, other_epochs=True)
