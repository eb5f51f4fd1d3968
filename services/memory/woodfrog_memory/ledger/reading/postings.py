"""Reads the keyword index for a search. `lookup/keyword_table.py` says what a posting is."""

from collections.abc import Sequence

import numpy as np

from woodfrog_memory.ledger.lookup import keywords
from woodfrog_memory.ledger.lookup.keywords import Postings
from woodfrog_memory.ledger.reading.reads import View


def in_namespaces(view: View, terms: Sequence[str]) -> list[Postings]:
    """The postings of each term in the view's namespaces. The view's filter is not applied."""
    return keywords.lookup(view.connection, view.namespace_keys, terms)


def in_memories(view: View, memory_keys: Sequence[int], terms: Sequence[str]) -> list[Postings]:
    """The postings of each term in these memories alone."""
    found: dict[str, list[int]] = {term: [] for term in terms}
    for term, posting, count in keywords.table(view.connection).occurrences(memory_keys, terms):
        found[term] += [posting] * count
    return [np.array(postings, dtype=np.int64) for postings in found.values()]


def document_counts(view: View, terms: Sequence[str]) -> Sequence[int]:
    """How many memories contain each term. This costs far less than reading their postings."""
    return keywords.table(view.connection).document_counts(view.namespace_keys, terms)


def known(view: View, ascending: Sequence[str]) -> set[str]:
    """Those of these terms that a memory in the view's namespaces contains."""
    return keywords.table(view.connection).known(view.namespace_keys, ascending)
