"""Connections to a PostgreSQL server, and what their errors mean."""

import sqlalchemy as sa

from woodfrog.errors import Reason, WoodfrogError
from woodfrog_memory.ledger.backends import faults

_UNWRITABLE = {"53100", "25006"}  # disk_full, read_only_sql_transaction


def is_postgres_url(location: str) -> bool:
    return location.startswith(("postgresql://", "postgres://"))


def create_engine(url: str, *, pool_size: int) -> sa.Engine:
    try:
        if not is_postgres_url(url):
            raise ValueError(url)
        parsed = sa.make_url(url).set(drivername="postgresql+psycopg")
    except (sa.exc.ArgumentError, ValueError):
        raise Reason.INVALID_ARGUMENT.error(
            "a database URL looks like postgresql://user:password@host:5432/name"
        ) from None
    # Unless the URL says otherwise, notice a silent server within seconds.
    patience = {"connect_timeout": "3", "keepalives_idle": "5", "tcp_user_timeout": "15000"}
    try:
        return sa.create_engine(
            parsed.set(query={**patience, **parsed.query}),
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


def explain(error: sa.exc.DBAPIError, *, writing: bool) -> WoodfrogError | None:
    """The fault of the database that `error` stands for. None for a fault of our own SQL."""
    if writing and getattr(error.orig, "sqlstate", None) in _UNWRITABLE:
        return faults.unwritable(error)
    if isinstance(error, sa.exc.OperationalError) or error.connection_invalidated:
        return faults.unreachable(error)
    return None
