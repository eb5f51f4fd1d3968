"""The undeleted memories of some namespaces, with their vectors. A copy never changes."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from woodfrog_memory.ledger.embeddings.vectors import Windows
from woodfrog_memory.model.candidates import Facts
from woodfrog_memory.model.records import Record

#: Later than any time that a memory can have.
NEVER = 1 << 62


class Item(NamedTuple):
    #: The memory's key, version and time of update, and the key of its vectors if it has any.
    #: While these stay the same, so does all else.
    identity: tuple[int, int, int, int | None]
    record: Record
    facts: Facts
    #: About how many bytes of the process's memory it takes.
    size: int


class Copy:
    """A row is a memory's place in `items`, which are in the order of their keys."""

    def __init__(self, items: Sequence[Item], windows: Sequence[Windows | None]) -> None:
        self.items = items
        self.size = sum(item.size for item in items)
        #: The length of the longest text, in bytes.
        self.longest = max((item.facts.length for item in items), default=0)
        self.keys = [item.facts.key for item in items]
        self.rows = {key: row for row, key in enumerate(self.keys)}
        contents = [item.record.content for item in items]
        self.moments = _times(item.facts.moment for item in items)
        self.expire_times = _times(content.expire_time for content in contents)
        self.end_times = _times(content.valid_until for content in contents)
        self.spaces = np.array([content.space for content in contents], object)
        self.space_names = {content.space for content in contents}

        threads: dict[tuple[str, str], list[int]] = defaultdict(list)
        #: For each row: the rows of its thread, and its own place among them.
        self.threads: list[tuple[Sequence[int], int]] = []
        for row, (item, content) in enumerate(zip(items, contents, strict=True)):
            thread = threads[item.record.namespace, content.thread] if content.thread else []
            self.threads.append((thread, len(thread)))
            thread.append(row)

        counts = np.array([0 if each is None else len(each) for each in windows], np.int64)
        #: The rows that have vectors.
        self.embedded = np.flatnonzero(counts)
        present = [each for each in windows if each is not None]
        self._matrix = np.concatenate(present) if present else np.empty((0, 0), np.float32)
        bounds = np.concatenate([[0], counts.cumsum()])
        self._starts, self._bounds = bounds[self.embedded], bounds.tolist()

    def windows(self, row: int) -> Windows | None:
        start, end = self._bounds[row : row + 2]
        return self._matrix[start:end] if end > start else None

    def cosines(self, vector: Windows) -> Windows:
        """For each of `embedded`, the cosine of its closest window."""
        # A matrix product would wake the BLAS library's own threads, which then spin.
        each: Windows = np.vecdot(self._matrix, vector)
        return each if len(each) == len(self._starts) else np.maximum.reduceat(each, self._starts)


def _times(times: Iterable[int | None]) -> npt.NDArray[np.int64]:
    return np.array([NEVER if time is None else time for time in times], np.int64)
