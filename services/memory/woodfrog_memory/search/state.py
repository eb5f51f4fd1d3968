"""The value that passes from one stage of a search to the next."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from woodfrog.errors import WoodfrogError
from woodfrog_memory.ledger.embeddings.coverage import Coverage
from woodfrog_memory.ledger.embeddings.vectors import Windows
from woodfrog_memory.ledger.reading.reads import View
from woodfrog_memory.model.candidates import Facts, Ranked
from woodfrog_memory.search.fusion import Scored
from woodfrog_memory.search.query import Hit, Query
from woodfrog_memory.text.periods import Period


class Search(NamedTuple):
    """A query, with what the stages have found so far. A stage returns a changed copy."""

    query: Query
    #: The generation whose vectors are searched.
    generation: int
    #: How far its index had followed the ledger before it was asked. None: it is unusable.
    index_position: int | None
    #: Each reason for which the answer is degraded, with its message.
    problems: Mapping[str, str] = MappingProxyType({})

    #: The times that the query names.
    periods: Sequence[Period] = ()
    #: The query's embedding.
    vector: Windows | None = None
    #: The namespaces in scope, with their keyword statistics. Its snapshot has ended.
    view: View | None = None
    coverage: Coverage = Coverage()

    keyword_leg: Ranked = ()
    vector_leg: Ranked = ()
    #: By memory key, for each candidate that the ledger has confirmed.
    facts: Mapping[int, Facts] = MappingProxyType({})
    #: By memory key: the texts for the reranker, and its scores for them.
    rerank_texts: Mapping[int, str] = MappingProxyType({})
    rerank_scores: Mapping[int, float] = MappingProxyType({})
    #: The best `query.depth` candidates.
    ranking: Sequence[Scored] = ()

    hits: Sequence[Hit] = ()
    #: It found nothing, although its scope holds memories.
    missed: bool = False
    #: A memory changed between being ranked and being read, so there are no hits yet.
    stale: bool = False
    #: The space moved to another model during the search, and `generation` no longer exists.
    model_changed: bool = False

    def degraded_by(self, error: WoodfrogError) -> "Search":
        return self._replace(problems={**self.problems, error.reason: error.message})
