"""Reads postgresql:// URLs, which may name several hosts. No error quotes the URL."""

import re
from urllib.parse import unquote

import sqlalchemy as sa

from woodfrog.errors import Reason

_HOST_LIST = re.compile(r"(\w+://(?:[^@]*@)?)([^/?@]*,[^/?@]*)((?:[/?][^@]*)?)")
_HOST = re.compile(r"(?:\[([^\]]+)\]|([^:\[\]]+))(?::(\d+))?")


def is_postgres_url(location: str) -> bool:
    return location.startswith(("postgresql://", "postgres://"))


def parse(text: str) -> sa.URL:
    """A list of hosts, as in `//a:5432,b:5433/name`, moves to the parameters `host` and `port`."""
    try:
        if not is_postgres_url(text):
            raise ValueError
        listed = _HOST_LIST.fullmatch(text)
        url = _with_hosts(*listed.groups()) if listed else sa.make_url(text)
        # With an @ in the password, the rest of it would pass for a host, and errors name hosts.
        if "@" in (url.host or ""):
            raise ValueError
    except (sa.exc.ArgumentError, ValueError):
        raise Reason.INVALID_ARGUMENT.error(
            "a database URL looks like postgresql://user:password@host:5432/name, or names "
            "several hosts as in @one:5432,two:5432/name. Write %40 for any @ in the user or the "
            "password."
        ) from None
    return url


def has_several_hosts(url: sa.URL) -> bool:
    given = url.normalized_query
    return any("," in ",".join(given.get(name, ())) for name in ("host", "hostaddr"))


def _with_hosts(before: str, hosts: str, after: str) -> sa.URL:
    names, ports = [], []
    for host in hosts.split(","):
        if (found := _HOST.fullmatch(host)) is None:
            raise ValueError
        names.append(unquote(found[1] or found[2]))
        ports.append(found[3] or "5432")
    listed = {"host": ",".join(names), "port": ",".join(ports)}
    return sa.make_url(before + after).update_query_dict(listed)
