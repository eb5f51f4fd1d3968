"""A memory scores for being recent, if the query sets `recency_weight`."""

from woodfrog_memory.search.signals.evidence import Evidence, Scores

# Guessed: 30 days, in microseconds.
_HALF_LIFE = 30 * 86_400_000_000


def score(evidence: Evidence, so_far: Scores) -> Scores:
    if not (evidence.recency_weight and so_far):
        return {}
    moments = {key: evidence.facts[key].moment for key in so_far}
    # Age counts from the newest candidate, so that the signal also works among old memories.
    newest = min(evidence.now, max(moments.values()))
    most = evidence.recency_weight * max(so_far.values())
    return {key: most * 0.5 ** (max(0, newest - at) / _HALF_LIFE) for key, at in moments.items()}
