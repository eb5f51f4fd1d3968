"""What a signal is given."""

from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from woodfrog_memory.model.candidates import Facts, Ranked
from woodfrog_memory.text.periods import Period

#: A number for each of some memories, by key.
Scores = Mapping[int, float]


class Evidence(NamedTuple):
    """Everything that is known about the query and its candidates."""

    #: The best matches by BM25, and by cosine.
    keyword_leg: Ranked = ()
    vector_leg: Ranked = ()
    #: The BM25 score of a word that only one memory in scope contains.
    unique_word_score: float = 1
    #: Empty, unless the reranker was asked and answered.
    rerank_scores: Scores = MappingProxyType({})
    #: For the best matches, the keys of the memories at `neighbours.DISTANCES` from them.
    neighbours: Mapping[int, Sequence[int | None]] = MappingProxyType({})
    facts: Mapping[int, Facts] = MappingProxyType({})
    #: The times that the query names.
    periods: Sequence[Period] = ()
    #: In microseconds since the Unix epoch.
    now: int = 0
    recency_weight: float = 0
    importance_weight: float = 0


#: Takes the evidence and each candidate's score so far, and returns what to add to those scores.
Signal = Callable[[Evidence, Scores], Scores]
