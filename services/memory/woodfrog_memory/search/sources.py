"""What a search needs from the rest of the service. `app/parts/searcher.py` provides it."""

from collections.abc import Sequence
from typing import Protocol

from woodfrog_memory.ledger.copies.cache import Copies
from woodfrog_memory.ledger.database import Database
from woodfrog_memory.ledger.embeddings.vectors import Windows
from woodfrog_memory.model.candidates import Ranked


class VectorSource(Protocol):
    """The ledger, and the vector index of one generation."""

    @property
    def database(self) -> Database: ...

    @property
    def generation(self) -> int: ...

    @property
    def index_position(self) -> int | None:
        """The last change that the index has applied, or None if it cannot be searched."""

    async def nearest(
        self,
        vector: Windows,
        namespace_keys: Sequence[int],
        limit: int,
        among: Sequence[int] | None,
    ) -> Ranked:
        """The closest vector keys, with their cosines. `among` limits them to those keys."""


class Sources(VectorSource, Protocol):
    """The same, with the embedder. A call that fails raises WoodfrogError."""

    @property
    def copies(self) -> Copies | None:
        """The copies of small namespaces, if any are kept."""

    async def embed(self, text: str) -> tuple[Windows, float]:
        """One vector for a query, and its cosine to a text on another subject."""

    async def rerank(self, query: str, texts: Sequence[str]) -> Sequence[float]:
        """The reranker's score for each text."""
