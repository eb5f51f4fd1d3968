"""One build of the embedded index."""

import json
import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from woodfrog_memory.index.backends.embedded import folders
from woodfrog_memory.index.backends.embedded.folders import MARK, SHARD
from woodfrog_memory.index.backends.embedded.process import (
    CALL_SECONDS,
    DISK_SECONDS,
    WorkerProcess,
)
from woodfrog_memory.index.points import Point, Query, later_window_of, point_id
from woodfrog_memory.index.schedule import GRAPH_POINTS
from woodfrog_memory.index.vector_index import DamagedError, FaultError, Mark
from woodfrog_memory.ledger import files

# Guessed: a build stops early enough to leave the ledger this much room.
_SPARE_BYTES = 4 << 20


class EmbeddedIndex:
    def __init__(self, folder: Path, *, draft: bool) -> None:
        self.name = folder.name
        self.untidy = 0
        self._folder, self._draft = folder, draft
        self._erasures = self._written_bytes = 0
        self._worker = WorkerProcess(folder / SHARD)

    def create(self, dimension: int) -> None:
        self._require_room()
        self._worker.call("create", dimension, timeout=DISK_SECONDS)

    def load(self) -> Mark:
        try:
            saved = json.loads((self._folder / MARK).read_bytes())
            mark = Mark(int(saved["position"]), int(saved["erasures"]))
            self._erasures, self.untidy = mark.erasures, int(saved["untidy"])
        except (ValueError, KeyError, TypeError) as error:
            raise DamagedError(f"its {MARK} is damaged") from error
        self._worker.call("load", timeout=DISK_SECONDS)
        return mark

    def upsert(self, points: Sequence[Point]) -> None:
        if self._draft:
            self._written_bytes += sum(point.vector.size * 2 for point in points)
            self._require_room()
        rows = [(p.id, p.namespace_key, later_window_of(p.id), p.vector.tobytes()) for p in points]
        self._worker.call("upsert", rows, timeout=DISK_SECONDS if self._draft else CALL_SECONDS)
        self.untidy += len(points)

    def remove(self, ids: Sequence[int]) -> None:
        self._worker.call("remove", list(ids))
        self.untidy += len(ids)

    def nearest(self, query: Query) -> list[tuple[int, float]]:
        hits: list[tuple[int, float]] = self._worker.call(
            "nearest",
            query.vector.astype(np.float32, copy=False).tobytes(),
            list(query.namespace_keys),
            query.limit,
            _texts(query.among),
            _texts(query.excluding),
            query.exact,
        )
        return hits

    def scan(self, start: int, limit: int) -> list[Point]:
        return [
            Point(point, namespace_key, np.frombuffer(vector, np.float32))
            for point, namespace_key, vector in self._worker.call("scan", start, limit)
        ]

    def count(self) -> int:
        return int(self._worker.call("count"))

    def optimize(self) -> None:
        if self.untidy >= GRAPH_POINTS:
            self._worker.call("optimize", timeout=None)
        self.untidy = 0

    def publish(self, mark: Mark) -> None:
        self._erasures = mark.erasures
        self.save(mark.position)
        self._draft = False
        files.sync(self._folder.parent)

    def save(self, position: int) -> None:
        self._worker.call("flush", timeout=DISK_SECONDS)
        temporary = self._folder / f"{MARK}.new"
        temporary.write_text(
            json.dumps({"position": position, "erasures": self._erasures, "untidy": self.untidy})
        )
        files.sync(temporary)
        temporary.replace(self._folder / MARK)
        files.sync(self._folder)

    def is_current(self) -> bool:
        self._worker.call("ping")
        # The worker would go on answering from deleted files, and lose everything when it ends.
        if not all((self._folder / name).exists() for name in (MARK, f"{SHARD}/segments")):
            raise DamagedError("its files were deleted")
        return True

    def sweep(self) -> None:
        # No build runs meanwhile, so any later folder is an abandoned draft.
        for other in set(folders.builds(self._folder.parent)) - {self._folder}:
            folders.delete(other)

    def close(self) -> None:
        self._worker.end()
        if self._draft:
            shutil.rmtree(self._folder, ignore_errors=True)  # `sweep` removes what is left

    def _require_room(self) -> None:
        # It needs room for all that it has written once more, since optimizing makes a copy.
        if shutil.disk_usage(self._folder).free < _SPARE_BYTES + self._written_bytes:
            raise FaultError("its disk is too full to build it")


def _texts(keys: Sequence[int] | None) -> tuple[list[int], list[int]] | None:
    return (list(keys), [point_id(key) for key in keys]) if keys else None
