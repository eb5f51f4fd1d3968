"""Long-term memory for AI agents. The records that calls return are in `woodfrog.records`."""

from importlib import import_module
from typing import TYPE_CHECKING

from woodfrog.errors import (
    ConflictError,
    DegradedWarning,
    IncompleteError,
    InvalidInputError,
    LockedError,
    NotFoundError,
    OverloadedError,
    QuotaError,
    Reason,
    RefusedError,
    UnauthorizedError,
    UnavailableError,
    WoodfrogError,
)
from woodfrog.records import Memory

__all__ = [
    "AsyncClient",
    "Client",
    "ConflictError",
    "DegradedWarning",
    "IncompleteError",
    "InvalidInputError",
    "LockedError",
    "Memory",
    "NotFoundError",
    "OverloadedError",
    "QuotaError",
    "Reason",
    "RefusedError",
    "UnauthorizedError",
    "UnavailableError",
    "WoodfrogError",
]

if TYPE_CHECKING:
    from woodfrog.client import AsyncClient, Client
else:

    def __getattr__(name: str) -> type:
        # On first use, so that importing an error or a stub does not load gRPC and pydantic.
        if name in ("AsyncClient", "Client"):
            return getattr(import_module("woodfrog.client"), name)
        raise AttributeError(f"module 'woodfrog' has no attribute {name!r}")
