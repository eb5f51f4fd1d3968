"""Moving a space to another embedding model, or cancelling that move."""

from woodfrog.settings.memory import DEFAULT_SPACE
from woodfrog_memory.app.parts.monitor import SpaceState
from woodfrog_memory.app.service import Service


async def reindex(service: Service, space: str, *, embedder: str, cancel: bool) -> SpaceState:
    """Returns the state of the space at once. The move itself goes on in the background."""
    space = space or DEFAULT_SPACE
    if cancel:
        await service.spaces.cancel_reindex(space)
    else:
        await service.spaces.reindex(space, embedder)
    status = await service.monitor.status()
    return next(state for state in status.spaces if state.generation.space == space)
