"""One search's work in the ledger and the index.

Its steps block, and each has a snapshot of its own, since none may be held while the embedder
works. If a hit has changed since it was ranked, all is done again in the last snapshot.
"""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal

import sqlalchemy as sa

from woodfrog import limits
from woodfrog.errors import Reason, WoodfrogError
from woodfrog_memory.ledger import rows
from woodfrog_memory.ledger.embeddings import coverage, generations, vectors
from woodfrog_memory.ledger.embeddings.coverage import Coverage
from woodfrog_memory.ledger.embeddings.vectors import Windows
from woodfrog_memory.ledger.reading import candidates, reads
from woodfrog_memory.ledger.reading.reads import Scope, View
from woodfrog_memory.model import records
from woodfrog_memory.model.records import Record
from woodfrog_memory.search import bm25, fusion, legs
from woodfrog_memory.spaces.active_generation import ActiveGeneration
from woodfrog_memory.text import periods

# Measured: reranking more finds no more.
_RERANK_DEPTH = 30
RERANK_CHARACTERS = 2000
# Hits are read in steps, so that the reply's limit is met before memory runs out.
_STEP = 32


@dataclass(frozen=True, kw_only=True)
class Query:
    text: str
    scope: Scope
    limit: int
    mode: Literal["hybrid", "keyword", "vector"] = "hybrid"
    on_degraded: Literal["mark", "allow_empty", "fail"] = "mark"
    rerank: bool = False
    recency_weight: float = 0
    importance_weight: float = 0
    diversity: float = 0
    neighbours: int = 0

    @property
    def depth(self) -> int:
        """How many candidates each leg brings."""
        return max(fusion.DEPTH + 1, self.limit)


@dataclass(frozen=True)
class Hit:
    record: Record
    parts: dict[str, float]
    keyword_rank: int
    vector_rank: int
    similarity: float | None
    before: list[Record]
    after: list[Record]


@dataclass
class Run:
    query: Query
    active: ActiveGeneration
    #: Each reason for which the answer is degraded, with its message.
    problems: dict[str, str] = field(default_factory=dict)
    coverage: Coverage = field(default_factory=Coverage)
    vector: Windows | None = None
    #: By memory key: what the cross-encoder is to read, and its scores.
    rerank_texts: dict[int, str] = field(default_factory=dict)
    opinion: dict[int, float] = field(default_factory=dict)
    hits: list[Hit] = field(default_factory=list)
    #: It found nothing, although its scope holds memories.
    missed: bool = False
    #: A reindex has replaced its generation.
    outdated: bool = False
    _view: View = field(init=False)
    _keyword_leg: fusion.Leg = ()
    _vector_leg: fusion.Leg = ()
    _facts: dict[int, fusion.Facts] = field(default_factory=dict)

    def survey(self, connection: sa.Connection) -> None:
        """The first step: all that needs no vector."""
        self._view = view = View(connection, self.query.scope)
        self.coverage = coverage.of(view, self.active.generation.key, self.active.position)
        if self.query.mode != "vector":
            self._match_keywords(view)

    def rank(self, connection: sa.Connection) -> None:
        """The second step. It is the last, unless the query asks to rerank."""
        view = self._view.later(connection)
        self._match_vector(view)
        if not self.query.rerank:
            self.finish(connection)
            return
        found = rows.by_key(connection, [s.key for s in self._fused(view)[:_RERANK_DEPTH]])
        self.rerank_texts = {key: r.content.text[:RERANK_CHARACTERS] for key, r in found.items()}

    def survey_and_rank(self, connection: sa.Connection) -> None:
        self.survey(connection)
        self.rank(connection)

    def finish(self, connection: sa.Connection) -> None:
        view = self._view.later(connection)
        if not self._read_hits(view, self._chosen(view)):
            self._facts, self.hits = {}, []
            self.survey(connection)
            self._match_vector(view := self._view)
            self._read_hits(view, self._chosen(view))
        self.missed = not self.hits and view.holds_any()

    def _chosen(self, view: View) -> list[fusion.Scored]:
        query, ranking = self.query, self._fused(view)
        if query.diversity:
            ranking = ranking[: query.depth]
            keys = [scored.key for scored in ranking]
            stored = vectors.of_memories(view.connection, self.active.generation.key, keys)
            centres = {key: vectors.centre(each.windows) for key, each in stored.items()}
            ranking = fusion.diversified(ranking, centres, query.diversity, query.limit)
        return ranking[: query.limit]

    def _match_keywords(self, view: View) -> None:
        self._keyword_leg = legs.keyword_leg(view, self.query.text, self.query.depth, self._facts)

    def _match_vector(self, view: View) -> None:
        index, generation = self.active.index, self.active.generation.key
        if index and self.vector is not None:
            try:
                self._vector_leg = legs.vector_leg(
                    view, index, generation, self.vector, self.query.depth, self._facts
                )
            except WoodfrogError as error:
                self._vector_leg, self.problems[error.reason] = (), error.message
            if not self._vector_leg:
                self.outdated = all(g.key != generation for g in generations.read(view.connection))
        if self.outdated:
            self.problems[Reason.INDEX_UNAVAILABLE] = "the space has just moved to another model"
        if self.query.mode == "vector" and self.problems:  # keywords stand in
            self._match_keywords(view)

    def _fused(self, view: View) -> list[fusion.Scored]:
        query, facts = self.query, self._facts
        parts = fusion.combine(self._keyword_leg, self._vector_leg, bm25.rarity(1, view.documents))
        if self.opinion:
            fusion.add_opinion(parts, self.opinion)
        lenders = fusion.lenders(parts, facts)
        fusion.lend(parts, lenders, candidates.neighbours(view, lenders))
        facts |= candidates.by_key(view, parts.keys() - facts.keys())
        wishes = fusion.Preferences(
            now=records.now(),
            periods=periods.named_in(query.text, datetime.now(UTC)),
            recency=query.recency_weight,
            importance=query.importance_weight,
        )
        return fusion.rank(parts, facts, wishes)

    def _read_hits(self, view: View, ranking: list[fusion.Scored]) -> bool:
        """False if one of them is no longer at the version that was ranked."""
        query, size = self.query, 0
        keyword_ranks = {key: rank for rank, (key, _) in enumerate(self._keyword_leg, 1)}
        vector_ranks = {
            key: (rank, cosine) for rank, (key, cosine) in enumerate(self._vector_leg, 1)
        }
        for start in range(0, len(ranking), _STEP):
            step = ranking[start : start + _STEP]
            found = rows.by_key(view.connection, [scored.key for scored in step])
            for scored in step:
                record = found.get(scored.key)
                if record is None or record.version != self._facts[scored.key].version:
                    return False
                before, after = candidates.around(view, record, query.neighbours)
                size += sum(map(reads.size_of, (record, *before, *after)))
                limits.enforce("the reply, before all its hits are in,", size, limits.MESSAGE_BYTES)
                vector_rank, cosine = vector_ranks.get(scored.key, (0, None))
                ranks = keyword_ranks.get(scored.key, 0), vector_rank
                self.hits.append(Hit(record, scored.parts, *ranks, cosine, before, after))
        return True
