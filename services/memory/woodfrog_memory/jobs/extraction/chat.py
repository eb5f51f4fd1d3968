"""Calls an OpenAI-compatible chat API, and tells its outages from the failures of one request."""

import asyncio
import json
from datetime import UTC, datetime
from typing import NamedTuple

import httpx

from woodfrog.errors import Reason, WoodfrogError
from woodfrog.serving import providers
from woodfrog.serving.access import is_loopback
from woodfrog.settings import MemorySettings
from woodfrog_memory.jobs.extraction.questions import PROBE, BadAnswerError, Question

_MOST_REPLY_BYTES = 1 << 20
_ADVICE = {
    Reason.PROVIDER_RATE_LIMITED: "it is limiting the rate",
    Reason.PROVIDER_KEY_REJECTED: "it rejects the key; check extractor_key",
    Reason.PROVIDER_QUOTA_SPENT: "the quota is spent",
}


class Dialect(NamedTuple):
    """The options that a server accepts."""

    #: The `type` of `response_format`, or "" to send none.
    format: str
    temperature: bool


_BEST_FIRST = [Dialect(f, t) for f in ("json_schema", "json_object", "") for t in (True, False)]


class RequestFailedError(Exception):
    """The fault may be the request's or the server's. Only a probe can tell."""

    def __init__(self, what: str, *, rejected: bool = False) -> None:
        super().__init__(what)
        self.rejected = rejected


class Chat:
    def __init__(self, settings: MemorySettings) -> None:
        key = settings.extractor_key.get_secret_value().strip() if settings.extractor_key else ""
        if not (key.isascii() and key.isprintable()):
            raise Reason.INVALID_ARGUMENT.error("extractor_key holds a character that no key has")
        try:
            base = httpx.URL(settings.extractor_url or "")
        except httpx.InvalidURL:
            raise Reason.INVALID_ARGUMENT.error("extractor_url is not a URL") from None
        path = base.path.rstrip("/").removesuffix("/chat/completions")
        self._url = base.copy_with(path=f"{path}/chat/completions")
        # For messages. It leaves out the parts of the URL that may be secret.
        self._name = f"the extractor at {base.netloc.decode()}"
        self._settings = settings
        self._client = httpx.AsyncClient(
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=None,
            # A server on this host is called directly, even if http_proxy is set.
            trust_env=not is_loopback(base.host),
        )

    async def probe(self) -> Dialect:
        """Ask a harmless question, with fewer options until the server accepts it."""
        for dialect in _BEST_FIRST:
            try:
                await self._post(PROBE, dialect)
            except RequestFailedError as error:
                if not error.rejected:
                    raise Reason.PROVIDER_UNAVAILABLE.error(str(error)) from None
            else:
                return dialect
        raise Reason.PROVIDER_UNAVAILABLE.error(
            f"{self._name} rejects every request; check extractor_model",
            retry_after=self._settings.extractor_retry_interval,
        )

    async def ask(self, question: Question, dialect: Dialect) -> str:
        """The answer's text. An outage is a WoodfrogError."""
        text, ending = await self._post(question, dialect)
        if ending == "length":
            raise BadAnswerError("the answer was cut off at the model's limit of tokens")
        if not (text and isinstance(text, str)):
            raise BadAnswerError("the model refused, or its answer is empty")
        return text

    async def _post(self, question: Question, dialect: Dialect) -> tuple[object, object]:
        try:
            async with asyncio.timeout(self._settings.extractor_timeout):
                reply, body = await self._exchange(self._request(question, dialect))
        except TimeoutError:
            late = f"{self._name} did not answer within extractor_timeout"
            raise RequestFailedError(late) from None
        except httpx.HTTPError as error:
            silent = f"{self._name} did not answer ({type(error).__name__})"
            if isinstance(error, httpx.ConnectError):
                raise Reason.PROVIDER_UNAVAILABLE.error(silent) from None
            raise RequestFailedError(silent) from None
        if not reply.is_success:
            raise self._refusal(reply, body.decode(errors="replace"))
        try:
            choice = json.loads(body)["choices"][0]
            return choice["message"].get("content"), choice.get("finish_reason")
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            odd = f"{self._name} did not answer with a chat completion"
            raise RequestFailedError(odd) from None

    def _request(self, question: Question, dialect: Dialect) -> dict[str, object]:
        request: dict[str, object] = {
            "model": self._settings.extractor_model,
            "messages": [
                {"role": "system", "content": question.instructions},
                {"role": "user", "content": question.data},
            ],
        }
        if dialect.format == "json_schema":
            schema = {"name": "answer", "strict": True, "schema": question.schema}
            request["response_format"] = {"type": dialect.format, "json_schema": schema}
        elif dialect.format:
            request["response_format"] = {"type": dialect.format}
        return request | ({"temperature": 0} if dialect.temperature else {})

    async def _exchange(self, request: dict[str, object]) -> tuple[httpx.Response, bytearray]:
        body = bytearray()
        async with self._client.stream("POST", self._url, json=request) as reply:
            async for part in reply.aiter_bytes():
                body += part
                if len(body) > _MOST_REPLY_BYTES:
                    raise RequestFailedError(f"{self._name} sent a reply of over 1 MiB")
        return reply, body

    def _refusal(self, reply: httpx.Response, body: str) -> WoodfrogError | RequestFailedError:
        """A body may quote the key or a message, so it is searched and never repeated."""
        status = reply.status_code
        reason, what = providers.classify(status, body), f"{self._name} answered HTTP {status}"
        asked = providers.retry_after(reply.headers, datetime.now(UTC))
        if reason is Reason.TEXT_REJECTED or providers.is_too_large(status, body):
            return RequestFailedError(f"{what}: it rejects the request", rejected=True)
        if reason in _ADVICE:
            pause = asked or self._settings.extractor_retry_interval
            return reason.error(f"{what}: {_ADVICE[reason]}", retry_after=pause)
        if status in (500, 502, 504):
            return RequestFailedError(what)
        advice = "it is failing" if status > 500 else "check extractor_url and extractor_model"
        return reason.error(f"{what}: {advice}", retry_after=asked)
