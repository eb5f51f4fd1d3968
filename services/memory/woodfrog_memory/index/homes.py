"""Which backend the settings choose."""

from collections.abc import Collection

from woodfrog.settings import MemorySettings
from woodfrog_memory.index import edge
from woodfrog_memory.index.backend import Backend
from woodfrog_memory.ledger.generations import Generation
from woodfrog_memory.ledger.store import Store

_FOLDER = "index"


def backend(settings: MemorySettings, store: Store, generation: Generation) -> Backend:
    if generation.model is None:
        raise ValueError("a generation has no index until it is bound to a model")
    which = (store.epoch, generation.key, generation.model.dimension)
    return edge.EdgeBackend(settings.data / _FOLDER, *which)


def discard_others(settings: MemorySettings, store: Store, keep: Collection[int]) -> None:
    edge.discard_others(settings.data / _FOLDER, store.epoch, keep)
