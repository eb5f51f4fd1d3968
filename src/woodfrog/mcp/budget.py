"""Fits a search's answer into a number of characters.

Long texts are cut first, all to the same length, so that one long memory cannot crowd out the rest.
Then the worst hits go, and last the neighbours of the best. What was left out is said, and so is
degradation, whatever the budget.
"""

import bisect
from collections.abc import Iterator
from dataclasses import replace
from typing import TypeVar

from pydantic_core import to_json

from woodfrog import records
from woodfrog.mcp import results
from woodfrog.mcp.results import Hit, Recalled, excerpt

#: Room for every notice at once.
SMALLEST = 1000
USUAL = 8000
#: Hosts refuse a result past about 25,000 tokens, and a character of Chinese is about one token.
SAFE = 20_000
#: No result is longer, whatever is asked for. In English it is under 20,000 tokens.
LARGEST = 60_000
# Guessed: a shorter excerpt says too little to choose by.
_SHORTEST_TEXT = 200
_CAUSE_CHARACTERS = 250


_Item = TypeVar("_Item")


def size(result: object) -> int:
    """The characters that a model reads."""
    return len(to_json(result).decode())


def leading(items: list[_Item], budget: int) -> list[_Item]:
    """As many of the first items as fit."""
    return items[
        : bisect.bisect_right(range(len(items)), budget, key=lambda n: size(items[: n + 1]))
    ]


def cut(words: str, characters: int) -> str:
    """A message, which says so if it is shortened."""
    extra = len(words) - characters
    return f"{words[:characters]} [{extra} more characters left out]" if extra > 0 else words


def fit(found: records.Found, budget: int, offset: int = 0, hint: str = "") -> Recalled:
    """The fullest answer of at most `budget` characters, from the hit at `offset` on."""
    found, budget = replace(found, hits=found.hits[offset:]), min(budget, LARGEST)

    def answer(hits: list[records.Hit], characters: int) -> Recalled:
        return _answer(found, hits, characters, offset, hint)

    def fits(hits: list[records.Hit], characters: int) -> bool:
        return size(answer(hits, characters)) <= budget

    hits = next((hits for hits in _ever_fewer(found.hits) if fits(hits, _SHORTEST_TEXT)), [])
    if fits(hits, budget):
        return answer(hits, budget)
    # Size is not quite monotonic, as a text that becomes whole loses its mark. But bisection only
    # steps over lengths that it saw fit.
    longer = range(_SHORTEST_TEXT + 1, budget)
    steps = bisect.bisect_left(longer, True, key=lambda characters: not fits(hits, characters))
    return answer(hits, _SHORTEST_TEXT + steps)


def _ever_fewer(hits: list[records.Hit]) -> Iterator[list[records.Hit]]:
    for count in range(len(hits), 0, -1):
        yield hits[:count]
    for best in hits[:1]:
        for reach in reversed(range(max(len(best.before), len(best.after)))):
            before = best.before[-reach:] if reach else []
            yield [replace(best, before=before, after=best.after[:reach])]


def _answer(
    found: records.Found, hits: list[records.Hit], characters: int, offset: int, hint: str
) -> Recalled:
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
        if 0 < len(hits) < len(found.hits):
            notices.append(f"Or repeat this with offset={offset + len(hits)} for the next hits.")
    if hint:
        notices.append(hint)
    # The notice comes first, where a model cannot miss it.
    return {"notice": " ".join(notices), **answer} if notices else answer


def _hit(hit: records.Hit, characters: int) -> Hit:
    brief = results.hit(hit, characters)
    if hit.before:
        brief["before"] = [excerpt(memory, characters) for memory in hit.before]
    if hit.after:
        brief["after"] = [excerpt(memory, characters) for memory in hit.after]
    return brief


def _count(hits: list[records.Hit]) -> int:
    return sum(1 + len(hit.before) + len(hit.after) for hit in hits)
