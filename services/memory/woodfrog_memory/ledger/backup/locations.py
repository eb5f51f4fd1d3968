"""Where a backup is, and how to name that place without its password."""

from dataclasses import dataclass, field
from pathlib import Path

import sqlalchemy as sa

from woodfrog.errors import Reason
from woodfrog_memory.ledger.backends import postgresql_urls

# The parameters of a URL that tell one database from another. Others may be secrets.
_NAMING = {"host", "hostaddr", "port", "dbname", "service", "options"}


@dataclass(frozen=True)
class Location:
    #: A SQLite file, or a postgresql:// URL with its password.
    address: Path | str = field(repr=False)
    #: For replies, errors, logs and the record of runs.
    name: str


def parse(text: str, *, local: bool = False) -> Location:
    """A `local` path was typed on this host, so it may be relative. Errors never quote `text`."""
    if postgresql_urls.is_postgres_url(text):
        return Location(text, _without_secrets(text))
    if not text or any(mark in text for mark in (":/", "password=", "\0")):
        raise Reason.INVALID_ARGUMENT.error(
            "a backup is a file's path, or a URL like postgresql://user:password@host:5432/name"
        )
    path = Path(text).expanduser().absolute() if local else Path(text)
    if not path.is_absolute():
        raise Reason.INVALID_ARGUMENT.error(
            "the path of a backup must be absolute: it names a file on the service's host"
        )
    return Location(path, str(path))


def _without_secrets(text: str) -> str:
    # With a second @, part of the password could pass for the name of the host or the database.
    if text.count("@") > 1:
        raise Reason.INVALID_ARGUMENT.error(
            "a database URL looks like postgresql://user:password@host:5432/name, "
            "with %40 for any @ in the user or the password"
        )
    url = postgresql_urls.parse(text)
    query = {key: value for key, value in url.query.items() if key in _NAMING}
    bare = sa.URL.create("postgresql", url.username, None, url.host, url.port, url.database, query)
    return bare.render_as_string()
