"""Notices, in the worker, that something else has changed the shard's files.

The library searches its files through memory maps, so a change to one alters the very next answer.
The worker therefore notes each file's size and times after every write of its own, and compares
them before it sends any answer. That takes one `stat` a file.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from woodfrog_memory.index.backends.embedded import checksums

#: A file's inode, size, and times of modification and of change.
Stamp = tuple[int, int, int, int]

_SECOND_NS = 10**9


class TrippedError(Exception):
    """Its argument is the path of the file."""


class Tripwire:
    def __init__(self, shard: str) -> None:
        self._shard, self._folder = shard, os.open(shard, os.O_RDONLY)
        self._stamps: dict[str, Stamp] = {}
        # For each file of new vectors, by offset: the length and checksum of each block's data.
        self._appended: dict[str, dict[int, tuple[int, int]]] = {}
        self._grown: set[str] = set()
        #: False after a crash: new vectors then overwrite those that had not been saved.
        self.only_appends = True
        self.reset()

    def reset(self) -> None:
        """Take the files as they are now."""
        self._stamps, self._appended, self._grown = {}, {}, set()
        self._note_own_writes()

    def check(self) -> None:
        """Raise if a file has changed since the worker's own last write."""
        while self.only_appends and self._grown:
            self._check_only_appended(self._grown.pop())
        self._check_stamps()

    @contextmanager
    def writing(self) -> Iterator[None]:
        self._check_stamps()
        yield
        self._note_own_writes()

    def _check_stamps(self) -> None:
        for path, stamp in self._stamps.items():
            if self._stamp(path) != stamp:
                raise TrippedError(path)

    def _note_own_writes(self) -> None:
        before, self._stamps = self._stamps, {}
        for path in checksums.files(self._shard):
            if (stamp := self._stamp(path)) != before.get(path):
                if path in before and checksums.is_fixed(path):
                    raise TrippedError(path)
                # File times advance in ticks of some milliseconds. Setting this one back lets a
                # write in the same tick show.
                os.utime(path, ns=(stamp[2], stamp[2] - _SECOND_NS), dir_fd=self._folder)
                stamp = self._stamp(path)
                if checksums.base_name(path).startswith("chunk_"):
                    self._grown.add(path)
            self._stamps[path] = stamp

    def _check_only_appended(self, path: str) -> None:
        """Catch a change that was made during a write of our own, and so has no stamp to show it.

        New vectors are the only thing that searches read from a file that the library writes to
        all the time. It appends to such a file, and leaves the rest as it is.
        """
        before, after = self._appended.get(path, {}), {}
        for offset, data in checksums.blocks(f"{self._shard}/{path}"):
            after[offset] = now = (len(data), checksums.of_bytes(data))
            length, checksum = then = before.pop(offset, now)
            if then != now and checksums.of_bytes(data[:length]) != checksum:
                raise TrippedError(path)
        if before:
            raise TrippedError(path)
        self._appended[path] = after

    def _stamp(self, path: str) -> Stamp:
        try:
            found = os.stat(path, dir_fd=self._folder)
        except FileNotFoundError:
            raise TrippedError(path) from None
        return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
