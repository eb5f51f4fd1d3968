"""A memory scores for what the reranker, which reads it together with the query, makes of it."""

from woodfrog_memory.search.signals.evidence import Evidence, Scores

_WEIGHT = 2.0


def score(evidence: Evidence, so_far: Scores) -> Scores:
    if not (scores := evidence.rerank_scores):
        return {}
    lowest, highest = min(scores.values()), max(scores.values())
    return {
        key: _WEIGHT * ((value - lowest) / (highest - lowest) if highest > lowest else 1)
        for key, value in scores.items()
    }
