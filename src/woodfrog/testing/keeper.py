"""Runs a command until standard input closes, then ends it and removes a scratch folder.

The kernel closes a pipe however its writer dies, so this cleans up even after SIGKILL. It is run
by its path and imports only the standard library, so that it starts in a few milliseconds.
"""

import os
import select
import shutil
import signal
import subprocess
import sys

_TICK_SECONDS = 0.05
# Guessed: `woodfrog up` may give each of its three services 15 seconds.
_GRACE_SECONDS = 60


def keep(scratch: str, command: list[str]) -> int:
    owner, signals = os.getppid(), list[int]()
    signal.signal(signal.SIGTERM, lambda number, _frame: signals.append(number))
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL)
    try:
        # A process that the owner forked holds the pipe too, so the owner is watched as well.
        while child.poll() is None and os.getppid() == owner and not signals:
            if select.select([sys.stdin], [], [], _TICK_SECONDS)[0]:
                break
        child.terminate()
        child.send_signal(signal.SIGCONT)
        return child.wait(_GRACE_SECONDS)
    finally:
        child.kill()
        shutil.rmtree(scratch, ignore_errors=True)


if __name__ == "__main__":
    sys.exit(keep(sys.argv[1], sys.argv[2:]))
