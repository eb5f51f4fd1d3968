"""Private, real PostgreSQL servers on loopback: one alone, a pair that fails over, a pooler."""

import itertools
import os
import shutil
import signal
import stat
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import psycopg
import pytest

from tests.support.processes import free_port, wait_until

#: In every URL, so that a test can look for it where it must not be.
PASSWORD = "pond-scum-7f3a"
# PostgreSQL and PgBouncer refuse to run as root.
_USER = "nobody" if os.geteuid() == 0 else None
# Popen's own `user` forks, and gRPC's fork handlers can crash the child while calls are under way.
_AS_USER = ["setpriv", f"--reuid={_USER}", "--keep-groups"] if _USER else []
#: Where `scripts/install-pgvector` puts a PostgreSQL that has the extension.
PGVECTOR = Path(__file__).parents[2] / ".tools/pgvector"


def find_programs():
    """The folder of the newest server's programs, or None."""
    found = sorted(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3])
    )
    initdb = found[-1] if found else shutil.which("initdb")
    return Path(initdb).resolve().parent if initdb else None


@contextmanager
def programs_with_pgvector():
    """Their folder. It is a copy if the servers' user could not reach the installed one."""
    prefix = PGVECTOR.resolve()
    if not _USER or all(folder.stat().st_mode & stat.S_IXOTH for folder in prefix.parents):
        yield prefix / "bin"
        return
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(prefix, folder, symlinks=True, dirs_exist_ok=True)
        yield Path(folder, "bin")


