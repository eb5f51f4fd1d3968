"""The table of which candidate has which of the query's terms. Several signals read it."""

import itertools
import math
from collections.abc import Collection, Mapping
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from woodfrog_memory.search.legs.bm25 import TermScores

# Thai is the first script in Unicode that puts no spaces between words.
_UNSPACED = "\u0e00"


class Words(NamedTuple):
    #: Each memory's row in `scores`, by key, in the order of the rows.
    rows: Mapping[int, int] = MappingProxyType({})
    #: A column for each term, with its BM25 score in each memory.
    scores: npt.NDArray[np.float64] = np.empty((0, 0))
    #: Multiplying by this puts a row's sum on a scale from 0 to 1.
    scale: float = 0

    def by_key(self, values: npt.NDArray[np.float64]) -> dict[int, float]:
        """Pair a value for each row with that row's key."""
        return dict(zip(self.rows, values.tolist(), strict=True))


def of(found: TermScores, keys: Collection[int], names: Collection[str], unique: float) -> Words:
    """The table for these memories. `unique` is the score of a word that only one memory has.

    The terms in `names` are left out, unless nothing else matches. They name an author, and what
    that person said seldom holds their own name.
    """
    order = sorted(keys)
    scores = found.table(order)
    # In a script without spaces, a pair of letters that nothing has is seldom a word at all.
    kept = [
        holders > 0 or term < _UNSPACED
        for term, holders in zip(found.terms, (scores != 0).sum(axis=0).tolist(), strict=True)
    ]
    if names:
        others = [real and term not in names for term, real in zip(found.terms, kept, strict=True)]
        kept = others if scores[:, others].any() else kept
    scores, whole = scores.compress(kept, axis=1), sum(itertools.compress(found.rarities, kept))
    best = float(scores.sum(axis=1).max(initial=0))
    # All matches count for less if even the best one has only common words, or only a small part
    # of the query.
    scale = math.sqrt(min(1, best / whole)) / max(best, unique) if best else 0
    return Words(dict(zip(order, range(len(order)), strict=True)), scores, scale)
