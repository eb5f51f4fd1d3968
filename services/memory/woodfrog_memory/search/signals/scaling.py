"""Puts the scores of a leg on a scale from 0 to 1, so that the two legs can be added."""

from woodfrog_memory.model.candidates import Ranked

#: The scale runs from a leg's best candidate, at 1, to the first one after this many, at 0.
DEPTH = 30
# Guessed. A small share depends on rank, which keeps the order of those that the scale puts at 0.
_RANK_SHARE = 0.02


def gains(leg: Ranked, floor: float | None = None) -> dict[int, float]:
    """Each candidate's place on the scale. In a short leg, `floor` is the score that maps to 0.

    Unlike ranks, these keep the gap after a clear winner. So a sure keyword match survives a model
    that does not know the language, and a sure match by meaning survives misleading keywords.
    """
    if not leg:
        return {}
    top = leg[0][1]
    if floor is None or len(leg) > DEPTH:
        floor = leg[: DEPTH + 1][-1][1]
    found, rank = {}, 0
    for at, (key, score) in enumerate(leg):
        rank = rank if score == leg[rank][1] else at
        share = max(0.0, score - floor) / (top - floor) if top > floor else float(score == top)
        found[key] = (1 - _RANK_SHARE) * share + _RANK_SHARE / (1 + rank)
    return found
