"""The two legs of a search. Each asks an index, and keeps only what the ledger confirms.

Filters have one evaluator, the ledger. A leg first takes its index's best and checks those, which
settles a broad filter. If too few pass, the filter is narrow: the ledger lists its matches, and the
index is asked for the best among them.
"""

from collections.abc import Callable, Sequence

from woodfrog_memory.index.follower import Follower
from woodfrog_memory.ledger import candidates, keywords
from woodfrog_memory.ledger.reads import View
from woodfrog_memory.ledger.vectors import Windows
from woodfrog_memory.search import bm25, terms
from woodfrog_memory.search.fusion import Facts, Leg

# Guessed. More terms than this are a pasted page, whose first ones say enough.
_MOST_TERMS = 256
_SECOND_TRY = 8


def match_keywords(view: View, query: str) -> bm25.Matches:
    """Stop words count only when the query has no other term."""
    telling, stop = terms.of_query(query)
    if not (view.namespace_keys and (wanted := (telling or stop)[:_MOST_TERMS])):
        return bm25.Matches()
    postings = keywords.lookup(view.connection, view.namespace_keys, wanted)
    return bm25.score(postings, keywords.LENGTH_BITS, view.documents, view.length)


def keyword_leg(view: View, matches: bm25.Matches, depth: int, facts: dict[int, Facts]) -> Leg:
    """The best `depth` matches in scope. What the ledger says of them is added to `facts`."""
    return _confirmed(
        lambda count, among: (matches if among is None else matches.among(among)).best(count),
        lambda keys: (
            {key: facts[key] for key in keys if key in facts}
            | candidates.by_key(view, [k for k in keys if k not in facts])
        ),
        view.keys,
        depth,
        facts,
    )


def vector_leg(
    view: View,
    index: Follower,
    generation: int,
    vector: Windows,
    depth: int,
    facts: dict[int, Facts],
) -> Leg:
    """The `depth` nearest memories in scope. What the ledger says of them is added to `facts`."""
    if not view.namespace_keys:
        return []
    return _confirmed(
        lambda count, among: index.search(vector, view.namespace_keys, count, among),
        lambda keys: candidates.by_vector(view, keys),
        lambda: candidates.vectors_in_scope(view, generation),
        depth,
        facts,
    )


def _confirmed(
    best: Callable[[int, Sequence[int] | None], Leg],
    check: Callable[[list[int]], dict[int, Facts]],
    all_in_scope: Callable[[], list[int]],
    depth: int,
    facts: dict[int, Facts],
) -> Leg:
    # A few spare ones absorb entries that were just deleted, or have expired.
    for count in (depth + 4, depth * _SECOND_TRY):
        found = best(count, None)
        passed = check([key for key, _ in found])
        if len(passed) >= depth or len(found) < count:
            break
    else:
        found = best(depth, among) if (among := all_in_scope()) else []
        passed = check([key for key, _ in found])
    facts.update((fact.key, fact) for fact in passed.values())
    return [(passed[key].key, score) for key, score in found if key in passed][:depth]
