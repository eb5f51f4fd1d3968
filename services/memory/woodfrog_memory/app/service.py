"""The memory service's parts, wired together."""

from collections.abc import Coroutine
from typing import Any

from woodfrog.settings import MemorySettings
from woodfrog_memory.app.status import Monitor
from woodfrog_memory.app.writer import Writer
from woodfrog_memory.jobs.backup.runner import Backups
from woodfrog_memory.jobs.upkeep import Upkeep
from woodfrog_memory.ledger import store
from woodfrog_memory.ledger.database import Database
from woodfrog_memory.search.searcher import Searcher
from woodfrog_memory.spaces.manager import Spaces


class Service:
    def __init__(self, settings: MemorySettings, database: Database) -> None:
        self.settings, self.database = settings, database
        self.store = store.prepare(database)
        self.spaces = Spaces(database, settings, self.store)
        self.spaces.prepare()
        self.writer = Writer(database, settings, self.spaces)
        self.searcher = Searcher(database, settings, self.spaces)
        self.upkeep = Upkeep(database, settings, self.spaces)
        self.monitor = Monitor(database, settings, self.spaces, self.upkeep.health)
        self.backups = Backups(database, settings)

    def jobs(self) -> list[Coroutine[Any, Any, None]]:
        return [self.spaces.run(), self.upkeep.run(), self.monitor.run(), self.backups.run()]
