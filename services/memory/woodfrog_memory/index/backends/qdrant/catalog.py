"""The names of the collections on a server, and which of them is published.

woodfrog-STORE-EPOCH-GENERATION                an alias of the published build
woodfrog-STORE-EPOCH-GENERATION-SERIAL-TAG     one build's collection
"""

import secrets
from collections.abc import Collection
from contextlib import closing

from woodfrog.settings import MemorySettings
from woodfrog_memory.index.backends.qdrant.connection import Connection
from woodfrog_memory.ledger.store import Store

#: Guessed: the time limit for creating or deleting a collection, or moving an alias.
COLLECTION_SECONDS = 60


class Catalog:
    """The collections of one generation."""

    def __init__(self, connection: Connection, store: Store, generation: int) -> None:
        self.connection, self.alias = connection, f"{_epoch_prefix(store)}{generation}"

    def new_name(self, number: int) -> str:
        return f"{self.alias}-{number}-{secrets.token_hex(4)}"

    def published(self) -> str | None:
        with self.connection.use() as client:
            aliases = client.get_aliases().aliases
        return next((a.collection_name for a in aliases if a.alias_name == self.alias), None)

    def builds(self) -> list[str]:
        """All of them, with any drafts."""
        return [name for name in _names(self.connection) if name.startswith(f"{self.alias}-")]

    def delete(self, name: str) -> None:
        _delete(self.connection, name)


def serial(name: str | None) -> int:
    """A build's number. Each new build has a higher one than the published build."""
    return int(name.split("-")[-2]) if name else 0


def discard_others(
    settings: MemorySettings, store: Store, keep: Collection[int], *, other_epochs: bool
) -> None:
    ours = _store_prefix(store) if other_epochs else _epoch_prefix(store)
    kept = tuple(f"{_epoch_prefix(store)}{generation}-" for generation in keep)
    with closing(Connection(settings)) as connection:
        for name in _names(connection):
            if name.startswith(ours) and not name.startswith(kept):
                _delete(connection, name)


def _names(connection: Connection) -> list[str]:
    with connection.use() as client:
        return [collection.name for collection in client.get_collections().collections]


def _delete(connection: Connection, name: str) -> None:
    with connection.use() as client:
        client.delete_collection(name, timeout=COLLECTION_SECONDS)


def _store_prefix(store: Store) -> str:
    return f"woodfrog-{store.id.replace('-', '')}-"


def _epoch_prefix(store: Store) -> str:
    return f"{_store_prefix(store)}{store.epoch.replace('-', '')}-"
