"""Picks hits that differ from each other, by maximal marginal relevance."""

from collections.abc import Mapping, Sequence

import numpy as np
import numpy.typing as npt

from woodfrog_memory.search.fusion import Scored


def pick(
    ranking: Sequence[Scored],
    vectors: Mapping[int, npt.NDArray[np.float32]],
    weight: float,
    limit: int,
) -> Sequence[Scored]:
    """Choose one at a time. A candidate loses score for resembling one that is already chosen."""
    if not vectors or len(ranking) < 2:
        return ranking[:limit]
    blank = np.zeros_like(next(iter(vectors.values())))
    matrix = np.stack([vectors.get(scored.key, blank) for scored in ranking])
    cosines = matrix @ matrix.T
    # Each model uses its own part of the cosine's range, so measure from the lowest one here.
    floor = min(float(cosines[cosines != 0].min()), 0.99)
    resemblance = np.clip((cosines - floor) / (1 - floor), 0, 1)
    scores = np.array([scored.score for scored in ranking])
    penalty, taken = np.zeros(len(ranking)), np.zeros(len(ranking), bool)
    picks = []
    for _ in range(min(limit, len(ranking))):
        cost = weight * scores[0] * penalty
        best = int(np.argmax(np.where(taken, -np.inf, scores - cost)))
        picks.append(Scored(ranking[best].key, float(scores[best] - cost[best]), float(cost[best])))
        taken[best], penalty = True, np.maximum(penalty, resemblance[best])
    return picks
