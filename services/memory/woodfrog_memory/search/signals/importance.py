"""A memory scores for its `importance`, if the query sets `importance_weight`."""

from woodfrog_memory.search.signals.evidence import Evidence, Scores

# A memory without an importance counts as halfway between the lowest and the highest.
_UNRATED = 0.5


def score(evidence: Evidence, so_far: Scores) -> Scores:
    if not (evidence.importance_weight and so_far):
        return {}
    # Ratings are halved, so that subtracting two extreme ones cannot overflow.
    halves = {
        key: rating / 2 for key in so_far if (rating := evidence.facts[key].importance) is not None
    }
    # The scale is from 0 to 1, widened to take in any rating outside that.
    lowest, highest = min([0, *halves.values()]), max([1 / 2, *halves.values()])
    shares = {key: (half - lowest) / (highest - lowest) for key, half in halves.items()}
    most = evidence.importance_weight * max(so_far.values())
    return {key: most * shares.get(key, _UNRATED) for key in so_far}
