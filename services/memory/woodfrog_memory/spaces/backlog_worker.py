"""Embeds whatever lacks a vector. All that it must remember is in the ledger's backlog."""

import asyncio
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress

import numpy as np
import structlog
from prometheus_client import Counter

from woodfrog.errors import WoodfrogError
from woodfrog.settings import MemorySettings
from woodfrog_memory.ledger.database import Database
from woodfrog_memory.ledger.embeddings import backlog
from woodfrog_memory.ledger.embeddings.backlog import Job
from woodfrog_memory.ledger.embeddings.generations import Model
from woodfrog_memory.ledger.embeddings.vectors import Windows
from woodfrog_memory.model import records
from woodfrog_memory.model.records import MICROS
from woodfrog_memory.spaces.embedder_link import CallFailedError, Link
from woodfrog_memory.text import chunks

log = structlog.get_logger()

_RESULTS = Counter("woodfrog_indexer_texts", "Texts that the indexer handled.", ("result",))
_EMBEDDED, _REJECTED, _DEFERRED = map(_RESULTS.labels, ("embedded", "rejected", "deferred"))

# Guessed: a second or two of work for a small model on a CPU.
_MOST_TEXTS, _MOST_CHARACTERS, _LEAST_CHARACTERS = 256, 48_000, 1000
# Finds other replicas' writes, expired claims and rejected texts that are due.
_POLL_SECONDS = 0.5
_LEASE_MARGIN_SECONDS = 5


class BacklogWorker:
    """Three workers: two keep the embedder fed, and one serves writes that are waiting."""

    def __init__(
        self,
        database: Database,
        settings: MemorySettings,
        generation: int,
        model: Model,
        link: Callable[[], Link | None],
        on_vectors: Callable[[], None],
    ) -> None:
        self._database, self._settings = database, settings
        self._generation, self._model = generation, model
        self._link, self._on_vectors = link, on_vectors
        self._lease = int((settings.batch_deadline + _LEASE_MARGIN_SECONDS) * MICROS)
        # Halved by a timeout, so that a slow model still gets through its backlog.
        self._characters = _MOST_CHARACTERS
        self._awaited: set[int] = set()
        self._bells = [asyncio.Event() for _ in range(3)]
        # Finished chunks of texts whose other chunks were put off, so that none is embedded twice.
        self._unfinished: dict[tuple[int, bytes], list[Windows | None]] = {}

    def wake(self, awaited: Collection[int] = ()) -> None:
        """There may be work. A caller is waiting on the memories `awaited`."""
        self._awaited.update(awaited)
        for bell in self._bells:
            bell.set()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as workers:
            workers.create_task(self._work(self._bells[0], suspects=True))
            workers.create_task(self._work(self._bells[1]))
            workers.create_task(self._work(self._bells[2], urgent=True))

    async def _work(
        self, bell: asyncio.Event, *, suspects: bool = False, urgent: bool = False
    ) -> None:
        while True:
            bell.clear()
            try:
                if await self._step(suspects=suspects, urgent=urgent):
                    continue
            except WoodfrogError as error:
                # The link or the ledger's watch has this failure, and the status shows it.
                await asyncio.sleep(error.retry_after or _POLL_SECONDS)
                continue
            with suppress(TimeoutError):
                await asyncio.wait_for(bell.wait(), _POLL_SECONDS)

    async def _step(self, *, suspects: bool, urgent: bool) -> bool:
        only = None
        if urgent:
            only, self._awaited = self._awaited, set()
        if (link := self._link()) is None or only == set():
            return False
        if not await self._database.read(backlog.has_work, self._generation):
            return False
        order = backlog.Order(
            generation=self._generation,
            incarnation=link.incarnation,
            lease=self._lease,
            texts=_MOST_TEXTS,
            characters=self._characters,
            suspects=suspects,
            only=only,
        )
        jobs = await self._database.write((), backlog.claim, order)
        if jobs:
            self._awaited.update((only or set()) - {job.memory_key for job in jobs})
            await self._store(await self._attempt(link, jobs, urgent))
        return bool(jobs)

    async def _attempt(
        self, link: Link, jobs: Sequence[Job], urgent: bool
    ) -> list[tuple[Job, Windows | None]]:
        keys = [job.memory_key for job in jobs]
        cuts = [chunks.cut(job.text) for job in jobs]
        done = [self._unfinished.pop((job.memory_key, job.text_hash), []) for job in jobs]
        owners = [got for cut, got in zip(cuts, done, strict=True) for _ in cut[len(got) :]]
        todo = [chunk for cut, got in zip(cuts, done, strict=True) for chunk in cut[len(got) :]]
        next_owner = iter(owners)
        try:
            for number, texts in enumerate(chunks.calls(todo, self._characters)):
                if number:
                    await self._hold(jobs, records.now() + self._lease)
                limit = self._settings.batch_deadline
                for windows in await link.embed(texts, self._model, urgent=urgent, limit=limit):
                    next(next_owner).append(windows)
                self._characters = min(_MOST_CHARACTERS, self._characters * 5 // 4)
        except WoodfrogError as error:
            _DEFERRED.inc(len(jobs))
            for job, got in zip(jobs, done, strict=True):
                if got:
                    self._unfinished[job.memory_key, job.text_hash] = got
            died = isinstance(error, CallFailedError) and error.died
            if isinstance(error, CallFailedError) and not died:
                self._characters = max(_LEAST_CHARACTERS, self._characters // 2)
                await self._hold(jobs, 0)
            else:
                await self._database.write(
                    _namespaces(jobs),
                    lambda c: backlog.settle(c, self._generation, keys, died=died),
                )
            raise
        return [(job, _joined(got)) for job, got in zip(jobs, done, strict=True)]

    async def _hold(self, jobs: Sequence[Job], until: int) -> None:
        keys = [job.memory_key for job in jobs]
        await self._database.write(_namespaces(jobs), backlog.hold, self._generation, keys, until)

    async def _store(self, results: list[tuple[Job, Windows | None]]) -> None:
        retry_time = records.now() + int(self._settings.rejected_retry_interval * MICROS)
        names = _namespaces([job for job, _ in results])
        while True:
            try:
                await self._database.write(
                    names, backlog.finish, self._generation, results, retry_time
                )
                break
            except WoodfrogError as error:  # the ledger is away; these vectors are paid for
                await asyncio.sleep(error.retry_after or _POLL_SECONDS)
        rejected = sum(windows is None for _, windows in results)
        _EMBEDDED.inc(len(results) - rejected)
        if rejected:
            _REJECTED.inc(rejected)
            log.warning("texts_set_aside", count=rejected)
        self._on_vectors()


def _namespaces(jobs: Sequence[Job]) -> set[str]:
    return {job.namespace for job in jobs}


def _joined(parts: list[Windows | None]) -> Windows | None:
    """A text is searchable by meaning whole, or it is reported."""
    usable = [part for part in parts if part is not None]
    return np.concatenate(usable) if len(usable) == len(parts) else None
