"""Fits a search's answer into a number of characters.

Long texts are cut first, all to the same length, so that one long memory cannot crowd out the rest.
Then the worst hits go, and last the neighbours of the best. What was left out is said, and so is
degradation, whatever the budget.
"""

import bisect
from collections.abc import Iterator
from dataclasses import replace
from typing import cast

from pydantic_core import to_json

from woodfrog import records
from woodfrog.mcp.results import Hit, Recalled, excerpt

#: Room for every notice at once.
SMALLEST = 1000
# Guessed: a shorter excerpt says too little to choose by.
_SHORTEST_TEXT = 200
_CAUSE_CHARACTERS = 250


def fit(found: records.Found, budget: int) -> Recalled:
    """The fullest answer whose JSON has at most `budget` characters."""

    def fits(hits: list[records.Hit], characters: int) -> bool:
        return len(to_json(_answer(found, hits, characters)).decode()) <= budget

    hits = next((hits for hits in _ever_fewer(found.hits) if fits(hits, _SHORTEST_TEXT)), [])
    if fits(hits, budget):
        return _answer(found, hits, budget)
    # Size is not quite monotonic, as a text that becomes whole loses its mark. But bisection only
    # steps over lengths that it saw fit.
    longer = range(_SHORTEST_TEXT + 1, budget)
    steps = bisect.bisect_left(longer, True, key=lambda characters: not fits(hits, characters))
    return _answer(found, hits, _SHORTEST_TEXT + steps)


def _ever_fewer(hits: list[records.Hit]) -> Iterator[list[records.Hit]]:
    for count in range(len(hits), 0, -1):
        yield hits[:count]
    for best in hits[:1]:
        for reach in reversed(range(max(len(best.before), len(best.after)))):
            before = best.before[-reach:] if reach else []
            yield [replace(best, before=before, after=best.after[:reach])]


def _answer(found: records.Found, hits: list[records.Hit], characters: int) -> Recalled:
    answer = Recalled(degraded=found.degraded, hits=[_hit(hit, characters) for hit in hits])
    notices = []
    if found.degraded:
        answer["reasons"] = found.reasons
        notices.append(
            f"This answer is degraded: {(found.message or '')[:_CAUSE_CHARACTERS]}. Memories that "
            "share no words with the query may be missing, so do not conclude that none exists."
        )
    elif unindexed := found.pending + found.set_aside:
        notices.append(f"Memories that only their own words find for now: {unindexed}.")
    if omitted := _count(found.hits) - _count(hits):
        answer["omitted"] = omitted
        notices.append("Some memories were left out to fit; raise max_characters to see them.")
    # The notice comes first, where a model cannot miss it.
    return {"notice": " ".join(notices), **answer} if notices else answer


def _hit(hit: records.Hit, characters: int) -> Hit:
    brief = cast(Hit, excerpt(hit.memory, characters))
    if hit.before:
        brief["before"] = [excerpt(memory, characters) for memory in hit.before]
    if hit.after:
        brief["after"] = [excerpt(memory, characters) for memory in hit.after]
    return brief


def _count(hits: list[records.Hit]) -> int:
    return sum(1 + len(hit.before) + len(hit.after) for hit in hits)
