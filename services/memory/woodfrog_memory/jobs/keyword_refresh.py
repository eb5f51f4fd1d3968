"""Renews the keyword index after an upgrade. See `ledger/lookup/keyword_refresh.py`."""

from woodfrog_memory.ledger.database import WHOLE_STORE, Database
from woodfrog_memory.ledger.lookup import keyword_refresh
from woodfrog_memory.ledger.reading.reads import Scope, View
from woodfrog_memory.model.jobs import DONE, Job, Pause

# Only a start gives it work, so the interval matters only after a failure.
_INTERVAL = 10
# Guessed: leaves writers and searches about a third of the time.
_BETWEEN_STEPS = Pause(0.025)


class KeywordRefresh:
    def __init__(self, database: Database) -> None:
        self._database = database
        with database.reading() as connection:
            self._under_way = bool(keyword_refresh.stale_below(connection))
        self.job = Job("keyword_refresh", self._step, _INTERVAL)

    async def is_behind_in(self, scope: Scope) -> bool:
        """Whether some memory in these namespaces may still have its old entry."""
        return self._under_way and await self._database.read_for(
            scope.tenant,
            lambda connection: keyword_refresh.any_stale(
                connection, View(connection, scope).namespace_keys
            ),
        )

    async def _step(self) -> Pause:
        if self._under_way:
            self._under_way = await self._database.write(WHOLE_STORE, keyword_refresh.step)
        return _BETWEEN_STEPS if self._under_way else DONE
