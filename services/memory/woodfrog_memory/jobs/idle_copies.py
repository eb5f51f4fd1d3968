"""Frees the copies of namespaces that nobody is searching. See `ledger/copies/`."""

from woodfrog_memory.ledger.copies.cache import Copies
from woodfrog_memory.model.jobs import DONE, Job, Pause

_INTERVAL = 30


def job(copies: Copies) -> Job:
    async def step() -> Pause:
        copies.drop_idle()
        return DONE

    return Job("idle_copies", step, _INTERVAL)
