"""Keeps another site's page from calling the service through a visitor's browser.

This matters only without tokens: such a page has no token, and a browser never adds one by itself.
"""

import ipaddress
from collections.abc import Collection, Mapping
from urllib.parse import urlsplit

from woodfrog.errors import Reason

_refused = Reason.PERMISSION_DENIED.error


def check_host(headers: Mapping[str, str], names: Collection[str]) -> None:
    """A site can point its own name at this machine, and then counts as the same origin.

    It cannot do that with an IP address or with localhost.
    """
    try:
        host = urlsplit("//" + headers.get("host", "")).hostname or ""
        if host not in ("localhost", *map(str.lower, names)):
            ipaddress.ip_address(host)
    except ValueError:
        raise _refused(
            "without tokens, the Host header must be localhost, an IP address, or in http_hosts"
        ) from None


def check_origin(headers: Mapping[str, str]) -> None:
    """Browsers name the calling page in these headers. Other programs send neither."""
    host = headers.get("host", "").lower()
    # Either scheme, since a proxy in front may be the one that speaks TLS.
    ours = headers.get("origin") in (None, f"http://{host}", f"https://{host}")
    if not ours or headers.get("sec-fetch-site", "none") not in ("none", "same-origin"):
        raise _refused("a page from another site may not call this service")
