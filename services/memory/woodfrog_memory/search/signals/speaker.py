"""A memory scores for being said by the person whom the query is about.

That is an author whom the query names. If it names none, "I" means the role `user`, and "you said"
means the role `assistant`.
"""

import functools
from collections.abc import Collection, Iterable

from woodfrog_memory.search.signals.evidence import Evidence, Scores
from woodfrog_memory.text import terms

# A query that holds only a title or an article of someone's name does not name them.
_NOT_NAMES = frozenset({"mr", "mrs", "ms", "dr", "prof", "de", "van", "von", "com", "org"})


def score(evidence: Evidence, so_far: Scores) -> Scores:
    if evidence.authors:
        return {key: 1 for key, each in evidence.facts.items() if each.author in evidence.authors}
    if role := evidence.intent.role:
        return {key: 1 for key, each in evidence.facts.items() if each.role == role}
    return {}


def named(authors: Iterable[str], query_terms: Collection[str]) -> dict[str, frozenset[str]]:
    """The authors whom a query names, each with the query's terms that name them.

    Part of a name is enough. But "Ana Silva" does not also name Ana Costa, if both are authors.
    """
    found = {author: used for author in authors if (used := _terms(author) & set(query_terms))}
    return {a: used for a, used in found.items() if not any(used < u for u in found.values())}


@functools.lru_cache(maxsize=1024)
def _terms(author: str) -> frozenset[str]:
    return frozenset(terms.of_query(author)[0]) - _NOT_NAMES
