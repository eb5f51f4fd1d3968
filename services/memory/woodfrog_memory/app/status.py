"""What is wrong now, and how much is waiting: for GetStatus, and for the gauges."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field

import sqlalchemy as sa
from prometheus_client import Gauge

from woodfrog.errors import Reason, WoodfrogError
from woodfrog.settings import MemorySettings
from woodfrog_memory.ledger.database import Database
from woodfrog_memory.ledger.embeddings import backlog, coverage
from woodfrog_memory.ledger.embeddings.coverage import Coverage
from woodfrog_memory.ledger.embeddings.generations import Generation
from woodfrog_memory.ledger.reading import reads
from woodfrog_memory.model import records
from woodfrog_memory.model.records import MICROS
from woodfrog_memory.model.recovery import Outage, Recovery
from woodfrog_memory.spaces.active_generation import ActiveGeneration
from woodfrog_memory.spaces.manager import Spaces

_DEGRADED = Gauge(
    "woodfrog_degraded", "1 while the service is degraded for this reason.", ("reason",)
)
_SINCE = Gauge(
    "woodfrog_degraded_since_time_seconds", "When the oldest current degradation began, or 0."
)
_MEMORIES = Gauge("woodfrog_memories", "Stored memories, without deleted and expired ones.")
_PENDING = Gauge(
    "woodfrog_pending_memories", "Memories that are not yet searchable by meaning.", ("space",)
)
_AGE = Gauge("woodfrog_pending_age_seconds", "How long the oldest of those has waited.", ("space",))
_SET_ASIDE = Gauge(
    "woodfrog_set_aside_memories", "Memories that the embedder rejected or crashed on.", ("space",)
)
_REINDEX = Gauge(
    "woodfrog_reindex_remaining_memories", "Memories that a reindex has yet to embed.", ("space",)
)

#: Every reason that a status can give.
REASONS = (
    *(reason for reason in Reason if reason.startswith(("PROVIDER_", "INDEX_"))),
    Reason.EMBEDDER_LOADING,
    Reason.EMBEDDER_OVERDUE,
    Reason.EMBEDDER_UNAVAILABLE,
    Reason.OVERLOADED,
    Reason.MODEL_MISMATCH,
    Reason.LEDGER_UNAVAILABLE,
    Reason.DISK_UNWRITABLE,
)
_GAUGE_SECONDS = 1
_LISTED = 20


@dataclass(frozen=True)
class Move:
    model: str
    done_count: int
    total_count: int
    blocked: str


@dataclass
class SpaceState:
    generation: Generation
    embedder_ready: bool
    coverage: Coverage = field(default_factory=Coverage)
    move: Move | None = None
    #: It is gone from the settings and holds nothing, so nobody misses its embedder.
    retired: bool = False


@dataclass
class Status:
    spaces: list[SpaceState]
    #: Each with the space that it affects, or "".
    outages: list[tuple[str, Outage]] = field(default_factory=list)
    memory_count: int = 0
    set_aside: list[tuple[str, str, backlog.State]] = field(default_factory=list)


class Monitor:
    def __init__(
        self,
        database: Database,
        settings: MemorySettings,
        spaces: Spaces,
        ledger: Recovery[Database],
    ) -> None:
        self._database, self._settings = database, settings
        self._spaces, self._ledger = spaces, ledger
        self._rate_limited_since: dict[str, int] = {}
        for reason in REASONS:
            _DEGRADED.labels(reason)

    async def status(self, prefix: str = "") -> Status:
        """Counts cover the namespaces under `prefix`. It answers even with the ledger away."""
        in_use = [active for active in self._spaces.active() if active.generation.live]
        status = Status(
            [SpaceState(active.generation, active.link() is not None) for active in in_use]
        )
        with suppress(WoodfrogError):  # then the ledger's outage is in the list below
            await self._database.read(self._count, in_use, status, prefix)
        if self._ledger.outage:
            status.outages.append(("", self._ledger.outage))
        for active, state in zip(in_use, status.spaces, strict=True):
            status.outages += [
                (active.generation.space, each) for each in self._outages(active, state)
            ]
        return status

    async def run(self) -> None:
        while True:
            self._publish(await self.status())
            await asyncio.sleep(_GAUGE_SECONDS)

    def _count(
        self, connection: sa.Connection, in_use: list[ActiveGeneration], status: Status, prefix: str
    ) -> None:
        status.memory_count = reads.total_count(connection, prefix)
        for active, state in zip(in_use, status.spaces, strict=True):
            view = reads.View(connection, reads.Scope(prefix, True, active.generation.space))
            state.coverage = coverage.of(view, active.generation.key, active.position)
            if active.generation.space not in self._settings.embedder_addresses():
                state.retired = coverage.is_empty(connection, active.generation.key)
            if state.coverage.set_aside and not status.set_aside:
                status.set_aside = coverage.set_aside_memories(view, _LISTED)
            target = self._spaces.moving(active.generation.space)
            if target and target.generation.model and not prefix:
                blocked = (
                    target.index and target.index.outage if target.link() else target.why_no_link()
                )
                counts = coverage.progress(connection, target.generation.key)
                state.move = Move(
                    target.generation.model.name, *counts, blocked.message if blocked else ""
                )

    def _outages(self, active: ActiveGeneration, state: SpaceState) -> list[Outage]:
        if state.retired:
            return []
        found, now, space = [], records.now(), active.generation.space
        if (link := active.link()) is None:
            found.append(active.why_no_link())
        if link and link.rate_limited:
            reason, since = (
                Reason.PROVIDER_RATE_LIMITED,
                self._rate_limited_since.setdefault(space, now),
            )
            found.append(Outage(reason, reason.meaning, since))
        else:
            self._rate_limited_since.pop(space, None)
        if active.index and active.index.outage:
            found.append(active.index.outage)
        if behind := state.coverage.overdue(self._settings.pending_grace):
            found.append(behind)
        return found

    def _publish(self, status: Status) -> None:
        current = {outage.reason for _, outage in status.outages}
        for reason in REASONS:
            _DEGRADED.labels(reason).set(reason in current)
        _SINCE.set(min((outage.since for _, outage in status.outages), default=0) / MICROS)
        _MEMORIES.set(status.memory_count)
        for state in status.spaces:
            space, since = state.generation.space, state.coverage.pending_since
            _PENDING.labels(space).set(state.coverage.pending)
            _AGE.labels(space).set((records.now() - since) / MICROS if since else 0)
            _SET_ASIDE.labels(space).set(state.coverage.set_aside)
            _REINDEX.labels(space).set(
                state.move.total_count - state.move.done_count if state.move else 0
            )