class Postgres:
    """It keeps its port and its data across `stop` and `start`. `close` removes it."""

    def __init__(self, standby_of=None, programs=None):
        self.programs, self.port = programs or find_programs(), free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="woodfrog-postgres-"))
        self.data, self.log = self.folder / "data", self.folder / "log"
        self._server, self._numbers = None, itertools.count(1)
        (self.folder / "password").write_text(PASSWORD)
        if _USER:
            for path in (self.folder, self.folder / "password"):
                shutil.chown(path, _USER)
        if standby_of:
            self.copy_from(standby_of)
            return
        initdb = self._spawn(
            "initdb",
            *("--username=woodfrog", f"--pwfile={self.folder / 'password'}", "--auth=password"),
            *("--encoding=UTF8", "--no-locale", "--no-sync", "--wal-segsize=1"),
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
                "wal_keep_size": "256MB",
                "wal_retrieve_retry_interval": "100ms",
            }
            self._server = self._spawn("postgres", *(f"--{k}={v}" for k, v in options.items()))
            wait_until(self._answers, ignoring=psycopg.OperationalError, what="PostgreSQL")
        return self

    def stop(self, *, crash=False):
        """A fast shutdown: every connection is cut. With `crash`, nothing is flushed or sent."""
        if self._server is not None:
            self._server.send_signal(signal.SIGQUIT if crash else signal.SIGINT)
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
        self.sql(f"CREATE DATABASE {name}")
        return self.url(name)

    def sql(self, statement, database="postgres"):
        """Run a statement as the superuser, and return the first value that it gives."""
        with psycopg.connect(self.url(database), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchone()[0] if cursor.description else None

    def copy_from(self, primary):
        """Replace this stopped server's data with a copy that follows `primary`."""
        shutil.rmtree(self.data, ignore_errors=True)
        copying = self._spawn(
            "pg_basebackup",
            *(f"--dbname={primary.url('postgres')}", "--checkpoint=fast"),
            *("--no-sync", "--no-manifest"),
        )
        assert copying.wait() == 0, self.log.read_text()
        self.follow(primary)

    def follow(self, primary):
        """Make this stopped server a standby. It must hold nothing that `primary` lacks."""
        settings = {
            "standby.signal": "",
            "postgresql.auto.conf": f"primary_conninfo = '{primary.url('postgres')}'\n",
        }
        for name, text in settings.items():
            (self.data / name).write_text(text)
            if _USER:
                shutil.chown(self.data / name, _USER)

    def promote(self):
        assert self.sql("SELECT pg_promote()")

    def _answers(self):
        assert self._server.poll() is None, self.log.read_text()
        psycopg.connect(self.url("postgres"), connect_timeout=2).close()
        return True

    def _spawn(self, program, *arguments):
        with self.log.open("ab") as log:
            return subprocess.Popen(
                [*_AS_USER, self.programs / program, "-D", self.data, *arguments],
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )


class Pair:
    """A primary and a streaming standby, which can change places any number of times.

    `fail_over` loses nothing. To lose writes, call `lag`, write, and then call `fail_over`.
    """

    def __init__(self, programs=None):
        self.primary, self.standby = Postgres(programs=programs).start(), None
        try:
            self.standby = Postgres(self.primary, programs).start()
        except BaseException:
            self.close()
            raise
        # The standby comes first, so that a client that takes the first host to answer is caught.
        self._hosts = f"127.0.0.1:{self.standby.port},127.0.0.1:{self.primary.port}"
        self._lagging, self._numbers = False, itertools.count(1)

    def new_database(self):
        """The URL of a new, empty database. It names both servers."""
        name = f"paired_{next(self._numbers)}"
        self.primary.sql(f"CREATE DATABASE {name}")
        return f"postgresql://woodfrog:{PASSWORD}@{self._hosts}/{name}"

    def catch_up(self):
        """Wait until the standby has all that is committed now."""
        written = self.primary.sql("SELECT pg_current_wal_flush_lsn()::text")
        replayed = f"SELECT pg_last_wal_replay_lsn() >= '{written}'"
        wait_until(lambda: self.standby.sql(replayed), what="the standby")

    def lag(self):
        """The standby gets what is committed now, and nothing later."""
        self.catch_up()
        self.standby.sql("ALTER SYSTEM SET primary_conninfo = ''")
        self.standby.sql("SELECT pg_reload_conf()")
        wait_until(lambda: not self.standby.sql("SELECT count(*) FROM pg_stat_wal_receiver"))
        self._lagging = True

    def fail_over(self):
        """Stop the primary, promote the standby, and bring the old primary back as its standby."""
        old, new = self.primary, self.standby
        if not self._lagging:
            self.catch_up()  # so it is connected, and a clean shutdown sends it the rest
        old.stop(crash=self._lagging)
        new.promote()
        (old.copy_from if self._lagging else old.follow)(new)
        self.primary, self.standby, self._lagging = new, old.start(), False

    def close(self):
        for server in (self.standby, self.primary):
            if server:
                server.close()


class PgBouncer:
    """A pooler in transaction mode, before one server. Use it in a `with` block."""

    def __init__(self, server, pool_size=5):
        self._server, self.port = server, free_port()
        self._program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
        _require(self._program, "pgbouncer")
        self._file = server.folder / f"pgbouncer-{self.port}.ini"
        users = self._file.with_suffix(".users")
        users.write_text(f'"woodfrog" "{PASSWORD}"\n')
        settings = {
            "listen_addr": "127.0.0.1",
            "listen_port": self.port,
            "unix_socket_dir": "",
            "auth_type": "plain",
            "auth_file": users,
            "pool_mode": "transaction",
            "default_pool_size": pool_size,
            # Each transaction gets another session, and whatever the last one left there is gone.
            "server_round_robin": 1,
            "server_reset_query_always": 1,
        }
        self._file.write_text(
            f"[databases]\n* = host=127.0.0.1 port={server.port}\n[pgbouncer]\n"
            + "".join(f"{name} = {value}\n" for name, value in settings.items())
        )
        for file in (users, self._file):
            file.chmod(0o644)

    def url(self, direct_url):
        return direct_url.replace(f":{self._server.port}/", f":{self.port}/")

    def __enter__(self):
        with self._file.with_suffix(".log").open("ab") as log:
            self._process = subprocess.Popen(
                [*_AS_USER, self._program, self._file], stdout=log, stderr=log
            )
        try:
            url = self.url(self._server.url("postgres"))
            wait_until(lambda: not psycopg.connect(url).close(), ignoring=psycopg.OperationalError)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()


def _require(found, package, how=None):
    if not found:
        missing = f"{package} is not installed ({how or f'Debian: apt-get install {package}'})"
        if os.environ.get("CI") == "true":
            pytest.fail(missing)
        pytest.skip(missing)


@pytest.fixture(scope="session")
def postgres():
    """A running server, shared by the session. A test that stops it starts it again."""
    _require(find_programs(), "postgresql")
    server = Postgres()
    try:
        yield server.start()
    finally:
        server.close()


@pytest.fixture
def postgres_pair():
    _require(find_programs(), "postgresql")
    with closing(Pair()) as pair:
        yield pair


@pytest.fixture(scope="session")
def pgvector_programs():
    _require((PGVECTOR / "installed").exists(), "pgvector", "run scripts/install-pgvector")
    with programs_with_pgvector() as programs:
        yield programs


@pytest.fixture(scope="session")
def pgvector(pgvector_programs):
    """Like `postgres`, for a server that offers the extension."""
    with closing(Postgres(programs=pgvector_programs)) as server:
        yield server.start()
