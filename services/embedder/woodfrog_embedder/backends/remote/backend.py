"""Embedding through a provider, with nothing paid for twice."""

import asyncio
import hashlib
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field

from woodfrog.errors import Reason, WoodfrogError
from woodfrog.settings import EmbedderSettings
from woodfrog_embedder import metrics, prefixes, windows
from woodfrog_embedder.backends.remote.provider import Provider
from woodfrog_embedder.embedding import Description, Floats, Rejection, fingerprint, unit_vectors
from woodfrog_embedder.queue.batching import Lane, batch_size

_HARMLESS = "hello"
# A token is at least a byte, and OpenAI takes 300,000 in a request.
_REQUEST_BYTES = 250_000
# Guessed. Background requests go one at a time, so none is in flight when a rate limit begins.
_REQUESTS_AT_ONCE = {Lane.QUERY: 16, Lane.URGENT: 4, Lane.BACKGROUND: 1}
_KEPT_WINDOWS = 8192


@dataclass
class _Call:
    lane: Lane
    rows: dict[str, Floats | Rejection] = field(default_factory=dict)
    caller_left: bool = False


class RemoteBackend:
    def __init__(self, settings: EmbedderSettings) -> None:
        self._settings, self._provider = settings, Provider(settings)
        self._prefixes = prefixes.choose(settings)
        self._slots = {lane: asyncio.Semaphore(n) for lane, n in _REQUESTS_AT_ONCE.items()}
        # Documents' vectors that no caller has received yet, oldest first, by digest. A call that
        # is repeated after a refusal or a timeout resumes from these. Queries are never kept, so
        # that a probe is always real.
        self._undelivered: dict[bytes, Floats] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    def describe(self) -> Description:
        provider, name = self._provider, self._settings.model
        refusal, dimension = provider.pause.refusal, provider.dimension
        both = [self._prefixes.query, self._prefixes.document]
        return Description(
            fingerprint=fingerprint(name=name, dimension=dimension, prefixes=both)
            if dimension
            else "",
            dimension=dimension,
            runtime=f"OpenAI-compatible API at {provider.host}",
            provider_refusal=refusal.reason.value if refusal else "",
        )

    async def introduce(self) -> float | None:
        """Learn the dimension. If the provider refuses, which the status shows: the pause."""
        try:
            await self._provider.embed([_HARMLESS], harmless=True)
        except WoodfrogError as error:
            return error.retry_after
        return None

    async def run(self) -> None:
        """Keep trying until it has answered once, so that the status fills in with no traffic."""
        while not self._provider.dimension and (pause := await self.introduce()):  # noqa: ASYNC110
            await asyncio.sleep(pause)

    async def embed(self, texts: Sequence[str], lane: Lane) -> list[Floats | Rejection]:
        prefix = self._prefixes.query if lane is Lane.QUERY else self._prefixes.document
        size = self._settings.provider_window_bytes
        # OpenAI refuses an empty string.
        cut = [[prefix + part or " " for part in windows.of_text(text, size)] for text in texts]
        wanted, call = list(dict.fromkeys(itertools.chain(*cut))), _Call(lane)
        task = asyncio.create_task(self._fill(call, wanted))
        self._tasks.add(task)
        task.add_done_callback(self._forget)
        try:
            # A request under way is paid for and may bring a refusal, so it outlives its caller.
            await asyncio.shield(task)
        finally:
            call.caller_left = True
        if lane is not Lane.QUERY:
            for window in wanted:
                self._undelivered.pop(_digest(window), None)
        vectors = (row for row in call.rows.values() if not isinstance(row, Rejection))
        if any(len(vector) != self._provider.dimension for vector in vectors):
            raise Reason.PROVIDER_UNAVAILABLE.error("the provider's dimension changed in mid-call")
        return [unit_vectors([call.rows[window] for window in text]) for text in cut]

    def _forget(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled():
            task.exception()  # If its caller has left, the refusal is in the status.

    async def _fill(self, call: _Call, wanted: list[str]) -> None:
        while wanted:
            most = wanted[: self._settings.provider_batch_texts]
            size = batch_size((len(w.encode()) for w in most), _REQUEST_BYTES, padded=False)
            async with self._slots[call.lane]:
                for window in most[:size] if call.lane is not Lane.QUERY else ():
                    if (kept := self._undelivered.get(_digest(window))) is not None:
                        call.rows[window] = kept
                await self._send(call, [w for w in most[:size] if w not in call.rows])
            wanted = wanted[size:]

    async def _send(self, call: _Call, batch: list[str], *, provider_works: bool = False) -> None:
        """Halve a rejected batch until the text at fault is alone, or the batch is small enough."""
        if call.caller_left or not batch:
            return
        outcome = await self._provider.embed(batch, harmless=False)
        metrics.BATCH_WINDOWS.labels(call.lane.label).observe(len(batch))
        if not isinstance(outcome, Rejection):
            call.rows.update(zip(batch, outcome, strict=True))
            if call.lane is not Lane.QUERY:
                self._undelivered.update(zip(map(_digest, batch), outcome, strict=True))
                while len(self._undelivered) > _KEPT_WINDOWS:
                    del self._undelivered[next(iter(self._undelivered))]
            return
        if not provider_works:
            # A wrong model name is a 400 on some servers, and must not be blamed on the texts.
            await self._provider.embed([_HARMLESS], harmless=True)
        if len(batch) == 1:
            call.rows[batch[0]] = outcome
            return
        for half in (batch[: len(batch) // 2], batch[len(batch) // 2 :]):
            await self._send(call, half, provider_works=True)


def _digest(window: str) -> bytes:
    return hashlib.sha256(window.encode()).digest()
