"""How likely a memory is to bear on a query, from 0 to 1.

A score only orders one search's hits. Relevance looks at one memory and the query, and not at the
other hits, so it can be compared between searches. `python -m benchmarks.fit` measures the numbers.
"""

import math
from typing import NamedTuple


class Match(NamedTuple):
    #: The share of the query's words that the memory has. Rare words count for more.
    #: None: keywords were not searched.
    words: float | None
    #: Its cosine, on a scale from that of an unrelated text, at 0, to 1. None: it is not known.
    meaning: float | None


#: By what is known: the constant of a logistic curve, and its slopes for words and for meaning.
CURVES = {
    "both": (-7.0, 4.4, 20.0),
    "words": (-2.7, 9.5, 0.0),
    "meaning": (-8.0, 0.0, 27.0),
}


def of(match: Match) -> float:
    known = "words" if match.meaning is None else "meaning" if match.words is None else "both"
    constant, for_words, for_meaning = CURVES[known]
    odds = constant + for_words * (match.words or 0) + for_meaning * (match.meaning or 0)
    return 1 / (1 + math.exp(-odds))


def meaning(cosine: float, unrelated: float) -> float:
    # A broken model may give every text the same vector. Then nothing is known to be close.
    return max(0.0, cosine - unrelated) / max(1 - unrelated, 0.01)
