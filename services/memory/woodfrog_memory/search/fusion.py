"""Adds up the signals into one ranking. A candidate's score is the sum of its parts."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

from woodfrog_memory.search.signals.evidence import Evidence, Scores, Signal


class Scored(NamedTuple):
    key: int
    score: float
    #: What it lost for resembling better candidates.
    resemblance: float = 0


class Tally(NamedTuple):
    #: By signal. One that is not here has a weight of 1.
    weights: Mapping[str, float] = MappingProxyType({})
    #: Each candidate's score so far.
    scores: Scores = MappingProxyType({})
    #: What each signal returned.
    values: Mapping[str, Scores] = MappingProxyType({})

    def add(self, group: Mapping[str, Signal], evidence: Evidence) -> "Tally":
        """Add a group of signals. Each sees the scores as they were before the group."""
        values = {name: signal(evidence, self.scores) for name, signal in group.items()}
        scores = dict(self.scores)
        for name, each in values.items():
            if weight := self.weights.get(name, 1):
                for key, value in each.items():
                    scores[key] += weight * value
        return Tally(self.weights, scores, {**self.values, **values})

    def ranking(self) -> list[Scored]:
        """Best first. Of candidates with equal scores, the newer comes first."""
        ranking = sorted(zip(self.scores.values(), self.scores, strict=True), reverse=True)
        return [Scored(key, score) for score, key in ranking]

    def parts(self, scored: Scored) -> dict[str, float]:
        """What each signal added to a candidate's score."""
        key, weights = scored.key, self.weights
        found = {
            name: each[key] * weights.get(name, 1)
            for name, each in self.values.items()
            if key in each
        }
        return found | {"diversity": -scored.resemblance}
