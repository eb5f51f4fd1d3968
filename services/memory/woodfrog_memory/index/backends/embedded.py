"""The embedded backend: Qdrant Edge, with each shard in a worker process.

Edge holds the GIL through every call, loading and flushing included. It also maps sparse files
into memory, so a full disk or a truncated file is a SIGBUS. In a worker, neither can stall or end
the service.

    DATA/index/EPOCH-GENERATION/BUILD/shard/       Edge's files
    DATA/index/EPOCH-GENERATION/BUILD/mark.json    written last; the highest BUILD with one is live
"""

import json
import os
import pickle
import shutil
import signal
import socket
import subprocess
import sys
import threading
import weakref
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from woodfrog_memory.index.points import Point, Query, later_window_of, point_id
from woodfrog_memory.index.schedule import GRAPH_POINTS
from woodfrog_memory.index.vector_index import DamagedError, FaultError, Mark

_MARK = "mark.json"
# Guessed: far beyond any healthy call. One that touches the whole shard gets the longer time.
_CALL_SECONDS, _DISK_SECONDS = 10.0, 300.0
# Guessed: a build stops while the ledger still has this much room.
_SPARE_BYTES = 4 << 20


class EmbeddedBackend:
    grace = 0.0

    def __init__(self, root: Path, epoch: str, generation: int, dimension: int) -> None:
        self._folder, self._dimension = root / f"{epoch}-{generation}", dimension
        self._given: weakref.WeakSet[EmbeddedIndex] = weakref.WeakSet()
        self._giving = threading.Lock()
        self._closed = False
        self._last_build = 0

    def open(self) -> tuple["EmbeddedIndex", Mark] | None:
        if (folder := self._published()) is None:
            return None
        index = self._start(folder, draft=False)
        try:
            return index, index.load()
        except BaseException:
            index.close()
            raise

    def create(self) -> "EmbeddedIndex":
        builds, published = _builds(self._folder), self._published()
        self._last_build = 1 + max([self._last_build, *(int(build.name) for build in builds)])
        for abandoned in set(builds) - {published}:
            _delete(abandoned)
        folder = self._folder / str(self._last_build)
        (folder / "shard").mkdir(parents=True)
        index = self._start(folder, draft=True)
        try:
            index.create(self._dimension)
        except BaseException:
            index.close()
            raise
        return index

    def close(self) -> None:
        with self._giving:
            self._closed = True
        for index in list(self._given):
            index.close()

    def _start(self, folder: Path, *, draft: bool) -> "EmbeddedIndex":
        with self._giving:
            if self._closed:
                raise FaultError("it is closed")
            self._given.add(index := EmbeddedIndex(folder, draft=draft))
        return index

    def _published(self) -> Path | None:
        return next((b for b in reversed(_builds(self._folder)) if (b / _MARK).exists()), None)


