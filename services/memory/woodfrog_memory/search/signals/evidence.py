"""What a signal is given."""

from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from woodfrog_memory.model.candidates import Facts, Link, Shape
from woodfrog_memory.search.legs.bm25 import TermScores
from woodfrog_memory.search.signals.words import Words
from woodfrog_memory.text.intent import Intent
from woodfrog_memory.text.periods import Period

#: A number for each of some memories, by key.
Scores = Mapping[int, float]


class Evidence(NamedTuple):
    """Everything that is known about the query and its candidates."""

    intent: Intent = Intent()
    #: The times that the query names.
    periods: Sequence[Period] = ()
    #: The candidates' authors that the query names, each with the terms that name them.
    authors: Mapping[str, frozenset[str]] = MappingProxyType({})
    #: In microseconds since the Unix epoch.
    now: int = 0
    recency_weight: float = 0
    importance_weight: float = 0

    #: The candidates.
    facts: Mapping[int, Facts] = MappingProxyType({})
    shapes: Mapping[int, Shape] = MappingProxyType({})
    #: The pairs of memories that are near each other in a thread, around the best matches.
    links: Sequence[Link] = ()
    #: What each candidate scores for each of the query's terms.
    words: Words = Words()
    #: The same scores as the keyword leg found them, with their terms.
    term_scores: TermScores = TermScores()
    #: The closest memories in meaning, each with its place on a scale from 0 to 1.
    closeness: Scores = MappingProxyType({})
    #: Empty, unless the reranker was asked and answered.
    rerank_scores: Scores = MappingProxyType({})


#: Takes the evidence and each candidate's score so far, and returns a value for some candidates.
Signal = Callable[[Evidence, Scores], Scores]
