"""Puts the vector leg's cosines on a scale from 0 to 1, which is the same for every model."""

from woodfrog_memory.model.candidates import Ranked

# Guessed. A small share depends on rank, which keeps the order of those that the scale puts at 0.
_RANK_SHARE = 0.02
# Measured: in a full leg, the best and the last are about this far apart, as a share of the
# distance from the cosine of an unrelated text up to 1.
_USUAL_SPREAD = 0.2


def closeness(leg: Ranked, depth: int, unrelated: float) -> dict[int, float]:
    """The scale runs from the best candidate, at 1, to the one at place `depth`, at 0.

    Unlike ranks, it keeps the gap after a clear winner. `unrelated` is the query's cosine to a text
    on another subject. It keeps the slight differences among a few memories from filling the scale.
    """
    if not leg:
        return {}
    top, floor = leg[0][1], leg[:depth][-1][1]
    if len(leg) < depth:
        floor = min(floor, top - _USUAL_SPREAD * (1 - unrelated))
    found, rank = {}, 0
    for at, (key, score) in enumerate(leg):
        rank = rank if score == leg[rank][1] else at
        share = max(0.0, score - floor) / (top - floor) if top > floor else float(score == top)
        found[key] = (1 - _RANK_SHARE) * share + _RANK_SHARE / (1 + rank)
    return found
