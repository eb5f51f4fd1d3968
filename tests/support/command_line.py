"""Runs `woodfrog` commands: in this process for speed, or as a child on a terminal of its own."""

import contextlib
import json
import os
import pty
import re
import subprocess
import termios
import threading
from dataclasses import dataclass

from typer.testing import CliRunner

from tests.support.processes import WOODFROG, environment, wait_until
from woodfrog.cli.app import app


@dataclass(frozen=True)
class Printed:
    out: str
    err: str


class CommandLine:
    """Keyword arguments are WOODFROG_* variables, such as `target`."""

    def __init__(self, **settings):
        self.settings = settings

    def __call__(self, *words, code=0, input=None):
        """Run a command, which must exit with `code`."""
        variables = {f"WOODFROG_{k.upper()}": str(v) for k, v in self.settings.items()}
        result = CliRunner().invoke(
            app, [str(word) for word in words], input, variables, catch_exceptions=False
        )
        assert result.exit_code == code, result.output
        return Printed(result.stdout, result.stderr)

    def json(self, *words, **options):
        return json.loads(self(*words, "--json", **options).out)

    def error(self, *words, code):
        """The error of a command that is run with --json."""
        return json.loads(self(*words, "--json", code=code).err)["error"]

    def spawn(self, *words, **streams):
        return subprocess.Popen(
            [WOODFROG, *map(str, words)], env=environment(**self.settings), text=True, **streams
        )


class Terminal:
    """A command on an 80-column terminal. Leaving the block ends it."""

    def __init__(self, *words, **settings):
        self._keyboard, screen = pty.openpty()
        termios.tcsetwinsize(screen, (50, 80))
        self._shown = bytearray()
        self.process = subprocess.Popen(
            [WOODFROG, *map(str, words)],
            env=environment(**settings) | {"TERM": "xterm", "COLUMNS": "80"},
            stdin=screen,
            stdout=screen,
            stderr=screen,
        )
        os.close(screen)
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.exit_code()
        os.close(self._keyboard)

    @property
    def text(self):
        """All that it has printed, without colours and cursor movements."""
        return re.sub(r"\x1b\[[\d;?]*\w|\r", "", self._shown.decode(errors="replace"))

    def expect(self, words):
        def shown():
            assert words in self.text, self.text
            return True

        wait_until(shown, ignoring=AssertionError, what=repr(words))

    def type(self, line):
        os.write(self._keyboard, f"{line}\n".encode())

    def exit_code(self):
        code = self.process.wait(60)
        self._reader.join(60)
        return code

    def _read(self):
        with contextlib.suppress(OSError):  # how Linux says that the other end has closed
            while data := os.read(self._keyboard, 1 << 16):
                self._shown += data
