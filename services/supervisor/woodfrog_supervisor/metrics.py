"""The supervisor's Prometheus metrics. Every series is exported from start-up, at zero."""

from prometheus_client import Counter, Gauge

from woodfrog_supervisor.policy import ACTIONS

PHASES = ("stopped", "unresponsive", "downloading", "loading", "warming", "ready")
CANARY_RESULTS = ("ok", "write_failed", "search_failed", "not_found", "erase_failed")
REVIEW_RESULTS = ("allowed", "refused", "unjudged")

DECISIONS = Counter(
    "woodfrog_supervisor_decisions",
    "Recorded decisions: each change of the loop's verdict, and each request.",
    ("action", "reason"),
)
STARTS = Counter("woodfrog_supervisor_embedder_starts", "Embedder starts seen, without adoptions.")
EXITS = Counter("woodfrog_supervisor_embedder_exits", "Embedder exits seen, for any cause.")
EMBEDDERS = Gauge("woodfrog_supervisor_embedders", "Embedders in each phase.", ("phase",))
OVERDUE = Gauge(
    "woodfrog_supervisor_embedders_overdue", "Embedders not yet ready after the start-up deadline."
)
OK = Gauge("woodfrog_supervisor_ok", "0 while it cannot observe, act or record its decisions.")
REVIEWS = Counter(
    "woodfrog_supervisor_webhook_reviews",
    "Deletions and evictions put to the webhook. Those unjudged went ahead.",
    ("result",),
)

CANARY_ENABLED = Gauge("woodfrog_canary_enabled", "1 unless the canary is turned off.")
CANARY_OK = Gauge("woodfrog_canary_ok", "1 if the canary's latest run succeeded.")
CANARY_LAST_SUCCESS = Gauge(
    "woodfrog_canary_last_success_time_seconds", "When the canary last succeeded. 0: not yet."
)
CANARY_RUNS = Counter("woodfrog_canary_runs", "Canary runs, by result.", ("result",))

for _reason, _action in ACTIONS.items():
    DECISIONS.labels(_action, _reason)
for _phase in PHASES:
    EMBEDDERS.labels(_phase)
for _result in CANARY_RESULTS:
    CANARY_RUNS.labels(_result)
for _result in REVIEW_RESULTS:
    REVIEWS.labels(_result)
