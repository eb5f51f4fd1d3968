"""A memory scores for being close to the query in meaning."""

from woodfrog_memory.search.signals.evidence import Evidence, Scores


def score(evidence: Evidence, so_far: Scores) -> Scores:
    return evidence.closeness
