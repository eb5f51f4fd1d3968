"""Watches whether the ledger can be written, so that the status shows when it cannot."""

from woodfrog.errors import Reason, WoodfrogError
from woodfrog.settings import MemorySettings
from woodfrog_memory import outages
from woodfrog_memory.ledger import maintenance
from woodfrog_memory.ledger.database import Database
from woodfrog_memory.model.jobs import Job
from woodfrog_memory.model.recovery import Outage, Recovery

_PROBE_SECONDS = 30


class LedgerHealth:
    """It only reports. Writes are tried even during an outage, so they resume as soon as they can.

    Any read or write that finds the database unusable begins an outage. A test write ends it.
    """

    def __init__(self, database: Database, settings: MemorySettings) -> None:
        self._database = database
        self._recovery: Recovery[Database] = Recovery(
            self._probe,
            name="the ledger",
            unavailable=Reason.LEDGER_UNAVAILABLE,
            interval=settings.revalidate_interval,
            probe_timeout=_PROBE_SECONDS,
            on_change=outages.reporter("ledger"),
        )
        self._recovery.backend = database
        database.on_fault = self._note_fault
        self.job = Job("ledger_probe", self._recovery.step, settings.revalidate_interval)

    @property
    def outage(self) -> Outage | None:
        return self._recovery.outage

    def _note_fault(self, error: WoodfrogError) -> None:
        # Naming the database makes later faults count for nothing, so they do not delay the probe.
        self._recovery.fail(error, self._database)

    async def _probe(self) -> Database:
        await self._database.write((), maintenance.test_write)
        return self._database
