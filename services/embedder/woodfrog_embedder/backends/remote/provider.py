"""One request to the provider, and what became of it."""

import asyncio
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import httpx
import numpy as np
import structlog

from woodfrog.errors import Reason, WoodfrogError
from woodfrog.serving.access import is_loopback
from woodfrog.settings import EmbedderSettings
from woodfrog_embedder import metrics
from woodfrog_embedder.backends.remote import refusals
from woodfrog_embedder.backends.remote.refusals import Pause, Refusal
from woodfrog_embedder.embedding import Floats, Rejection

log = structlog.get_logger()

_ADVICE = {
    Reason.PROVIDER_RATE_LIMITED: "it is limiting the rate",
    Reason.PROVIDER_KEY_REJECTED: "it rejects the key; check provider_key",
    Reason.PROVIDER_QUOTA_SPENT: "the quota is spent",
    Reason.PROVIDER_UNAVAILABLE: "it is failing",
}


class Provider:
    def __init__(self, settings: EmbedderSettings) -> None:
        key = settings.provider_key.get_secret_value().strip() if settings.provider_key else ""
        if not (key.isascii() and key.isprintable()):
            raise Reason.INVALID_ARGUMENT.error("provider_key holds a character that no key has")
        try:
            base = httpx.URL(settings.provider_url or "")
        except httpx.InvalidURL:
            raise Reason.INVALID_ARGUMENT.error("provider_url is not a URL") from None
        path = base.path.rstrip("/").removesuffix("/embeddings") or "/v1"
        self._url = base.copy_with(path=f"{path}/embeddings")
        #: Without the parts of the URL that may be secret.
        self.host = base.netloc.decode()
        self._model, self._timeout = settings.model, settings.provider_timeout
        self._client = httpx.AsyncClient(
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=None,
            # Otherwise http_proxy captures calls to a server on this host.
            trust_env=not is_loopback(base.host),
        )
        self.pause = Pause(settings.provider_retry_interval)
        #: Of its latest answer. Zero: it has not answered yet.
        self.dimension = 0

    async def embed(self, texts: Sequence[str], *, harmless: bool) -> list[Floats] | Rejection:
        """A vector for each text, or a rejection that any of them may have caused.

        A rejection of texts known to be `harmless` is the provider's fault, and raises.
        """
        sent_at = time.monotonic()
        trial = self.pause.begin(sent_at)
        try:
            outcome = await self._request(texts)
        finally:
            if trial:
                self.pause.end_trial()
        if isinstance(outcome, Rejection) and harmless:
            outcome = self._outage(f"rejects every text; check model ({outcome.why})")
        if isinstance(outcome, Refusal):
            raise self._refused(outcome)
        if not isinstance(outcome, Rejection):
            self.dimension = len(outcome[0])
            self.pause.answered(sent_at)
            self._export()
        return outcome

    async def _request(self, texts: Sequence[str]) -> list[Floats] | Rejection | Refusal:
        metrics.PROVIDER_REQUESTS.inc()
        try:
            async with asyncio.timeout(self._timeout):
                reply = await self._client.post(
                    self._url, json={"model": self._model, "input": list(texts)}
                )
        except (httpx.HTTPError, TimeoutError) as error:
            return self._outage(f"did not answer ({type(error).__name__})")
        status = reply.status_code
        if reply.is_success:
            try:
                return _vectors(reply.json(), len(texts))
            except (ValueError, TypeError, KeyError):
                return self._outage("did not answer with one embedding for each text")
        reason = refusals.classify(status, reply.text)
        if reason is Reason.TEXT_REJECTED:
            return Rejection(f"the provider rejected it with HTTP {status}")
        advice = "check provider_url and model" if status in (404, 405) else _ADVICE[reason]
        return Refusal(
            reason,
            f"the provider at {self.host} answered HTTP {status}: {advice}",
            refusals.retry_after(reply.headers, datetime.now(UTC)),
        )

    def _outage(self, what: str) -> Refusal:
        return Refusal(Reason.PROVIDER_UNAVAILABLE, f"the provider at {self.host} {what}")

    def _refused(self, refusal: Refusal) -> WoodfrogError:
        metrics.PROVIDER_REFUSALS.labels(refusal.reason).inc()
        if not self.pause.refusal or self.pause.refusal.reason is not refusal.reason:
            log.warning("provider_refused", reason=refusal.reason.value, problem=refusal.message)
        error = self.pause.refused(refusal, time.monotonic())
        self._export()
        return error

    def _export(self) -> None:
        now = self.pause.refusal
        for reason in metrics.PROVIDER_REASONS:
            metrics.PROVIDER_REFUSING.labels(reason).set(now is not None and now.reason is reason)


def _vectors(body: Any, count: int) -> list[Floats]:
    """In the order of `index`, which need not be that of the list."""
    # Some servers leave out an index of zero.
    by_index = {dict(item).get("index", 0): item["embedding"] for item in body["data"]}
    matrix = np.array([by_index[index] for index in range(count)], dtype=np.float32)
    if len(body["data"]) != count or matrix.ndim != 2 or not matrix.size:
        raise ValueError
    return list(matrix)
