"""The job that copies the status into Prometheus gauges."""

from prometheus_client import Gauge

from woodfrog_memory.app.parts.extractor import Extractor
from woodfrog_memory.app.parts.monitor import REASONS, Monitor, Status
from woodfrog_memory.jobs.extraction import metrics as extraction_metrics
from woodfrog_memory.model import records
from woodfrog_memory.model.jobs import DONE, Job, Pause
from woodfrog_memory.model.records import MICROS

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
_INTERVAL = 1


def job(monitor: Monitor, extractor: Extractor) -> Job:
    async def step() -> Pause:
        _publish(await monitor.status())
        extraction_metrics.publish(await extractor.status(""))
        return DONE

    for reason in REASONS:
        _DEGRADED.labels(reason)
    return Job("gauges", step, _INTERVAL)


def _publish(status: Status) -> None:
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
