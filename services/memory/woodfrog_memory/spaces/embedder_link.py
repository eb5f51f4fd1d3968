"""The link to one embedder address, with its two deadlines.

The start-up deadline only decides whether a loading embedder is called loading or overdue: no
request ever waits on it. A request deadline covers one call to a ready embedder. Only
unavailability, or the whole of that deadline, trips the link. Push-back, and a deadline that the
caller shortened, fail that call alone.
"""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

import grpc
import numpy as np

from woodfrog import channels, tracing, wire
from woodfrog.errors import OverloadedError, Reason, UnavailableError, WoodfrogError
from woodfrog.settings import MemorySettings
from woodfrog.v1 import embedder_pb2 as pb
from woodfrog.v1 import embedder_pb2_grpc
from woodfrog_memory.ledger.embeddings.generations import Model
from woodfrog_memory.ledger.embeddings.vectors import Windows
from woodfrog_memory.model.deadlines import NO_DEADLINE, Deadline
from woodfrog_memory.model.recovery import Recovery

T = TypeVar("T")

# Its vector is stored with each space, so this text can never change.
_PROBE_TEXT = "The wood frog wakes in spring."
# Guessed. Providers' answers vary in the fourth decimal; another model is nowhere near.
_PROBE_TOLERANCE = 0.98
# A failed DNS lookup has a backoff of its own, which only a new channel escapes.
_RENEW_SECONDS = 10
_BALANCED = json.dumps(
    {
        "loadBalancingConfig": [{"round_robin": {}}],
        "healthCheckConfig": {"serviceName": "woodfrog.v1.EmbedderService"},
    }
)


@dataclass(frozen=True)
class Ready:
    """An embedder that has answered a probe."""

    model: Model
    remote: bool

    def serves(self, model: Model) -> bool:
        mine = self.model
        if (mine.fingerprint, mine.dimension) != (model.fingerprint, model.dimension):
            return False
        if not self.remote:
            return True
        probes = (np.frombuffer(each.probe, "<f4") for each in (mine, model))
        return bool(np.dot(*probes) >= _PROBE_TOLERANCE)


class CallFailedError(UnavailableError):
    """A call that may have reached the embedder, and got no answer."""

    #: The connection broke, as it does when the process dies. False: the call timed out.
    died = False


