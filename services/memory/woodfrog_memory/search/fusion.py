"""Fuses the legs' results, and the softer signals, into one ranking. A score is a sum of parts."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from woodfrog_memory.text.periods import Period

#: Memory keys with one leg's scores, best first.
Leg = Sequence[tuple[int, float]]

# Measured on three LoCoMo conversations (docs/guide/search.md). Recall is flat around each value.
#: How many of a leg's best set the scale of its scores.
DEPTH = 30
_LENDERS = 8
#: What a hit lends to the member of its thread at each distance. An answer follows its question.
NEIGHBOUR_SHARES = {-2: 0.2, -1: 0.15, 1: 0.3, 2: 0.2}
_TIME_WEIGHT = 1.0
_RERANK_WEIGHT = 2.0
# Guessed. The first keeps the order of those that the scale leaves at zero.
_RANK_SHARE = 0.02
_RECENCY_HALF_LIFE = 30 * 86_400_000_000


class Facts(NamedTuple):
    """What the ledger says of a candidate."""

    key: int
    version: int
    moment: int
    importance: float | None
    thread: str | None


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


def gains(leg: Leg, floor: float | None = None) -> dict[int, float]:
    """A leg's scores from 0 to 1, where 0 is what an unremarkable candidate scores.

    Unlike ranks, these keep the gap after a clear winner. So a sure keyword match survives a model
    that does not know the language, and the other way round.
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


def combine(keyword: Leg, vector: Leg, unique_word: float) -> dict[int, dict[str, float]]:
    """Each candidate's parts from the legs.

    The keyword leg weighs less if even its best scores under `unique_word`, the worth of a word
    that one memory alone holds: a name that is in every other memory is little evidence.
    """
    parts: dict[int, dict[str, float]] = defaultdict(dict)
    # A short keyword leg holds every match, so all other memories score nothing.
    for key, gain in gains(keyword, floor=0).items():
        parts[key]["keyword"] = gain * min(1, keyword[0][1] / unique_word)
    for key, gain in gains(vector).items():
        parts[key]["vector"] = gain
    return parts


def add_opinion(parts: dict[int, dict[str, float]], scores: Mapping[int, float]) -> None:
    """Add a cross-encoder's scores as a third leg, so that its favourites lend too."""
    lowest, highest = min(scores.values()), max(scores.values())
    for key, score in scores.items():
        share = (score - lowest) / (highest - lowest) if highest > lowest else 1
        parts.setdefault(key, {})["rerank"] = _RERANK_WEIGHT * share


def lenders(parts: Mapping[int, dict[str, float]], facts: Mapping[int, Facts]) -> dict[int, float]:
    """Those of the best candidates that are in a thread, with their scores."""
    best = sorted(((sum(each.values()), key) for key, each in parts.items()), reverse=True)
    return {key: score for score, key in best[:_LENDERS] if key in facts and facts[key].thread}


def lend(
    parts: dict[int, dict[str, float]],
    scores: Mapping[int, float],
    neighbours: Mapping[int, Sequence[int | None]],
) -> None:
    """Add what hits lend to their neighbours, which are in the order of NEIGHBOUR_SHARES."""
    for key, around in neighbours.items():
        for neighbour, share in zip(around, NEIGHBOUR_SHARES.values(), strict=True):
            if neighbour is not None:
                own = parts.setdefault(neighbour, {})
                own["neighbours"] = own.get("neighbours", 0) + share * scores[key]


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
