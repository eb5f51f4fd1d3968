"""Which backend the settings choose.

The server's module is imported only when used, since qdrant-client is slow to load and large.
"""

from collections.abc import Collection

from woodfrog.settings import MemorySettings
from woodfrog_memory.index.backends import embedded
from woodfrog_memory.index.vector_index import Backend
from woodfrog_memory.ledger.embeddings.generations import Generation
from woodfrog_memory.ledger.store import Store

_FOLDER = "index"


def backend(settings: MemorySettings, store: Store, generation: Generation) -> Backend:
    if generation.model is None:
        raise ValueError("a generation has no index until it is bound to a model")
    dimension = generation.model.dimension
    if not settings.qdrant_url:
        return embedded.EmbeddedBackend(
            settings.data / _FOLDER, store.epoch, generation.key, dimension
        )
    from woodfrog_memory.index.backends import qdrant

    return qdrant.QdrantBackend(settings, store, generation.key, dimension)


def discard_others(
    settings: MemorySettings, store: Store, keep: Collection[int], *, other_epochs: bool
) -> None:
    # After a move to a server, no embedded index is wanted: erasures would not reach it.
    embedded.discard_others(
        settings.data / _FOLDER, store.epoch, () if settings.qdrant_url else keep
    )
    if settings.qdrant_url:
        from woodfrog_memory.index.backends import qdrant

        qdrant.discard_others(settings, store, keep, other_epochs=other_epochs)
