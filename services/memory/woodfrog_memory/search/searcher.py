"""Runs a search, and says how much of its scope the answer covers."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from prometheus_client import Counter, Histogram

from woodfrog import namespaces
from woodfrog.errors import Reason, WoodfrogError
from woodfrog.settings import MemorySettings
from woodfrog_memory.ledger.database import Database
from woodfrog_memory.ledger.embeddings import vectors
from woodfrog_memory.ledger.embeddings.coverage import Coverage
from woodfrog_memory.model.deadlines import Deadline
from woodfrog_memory.search.run import RERANK_CHARACTERS, Hit, Query, Run
from woodfrog_memory.spaces.manager import Spaces
from woodfrog_memory.text import chunks

_HITS = Histogram(
    "woodfrog_search_hits", "Hits in each answer.", buckets=(0, 1, 2, 3, 5, 10, 20, 100)
)
_EMPTY = Counter("woodfrog_searches_empty", "Searches that found nothing in a scope with memories.")
_DEGRADED = Counter("woodfrog_searches_degraded", "Searches that were degraded.")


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
            # Shielded: a caller that leaves must not interrupt the change of generations.
            await asyncio.shield(self._spaces.refresh())
            run = await self._run(query, caller)
        return self._conclude(run)

    async def _run(self, query: Query, caller: Deadline) -> Run:
        run = Run(query, self._spaces.live(str(query.scope.space)))
        if query.mode == "keyword":
            await self._database.read(run.survey_and_rank)
        else:
            # The keyword leg runs while the embedder works.
            await asyncio.gather(self._embed(run, caller), self._database.read(run.survey))
            await self._database.read(run.rank)
        if query.rerank:
            await self._rerank(run, caller)
            await self._database.read(run.finish)
        return run

    async def _embed(self, run: Run, caller: Deadline) -> None:
        active, limit = run.active, self._settings.query_deadline
        try:
            if (link := active.link()) is None or not (active.index and active.generation.model):
                raise active.why_no_link().error()
            texts = chunks.cut(run.query.text)
            found = await link.embed(
                texts, active.generation.model, query=True, limit=limit, caller=caller
            )
            if not (usable := [windows for windows in found if windows is not None]):
                raise Reason.TEXT_REJECTED.error("the model gave no usable vector for the query")
            run.vector = vectors.centre(np.concatenate(usable))
            if active.index.position is None:
                with suppress(TimeoutError):  # it returns at once, unless the index is just opening
                    await asyncio.wait_for(active.index.catch_up(), caller.shrink(limit))
        except WoodfrogError as error:
            run.problems[error.reason] = error.message

    async def _rerank(self, run: Run, caller: Deadline) -> None:
        try:
            if (link := run.active.link()) is None:
                raise Reason.RERANKER_UNAVAILABLE.error(
                    f"reranking failed: {run.active.why_no_link().message}"
                )
            if run.rerank_texts:
                scores = await link.rerank(
                    run.query.text[:RERANK_CHARACTERS], list(run.rerank_texts.values()), caller
                )
                run.opinion = dict(zip(run.rerank_texts, scores, strict=True))
        except WoodfrogError as error:
            run.problems[error.reason] = error.message

    def _conclude(self, run: Run) -> Answer:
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
