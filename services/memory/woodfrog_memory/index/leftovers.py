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
    """`current` gives the store as it is now, and the keys of its generations."""

    def __init__(
        self, settings: MemorySettings, current: Callable[[], tuple[Store, Collection[int]]]
    ) -> None:
        self._settings, self._current = settings, current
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
            await asyncio.wrap_future(self._thread.submit(self._discard, *self._current()))
        except Exception as error:
            raise faults.not_removed(error) from error
        self._done = asked
        return MORE

    def _discard(self, store: Store, keep: Collection[int]) -> None:
        selection.discard_others(self._settings, store, keep, other_epochs=True)