class Link:
    def __init__(
        self, address: str | None, settings: MemorySettings, on_change: Callable[[], None]
    ) -> None:
        self.address, self._settings, self._on_change = address, settings, on_change
        self._name = f"the embedder at {address}" if address else "this space's embedder"
        self._credentials = settings.credentials()
        self._channels: list[grpc.aio.Channel] = []
        self._opened = self._probed = 0.0
        self._load_began: float | None = None
        #: Names the embedder's process, so that its death shows even after a quick restart. Of
        #: several behind one address it names the youngest, so that taking turns is no death.
        self.incarnation, self._youngest_start = "", 0
        #: The provider's push-back, while it lasts. It does not trip the link.
        self.rate_limited = False
        self.recovery: Recovery[Ready] = Recovery(
            self._probe if address else None,
            name=self._name,
            unavailable=Reason.EMBEDDER_UNAVAILABLE,
            interval=settings.revalidate_interval,
            probe_timeout=3 * settings.query_deadline,
            on_change=lambda outage: on_change(),
        )

    async def run(self) -> None:
        try:
            await asyncio.gather(self.recovery.run(), self._watch())
        finally:
            await self._close()

    async def embed(
        self,
        texts: Sequence[str],
        model: Model,
        *,
        query: bool = False,
        urgent: bool = False,
        limit: float,
        caller: Deadline = NO_DEADLINE,
    ) -> list[Windows | None]:
        """Each text's vectors under `model`, or None for a text that the model rejects."""
        ready = self._ready()
        role = pb.ROLE_QUERY if query else pb.ROLE_DOCUMENT
        request = pb.EmbedRequest(texts=texts, role=role, urgent=urgent)
        timeout, began = caller.shrink(limit), time.monotonic()
        try:
            reply = await self._call(self._balanced.Embed, request, timeout)
        except OverloadedError:
            raise
        except WoodfrogError as error:
            if error.reason == Reason.TIMEOUT and timeout < limit:
                raise Reason.EMBEDDER_SLOW.error(
                    f"{self._name} did not answer in the {timeout:.2f} s that this call had left"
                ) from error
            self.recovery.fail(cause := self._explain(error), ready)
            if error.reason not in (Reason.TIMEOUT, Reason.UNREACHABLE, Reason.INTERNAL):
                raise cause from error
            failure = CallFailedError(cause.reason, cause.message, retry_after=2)
            # Keepalive also breaks the connection to a merely frozen peer, but never so soon.
            quick = time.monotonic() - began < channels.KEEPALIVE_MS / 1000
            failure.died = quick and error.reason != Reason.TIMEOUT
            raise failure from error
        if (reply.fingerprint, reply.dimension) != (model.fingerprint, model.dimension):
            swapped = Reason.MODEL_MISMATCH.error(f"{self._name} now serves {reply.model}")
            self.recovery.fail(swapped, ready)
            raise swapped
        return self._vectors(reply, len(texts))

    async def rerank(self, query: str, texts: Sequence[str], caller: Deadline) -> list[float]:
        """The cross-encoder's scores. Its failure never trips the link."""
        self._ready()
        request = pb.RerankRequest(query=query, texts=texts)
        try:
            reply = await self._call(
                self._balanced.Rerank, request, caller.shrink(self._settings.query_deadline)
            )
        except WoodfrogError as error:
            raise Reason.RERANKER_UNAVAILABLE.error(f"reranking failed: {error}") from error
        if len(reply.scores) != len(texts) or not np.isfinite(reply.scores).all():
            raise Reason.RERANKER_UNAVAILABLE.error("the reranker gave unusable scores")
        return list(reply.scores)

    def _ready(self) -> Ready:
        if (ready := self.recovery.backend) is None:
            raise self.recovery.why_not().error()
        return ready

    async def _probe(self) -> Ready:
        if not self._channels or time.monotonic() - self._opened > _RENEW_SECONDS:
            self._open()
        try:
            ready = await self._identify()
        except WoodfrogError as error:
            if error.reason in (Reason.UNREACHABLE, Reason.EMBEDDER_LOADING):
                error = await self._ask_why()
            raise self._explain(error) from None
        self._load_began = None
        asyncio.get_running_loop().call_soon(self._on_change)
        return ready

    async def _identify(self) -> Ready:
        """A real, tiny embedding."""
        request = pb.EmbedRequest(texts=[_PROBE_TEXT], role=pb.ROLE_QUERY)
        reply = await self._call(self._balanced.Embed, request, self._settings.query_deadline)
        (windows,) = self._vectors(reply, 1)
        if windows is None:
            raise Reason.EMBEDDER_UNAVAILABLE.error(f"{self._name} cannot embed a plain sentence")
        status = await self._status(self._balanced)
        self._probed = time.monotonic()
        model = Model(
            reply.model, reply.fingerprint, reply.dimension, windows[0].astype("<f4").tobytes()
        )
        return Ready(model, status.remote)

    async def _ask_why(self) -> WoodfrogError:
        """The balanced channel skips embedders that are loading, so ask one directly."""
        try:
            status = await self._status(self._direct)
        except WoodfrogError as error:
            if error.reason != Reason.TIMEOUT:
                self._load_began = None
            return error
        if status.provider_refusal in Reason.__members__:
            refusal = Reason[status.provider_refusal]
            return refusal.error(refusal.meaning)
        self._load_began = status.start_time.ToMilliseconds() / 1000
        return Reason.EMBEDDER_LOADING.error("loading")

    def _explain(self, error: WoodfrogError) -> WoodfrogError:
        """Put a failed call in terms of the embedder's state."""
        if error.reason == Reason.EMBEDDER_LOADING and self._load_began is None:
            self._load_began = time.time()
        # A load can hold the GIL for a while, so silence from a loading embedder is still loading.
        if self._load_began is not None and error.reason in (
            Reason.EMBEDDER_LOADING,
            Reason.TIMEOUT,
        ):
            if time.time() - self._load_began < self._settings.startup_deadline:
                return Reason.EMBEDDER_LOADING.error(
                    f"{self._name} is loading its model; do not restart it"
                )
            return Reason.EMBEDDER_OVERDUE.error(
                f"{self._name} is still loading, past its start-up deadline"
            )
        if isinstance(error, OverloadedError):
            return error
        if error.reason.startswith("PROVIDER_"):
            # The embedder paces its own calls to the provider. Asking it costs nothing.
            return Reason[error.reason].error(error.message)
        cause = {
            Reason.TIMEOUT.value: "does not answer",
            Reason.UNREACHABLE.value: "is unreachable",
        }
        return Reason.EMBEDDER_UNAVAILABLE.error(
            f"{self._name} {cause.get(error.reason) or f'is failing: {error}'}"
        )

    async def _watch(self) -> None:
        """Notice a lost embedder, or a changed model, when there is no traffic to show it."""
        while True:
            await asyncio.sleep(self._settings.revalidate_interval)
            if (ready := self.recovery.backend) is None:
                continue
            try:
                status = await self._status(self._balanced)
                stale = time.monotonic() - self._probed > self._settings.provider_retry_interval
                refusing = status.provider_refusal and not self.rate_limited
                if (
                    status.fingerprint != ready.model.fingerprint
                    or refusing
                    or (ready.remote and stale)
                ):
                    with suppress(OverloadedError):
                        if not (current := await self._identify()).serves(ready.model):
                            self.recovery.backend = current
                            self._on_change()
            except WoodfrogError as error:
                self.recovery.fail(self._explain(error), ready)

    async def _status(self, stub: Any) -> pb.EmbedderServiceGetStatusResponse:
        request = pb.EmbedderServiceGetStatusRequest()
        status: pb.EmbedderServiceGetStatusResponse = await self._call(
            stub.GetStatus, request, self._settings.query_deadline
        )
        if (start := status.start_time.ToMilliseconds()) > self._youngest_start:
            self.incarnation, self._youngest_start = f"{status.pid}@{start}", start
        self.rate_limited = status.provider_refusal == Reason.PROVIDER_RATE_LIMITED
        return status

    async def _call(
        self, method: Callable[..., Awaitable[T]], request: object, timeout: float
    ) -> T:
        try:
            return await method(request, timeout=timeout, metadata=self._credentials.headers)
        except grpc.RpcError as failure:
            raise wire.from_rpc_error(failure, str(self.address)) from None

    def _vectors(self, reply: pb.EmbedResponse, count: int) -> list[Windows | None]:
        if len(reply.embeddings) != count or reply.dimension < 1:
            raise Reason.EMBEDDER_UNAVAILABLE.error(f"{self._name} gave a malformed reply")
        return [_usable(embedding.vectors, reply.dimension) for embedding in reply.embeddings]

    def _open(self) -> None:
        # Calls may still be in flight on the old channels, which close when the last one ends.
        target, balancing = str(self.address), [("grpc.service_config", _BALANCED)]
        tracer = tracing.tracer("memory", self._settings.otlp_endpoint)
        self._channels = [
            channels.open_async_channel(target, self._credentials, options, tracer)
            for options in (balancing, [])
        ]
        self._balanced: Any = embedder_pb2_grpc.EmbedderServiceStub(self._channels[0])
        self._direct: Any = embedder_pb2_grpc.EmbedderServiceStub(self._channels[1])
        self._opened = time.monotonic()

    async def _close(self) -> None:
        for channel in self._channels:
            await channel.close()


def _usable(data: bytes, dimension: int) -> Windows | None:
    """Unit vectors, or None. Whatever the embedder, no NaN or zero vector gets further."""
    if not data or len(data) % (4 * dimension):
        return None
    windows = np.frombuffer(data, "<f4").reshape(-1, dimension)
    norms = np.sqrt(np.einsum("ij,ij->i", windows, windows))[:, None]
    if not (np.isfinite(norms).all() and norms.all()):
        return None
    unit: Windows = windows / norms
    return unit
