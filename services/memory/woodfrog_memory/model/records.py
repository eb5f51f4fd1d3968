"""A memory as the service handles it. Times are microseconds since the Unix epoch."""

import hashlib
import json
import math
import time
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any, NoReturn

from woodfrog import limits
from woodfrog.errors import Reason
from woodfrog.settings.memory import DEFAULT_SPACE

MICROS = 1_000_000


def now() -> int:
    return time.time_ns() // 1000


def text_hash(text: str) -> bytes:
    return hashlib.blake2b(text.encode(), digest_size=16).digest()


class Outcome(StrEnum):
    CREATED = "created"
    UPDATED = "updated"
    UNCHANGED = "unchanged"


@dataclass(frozen=True, slots=True)
class Content:
    """The fields that a caller sets."""

    text: str = ""
    type: str = ""
    tags: tuple[str, ...] = ()
    #: Kept as the caller wrote it, so that it returns exactly as given.
    metadata_json: str = "{}"
    importance: float | None = None
    source: str = ""
    thread: str = ""
    event_time: int | None = None
    expire_time: int | None = None
    space: str = DEFAULT_SPACE

    def same_as(self, other: "Content") -> bool:
        """Equal, but for the spacing and key order of the metadata."""
        if replace(self, metadata_json=other.metadata_json) != other:
            return False
        mine, theirs = (json.loads(content.metadata_json) for content in (self, other))
        # Compared as text, because in Python 1 == 1.0 == True.
        return json.dumps(mine, sort_keys=True) == json.dumps(theirs, sort_keys=True)


@dataclass(frozen=True, slots=True)
class Record:
    """One version of one memory."""

    namespace: str
    id: str
    version: int
    content: Content
    create_time: int | None = None
    update_time: int | None = None
    delete_time: int | None = None
    #: The ledger's own number for the memory. It rises in order of writing; 0 is "not stored".
    key: int = 0

    def expired(self, at: int) -> bool:
        return self.content.expire_time is not None and self.content.expire_time <= at

    def visible(self, at: int) -> bool:
        return self.delete_time is None and not self.expired(at)


def check_name(what: str, name: str, limit: int = limits.NAME_BYTES) -> str:
    limits.enforce(what, len(name.encode()), limit)
    if "\0" in name:  # PostgreSQL's text cannot hold it, and a ledger must be able to move there.
        raise Reason.INVALID_ARGUMENT.error(f"{what} holds a NUL character")
    return name


def check_id(memory_id: str) -> str:
    if not memory_id:
        raise Reason.INVALID_ARGUMENT.error("an id is required")
    return check_name("the id", memory_id)


def check_content(content: Content) -> Content:
    """Return content that may be stored, and refuse any other."""
    limits.enforce("the text", len(content.text.encode()), limits.TEXT_BYTES)
    if not content.text.strip():
        raise Reason.INVALID_ARGUMENT.error("the text is empty")
    check_name("the type", content.type)
    check_name("the thread", content.thread)
    check_name("the source", content.source, limits.SOURCE_BYTES)
    limits.enforce("the memory", len(content.tags), limits.TAGS, "tags")
    for tag in content.tags:
        if not check_name("a tag", tag):
            raise Reason.INVALID_ARGUMENT.error("a tag is empty")
    if content.importance is not None and not math.isfinite(content.importance):
        raise Reason.INVALID_ARGUMENT.error("the importance is not a finite number")
    if not isinstance(parse_json("the metadata", content.metadata_json), dict):
        raise Reason.INVALID_ARGUMENT.error("the metadata is not a JSON object")
    return content


def parse_json(what: str, text: str) -> Any:
    """Parse JSON that every reader would understand alike, within the limits of metadata."""
    limits.enforce(what, len(text.encode()), limits.METADATA_BYTES)
    try:
        value = _STRICT.decode(text)
    except ValueError as error:
        raise Reason.INVALID_ARGUMENT.error(f"{what} is not valid JSON: {error}") from None
    except RecursionError:
        raise Reason.LIMIT_EXCEEDED.error(
            f"{what} is nested too deeply; the limit is {limits.METADATA_DEPTH} levels"
        ) from None
    depth, level = 0, [value]
    while level := [item for item in level if isinstance(item, dict | list)]:
        depth += 1
        level = [
            inner for item in level for inner in (item.values() if isinstance(item, dict) else item)
        ]
    limits.enforce(what, depth, limits.METADATA_DEPTH, "levels")
    return value


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(result := dict(pairs)) < len(pairs):
        raise ValueError("an object has the same key twice")
    return result


def _not_finite(literal: str) -> NoReturn:
    raise ValueError(f"{literal} is not a finite number")


def _float(literal: str) -> float:
    return number if math.isfinite(number := float(literal)) else _not_finite(literal)


_STRICT = json.JSONDecoder(
    object_pairs_hook=_object, parse_float=_float, parse_constant=_not_finite
)
