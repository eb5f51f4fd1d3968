"""Runs batches on the kernel.

Threads take whole windows and never meet at a barrier. So none spins, and a core that another
process takes slows only the share that was on it.
"""

import ctypes
import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
from numpy.typing import NDArray

from woodfrog_embedder.backends.local.int8.weights import Weights, aligned
from woodfrog_embedder.backends.local.recipe import Pooling
from woodfrog_embedder.embedding import Floats
from woodfrog_embedder.queue.batching import shares
from woodfrog_embedder.queue.worker import Window

_GIVE_WAY_SECONDS = 0.001
_POOL: dict[Pooling, Callable[[Floats], Floats]] = {
    "cls": lambda states: states[0],
    "lasttoken": lambda states: states[-1],
    "max": lambda states: states.max(axis=0),
    "mean": lambda states: states.sum(axis=0) / len(states),
}


class Int8Network:
    padded = False

    def __init__(
        self,
        library: ctypes.CDLL,
        weights: Weights,
        pooling: Pooling | None,
        threads: int,
        batch_tokens: int,
    ) -> None:
        """With no `pooling`, it is a cross-encoder."""
        self._library, self._weights, self._pool = library, weights, _POOL[pooling or "cls"]
        self._threads, self.batch_tokens = threads, batch_tokens
        self._helpers = ThreadPoolExecutor(max(1, threads - 1), "int8")
        self._local = threading.local()

    def forward(self, windows: Sequence[Window], give_way: Callable[[], None]) -> Floats:
        rows = np.empty((len(windows), self._weights.words.shape[1]), dtype=np.float32)
        waiting = deque(shares([len(window.ids) for window in windows], self._threads))

        def work(between_layers: Callable[[], None] | None) -> None:
            while True:
                try:
                    share = waiting.popleft()
                except IndexError:
                    return
                rows[share] = self._encode([windows[at] for at in share], between_layers)

        helpers = [
            self._helpers.submit(work, None) for _ in range(min(self._threads, len(waiting)) - 1)
        ]
        work(give_way)
        # One that has not begun is stuck behind the batch that this one interrupted.
        if helpers := [helper for helper in helpers if not helper.cancel()]:
            while wait(helpers, _GIVE_WAY_SECONDS).not_done:
                give_way()
            for helper in helpers:
                helper.result()
        return self._score(rows) if self._weights.head else rows

    def _encode(self, windows: list[Window], give_way: Callable[[], None] | None) -> list[Floats]:
        weights, library = self._weights, self._library
        lengths = np.array([len(window.ids) for window in windows], dtype=np.int64)
        tokens, width = int(lengths.sum()), weights.words.shape[1]
        states = aligned(4 * tokens * width).view(np.float32).reshape(tokens, width)
        parts, start = [], 0
        for ids, second_segment in windows:
            part = states[start : start + len(ids)]
            np.add(weights.words[ids], weights.positions[: len(ids)], out=part)
            if second_segment is not None:
                part[second_segment:] += weights.types[1] - weights.types[0]
            parts.append(part)
            start += len(ids)

        address, layers = states.ctypes.data, weights.layers
        library.normalise(ctypes.byref(weights.norm), address, tokens, width)
        # Held here, as an interrupting batch may swap this thread's for a larger one.
        scratch = self._scratch(library.scratch_bytes(layers, tokens))
        arguments = (address, lengths.ctypes.data, len(windows), scratch.ctypes.data)
        if give_way:
            for layer in range(len(layers)):
                give_way()
                library.run_layers(layers, layer, layer + 1, *arguments)
        else:
            library.run_layers(layers, 0, len(layers), *arguments)
        return [self._pool(part) for part in parts]

    def _scratch(self, size: int) -> NDArray[np.uint8]:
        """This thread's working space. Nothing in it outlives a layer."""
        if len(getattr(self._local, "scratch", ())) < size:
            self._local.scratch = aligned(size)
        scratch: NDArray[np.uint8] = self._local.scratch
        return scratch

    def _score(self, rows: Floats) -> Floats:
        # einsum, because a matrix product would wake the BLAS library's own spinning threads.
        (dense, dense_bias), (out, out_bias) = self._weights.head
        hidden = np.tanh(np.einsum("wi,oi->wo", rows, dense) + dense_bias)
        scores: Floats = np.einsum("wi,oi->wo", hidden, out) + out_bias
        return scores
