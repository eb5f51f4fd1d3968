"""Fuses the legs' results, and the softer signals, into one ranking. A score is a sum of parts."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from woodfrog_memory.search.periods import Period

#: Memory keys with one leg's scores, best first.
Leg = Sequence[tuple[int, float]]

_RANK_OFFSET = 10
_NEIGHBOUR_SHARE = 0.3
_TIME_WEIGHT = 0.5
_RERANK_WEIGHT = 1.0
_RECENCY_HALF_LIFE = 30 * 86_400_000_000


class Facts(NamedTuple):
    """What the ledger says of a candidate."""

    key: int
    moment: int
    importance: float | None
    #: The keys of its neighbours in its thread.
    previous: int | None
    next: int | None


@dataclass(frozen=True, kw_only=True)
class Preferences:
    now: int
    periods: Sequence[Period] = ()
    recency: float = 0
    importance: float = 0


@dataclass
class Scored:
    key: int
    parts: dict[str, float] = field(default_factory=dict)

    @property
    def score(self) -> float:
        return sum(self.parts.values())


def by_rank(leg: Leg) -> dict[int, float]:
    return {key: _RANK_OFFSET / (_RANK_OFFSET + rank) for rank, (key, _) in enumerate(leg)}


def combine(keyword: Leg, vector: Leg, facts: Mapping[int, Facts]) -> dict[int, dict[str, float]]:
    """Each candidate's parts from the legs and from its neighbours, which may add candidates."""
    parts: dict[int, dict[str, float]] = defaultdict(dict)
    for name, leg in (("keyword", keyword), ("vector", vector)):
        for key, gain in by_rank(leg).items():
            parts[key][name] = gain
    for key, own in [(key, sum(each.values())) for key, each in parts.items()]:
        for neighbour in (facts[key].previous, facts[key].next):
            if neighbour is not None:
                lent = parts[neighbour].get("neighbours", 0)
                parts[neighbour]["neighbours"] = lent + _NEIGHBOUR_SHARE * own
    return parts


def rank(
    parts: Mapping[int, dict[str, float]], facts: Mapping[int, Facts], wishes: Preferences
) -> list[Scored]:
    """Order the candidates that have facts, which are those that the ledger let through."""
    ranking = [Scored(key, each) for key, each in parts.items() if key in facts]
    best = max((scored.score for scored in ranking), default=0)
    ratings = [rating for s in ranking if (rating := facts[s.key].importance) is not None]
    lowest, highest = min([0, *ratings]), max([1, *ratings])
    newest = min(wishes.now, max((facts[s.key].moment for s in ranking), default=0))
    for scored in ranking:
        fact, relevance = facts[scored.key], scored.score
        if wishes.periods:
            closeness = max(period.closeness(fact.moment) for period in wishes.periods)
            scored.parts["time"] = _TIME_WEIGHT * closeness * math.sqrt(relevance * best)
        if wishes.recency:
            age = max(0, newest - fact.moment)
            scored.parts["recency"] = wishes.recency * best * 0.5 ** (age / _RECENCY_HALF_LIFE)
        if wishes.importance:
            # Halved first, so that extreme ratings cannot overflow. Unrated counts as middling.
            share = (
                0.5
                if fact.importance is None
                else (fact.importance / 2 - lowest / 2) / (highest / 2 - lowest / 2)
            )
            scored.parts["importance"] = wishes.importance * best * share
    return _ordered(ranking)


def with_reranking(ranking: list[Scored], scores: Sequence[float]) -> list[Scored]:
    """Add a cross-encoder's opinion of the first `len(scores)` candidates."""
    opinion = sorted(zip((s.key for s in ranking), scores, strict=False), key=lambda pair: -pair[1])
    best, gains = ranking[0].score, by_rank(opinion)
    for scored in ranking[: len(scores)]:
        scored.parts["rerank"] = _RERANK_WEIGHT * best * gains[scored.key]
    return _ordered(ranking)


def diversified(
    ranking: list[Scored], vectors: Mapping[int, npt.NDArray[np.float32]], weight: float, limit: int
) -> list[Scored]:
    """Maximal marginal relevance: each pick pays for resembling an earlier one."""
    if not vectors or len(ranking) < 2:
        return ranking[:limit]
    blank = np.zeros_like(next(iter(vectors.values())))
    matrix = np.stack([vectors.get(scored.key, blank) for scored in ranking])
    cosines = matrix @ matrix.T
    # Models use different parts of the cosine's range, so measure from these candidates' own floor.
    floor = min(float(cosines[cosines != 0].min()), 0.99)
    resemblance = np.clip((cosines - floor) / (1 - floor), 0, 1)
    scores = np.array([scored.score for scored in ranking])
    penalty, taken = np.zeros(len(ranking)), np.zeros(len(ranking), bool)
    picks = []
    for _ in range(min(limit, len(ranking))):
        cost = weight * scores[0] * penalty
        pick = int(np.argmax(np.where(taken, -np.inf, scores - cost)))
        ranking[pick].parts["diversity"] = -float(cost[pick])
        picks.append(ranking[pick])
        taken[pick], penalty = True, np.maximum(penalty, resemblance[pick])
    return picks


def _ordered(ranking: list[Scored]) -> list[Scored]:
    return sorted(ranking, key=lambda scored: (-scored.score, -scored.key))
