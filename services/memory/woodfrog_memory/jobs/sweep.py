"""The sweep: it deletes expired memories, and purges whatever is past its retention time."""

from collections.abc import Callable

from woodfrog.settings import MemorySettings
from woodfrog_memory.ledger.database import WHOLE_STORE, Database
from woodfrog_memory.ledger.writing import sweeps
from woodfrog_memory.model.jobs import DONE, MORE, Job, Pause


def job(database: Database, settings: MemorySettings, on_change: Callable[[], None]) -> Job:
    """`on_change` is called whenever the sweep has changed the ledger."""

    async def step() -> Pause:
        retention = settings.delete_retention, settings.request_retention
        if not await database.write(WHOLE_STORE, sweeps.step, *retention):
            return DONE
        on_change()
        return MORE

    return Job("sweep", step, settings.sweep_interval, delay=settings.sweep_interval)
