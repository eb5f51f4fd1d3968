"""How an item is kept as a memory. It is a stored format: what it has written, it must read.

The labels are segments below a root namespace, the key is the id, the value is the metadata, and
the indexed fields are the text. Tags hold the rest.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any
from urllib.parse import quote, unquote

from langgraph.store.base import MatchCondition, PutOp, get_text_at_path

from woodfrog.errors import Reason
from woodfrog.records import Memory

UNINDEXED = "langgraph:unindexed"
_TTL = "langgraph:ttl="
# A memory must have a text.
_NO_TEXT = "(not indexed)"
# Moving the expiry makes a revision. With this much to spare, few reads have to.
_TTL_SLACK = 1.1


def namespace(root: str, labels: Sequence[str]) -> str:
    escaped = (
        re.sub(r"[%/\x00-\x1f\x7f-\x9f]", lambda match: quote(match[0], safe=""), label)
        for label in labels
    )
    return "/".join([root, *escaped])


def labels(root: str, namespace: str) -> tuple[str, ...]:
    return tuple(unquote(segment) for segment in namespace.removeprefix(root).split("/")[1:])


def to_memory(op: PutOp, root: str, fields: Sequence[str], now: datetime) -> dict[str, Any]:
    value = _as_json(op.value)
    paths = fields if op.index is None else op.index or ()
    text = "\n".join(line for path in paths for line in _texts(value, path)).strip()
    memory: dict[str, Any] = {
        "namespace": namespace(root, op.namespace),
        "id": op.key,
        "text": text or _NO_TEXT,
        "metadata": value,
        "tags": [] if text else [UNINDEXED],
    }
    if op.ttl is not None:
        memory["tags"].append(f"{_TTL}{op.ttl}")
        # Renewals move update_time, so the time of the write is kept apart.
        memory |= {"event_time": now, "expire_time": _expiry(op.ttl, now)}
    return memory


def to_item(memory: Memory, root: str) -> dict[str, Any]:
    """The arguments of an Item."""
    written = memory.event_time if _ttl(memory) else memory.update_time
    return {
        "namespace": labels(root, memory.namespace),
        "key": memory.id,
        "value": memory.metadata,
        "created_at": memory.create_time,
        "updated_at": max(time for time in (written, memory.create_time) if time),
    }


def renewal(memory: Memory, now: datetime) -> datetime | None:
    """The new expiry of a memory that is read, if its own is less than a whole TTL away."""
    ttl = _ttl(memory)
    if ttl and memory.expire_time and memory.expire_time < now + timedelta(minutes=ttl):
        return _expiry(ttl, now)
    return None


def to_filter(filter: Mapping[str, Any], path: tuple[str, ...] = ("metadata",)) -> dict[Any, Any]:
    """A nested dict tests each of its keys, and a key is never a dotted path."""
    tests: dict[Any, Any] = {}
    for key, test in _as_json(filter).items():
        if not (isinstance(test, dict) and test):
            tests[*path, key] = {"$eq": test}
        elif any(name.startswith("$") for name in test):
            tests[*path, key] = test
        else:
            tests |= to_filter(test, (*path, key))
    return tests


def matches(labels: tuple[str, ...], condition: MatchCondition) -> bool:
    pattern = condition.path
    part = labels if condition.match_type == "prefix" else labels[len(labels) - len(pattern) :]
    pairs = zip(pattern, part, strict=False)
    return len(labels) >= len(pattern) and all(wanted in ("*", label) for wanted, label in pairs)


def _as_json(value: Mapping[str, Any] | None) -> Any:
    try:
        return json.loads(json.dumps(dict(value or {})))
    except (TypeError, ValueError) as error:
        raise Reason.INVALID_ARGUMENT.error(f"give a mapping of JSON values: {error}") from None


def _texts(value: dict[str, Any], path: str) -> Iterator[str]:
    # LangGraph would give JSON for "$", whose escapes run into the words beside them.
    yield from _lines("", value) if path == "$" else get_text_at_path(value, path)


def _lines(key: str, value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        for name, member in value.items():
            yield from _lines(name, member)
    elif isinstance(value, list):
        for member in value:
            yield from _lines(key, member)
    elif value is not None:
        yield f"{key}: {value}"


def _ttl(memory: Memory) -> float | None:
    tags = (tag for tag in memory.tags if tag.startswith(_TTL))
    return next((float(tag.removeprefix(_TTL)) for tag in tags), None)


def _expiry(ttl: float, now: datetime) -> datetime:
    if not 0 < ttl < 1e9:
        raise Reason.INVALID_ARGUMENT.error("ttl: give minutes above zero, or None for no expiry")
    return now + timedelta(minutes=ttl * _TTL_SLACK)
