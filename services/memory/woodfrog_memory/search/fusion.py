"""Adds up the signals into one ranking. A candidate's score is the sum of its parts."""

from collections.abc import Container, Mapping
from types import MappingProxyType
from typing import NamedTuple

from woodfrog_memory.search.signals.evidence import Evidence, Scores, Signal


class Scored(NamedTuple):
    key: int
    parts: Mapping[str, float]

    @property
    def score(self) -> float:
        return sum(self.parts.values())


class Tally(NamedTuple):
    """The candidates' scores so far, by memory key."""

    #: What each signal, by name, has added.
    parts: Mapping[int, Mapping[str, float]] = MappingProxyType({})
    scores: Scores = MappingProxyType({})

    def add(self, group: Mapping[str, Signal], evidence: Evidence) -> "Tally":
        """Add a group of signals. Each sees the scores as they were before the group."""
        parts, scores = dict(self.parts), dict(self.scores)
        for name, signal in group.items():
            for key, part in signal(evidence, self.scores).items():
                parts[key] = {**parts[key], name: part} if key in parts else {name: part}
                scores[key] = sum(parts[key].values())
        return Tally(parts, scores)

    def only(self, keys: Container[int]) -> "Tally":
        scores = {key: score for key, score in self.scores.items() if key in keys}
        return Tally({key: self.parts[key] for key in scores}, scores)

    def best(self, count: int) -> list[Scored]:
        """Best first. Of candidates with equal scores, the newer comes first."""
        ranking = sorted(zip(self.scores.values(), self.scores, strict=True), reverse=True)
        return [Scored(key, self.parts[key]) for _, key in ranking[:count]]
