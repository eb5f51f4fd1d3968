"""A memory scores for being from a time that the query names, such as "in May 2023"."""

import math

from woodfrog_memory.search.signals.evidence import Evidence, Scores

_WEIGHT = 1.0


def score(evidence: Evidence, so_far: Scores) -> Scores:
    if not evidence.periods:
        return {}
    best, found = max(so_far.values(), default=0), {}
    # When all candidates match alike, and so score little, the best still gains the full weight.
    scale = max(best, 1) ** 2 / best if best > 0 else 0
    for key, relevance in so_far.items():
        moment = evidence.facts[key].moment
        closeness = max(period.closeness(moment) for period in evidence.periods)
        # It grows with the memory's own score, so the right day alone does not make a hit.
        found[key] = _WEIGHT * closeness * math.sqrt(relevance * scale)
    return found
