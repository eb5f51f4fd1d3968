"""The job that deletes what came before the live build. Only then are erased vectors gone."""

import asyncio
from collections.abc import Callable, Collection

from woodfrog_memory.index import faults
from woodfrog_memory.index.build import Build
from woodfrog_memory.index.live import LiveBuild
from woodfrog_memory.index.source import Source
from woodfrog_memory.model.jobs import DONE, WAITING, Job, Pause

#: Deletes the indexes of all generations but the given ones, and if told to, of other epochs too.
Discard = Callable[[Collection[int], bool], None]


class Cleaner:
    """`grace` is the number of seconds for which other replicas may use a replaced build."""

    def __init__(
        self,
        source: Source,
        live: LiveBuild,
        discard: Discard,
        space: str,
        *,
        grace: float,
        interval: float,
    ) -> None:
        self._source, self._live, self._discard, self._grace = source, live, discard, grace
        #: The latest build whose predecessors have all been deleted.
        self.cleaned: Build | None = None
        self.job = Job("index_cleanup", self._step, interval, space)

    async def _step(self) -> Pause:
        if (build := self._live.build) is None:
            return WAITING
        if build is self.cleaned:
            return DONE
        await asyncio.sleep(self._grace)
        try:
            await self._source.call(build.index.sweep)
            # Other epochs are deleted only the first time. Otherwise a restored store and its
            # original would keep deleting each other's index on a shared server.
            other_epochs = self.cleaned is None
            keep = await self._source.all_generations()
            await self._source.call(self._discard, keep, other_epochs)
        except Exception as error:
            raise faults.not_removed(error) from error
        self.cleaned = build
        return DONE
