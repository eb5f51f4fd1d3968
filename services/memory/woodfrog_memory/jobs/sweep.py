"""The sweep: it deletes expired memories, and purges whatever is past its retention time."""

from collections.abc import Callable

from woodfrog.settings import MemorySettings
from woodfrog_memory.ledger.database import WHOLE_STORE, Database
from woodfrog_memory.ledger.writing import sweeps
from woodfrog_memory.ledger.writing.clock import Reading
from woodfrog_memory.model.jobs import DONE, MORE, Job, Pause
from woodfrog_memory.model.records import MICROS

# Guessed: seconds that cover the margin of a worker's claim, and replicas whose clocks differ.
_HOLD_MARGIN = 60


def job(database: Database, settings: MemorySettings, on_change: Callable[[], None]) -> Job:
    """`on_change` is called whenever the sweep has changed the ledger."""
    longest_hold = max(settings.rejected_retry_interval, settings.batch_deadline) + _HOLD_MARGIN
    seconds = settings.delete_retention, settings.request_retention, longest_hold
    rules = sweeps.Rules(*(int(each * MICROS) for each in seconds))
    reading: Reading | None = None

    async def step() -> Pause:
        nonlocal reading
        count, reading = await database.write(WHOLE_STORE, sweeps.step, rules, reading)
        if not count:
            return DONE
        on_change()
        return MORE

    return Job("sweep", step, settings.sweep_interval, delay=settings.sweep_interval)
