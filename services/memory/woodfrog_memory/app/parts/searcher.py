"""Searches, and says how much of its scope the answer covers."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from prometheus_client import Counter, Histogram

from woodfrog import namespaces
from woodfrog.errors import Reason, WoodfrogError
from woodfrog.settings import MemorySettings
from woodfrog_memory.app.parts.active_generation import IndexSource
from woodfrog_memory.app.parts.search_workers.pool import SearchWorkers
from woodfrog_memory.app.parts.spaces import Spaces
from woodfrog_memory.jobs.keyword_refresh import KeywordRefresh
from woodfrog_memory.ledger.copies.cache import Copies
from woodfrog_memory.ledger.database import Database
from woodfrog_memory.ledger.embeddings import vectors
from woodfrog_memory.ledger.embeddings.vectors import Windows
from woodfrog_memory.model.deadlines import Deadline
from woodfrog_memory.search.query import Answer, Query
from woodfrog_memory.search.state import Search
from woodfrog_memory.text import chunks

_HITS = Histogram(
    "woodfrog_search_hits", "Hits in each answer.", buckets=(0, 1, 2, 3, 5, 10, 20, 100)
)
_EMPTY = Counter("woodfrog_searches_empty", "Searches that found nothing in a scope with memories.")
_DEGRADED = Counter("woodfrog_searches_degraded", "Searches that were degraded.")


class Searcher:
    def __init__(
        self,
        database: Database,
        settings: MemorySettings,
        spaces: Spaces,
        refresh: KeywordRefresh,
        copies: Copies,
        workers: SearchWorkers,
    ) -> None:
        self._database, self._settings, self._spaces = database, settings, spaces
        self._refresh, self._copies, self._workers = refresh, copies, workers

    async def search(self, query: Query, caller: Deadline) -> Answer:
        behind = query.mode != "vector" and await self._refresh.is_behind_in(query.scope)
        search = await self._run(query, caller)
        if search.model_changed:
            # Shielded, so that a caller who leaves does not interrupt the change of generations.
            await asyncio.shield(self._spaces.refresh())
            search = await self._run(query, caller)
        if behind:
            search = search.degraded_by(
                Reason.KEYWORDS_BEHIND.error(
                    "the keyword index is being renewed after an upgrade; until it is, older "
                    "memories match whole words only"
                )
            )
        return self._answer(search)

    async def _run(self, query: Query, caller: Deadline) -> Search:
        active = self._spaces.live(str(query.scope.space))
        limit = self._settings.query_deadline
        sources = _Sources(self._database, active, caller, limit, self._copies)
        return await self._workers.search(query, sources)

    def _answer(self, search: Search) -> Answer:
        """The answer, or an error if it is degraded and the query does not accept that."""
        query, problems = search.query, dict(search.problems)
        if query.mode != "keyword" and (
            behind := search.coverage.overdue(self._settings.pending_grace)
        ):
            problems[behind.reason] = behind.message
        if not namespaces.within(query.scope.namespace, namespaces.CANARY):
            _HITS.observe(len(search.hits or search.selection.entries))
            _EMPTY.inc(search.missed and not query.min_relevance)
            _DEGRADED.inc(bool(problems))
        if problems and (
            query.on_degraded == "fail" or (search.missed and query.on_degraded == "mark")
        ):
            what = "found nothing, and was" if search.missed else "was"
            raise Reason[next(iter(problems))].error(
                f"the search {what} degraded: {'; '.join(problems.values())}",
                retry_after=self._settings.revalidate_interval,
                reasons=",".join(problems),
            )
        return Answer(search.hits, problems, search.coverage, search.selection)


@dataclass(frozen=True)
class _Sources(IndexSource):
    """A generation's embedder and vector index, within one caller's deadline."""

    limit: float
    copies: Copies

    async def embed(self, text: str) -> tuple[Windows, float]:
        active = self.active
        if (link := active.link()) is None or not (active.index and active.generation.model):
            raise active.why_no_link().error()
        own, anchors = chunks.cut(text), active.embedder.anchors
        extra = anchors.wanted()
        try:
            found = await link.embed(
                own + extra,
                active.generation.model,
                query=True,
                limit=self.limit,
                caller=self.caller,
            )
        except WoodfrogError:
            anchors.failed()
            raise
        anchors.add(extra, found[len(own) :])
        if not (usable := [windows for windows in found[: len(own)] if windows is not None]):
            raise Reason.TEXT_REJECTED.error("the model gave no usable vector for the query")
        if active.index.position is None:
            # This returns at once if the index is down, and waits only if it is just opening.
            with suppress(TimeoutError):
                await asyncio.wait_for(active.index.catch_up(), self.caller.shrink(self.limit))
        vector = vectors.centre(np.concatenate(usable))
        return vector, anchors.unrelated(vector)

    async def rerank(self, query: str, texts: Sequence[str]) -> Sequence[float]:
        if (link := self.active.link()) is None:
            why = self.active.why_no_link().message
            raise Reason.RERANKER_UNAVAILABLE.error(f"reranking failed: {why}")
        return await link.rerank(query, texts, self.caller) if texts else ()
