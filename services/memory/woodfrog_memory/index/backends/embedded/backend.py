"""Opens and creates the builds of one generation's embedded index."""

import threading
import weakref
from contextlib import suppress
from pathlib import Path

from woodfrog_memory.index.backends.embedded import folders
from woodfrog_memory.index.backends.embedded.index import EmbeddedIndex
from woodfrog_memory.index.vector_index import FaultError, Mark


class EmbeddedBackend:
    grace = 0.0

    def __init__(self, root: Path, epoch: str, generation: int, dimension: int) -> None:
        self._folder, self._dimension = folders.of_generation(root, epoch, generation), dimension
        self._indexes: weakref.WeakSet[EmbeddedIndex] = weakref.WeakSet()
        self._starting = threading.Lock()
        self._closed = False
        self._last_build = 0

    def open(self) -> tuple[EmbeddedIndex, Mark] | None:
        if (folder := folders.published(self._folder)) is None:
            return None
        self._delete_unpublished()
        index = self._start(folder, draft=False)
        try:
            return index, index.load()
        except BaseException:
            index.close()
            raise

    def create(self) -> EmbeddedIndex:
        numbers = (int(build.name) for build in folders.builds(self._folder))
        self._last_build = 1 + max([self._last_build, *numbers])
        self._delete_unpublished()
        folder = self._folder / str(self._last_build)
        (folder / folders.SHARD).mkdir(parents=True)
        index = self._start(folder, draft=True)
        try:
            index.create(self._dimension)
        except BaseException:
            index.close()
            raise
        return index

    def close(self) -> None:
        with self._starting:
            self._closed = True
        for index in list(self._indexes):
            index.close()

    def _delete_unpublished(self) -> None:
        for other in set(folders.builds(self._folder)) - {folders.published(self._folder)}:
            with suppress(OSError):  # the next build's `sweep` tries again, and reports a failure
                folders.delete(other)

    def _start(self, folder: Path, *, draft: bool) -> EmbeddedIndex:
        with self._starting:
            if self._closed:
                raise FaultError("it is closed")
            self._indexes.add(index := EmbeddedIndex(folder, draft=draft))
        return index
