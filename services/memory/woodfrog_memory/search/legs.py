"""The two legs of a search. Each asks an index, and keeps only what the ledger confirms.

Filters have one evaluator, the ledger. A leg first takes its index's best and checks those, which
settles a broad filter. If too few pass, the filter is narrow: the ledger lists its matches, and the
index is asked for the best among them.
"""

from collections.abc import Callable, Sequence

from woodfrog_memory.index.follower import Follower
from woodfrog_memory.ledger.embeddings.vectors import Windows
from woodfrog_memory.ledger.lookup import keywords
from woodfrog_memory.ledger.reading import candidates
from woodfrog_memory.ledger.reading.reads import View
from woodfrog_memory.search import bm25
from woodfrog_memory.search.fusion import Facts, Leg
from woodfrog_memory.text import terms

# Guessed. More terms than this are a pasted page, whose first ones say enough.
_MOST_TERMS = 256
_SECOND_TRY = 8
# Measured: this many postings take about as long as the rest of a search.
_POSTINGS = 6000
# Guessed: how many times the wanted matches are scored for common terms too.
_SHORTLIST = 6
# Guessed: reading this many memories' entries costs about what a common word's postings do.
_FEW_MEMORIES = 2000


def _match(view: View, query: str, depth: int | None) -> bm25.Matches:
    """Score enough memories to find the best `depth`; with None, all that match.

    In a large scope the rarer terms draw up a shortlist, and the common ones, which weigh least and
    cost most, are read for that alone.
    """
    if not (view.namespace_keys and (wanted := _terms(query))):
        return bm25.Matches()
    scope = (view.connection, view.namespace_keys)
    statistics = (keywords.LENGTH_BITS, view.documents, view.length)
    common: dict[str, int] = {}
    if depth and len(wanted) > 1 and view.documents > _POSTINGS // 2:
        common = _common(dict(zip(wanted, keywords.holders(*scope, wanted), strict=True)), depth)
    rare = [term for term in wanted if term not in common]
    matches = bm25.score(keywords.lookup(*scope, rare), *statistics)
    if not (depth and common):
        return matches
    shortlist = [key for key, _ in matches.best(_SHORTLIST * depth)]
    postings = keywords.lookup_among(view.connection, shortlist, list(common))
    return matches.plus(bm25.score(postings, *statistics, list(common.values())))


def _match_all(view: View, query: str) -> bm25.Matches:
    """Score every match in scope: from the memories' own entries, if a filter leaves few."""
    if len(keys := view.keys(_FEW_MEMORIES + 1)) > _FEW_MEMORIES:
        return _match(view, query, None)
    wanted = _terms(query)
    postings = keywords.lookup_among(view.connection, keys, wanted)
    holders = keywords.holders(view.connection, view.namespace_keys, wanted)
    return bm25.score(postings, keywords.LENGTH_BITS, view.documents, view.length, holders)


def _terms(query: str) -> list[str]:
    """Stop words count only when the query has no other term."""
    telling, stop = terms.of_query(query)
    return (telling or stop)[:_MOST_TERMS]


def _common(holders: dict[str, int], depth: int) -> dict[str, int]:
    """The terms whose postings do not fit the budget, once rarer ones have filled a shortlist."""
    common, taken = {}, 0
    for term, count in sorted(holders.items(), key=lambda item: item[1]):
        if taken >= _SHORTLIST * depth and taken + count > _POSTINGS:
            common[term] = count
        else:
            taken += count
    return common


def keyword_leg(view: View, query: str, depth: int, facts: dict[int, Facts]) -> Leg:
    """The best `depth` matches in scope. What the ledger says of them is added to `facts`."""
    matches = _match(view, query, depth)

    def check(keys: list[int]) -> dict[int, Facts]:
        return candidates.by_key(view, keys)

    def best(count: int, among: Sequence[int] | None) -> Leg:
        return (matches if among is None else matches.among(among)).best(count)

    if not matches.complete:
        # A shortlist will do if enough of its head is in scope. Otherwise score every match.
        found = matches.best(2 * depth)
        if len(passed := check([key for key, _ in found])) >= depth:
            facts.update(passed)
            return [(key, score) for key, score in found if key in passed][:depth]
        matches = _match_all(view, query)
    return _confirmed(best, check, view.keys, depth, facts)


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
