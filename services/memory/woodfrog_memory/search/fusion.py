"""Adds up the signals into one ranking. A candidate's score is the sum of its parts."""

from collections.abc import Mapping
from typing import NamedTuple

from woodfrog_memory.search.signals.evidence import Evidence, Signal

#: By memory key: what each signal, by name, adds to that candidate's score.
Parts = Mapping[int, Mapping[str, float]]


class Scored(NamedTuple):
    key: int
    parts: Mapping[str, float]

    @property
    def score(self) -> float:
        return sum(self.parts.values())


def add(parts: Parts, group: Mapping[str, Signal], evidence: Evidence) -> Parts:
    """Add a group of signals. Each sees the scores as they were before the group."""
    scores, added = totals(parts), dict(parts)
    for name, signal in group.items():
        for key, part in signal(evidence, scores).items():
            added[key] = {**added.get(key, {}), name: part}
    return added


def totals(parts: Parts) -> dict[int, float]:
    return {key: sum(each.values()) for key, each in parts.items()}


def ordered(parts: Parts) -> list[Scored]:
    """Best first. Of candidates with equal scores, the newer comes first."""
    ranking = sorted(((score, key) for key, score in totals(parts).items()), reverse=True)
    return [Scored(key, parts[key]) for _, key in ranking]