class EmbeddedIndex:
    def __init__(self, folder: Path, *, draft: bool) -> None:
        self.name = folder.name
        self.untidy = 0
        self._folder, self._draft = folder, draft
        self._erasures = self._written_bytes = 0
        self._worker = _Worker(folder / "shard")

    def create(self, dimension: int) -> None:
        self._require_room()
        self._worker.call("create", dimension, timeout=_DISK_SECONDS)

    def load(self) -> Mark:
        try:
            saved = json.loads((self._folder / _MARK).read_bytes())
            mark = Mark(int(saved["position"]), int(saved["erasures"]))
            self._erasures, self.untidy = mark.erasures, int(saved["untidy"])
        except (ValueError, KeyError, TypeError) as error:
            raise DamagedError(f"its {_MARK} is damaged") from error
        self._worker.call("load", timeout=_DISK_SECONDS)
        return mark

    def upsert(self, points: Sequence[Point]) -> None:
        if self._draft:
            self._written_bytes += sum(point.vector.size * 2 for point in points)
            self._require_room()
        rows = [(p.id, p.namespace_key, later_window_of(p.id), p.vector.tobytes()) for p in points]
        self._worker.call("upsert", rows, timeout=_DISK_SECONDS if self._draft else _CALL_SECONDS)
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
        _sync(self._folder.parent)

    def save(self, position: int) -> None:
        self._worker.call("flush", timeout=_DISK_SECONDS)
        temporary = self._folder / f"{_MARK}.new"
        temporary.write_text(
            json.dumps({"position": position, "erasures": self._erasures, "untidy": self.untidy})
        )
        _sync(temporary)
        temporary.replace(self._folder / _MARK)
        _sync(self._folder)

    def is_current(self) -> bool:
        self._worker.call("ping")
        # The worker would go on answering from deleted files, and lose everything at its end.
        if not all((self._folder / name).exists() for name in (_MARK, "shard/segments")):
            raise DamagedError("its files were deleted")
        return True

    def sweep(self) -> None:
        # No build runs meanwhile, so any later folder is an abandoned draft.
        for other in set(_builds(self._folder.parent)) - {self._folder}:
            _delete(other)

    def close(self) -> None:
        self._worker.end()
        if self._draft:
            shutil.rmtree(self._folder, ignore_errors=True)  # or else the next sweep does

    def _require_room(self) -> None:
        # Optimizing writes a second copy.
        if shutil.disk_usage(self._folder).free < _SPARE_BYTES + self._written_bytes:
            raise FaultError("its disk is too full to build it")


class _Worker:
    def __init__(self, shard: Path) -> None:
        self._turn, self._ending = threading.Lock(), threading.Lock()
        self._socket, theirs = socket.socketpair()
        self._replies = self._socket.makefile("rb")
        with theirs:
            self._process = subprocess.Popen(
                [
                    sys.executable,
                    "-P",
                    str(Path(__file__).with_name("embedded_worker.py")),
                    str(shard),
                ],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                process_group=0,
            )

    def call(self, method: str, *arguments: object, timeout: float | None = _CALL_SECONDS) -> Any:
        request = pickle.dumps((method, arguments))
        if not self._turn.acquire(timeout=timeout or -1):
            raise FaultError("its worker is stalled")
        try:
            self._socket.settimeout(timeout)
            self._socket.sendall(request)
            failure, result = pickle.load(self._replies)
        except TimeoutError:
            self._kill()
            raise DamagedError(f"its worker did not answer within {timeout:.0f} s") from None
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            self._kill()
            raise self._death() from None
        finally:
            self._turn.release()
        if failure:
            raise DamagedError(f"Qdrant Edge failed with {failure.splitlines()[0][:300]}")
        return result

    def end(self) -> None:
        self._kill()
        with self._turn:
            self._replies.close()
            self._socket.close()

    def _kill(self) -> None:
        with self._ending:
            # Only this reaps the worker, so its group's id cannot have passed to another.
            if self._process.returncode is None:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(self._process.pid, signal.SIGKILL)
                self._process.wait()

    def _death(self) -> DamagedError:
        code = self._process.returncode
        return DamagedError(
            f"its worker ended ({signal.strsignal(-code) if code < 0 else f'status {code}'})"
        )


def discard_others(root: Path, epoch: str, keep: Collection[int]) -> None:
    kept = {f"{epoch}-{generation}" for generation in keep}
    for folder in root.glob("*-*/"):
        if folder.name not in kept:
            _delete(folder)


def _builds(generation: Path) -> list[Path]:
    folders = (path for path in generation.glob("*/") if path.name.isdecimal())
    return sorted(folders, key=lambda path: int(path.name))


def _delete(folder: Path) -> None:
    """Two threads may delete one folder together, so only the outcome counts."""
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():
        shutil.rmtree(folder)


def _texts(keys: Sequence[int] | None) -> tuple[list[int], list[int]] | None:
    return (list(keys), [point_id(key) for key in keys]) if keys else None


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
