"""The job that goes over the whole live build again and again, looking for damage.

It finds what gave no sign when it happened: decay on a disk, or points that a server has lost.
"""

import time

from woodfrog_memory.index import comparison
from woodfrog_memory.index.build import Build
from woodfrog_memory.index.live import LiveBuild
from woodfrog_memory.index.source import Source
from woodfrog_memory.model.jobs import DONE, Job, Pause

# Guessed: the rest between two rounds, and how many times as long as a step it rests after each.
_ROUND_SECONDS, _REST = 30.0, 100


class Patrol:
    def __init__(self, source: Source, live: LiveBuild, space: str) -> None:
        self._source, self._live = source, live
        # The last vector key that this round has compared. None: the round has not begun.
        self._after: int | None = None
        self.job = Job(
            "index_patrol",
            lambda: live.while_live(lambda build: live.guarded(build, self._step(build))),
            _ROUND_SECONDS,
            space,
            delay=_ROUND_SECONDS,
        )

    async def _step(self, build: Build) -> Pause:
        began = time.monotonic()
        if self._after is None:
            await build.check()
            self._after = 0
        else:
            check, self._after = await comparison.compare_page(
                self._source, build.scan, build.position, self._after
            )
            comparison.require_whole(check)
        if self._after is None:
            return DONE
        return Pause(min(_ROUND_SECONDS, _REST * (time.monotonic() - began)))
