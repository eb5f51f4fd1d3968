"""From requests to the service's own values. Malformed input is refused here."""

import hashlib
import uuid
from collections.abc import Mapping
from dataclasses import fields
from typing import Any, Literal, TypeVar

from google.protobuf.message import Message
from google.protobuf.timestamp_pb2 import Timestamp

from woodfrog import limits
from woodfrog.errors import Reason
from woodfrog.settings.memory import DEFAULT_SPACE
from woodfrog.v1 import memory_pb2 as pb
from woodfrog_memory.app import paging
from woodfrog_memory.app.write import Refuse
from woodfrog_memory.ledger.reading.reads import Scope
from woodfrog_memory.ledger.writing import writes
from woodfrog_memory.ledger.writing.receipts import Request
from woodfrog_memory.model import filters, records
from woodfrog_memory.model.records import Content
from woodfrog_memory.search.run import Query

T = TypeVar("T")

_SETTABLE = [field.name for field in fields(Content)]
_MOST_NEIGHBOURS, _FILTER_DEPTH, _FILTER_VALUES = 10, 16, 10_000

_ON_CONFLICT = {
    pb.ON_CONFLICT_UNSPECIFIED: writes.OnConflict.FAIL,
    pb.ON_CONFLICT_OVERWRITE: writes.OnConflict.OVERWRITE,
    pb.ON_CONFLICT_ACCEPT_IDENTICAL: writes.OnConflict.ACCEPT_IDENTICAL,
}
_REFUSE: dict[Any, Refuse] = {
    pb.REFUSE_DUPLICATES_UNSPECIFIED: "",
    pb.REFUSE_DUPLICATES_EXACT: "exact",
    pb.REFUSE_DUPLICATES_NEAR: "near",
}
_MODES: dict[Any, Literal["hybrid", "keyword", "vector"]] = {
    pb.SEARCH_MODE_UNSPECIFIED: "hybrid",
    pb.SEARCH_MODE_HYBRID: "hybrid",
    pb.SEARCH_MODE_KEYWORD: "keyword",
    pb.SEARCH_MODE_VECTOR: "vector",
}
_ON_DEGRADED: dict[Any, Literal["mark", "allow_empty", "fail"]] = {
    pb.ON_DEGRADED_UNSPECIFIED: "mark",
    pb.ON_DEGRADED_ALLOW_EMPTY: "allow_empty",
    pb.ON_DEGRADED_FAIL: "fail",
}
_OPERATORS = {value: name.removeprefix("OPERATOR_") for name, value in pb.Operator.items()}


def write_request(message: Any, namespace: str) -> Request:
    """How any write was asked for. A validation and the write that follows it may share an id."""
    if not records.check_name("the request id", message.request_id):
        return Request(namespace, validate_only=message.validate_only)
    payload = type(message)()
    payload.CopyFrom(message)
    payload.validate_only = False
    sent = type(message).__name__.encode() + payload.SerializeToString(deterministic=True)
    return Request(
        namespace, message.request_id, hashlib.sha256(sent).digest(), message.validate_only
    )


def draft(memory: pb.Memory, namespace: str, *, keep_times: bool = False) -> writes.Draft:
    times = (_time(memory, "create_time"), _time(memory, "update_time")) if keep_times else ()
    memory_id = records.check_id(memory.id or uuid.uuid4().hex)
    return writes.Draft(namespace, memory_id, records.check_content(_content(memory)), *times)


def target(message: Any, namespace: str, memory_id: str) -> writes.Target:
    expected = message.if_version if message.HasField("if_version") else None
    return writes.Target(namespace, records.check_id(memory_id), expected)


def changes(request: pb.UpdateMemoryRequest) -> dict[str, Any]:
    paths = list(request.update_mask.paths)
    if not paths:
        raise Reason.INVALID_ARGUMENT.error("an update needs a mask that names the fields to set")
    for path in paths:
        if path not in _SETTABLE and paths != ["*"]:
            raise Reason.INVALID_ARGUMENT.error(
                f"cannot update {path!r}; the fields are {', '.join(_SETTABLE)}"
            )
    content = _content(request.memory)
    return {name: getattr(content, name) for name in (_SETTABLE if paths == ["*"] else paths)}


