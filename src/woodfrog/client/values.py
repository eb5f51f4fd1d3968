"""What a caller may pass. A value is refused, never changed, if it would not come back as given."""

import json
import math
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Annotated, Any, Required

from pydantic import (
    AfterValidator,
    ConfigDict,
    Field,
    PlainValidator,
    TypeAdapter,
    ValidationError,
    with_config,
)
from typing_extensions import TypedDict

from woodfrog import limits, namespaces
from woodfrog.errors import Reason, WoodfrogError
from woodfrog.v1 import memory_pb2

# With any length constraint, pydantic also refuses a string that has no UTF-8 form.
STRICT = ConfigDict(
    strict=True, extra="forbid", allow_inf_nan=False, str_min_length=0, defer_build=True
)

_NOT_TEXT = "it holds a lone surrogate, which is not text"
_PROBLEMS = {
    "string_unicode": _NOT_TEXT,
    "sequence_str": "give a list of strings, not one string",
    "extra_forbidden": "there is no such field",
}


def to_utc(time: object) -> datetime:
    """An aware datetime, or its ISO 8601 form with an offset, in UTC."""
    if isinstance(time, str):
        time = datetime.fromisoformat(time)
    if not isinstance(time, datetime):
        raise ValueError(f"give an aware datetime, not {type(time).__name__}")
    if time.utcoffset() is None:
        raise ValueError(f"{time.isoformat()} has no time zone, so it names no moment")
    try:
        return time.astimezone(UTC)
    except OverflowError:
        raise ValueError("it lies outside the years 1 to 9999") from None


# Empty would mean "default" on the wire, so an unset user id would reach the shared namespace.
NamespaceName = Annotated[str, AfterValidator(namespaces.check)]
Name = Annotated[str, Field(min_length=1)]
Time = Annotated[datetime | str, PlainValidator(to_utc)]
Version = Annotated[int, Field(ge=0, lt=2**63)]
Limit = Annotated[int, Field(ge=1, lt=2**31)]
# gRPC overflows on much longer deadlines.
Timeout = Annotated[float, Field(gt=0, le=1e9)]


@with_config(STRICT)
class Details(TypedDict, total=False):
    """The optional fields of a memory. None is the same as not set."""

    type: str | None
    tags: Sequence[str] | None
    metadata: Mapping[str, Any] | None
    importance: float | None
    source: str | None
    thread: str | None
    event_time: Time | None
    expire_time: Time | None
    space: str | None


@with_config(STRICT)
class Changes(Details, total=False):
    """The fields that an update can set."""

    text: str


@with_config(STRICT)
class NewMemory(Details, total=False):
    """An item of a batch. What only the server sets is ignored, so that a read can be added."""

    text: Required[str]
    id: Name | None
    namespace: NamespaceName | None
    create_time: Time | None
    update_time: Time | None
    version: int | None
    delete_time: None


_NEW_MEMORY = TypeAdapter(NewMemory)


def refusal(error: ValidationError, positions: Sequence[str] = ()) -> WoodfrogError:
    """The first of pydantic's complaints. `positions` names the positional arguments."""
    first = error.errors()[0]
    cause = first.get("ctx", {}).get("error")
    if isinstance(cause, WoodfrogError):
        return cause
    name = first["loc"][0] if first["loc"] else "the memory"
    if isinstance(name, int):
        name = positions[name] if name < len(positions) else f"argument {name + 1}"
    problem = cause or _PROBLEMS.get(first["type"], first["msg"][0].lower() + first["msg"][1:])
    return Reason.INVALID_ARGUMENT.error(f"{name}: {problem}")


def checked_memory(fields: object) -> memory_pb2.Memory:
    """The message for a batch item, which nothing has checked yet."""
    try:
        given = dict(fields) if isinstance(fields, Mapping) else fields
        return memory(_NEW_MEMORY.validate_python(given))
    except ValidationError as error:
        raise refusal(error) from None


def memory(fields: Mapping[str, Any]) -> memory_pb2.Memory:
    """The message for fields whose types are known to be right."""
    given = {name: value for name, value in fields.items() if value is not None}
    limits.enforce("the text", len(given.get("text", "").encode()), limits.TEXT_BYTES)
    given.pop("version", None)
    if metadata := given.pop("metadata", None):
        given["metadata_json"] = exact_json(dict(metadata), "metadata")
    return memory_pb2.Memory(**given)


def exact_json(value: object, what: str) -> str:
    """JSON text that reads back as a value equal to this one."""
    _check_json(value, what, 1)
    try:
        text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
        text.encode()
    except ValueError as error:
        problem = _NOT_TEXT if isinstance(error, UnicodeError) else "an integer is too long"
        raise Reason.INVALID_ARGUMENT.error(f"{what}: {problem}") from None
    return text


def _check_json(value: object, where: str, depth: int) -> None:
    if isinstance(value, dict | list):
        limits.enforce(where.partition("[")[0], depth, limits.METADATA_DEPTH, "or more levels")
        for key, member in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(value, dict) and not isinstance(key, str):
                raise Reason.INVALID_ARGUMENT.error(f"{where}: the key {key!r} is not a string")
            _check_json(member, f"{where}[{key!r}]", depth + 1)
    elif isinstance(value, float):
        if not math.isfinite(value):
            raise Reason.INVALID_ARGUMENT.error(f"{where}: JSON has no {value}")
    elif not isinstance(value, str | int | None):
        raise Reason.INVALID_ARGUMENT.error(
            f"{where}: a {type(value).__name__} would not come back as given; "
            "use a dict, list, str, int, float, bool or None"
        )
