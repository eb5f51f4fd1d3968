"""Jumps the wall clock of real child processes, while their monotonic clocks run true.

It preloads libfaketime into them, so the machine's own clock is never set. Mark the test `servers`.

    clock = WallClock(tmp_path)
    with clock.for_children():
        stack = new_stack().start()
    clock.jump(40 * DAY)
"""

import os
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import pytest

HOUR, DAY = 3600, 86400

# libfaketime 0.9.10 garbles a sleep until a monotonic time, which is how Python sleeps.
_SLEEP_OTHERWISE = """\
import select, time
time.sleep = lambda seconds: select.select([], [], [], seconds) and None
"""


class WallClock:
    """One clock, shared by every process that is started with its `env`, and by their children."""

    def __init__(self, folder):
        folder = folder / "wall-clock"
        folder.mkdir()
        (folder / "sitecustomize.py").write_text(_SLEEP_OTHERWISE)
        self._file = folder / "offset"
        self.set(0)
        self.env = {
            "LD_PRELOAD": str(_library()),
            "PYTHONPATH": str(folder),
            "FAKETIME_TIMESTAMP_FILE": str(self._file),
            "FAKETIME_NO_CACHE": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
            # With this workaround of libfaketime's on, a thread spins while it waits for the GIL.
            "FAKETIME_FORCE_MONOTONIC_FIX": "0",
            # A real jump leaves the times of existing files as they are.
            "NO_FAKE_STAT": "1",
        }

    def set(self, offset):
        """From their next reading on, they are `offset` seconds ahead of the true time."""
        self.offset = offset
        draft = self._file.with_suffix(".draft")
        draft.write_text(f"{offset:+.0f}\n")
        draft.replace(self._file)

    def jump(self, seconds):
        """Ahead, or back if `seconds` is negative."""
        self.set(self.offset + seconds)

    @contextmanager
    def for_children(self):
        """Give the clock to whatever takes its environment from this process inside the block."""
        with mock.patch.dict(os.environ, self.env):
            yield self


def _library():
    if found := next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None):
        return found
    missing = "libfaketime is not installed (Debian: apt-get install libfaketime)"
    return pytest.fail(missing) if os.environ.get("CI") == "true" else pytest.skip(missing)