def on_conflict(value: pb.OnConflict.ValueType) -> writes.OnConflict:
    return _choice("on_conflict", _ON_CONFLICT, value)


def refuse(value: pb.RefuseDuplicates.ValueType) -> Refuse:
    return _choice("refuse_duplicates", _REFUSE, value)


def batch_size(count: int) -> None:
    limits.enforce("the batch", count, limits.BATCH_ITEMS, "items")
    if not count:
        raise Reason.INVALID_ARGUMENT.error("the batch is empty")


def query(request: pb.SearchMemoriesRequest, namespace: str) -> Query:
    limits.enforce("the query", len(request.query.encode()), limits.QUERY_BYTES)
    if not request.query.strip():
        raise Reason.INVALID_ARGUMENT.error("the query is empty")
    for name in ("recency_weight", "importance_weight", "diversity"):
        if not 0 <= getattr(request, name) <= 1:
            raise Reason.INVALID_ARGUMENT.error(f"{name} must be from 0 to 1")
    if not 0 <= request.neighbours <= _MOST_NEIGHBOURS:
        raise Reason.INVALID_ARGUMENT.error(f"neighbours must be from 0 to {_MOST_NEIGHBOURS}")
    tests = [test] if (test := filter_(request.filter)) else []
    for name, operator in (("since", filters.Operator.GTE), ("until", filters.Operator.LT)):
        if (bound := _time(request, name)) is not None:
            tests.append(filters.Condition(filters.MOMENT, operator, (bound,)))
    space = request.space or DEFAULT_SPACE
    return Query(
        text=request.query,
        scope=Scope(
            namespace,
            request.include_children,
            space,
            filters.AllOf(tuple(tests)) if tests else None,
        ),
        limit=paging.size(request.limit, "the search's limit", default=10),
        mode=_choice("mode", _MODES, request.mode),
        on_degraded=_choice("on_degraded", _ON_DEGRADED, request.on_degraded),
        rerank=request.rerank,
        recency_weight=request.recency_weight,
        importance_weight=request.importance_weight,
        diversity=request.diversity,
        neighbours=request.neighbours,
    )


def filter_(message: pb.Filter) -> filters.Filter | None:
    conditions = values = 0

    def node(message: pb.Filter, depth: int) -> filters.Filter:
        nonlocal conditions, values
        limits.enforce("the filter", depth, _FILTER_DEPTH, "levels")
        kind = message.WhichOneof("kind")
        members = () if kind in (None, "condition") else getattr(message, str(kind)).filters
        if not members:  # an empty group costs as much as a condition
            conditions += 1
            limits.enforce("the filter", conditions, limits.FILTER_CONDITIONS, "conditions or more")
        if kind == "condition":
            test = message.condition
            operand = records.parse_json("a filter's value", test.value_json)
            values += len(operand) if isinstance(operand, list) else 1
            limits.enforce("the filter", values, _FILTER_VALUES, "values or more")
            return filters.condition(
                test.field, tuple(test.path), _OPERATORS.get(test.operator, ""), operand
            )
        nodes = tuple(node(member, depth + 1) for member in members)
        if kind == "any_of":
            return filters.AnyOf(nodes)
        return filters.NoneOf(nodes) if kind == "none_of" else filters.AllOf(nodes)

    return node(message, 1) if message.WhichOneof("kind") else None


def _content(memory: pb.Memory) -> Content:
    return Content(
        text=memory.text,
        type=memory.type,
        tags=tuple(dict.fromkeys(memory.tags)),
        metadata_json=memory.metadata_json or "{}",
        importance=memory.importance if memory.HasField("importance") else None,
        source=memory.source,
        thread=memory.thread,
        event_time=_time(memory, "event_time"),
        expire_time=_time(memory, "expire_time"),
        space=memory.space or DEFAULT_SPACE,
    )


def _time(message: Message, name: str) -> int | None:
    if not message.HasField(name):
        return None
    stamp: Timestamp = getattr(message, name)
    try:
        return stamp.ToMicroseconds()
    except ValueError:
        raise Reason.INVALID_ARGUMENT.error(f"{name} is not a time from year 1 to 9999") from None


def _choice(name: str, choices: Mapping[Any, T], value: int) -> T:
    if value not in choices:
        raise Reason.INVALID_ARGUMENT.error(f"{name} has the unknown value {value}")
    return choices[value]
