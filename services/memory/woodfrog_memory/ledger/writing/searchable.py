"""How far memories that were just written are from being searchable by meaning."""

from dataclasses import dataclass

import sqlalchemy as sa

from woodfrog_memory.ledger import store
from woodfrog_memory.ledger.embeddings import coverage


@dataclass(frozen=True)
class Progress:
    #: All of them have their vectors.
    embedded: bool
    #: Some are still queued for the embedder, so waiting may help.
    waiting: bool
    #: An index that has applied the change log up to here holds the vectors stored so far.
    last_change: int


def progress(connection: sa.Connection, generation: int, keys: set[int]) -> Progress:
    embedded, waiting = coverage.embedded(connection, generation, keys)
    return Progress(embedded, waiting, store.read(connection).last_change)
