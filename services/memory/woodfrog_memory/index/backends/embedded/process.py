"""Starts a worker process, calls it, and ends it. `worker.py` is the other end."""

import os
import pickle
import select
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from woodfrog_memory.index.vector_index import AlteredError, DamagedError, FaultError

#: Guessed: far longer than any healthy call. One that touches the whole shard gets the second.
CALL_SECONDS, DISK_SECONDS = 10.0, 300.0


class WorkerProcess:
    def __init__(self, shard: Path) -> None:
        self._calling, self._ending = threading.Lock(), threading.Lock()
        self._socket, theirs = socket.socketpair()
        self._replies = self._socket.makefile("rb")
        with theirs:
            self._process = subprocess.Popen(
                [
                    sys.executable,
                    "-P",
                    str(Path(__file__).with_name("worker.py")),
                    str(shard),
                ],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                process_group=0,
            )

    def call(self, method: str, *arguments: object, timeout: float | None = CALL_SECONDS) -> Any:
        request = pickle.dumps((method, arguments))
        if not self._calling.acquire(timeout=timeout or -1):
            raise FaultError("its worker is stalled")
        try:
            self._socket.settimeout(CALL_SECONDS)
            self._socket.sendall(request)
            if timeout != CALL_SECONDS:
                self._await_reply(timeout)
            failure, result = pickle.load(self._replies)
        except TimeoutError:
            self._kill()
            raise FaultError("its worker stopped answering, and was ended") from None
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            self._kill()
            raise self._death() from None
        finally:
            self._calling.release()
        if failure == "TrippedError":
            raise AlteredError(f"something else has changed its file {Path(result).name}")
        if failure:
            said = result.partition("\n")[0][:300]
            raise DamagedError(f"Qdrant Edge failed with {failure}: {said}")
        return result

    def end(self) -> None:
        self._kill()
        with self._calling:
            self._replies.close()
            self._socket.close()

    def _await_reply(self, timeout: float | None) -> None:
        """Wait for a call that may take long, but not for a worker that has been suspended."""
        began, reply = time.monotonic(), select.poll()
        reply.register(self._socket, select.POLLIN)
        while not reply.poll(CALL_SECONDS * 1000):
            if self._is_suspended() or (timeout and time.monotonic() - began > timeout):
                raise TimeoutError

    def _is_suspended(self) -> bool:
        with suppress(psutil.NoSuchProcess):
            worker = psutil.Process(self._process.pid)
            return any(p.status() == psutil.STATUS_STOPPED for p in (worker, *worker.children()))
        return False

    def _kill(self) -> None:
        with self._ending:
            # Nothing else waits for the worker, so until then no other process can have its id.
            if self._process.returncode is None:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(self._process.pid, signal.SIGKILL)
                self._process.wait()

    def _death(self) -> DamagedError:
        code = self._process.returncode
        return DamagedError(
            f"its worker ended ({signal.strsignal(-code) if code < 0 else f'status {code}'})"
        )
