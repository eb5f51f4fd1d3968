"""The Python clients.

Each operation is written once, as a plan that does no I/O (`writing`, `reading`, `operating`).
`Client` and `AsyncClient` differ only in how they carry a plan out.
"""

from woodfrog.client.asynchronous import AsyncClient
from woodfrog.client.blocking import Client

__all__ = ["AsyncClient", "Client"]
