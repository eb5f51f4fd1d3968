"""A memory scores for being next to a good match in its thread.

In a conversation, the answer often follows the turn that matches the query, and shares no words
with it.
"""

from collections.abc import Mapping

from woodfrog_memory.model.candidates import Facts
from woodfrog_memory.search.signals.evidence import Evidence, Scores

# The share of a match's score that goes to the memory at each distance. -1 is the one before it.
_SHARES = {-2: 0.2, -1: 0.15, 1: 0.3, 2: 0.2}
DISTANCES = tuple(_SHARES)
# Only this many of the best matches raise their neighbours.
_SOURCES = 8


def sources(so_far: Scores, facts: Mapping[int, Facts]) -> list[int]:
    """The keys of the matches whose neighbours must be looked up."""
    best = sorted(((value, key) for key, value in so_far.items()), reverse=True)
    return [key for _, key in best[:_SOURCES] if key in facts and facts[key].thread]


def score(evidence: Evidence, so_far: Scores) -> Scores:
    found: dict[int, float] = {}
    for key, around in evidence.neighbours.items():
        for neighbour, share in zip(around, _SHARES.values(), strict=True):
            if neighbour is not None:
                found[neighbour] = found.get(neighbour, 0) + share * so_far[key]
    return found
