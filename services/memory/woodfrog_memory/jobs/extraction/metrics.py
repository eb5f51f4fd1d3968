"""The metrics of fact extraction. They exist, at zero, without an extractor too."""

from typing import Literal, get_args

from prometheus_client import Counter, Gauge

from woodfrog_memory.model import records
from woodfrog_memory.model.extraction import Status

Result = Literal["done", "failed", "postponed", "outdated"]

ATTEMPTS = Counter("woodfrog_extraction_attempts", "Attempts at extraction.", ("result",))
FACTS = Counter("woodfrog_extraction_facts", "Facts that the model gave.", ("result",))
PROPOSALS = Counter("woodfrog_extraction_proposals", "Replacements that the model proposed.")
_QUEUE = Gauge("woodfrog_extraction_queue", "Messages and facts in the queue.", ("state",))
_AGE = Gauge("woodfrog_extraction_age_seconds", "How long the oldest pending or failed has waited.")
_AWAY = Gauge("woodfrog_extractor_away", "1 while the extractor's model cannot be used.")

for _result in get_args(Result):
    ATTEMPTS.labels(_result)
for _result in ("created", "known", "left_out"):
    FACTS.labels(_result)


def publish(status: Status | None) -> None:
    status = status or Status()
    for state in ("pending", "failed", "set_aside"):
        _QUEUE.labels(state).set(getattr(status, state))
    _AGE.set((records.now() - status.since) / records.MICROS if status.since else 0)
    _AWAY.set(status.outage is not None)
