"""A memory scores for what the reranker, which reads it together with the query, makes of it."""

from woodfrog_memory.search.signals.evidence import Evidence, Scores


def score(evidence: Evidence, so_far: Scores) -> Scores:
    if not (scores := evidence.rerank_scores):
        return {}
    lowest, highest = min(scores.values()), max(scores.values())
    return {
        key: (value - lowest) / (highest - lowest) if highest > lowest else 1
        for key, value in scores.items()
        if key in evidence.facts
    }
