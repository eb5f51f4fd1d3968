"""A service that `up` runs as its child, and starts again if it dies."""

import signal
import subprocess
import sys
import time
from collections.abc import Callable

from woodfrog.cli.status import ending
from woodfrog.errors import LockedError, UnavailableError, WoodfrogError

# The same shape as the supervisor's backoff for the embedder, with a lower ceiling. Guessed.
_FIRST_BACKOFF, _LONGEST_BACKOFF, _STEADY_SECONDS = 1.0, 30.0, 60.0
# How long a child may take to stop. Guessed: several times what a server gives calls in flight.
GRACE_SECONDS = 15


class Child:
    """`ask_pid` asks whatever listens on the service's port for its process id."""

    def __init__(self, name: str, ask_pid: Callable[[], int], say: Callable[[str], None]) -> None:
        self.name, self._ask_pid, self._say = name, ask_pid, say
        self._process: subprocess.Popen[bytes] | None = None
        self._started_at = self._due_at = 0.0
        self._backoff = _FIRST_BACKOFF
        self._standing_back = self._locked_out = False
        #: Why it did not answer when it was last asked.
        self.last_failure = ""

    def start(self) -> None:
        # In a session of its own, so that Ctrl-C reaches only `up`, which may ask first.
        # -P keeps files in the current folder from standing in for modules.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "woodfrog", "serve", self.name],
            stdin=subprocess.DEVNULL,
            start_new_session=True,
        )
        self._started_at = time.monotonic()

    def exit_code(self) -> int | None:
        return self._process.poll() if self._process else None

    def is_serving(self) -> bool:
        """Whether this child answers, and not another process on its port."""
        try:
            return self._process is not None and self._ask_pid() == self._process.pid
        except WoodfrogError as error:
            self.last_failure = error.message
            return False

    def listens_on(self, port: int) -> bool:
        import psutil  # It comes with an extra, which the help does not need.

        try:
            sockets = psutil.Process(self._process.pid).net_connections() if self._process else []
        except psutil.Error:
            return False
        return any(s.status == psutil.CONN_LISTEN and s.laddr[1:2] == (port,) for s in sockets)

    def is_running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def is_displaced(self) -> bool:
        """Whether another process now holds this service's port or its data folder."""
        return self._process is None and (self._locked_out or self._port_answers())

    def _port_answers(self) -> bool:
        try:
            self._ask_pid()
        except WoodfrogError as error:
            return not isinstance(error, UnavailableError)
        return True

    def keep_alive(self) -> None:
        now = time.monotonic()
        if (code := self.exit_code()) is not None:
            if now - self._started_at > _STEADY_SECONDS:
                self._backoff = _FIRST_BACKOFF
            self._say(f"{self.name}: {ending(code)}; starting it again in {self._backoff:g} s")
            self._process, self._due_at = None, now + self._backoff
            self._backoff = min(2 * self._backoff, _LONGEST_BACKOFF)
            self._locked_out = code == LockedError.exit_code
        elif self._process is None and now >= self._due_at:
            taken = self._port_answers()
            if taken and not self._standing_back:
                self._say(f"{self.name}: another has taken its place; standing back while it runs")
            self._standing_back, self._locked_out = taken, False
            if taken:
                self._due_at = now + _FIRST_BACKOFF
            else:
                self.start()

    def stop(self) -> None:
        if process := self._process:
            process.terminate()
            process.send_signal(signal.SIGCONT)  # A frozen process cannot act on SIGTERM.
            try:
                process.wait(GRACE_SECONDS)
            except subprocess.TimeoutExpired:
                self._say(f"{self.name}: did not stop within {GRACE_SECONDS} s, so it is killed")
                process.kill()
                process.wait()
            self._process = None
