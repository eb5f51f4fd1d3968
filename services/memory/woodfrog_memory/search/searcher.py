"""Runs a search, and says how much of its scope the answer covers."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal

import numpy as np
import sqlalchemy as sa
from prometheus_client import Counter, Histogram

from woodfrog import limits, namespaces
from woodfrog.errors import Reason, WoodfrogError
from woodfrog.settings import MemorySettings
from woodfrog_memory import records
from woodfrog_memory.deadlines import Deadline
from woodfrog_memory.embedding import pieces
from woodfrog_memory.embedding.lane import Lane
from woodfrog_memory.embedding.spaces import Spaces
from woodfrog_memory.ledger import candidates, coverage, generations, reads, rows, vectors
from woodfrog_memory.ledger.coverage import Coverage
from woodfrog_memory.ledger.database import Database
from woodfrog_memory.ledger.reads import Scope, View
from woodfrog_memory.ledger.vectors import Windows
from woodfrog_memory.records import Record
from woodfrog_memory.search import bm25, fusion, legs, periods

_HITS = Histogram(
    "woodfrog_search_hits", "Hits in each answer.", buckets=(0, 1, 2, 3, 5, 10, 20, 100)
)
_EMPTY = Counter("woodfrog_searches_empty", "Searches that found nothing in a scope with memories.")
_DEGRADED = Counter("woodfrog_searches_degraded", "Searches that were degraded.")

# Measured: reranking more finds no more.
_RERANK_DEPTH, _RERANK_CHARACTERS = 30, 2000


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


@dataclass(frozen=True)
class Answer:
    hits: list[Hit]
    #: Each reason for which the answer is degraded, with its message.
    problems: dict[str, str]
    coverage: Coverage


class Searcher:
    def __init__(self, database: Database, settings: MemorySettings, spaces: Spaces) -> None:
        self._database, self._settings, self._spaces = database, settings, spaces

    async def search(self, query: Query, caller: Deadline) -> Answer:
        run = await self._run(query, caller)
        if run.outdated:
            # Shielded: a caller that leaves must not interrupt the change of lanes.
            await asyncio.shield(self._spaces.refresh())
            run = await self._run(query, caller)
        return self._conclude(run)

    async def _run(self, query: Query, caller: Deadline) -> "_Run":
        run = _Run(query, self._spaces.live(str(query.scope.space)))
        if query.mode == "keyword":
            await self._database.read(run.survey_and_rank)
        else:
            # The keyword leg runs while the embedder works.
            await asyncio.gather(self._embed(run, caller), self._database.read(run.survey))
            await self._database.read(run.rank)
        if query.rerank:
            await self._rerank(run, caller)
            await self._database.read(lambda connection: run.fetch(View(connection, query.scope)))
        return run

    async def _embed(self, run: "_Run", caller: Deadline) -> None:
        lane, limit = run.lane, self._settings.query_deadline
        try:
            if (link := lane.link()) is None or not (lane.index and lane.generation.model):
                raise lane.why_no_link().error()
            texts = pieces.cut(run.query.text)
            found = await link.embed(
                texts, lane.generation.model, query=True, limit=limit, caller=caller
            )
            if not (usable := [windows for windows in found if windows is not None]):
                raise Reason.TEXT_REJECTED.error("the model gave no usable vector for the query")
            run.vector = vectors.centre(np.concatenate(usable))
            if lane.index.position is None:
                with suppress(TimeoutError):  # it returns at once, unless the index is just opening
                    await asyncio.wait_for(lane.index.catch_up(), caller.shrink(limit))
        except WoodfrogError as error:
            run.problems[error.reason] = error.message

    async def _rerank(self, run: "_Run", caller: Deadline) -> None:
        try:
            if (link := run.lane.link()) is None:
                raise Reason.RERANKER_UNAVAILABLE.error(
                    f"reranking failed: {run.lane.why_no_link().message}"
                )
            if run.rerank_texts:
                scores = await link.rerank(
                    run.query.text[:_RERANK_CHARACTERS], run.rerank_texts, caller
                )
                run.ranking = fusion.with_reranking(run.ranking, scores)
        except WoodfrogError as error:
            run.problems[error.reason] = error.message

    def _conclude(self, run: "_Run") -> Answer:
        query, problems = run.query, run.problems
        if query.mode != "keyword" and (
            behind := run.coverage.overdue(self._settings.pending_grace)
        ):
            problems[behind.reason] = behind.message
        if not namespaces.within(query.scope.namespace, namespaces.CANARY):
            _HITS.observe(len(run.hits))
            _EMPTY.inc(run.missed)
            _DEGRADED.inc(bool(problems))
        if problems and (
            query.on_degraded == "fail" or (run.missed and query.on_degraded == "mark")
        ):
            what = "found nothing, and was" if run.missed else "was"
            raise Reason[next(iter(problems))].error(
                f"the search {what} degraded: {'; '.join(problems.values())}",
                retry_after=self._settings.revalidate_interval,
                reasons=",".join(problems),
            )
        return Answer(run.hits, problems, run.coverage)


@dataclass
class _Run:
    """One search's progress. Its methods block, and run one after another."""

    query: Query
    lane: Lane
    problems: dict[str, str] = field(default_factory=dict)
    coverage: Coverage = field(default_factory=Coverage)
    matches: bm25.Matches | None = None
    vector: Windows | None = None
    keyword_leg: fusion.Leg = ()
    vector_leg: fusion.Leg = ()
    ranking: list[fusion.Scored] = field(default_factory=list)
    rerank_texts: list[str] = field(default_factory=list)
    hits: list[Hit] = field(default_factory=list)
    #: It found nothing, although its scope holds memories.
    missed: bool = False
    #: A reindex has replaced its lane's generation.
    outdated: bool = False

    def survey(self, connection: sa.Connection) -> None:
        self._survey(View(connection, self.query.scope))

    def rank(self, connection: sa.Connection) -> None:
        self._rank(View(connection, self.query.scope))

    def survey_and_rank(self, connection: sa.Connection) -> None:
        view = View(connection, self.query.scope)
        self._survey(view)
        self._rank(view)

    def _survey(self, view: View) -> None:
        self.coverage = coverage.of(view, self.lane.generation.key, self.lane.position)
        if self.query.mode != "vector":
            self.matches = legs.match_keywords(view, self.query.text, self.query.depth)

    def _rank(self, view: View) -> None:
        query, index, depth = self.query, self.lane.index, self.query.depth
        facts: dict[int, fusion.Facts] = {}
        if index and self.vector is not None:
            try:
                self.vector_leg = legs.vector_leg(
                    view, index, self.lane.generation.key, self.vector, depth, facts
                )
            except WoodfrogError as error:
                self.problems[error.reason] = error.message
            if not self.vector_leg:
                self._notice_swap(view)
        if self.matches is None and self.problems:  # keywords stand in for the vector leg
            self.matches = legs.match_keywords(view, query.text, depth)
        if self.matches is not None:
            self.keyword_leg = legs.keyword_leg(view, query.text, self.matches, depth, facts)

        parts = fusion.combine(self.keyword_leg, self.vector_leg, bm25.rarity(1, view.documents))
        lenders = fusion.lenders(parts, facts)
        fusion.lend(parts, lenders, candidates.neighbours(view, lenders))
        facts |= candidates.by_key(view, parts.keys() - facts.keys())
        wishes = fusion.Preferences(
            now=records.now(),
            periods=periods.named_in(query.text, datetime.now(UTC)),
            recency=query.recency_weight,
            importance=query.importance_weight,
        )
        self.ranking = fusion.rank(parts, facts, wishes)
        if query.rerank:
            keys = [scored.key for scored in self.ranking[:_RERANK_DEPTH]]
            found = rows.by_key(view.connection, keys)
            self.rerank_texts = [found[key].content.text[:_RERANK_CHARACTERS] for key in keys]
        else:
            self._fetch(view, self.ranking)

    def _notice_swap(self, view: View) -> None:
        current = {generation.key for generation in generations.read(view.connection)}
        if self.lane.generation.key not in current:
            self.outdated = True
            self.problems[Reason.INDEX_UNAVAILABLE] = "the space has just moved to another model"

    def fetch(self, view: View) -> None:
        """Finish in a later snapshot, which must confirm the ranking again."""
        still = candidates.by_key(view, [scored.key for scored in self.ranking])
        self._fetch(view, [scored for scored in self.ranking if scored.key in still])

    def _fetch(self, view: View, ranking: list[fusion.Scored]) -> None:
        query = self.query
        if query.diversity:
            ranking = ranking[: query.depth]
            stored = vectors.of_memories(
                view.connection, self.lane.generation.key, [s.key for s in ranking]
            )
            centres = {key: vectors.centre(each.windows) for key, each in stored.items()}
            ranking = fusion.diversified(ranking, centres, query.diversity, query.limit)
        ranking = ranking[: query.limit]
        keyword_ranks = {key: rank for rank, (key, _) in enumerate(self.keyword_leg, 1)}
        vector_ranks = {
            key: (rank, cosine) for rank, (key, cosine) in enumerate(self.vector_leg, 1)
        }
        size = 0
        # In steps, so that the reply's limit is met before memory runs out.
        for start in range(0, len(ranking), 32):
            step = ranking[start : start + 32]
            found = rows.by_key(view.connection, [scored.key for scored in step])
            for scored in step:
                record = found[scored.key]
                before, after = candidates.around(view, record, query.neighbours)
                size += sum(map(reads.size_of, (record, *before, *after)))
                limits.enforce("the reply, before all its hits are in,", size, limits.MESSAGE_BYTES)
                rank, cosine = vector_ranks.get(scored.key, (0, None))
                keyword_rank = keyword_ranks.get(scored.key, 0)
                self.hits.append(
                    Hit(record, scored.parts, keyword_rank, rank, cosine, before, after)
                )
        self.missed = not self.hits and view.holds_any()
