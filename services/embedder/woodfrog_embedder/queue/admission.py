"""The bound on waiting work. Each lane has its own, so that a backlog never refuses a query."""

import asyncio
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from woodfrog.errors import Reason
from woodfrog_embedder import metrics
from woodfrog_embedder.queue.batching import Lane

# Even an empty text takes tokens and a vector. Guessed.
_CHARACTERS_PER_TEXT = 32
_RETRY_SECONDS = (0.05, 5.0)


class Admission:
    def __init__(self, characters: int) -> None:
        self._limit = characters
        self._held: Counter[Lane] = Counter()
        self._latest_seconds = dict.fromkeys(Lane, 1.0)
        self.texts = 0

    @contextmanager
    def admit(self, lane: Lane, texts: Sequence[str]) -> Iterator[None]:
        """Hold room for a call. An empty lane takes any call, or a large one could never run."""
        cost = sum(map(len, texts)) + _CHARACTERS_PER_TEXT * len(texts)
        if self._held[lane] and self._held[lane] + cost > self._limit:
            metrics.OVERLOADS.labels(lane.label).inc()
            # The latest call waited out a whole queue; in half that time there is room.
            least, most = _RETRY_SECONDS
            raise Reason.OVERLOADED.error(
                f"the embedder's {lane.label} queue is full (queue_characters is {self._limit:,})",
                retry_after=min(max(self._latest_seconds[lane] / 2, least), most),
            )
        started, queued = time.monotonic(), metrics.QUEUED.labels(lane.label)
        self._held[lane] += cost
        self.texts += len(texts)
        queued.inc(len(texts))
        try:
            yield
        except asyncio.CancelledError:
            metrics.ABANDONED.labels(lane.label).inc(len(texts))
            raise
        else:
            metrics.TEXTS.labels(lane.label).inc(len(texts))
            self._latest_seconds[lane] = time.monotonic() - started
        finally:
            self._held[lane] -= cost
            self.texts -= len(texts)
            queued.dec(len(texts))
