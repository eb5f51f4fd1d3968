"""A private, real PostgreSQL server on loopback."""

import itertools
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import psycopg
import pytest

from tests.support.processes import free_port, wait_until

#: In every URL, so that a test can look for it where it must not be.
PASSWORD = "pond-scum-7f3a"


def find_programs():
    """The folder of the newest server's programs, or None."""
    found = sorted(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3])
    )
    initdb = found[-1] if found else shutil.which("initdb")
    return Path(initdb).resolve().parent if initdb else None


class Postgres:
    """It keeps its port and its data across `stop` and `start`. `close` removes it."""

    def __init__(self):
        self.programs, self.port = find_programs(), free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="woodfrog-postgres-"))
        self.data, self.log = self.folder / "data", self.folder / "log"
        self._server, self._numbers = None, itertools.count(1)
        # PostgreSQL refuses to run as root.
        self._user = "nobody" if os.geteuid() == 0 else None
        (self.folder / "password").write_text(PASSWORD)
        if self._user:
            for path in (self.folder, self.folder / "password"):
                shutil.chown(path, self._user)
        initdb = self._spawn(
            "initdb",
            *("--username=woodfrog", f"--pwfile={self.folder / 'password'}", "--auth=password"),
            *("--encoding=UTF8", "--no-locale", "--no-sync"),
        )
        assert initdb.wait() == 0, self.log.read_text()

    def start(self):
        if self._server is None:
            options = {
                "listen_addresses": "127.0.0.1",
                "port": self.port,
                "unix_socket_directories": "",
                "max_connections": 200,
                "dynamic_shared_memory_type": "mmap",
                # Tests end processes, and never the machine.
                "fsync": "off",
            }
            self._server = self._spawn("postgres", *(f"--{k}={v}" for k, v in options.items()))
            wait_until(self._answers, ignoring=psycopg.OperationalError, what="PostgreSQL")
        return self

    def stop(self):
        """A fast shutdown: every connection is cut."""
        if self._server is not None:
            self._server.send_signal(signal.SIGINT)
            self._server.wait(60)
            self._server = None

    def restart(self):
        self.stop()
        self.start()

    def close(self):
        self.stop()
        shutil.rmtree(self.folder)

    def url(self, database):
        return f"postgresql://woodfrog:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        """The URL of a new, empty database."""
        name = f"test_{next(self._numbers)}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def _answers(self):
        assert self._server.poll() is None, self.log.read_text()
        psycopg.connect(self.url("postgres"), connect_timeout=2).close()
        return True

    def _spawn(self, program, *arguments):
        with self.log.open("ab") as log:
            return subprocess.Popen(
                [self.programs / program, "-D", self.data, *arguments],
                user=self._user,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )


@pytest.fixture(scope="session")
def postgres():
    """A running server, shared by the session. A test that stops it starts it again."""
    if find_programs() is None:
        missing = "PostgreSQL is not installed (Debian: apt-get install postgresql)"
        if os.environ.get("CI") == "true":
            pytest.fail(missing)
        pytest.skip(missing)
    server = Postgres()
    try:
        yield server.start()
    finally:
        server.close()
