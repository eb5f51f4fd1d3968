"""Namespaces are paths that match exactly, or by whole segments."""

import unicodedata

from woodfrog import limits
from woodfrog.errors import Reason

DEFAULT = "default"
#: The supervisor's canary writes here. Users can neither name it nor see it.
CANARY = "_woodfrog"
#: The request header with which an admin reaches that namespace.
CANARY_HEADER = "woodfrog-canary"


def check(namespace: str) -> str:
    """Return a well-formed namespace, and refuse any other."""
    limits.enforce("the namespace", len(namespace.encode()), limits.NAME_BYTES)
    if "" in namespace.split("/") or any(unicodedata.category(c) == "Cc" for c in namespace):
        raise Reason.INVALID_ARGUMENT.error(
            f"{namespace!r} is not a namespace: write a path such as acme/alice, "
            "with no empty segment and no control character"
        )
    return namespace


def within(namespace: str, prefix: str) -> bool:
    """Whether `namespace` is `prefix` or lies below it. The empty prefix holds everything."""
    return not prefix or namespace == prefix or namespace.startswith(prefix + "/")
