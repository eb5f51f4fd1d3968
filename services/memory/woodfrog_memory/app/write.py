"""Carries a write from admission to its commit, and waits for it to become searchable."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Literal

import sqlalchemy as sa
from prometheus_client import Gauge

from woodfrog.errors import Reason, WoodfrogError
from woodfrog.settings import MemorySettings
from woodfrog_memory.ledger import store
from woodfrog_memory.ledger.database import Database
from woodfrog_memory.ledger.embeddings import backlog, coverage
from woodfrog_memory.ledger.embeddings.vectors import Windows
from woodfrog_memory.ledger.reading import reads
from woodfrog_memory.ledger.writing import receipts, writes
from woodfrog_memory.ledger.writing.receipts import Receipt, Request
from woodfrog_memory.model import records
from woodfrog_memory.model.deadlines import Deadline
from woodfrog_memory.model.records import Record
from woodfrog_memory.search import duplicates
from woodfrog_memory.spaces.active_generation import ActiveGeneration
from woodfrog_memory.spaces.embedder_link import CallFailedError
from woodfrog_memory.spaces.manager import Spaces
from woodfrog_memory.text import chunks

_IN_FLIGHT = Gauge("woodfrog_writes_in_flight", "Writes that were admitted and have not ended.")

# With the count, this bounds the memory that waiting writes can hold.
_MOST_BYTES = 64 << 20
_RETRY_SECONDS = 0.25
_POLL_SECONDS = 0.01

Refuse = Literal["", "exact", "near"]


@dataclass
class _Preview:
    """What embedding a text before its commit has shown."""

    windows: Windows | None = None
    similar: list[tuple[Record, float]] = field(default_factory=list)
    #: Why the search for near-duplicates was incomplete.
    problem: WoodfrogError | None = None


class Writer:
    def __init__(self, database: Database, settings: MemorySettings, spaces: Spaces) -> None:
        self._database, self._settings, self._spaces = database, settings, spaces
        self._count = self._bytes = 0

    @contextmanager
    def admit(self, size: int) -> Iterator[None]:
        """SQLite has one writer, so a longer queue would only turn refusals into timeouts."""
        full = self._count >= self._settings.max_writes or self._bytes + size > _MOST_BYTES
        if self._database.embedded and full:
            raise Reason.OVERLOADED.error(
                f"{self._count} writes are in flight; this one was not started",
                retry_after=_RETRY_SECONDS,
            )
        self._count, self._bytes = self._count + 1, self._bytes + size
        try:
            with _IN_FLIGHT.track_inprogress():
                yield
        finally:
            self._count, self._bytes = self._count - 1, self._bytes - size

    async def commit(
        self,
        request: Request,
        write: Callable[[sa.Connection], Receipt],
        namespaces: Collection[str] = (),
    ) -> Receipt:
        """Do a write once, in the request's namespace and `namespaces`."""
        try:
            return await self._database.write(
                {request.namespace, *namespaces}, receipts.once, request, write
            )
        finally:
            self._spaces.wake()

    async def add(
        self,
        request: Request,
        draft: writes.Draft,
        on_conflict: writes.OnConflict,
        refuse: Refuse,
        caller: Deadline,
    ) -> Receipt:
        """Add one memory. It is embedded first, so its reply and its vector share its commit."""
        active = self._spaces.live(draft.content.space)
        preview = await self._preview(active, draft, caller)

        def write(connection: sa.Connection) -> Receipt:
            receipt = writes.add(connection, [draft], on_conflict, refuse_exact=bool(refuse))
            ((record, outcome),) = receipt.written
            near = reads.still_current(
                connection, [pair for pair in preview.similar if pair[0].id != draft.id]
            )
            if refuse == "near" and outcome is not records.Outcome.UNCHANGED:
                _refuse_near(near, preview.problem)
            twins = reads.same_text(connection, draft.namespace, draft.id, draft.content.text)
            similar = [(twin, 1.0) for twin in twins] + [
                pair for pair in near if pair[0] not in twins
            ]
            self._record_attempt(connection, active, record, preview)
            unchecked = preview.problem.reason if preview.problem else ""
            return replace(receipt, similar=similar[:5], similar_unchecked=unchecked)

        return await self.commit(request, write)

    async def indexed(self, request: Request, receipt: Receipt, patience: float) -> bool:
        """Whether all that was written is searchable by meaning, after any useful wait."""
        keys = defaultdict(set)
        for record, _ in receipt.written:
            keys[record.content.space].add(record.key)
        if request.validate_only or "" in keys:  # not stored, or since erased
            return False
        give_up = asyncio.get_running_loop().time() + patience
        with suppress(WoodfrogError):  # the write is committed, and its reply must say so
            return all(
                [
                    await self._await_index(self._spaces.live(space), keys[space], give_up)
                    for space in keys
                ]
            )
        return False

    async def _await_index(self, active: ActiveGeneration, keys: set[int], give_up: float) -> bool:
        def look(connection: sa.Connection) -> tuple[bool, bool, int]:
            return *coverage.embedded(connection, active.generation.key, keys), store.read(
                connection
            ).last_change

        loop, pause = asyncio.get_running_loop(), _POLL_SECONDS
        while active.index:
            embedded, waiting, change = await self._database.read(look)
            if embedded:
                with suppress(TimeoutError):
                    async with asyncio.timeout_at(give_up):
                        await active.index.catch_up()
                return (active.index.position or 0) >= change
            link = active.link()
            if not (waiting and link) or link.rate_limited or loop.time() + pause > give_up:
                break
            active.wake(list(keys))
            await asyncio.sleep(pause)
            pause = min(1.5 * pause, 0.2)
        return False

    async def _preview(
        self, active: ActiveGeneration, draft: writes.Draft, caller: Deadline
    ) -> _Preview:
        preview, content, model = _Preview(), draft.content, active.generation.model
        limit = self._settings.query_deadline
        try:
            if (link := active.link()) is None or not (model and active.index):
                raise active.why_no_link().error()
            if len(content.text) > chunks.CHUNK_CHARACTERS:
                raise Reason.LIMIT_EXCEEDED.error(
                    f"only texts of up to {chunks.CHUNK_CHARACTERS:,} characters can be checked"
                )
            (preview.windows,) = await link.embed(
                [content.text], model, urgent=True, limit=limit, caller=caller
            )
            if preview.windows is None:
                raise Reason.TEXT_REJECTED.error(Reason.TEXT_REJECTED.meaning)
            with suppress(TimeoutError):  # a lag shows below, as an incomplete check
                await asyncio.wait_for(active.index.catch_up(), caller.shrink(limit))
            threshold = duplicates.Thresholds(model.name, self._settings.duplicate_thresholds).of(
                content.type
            )
            scope = reads.Scope(draft.namespace, space=content.space)
            preview.similar, complete = await self._database.read(
                duplicates.near,
                scope,
                active.index,
                active.generation.key,
                preview.windows,
                threshold,
            )
            if not complete:
                raise Reason.INDEX_BEHIND.error(Reason.INDEX_BEHIND.meaning, retry_after=1)
        except WoodfrogError as error:
            preview.problem = error
        return preview

    def _record_attempt(
        self, connection: sa.Connection, active: ActiveGeneration, record: Record, preview: _Preview
    ) -> None:
        """Tell the backlog what the preview learned, so that the text is not sent for nothing."""
        generation, problem, text = active.generation.key, preview.problem, record.content.text
        if preview.windows is not None or (problem and problem.reason == Reason.TEXT_REJECTED):
            job = backlog.Job(record.key, record.namespace, records.text_hash(text), text)
            retry_time = records.now() + int(
                self._settings.rejected_retry_interval * records.MICROS
            )
            backlog.finish(connection, generation, [(job, preview.windows)], retry_time)
        elif isinstance(problem, CallFailedError) and problem.died:
            backlog.note_death(connection, generation, record.key)


def _refuse_near(near: list[tuple[Record, float]], problem: WoodfrogError | None) -> None:
    for existing, score in near:
        raise writes.duplicate(existing, f"is a near-duplicate (similarity {score:.3f})")
    if problem:
        raise Reason[problem.reason].error(
            f"cannot check for near-duplicates, so nothing was added: {problem}",
            retry_after=problem.retry_after,
        )
