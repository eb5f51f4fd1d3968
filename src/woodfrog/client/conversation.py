"""The two operations of an agent's loop: store what was said, and recall what matters."""

import json
import uuid
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Literal
from zoneinfo import ZoneInfo

from woodfrog import frame, recalled, records
from woodfrog.client import filters, replies, values
from woodfrog.client.filters import Filter
from woodfrog.client.plans import Plan, call, checked
from woodfrog.client.values import Limit, Name, NamespaceName, Time, Timeout
from woodfrog.errors import Reason
from woodfrog.messages import DEFAULT_THREAD, plain
from woodfrog.namespaces import DEFAULT
from woodfrog.v1 import memory_pb2 as pb


@checked
def add_messages(
    messages: Sequence[Any],
    *,
    thread: Name = DEFAULT_THREAD,
    namespace: NamespaceName = DEFAULT,
    append: bool = False,
    extract: bool = False,
    tags: Sequence[str] | None = None,
    metadata: Mapping[str, Any] | None = None,
    source: str | None = None,
    event_time: Time | None = None,
    expire_time: Time | None = None,
    space: str | None = None,
    wait: bool = True,
    request_id: Name | None = None,
    validate_only: bool = False,
    timeout: Timeout | None = None,
) -> Plan[records.MessagesAdded]:
    """Store the messages that a thread does not hold yet. Send the whole history, or its end.

    They may be dicts or objects of OpenAI's, Anthropic's or LangChain's libraries. What is not
    stored, such as an image, is in the reply's `skipped`. With `append`, every message is new,
    and none is compared with the thread. `tags` and the other fields go on each new memory.
    With `extract`, the service's language model draws facts from them later, once.
    """
    request = pb.AddMessagesRequest(
        namespace=namespace,
        thread=thread,
        messages_json=_to_json(messages),
        append=append,
        extract=extract,
        tags=tags,
        metadata_json=values.exact_json(dict(metadata), "metadata") if metadata else "",
        source=source or "",
        space=space or "",
        wait=wait,
        request_id=request_id or uuid.uuid4().hex,
        validate_only=validate_only,
    )
    for field, time in ((request.event_time, event_time), (request.expire_time, expire_time)):
        if time:
            field.FromDatetime(values.to_utc(time))
    reply = yield from call("AddMessages", request, pb.AddMessagesResponse, timeout)
    return replies.messages_added(reply)


@checked
def context(
    query: str,
    *,
    budget: Limit = frame.DEFAULT_BUDGET,
    thread: Name | None = None,
    namespace: NamespaceName = DEFAULT,
    filter: Filter | None = None,
    include_children: bool = False,
    space: str | None = None,
    now: Time | None = None,
    timezone: str | ZoneInfo | None = None,
    as_of: Time | None = None,
    min_relevance: float | None = None,
    rerank: bool = False,
    on_degraded: Literal["fail"] | None = None,
    timeout: Timeout | None = None,
) -> Plan[recalled.Context]:
    """Return what is known about a query, as text for a prompt, in at most `budget` tokens.

    With `thread`, that conversation's latest turns are included; every thread is still searched.
    If nothing is known, or the search was degraded, the text says so. A degraded one also emits a
    DegradedWarning, or is an UnavailableError if `on_degraded` is "fail".
    """
    request = pb.GetContextRequest(
        namespace=namespace,
        query=query,
        budget=budget,
        thread=thread or "",
        include_children=include_children,
        space=space or "",
        filter=filters.build(filter),
        timezone=str(timezone or ""),
        min_relevance=min_relevance or 0,
        rerank=rerank,
        on_degraded=pb.ON_DEGRADED_FAIL if on_degraded else pb.ON_DEGRADED_UNSPECIFIED,
    )
    for field, time in ((request.now, now), (request.as_of, as_of)):
        if time:
            field.FromDatetime(values.to_utc(time))
    return replies.context((yield from call("GetContext", request, pb.GetContextResponse, timeout)))


def _to_json(messages: Sequence[Any]) -> str:
    def convert(value: object) -> object:
        if isinstance(value, datetime):
            return value.isoformat()
        if (converted := plain(value)) is value:
            raise TypeError(f"a {type(value).__name__} has no JSON form")
        return converted

    try:
        text = json.dumps(plain(list(messages)), ensure_ascii=False, default=convert)
    except (TypeError, ValueError, RecursionError) as error:
        raise Reason.INVALID_ARGUMENT.error(f"messages: {error}") from None
    # A lone surrogate travels as a JSON escape, so that the service can name its message.
    return text.encode(errors="backslashreplace").decode()
