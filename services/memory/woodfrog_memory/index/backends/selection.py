"""Chooses the backend that the settings name.

The Qdrant backend is imported only when it is used, since qdrant-client is large and slow to load.
"""

from collections.abc import Collection

from woodfrog.settings import MemorySettings
from woodfrog_memory.index.backends.embedded import folders
from woodfrog_memory.index.backends.embedded.backend import EmbeddedBackend
from woodfrog_memory.index.vector_index import Backend
from woodfrog_memory.ledger.embeddings.generations import Generation
from woodfrog_memory.ledger.store import Store

_FOLDER = "index"


def backend(settings: MemorySettings, store: Store, generation: Generation) -> Backend:
    if generation.model is None:
        raise ValueError("a generation has no index until it is bound to a model")
    dimension = generation.model.dimension
    if not settings.qdrant_url:
        return EmbeddedBackend(settings.data / _FOLDER, store.epoch, generation.key, dimension)
    from woodfrog_memory.index.backends.qdrant.backend import QdrantBackend

    return QdrantBackend(settings, store, generation.key, dimension)


def discard_others(
    settings: MemorySettings, store: Store, keep: Collection[int], *, other_epochs: bool
) -> None:
    """Delete this store's indexes, except those of the generations in `keep`. It blocks."""
    # After a move to a server every embedded index goes, since erasures would no longer reach it.
    folders.discard_others(
        settings.data / _FOLDER, store.epoch, () if settings.qdrant_url else keep
    )
    if settings.qdrant_url:
        from woodfrog_memory.index.backends.qdrant import catalog

        catalog.discard_others(settings, store, keep, other_epochs=other_epochs)
