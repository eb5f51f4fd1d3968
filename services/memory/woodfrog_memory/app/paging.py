"""Page tokens. They are sealed, because positions would tell how much other tenants have stored."""

import base64
import json
from typing import Any, TypeVar

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESSIV

from woodfrog import limits
from woodfrog.errors import Reason
from woodfrog.v1 import memory_pb2 as pb
from woodfrog_memory.ledger.store import Store

Request = TypeVar(
    "Request", pb.ListMemoriesRequest, pb.ListNamespacesRequest, pb.ListRevisionsRequest
)

# Padded to a multiple of this, so that a token's length does not give a key's size away.
_BLOCK = 48


def size(asked: int, what: str = "the page", default: int = 100) -> int:
    if asked < 0:
        raise Reason.INVALID_ARGUMENT.error(f"{what} cannot have {asked} items")
    limits.enforce(what, asked, limits.PAGE_ITEMS, "items")
    return asked or default


class PageTokens:
    def __init__(self, store: Store) -> None:
        self._cipher, self._epoch = AESSIV(store.secret), store.epoch.encode()

    def seal(self, request: Request, position: Any) -> str:
        """The token of the page after `position`; empty for None."""
        if position is None:
            return ""
        plain = json.dumps(position).encode()
        sealed = self._cipher.encrypt(plain + b" " * (-len(plain) % _BLOCK), self._context(request))
        return base64.urlsafe_b64encode(sealed).decode()

    def open(self, request: Request) -> Any:
        """The position in a request's token; None for the first page."""
        if not request.page_token:
            return None
        try:
            sealed = base64.urlsafe_b64decode(request.page_token)
            return json.loads(self._cipher.decrypt(sealed, self._context(request)))
        except (InvalidTag, ValueError):
            raise Reason.INVALID_ARGUMENT.error(
                "the page token is not from a reply to this request; start again without it"
            ) from None

    def _context(self, request: Request) -> list[bytes]:
        rest = type(request)()
        rest.CopyFrom(request)
        rest.page_token, rest.page_size = "", 0
        return [
            self._epoch,
            type(request).__name__.encode() + rest.SerializeToString(deterministic=True),
        ]
