"""Connections to a PostgreSQL server, and what their errors mean.

No state may outlive a transaction, since a pooler such as PgBouncer can give the next transaction
to another of the server's sessions. So locks are transaction locks, and settings are local.
"""

import re
from typing import Any

import sqlalchemy as sa

from woodfrog.errors import Reason, WoodfrogError
from woodfrog_memory.ledger.backends import faults, postgresql_urls

_DISK_FULL, _READ_ONLY = "53100", "25006"
_NOT_ALLOWED, _NO_SCHEMA = "42501", "3F000"


def create_engine(url: str, *, pool_size: int) -> sa.Engine:
    parsed = postgresql_urls.parse(url).set(drivername="postgresql+psycopg")
    # Unless the URL says otherwise, notice a silent server within seconds.
    defaults = {"connect_timeout": "3", "keepalives_idle": "5", "tcp_user_timeout": "15000"}
    if postgresql_urls.has_several_hosts(parsed):
        # libpq's own default takes the first host that answers, even if that is a standby.
        defaults["target_session_attrs"] = "read-write"
    try:
        engine = sa.create_engine(
            parsed.set(query={**defaults, **parsed.query}),
            pool_size=pool_size,
            max_overflow=8,
            pool_pre_ping=True,
            pool_use_lifo=True,
            hide_parameters=True,
        )
    except ImportError:
        raise Reason.EXTRA_MISSING.error(
            "PostgreSQL needs the extra `postgres`: install woodfrog[postgres]"
        ) from None
    except sa.exc.ArgumentError:
        raise Reason.INVALID_ARGUMENT.error(
            "the hosts and ports in the database URL do not match: give each host one port"
        ) from None
    sa.event.listen(engine, "connect", _prepare_only_without_pooler, insert=True)
    sa.event.listen(engine, "checkin", _drop_if_standby)
    return engine


def explain(error: sa.exc.DBAPIError, engine: sa.Engine, *, writing: bool) -> WoodfrogError | None:
    """The fault of the database that `error` stands for. None for a fault of our own SQL."""
    state = getattr(error.orig, "sqlstate", None)
    if state == _READ_ONLY:
        # Such a connection stays open after a failover. A new one may reach the new primary.
        engine.dispose()
        return Reason.LEDGER_UNAVAILABLE.error(
            f"the ledger's server takes no writes ({faults.cause(error)}): it is a standby, or was "
            "set read-only. Writes resume by themselves once the URL leads to a primary.",
            retry_after=1,
        )
    if advice := missing_grant(error, engine.url):
        return Reason.LEDGER_UNAVAILABLE.error(f"the ledger's database refuses: {advice}")
    if writing and state == _DISK_FULL:
        return faults.unwritable(error)
    if isinstance(error, sa.exc.OperationalError) or error.connection_invalidated:
        return faults.unreachable(error)
    return None


def missing_grant(error: sa.exc.DBAPIError, url: sa.URL) -> str | None:
    """If the role lacks a privilege, the cause and the statement that grants it."""
    state, cause = getattr(error.orig, "sqlstate", None), faults.cause(error)
    if state not in (_NOT_ALLOWED, _NO_SCHEMA):
        return None
    role = _quoted(url.username) if url.username else "the_role"
    if state == _NO_SCHEMA or (error.statement or "").lstrip().upper().startswith("CREATE TABLE"):
        named = re.search(r"for schema (.+)", cause)
        grant = f"GRANT USAGE, CREATE ON SCHEMA {_quoted(named[1]) if named else 'public'}"
        return (
            f"{cause}. The role cannot create tables. "
            f"As the database's owner, run `{grant} TO {role};` in that database."
        )
    return (
        f"{cause}. The role must own Woodfrog's tables, or belong to the role that does. "
        f"As a superuser, run `GRANT the_owner TO {role};`."
    )


def _quoted(name: str) -> str:
    return name if re.fullmatch(r"[a-z_][a-z0-9_]*", name) else '"' + name.replace('"', '""') + '"'


def _prepare_only_without_pooler(connection: Any, _entry: sa.pool.ConnectionPoolEntry) -> None:
    """Prepared statements belong to a session. A pooler shows itself by a made-up process id."""
    (pid,) = connection.execute("SELECT pg_backend_pid()").fetchone()
    connection.rollback()
    if pid != connection.info.backend_pid:
        connection.prepare_threshold = None


def _drop_if_standby(connection: Any, entry: sa.pool.ConnectionPoolEntry) -> None:
    """If it were kept, reads would stay on the standby after the URL led to a primary again."""
    open_ = connection is not None and not connection.closed
    if open_ and connection.info.parameter_status("in_hot_standby") == "on":
        entry.invalidate()
