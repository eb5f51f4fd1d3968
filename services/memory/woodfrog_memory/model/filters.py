"""Filters as values. They have one evaluator, the ledger, so they mean the same everywhere."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from enum import Enum, auto
from typing import Any

from woodfrog.errors import Reason
from woodfrog_memory.model import records

TEXT_FIELDS = ("id", "type", "tags", "source", "thread", "space")
TIME_FIELDS = ("event_time", "expire_time", "create_time", "update_time")
FIELDS = (*TEXT_FIELDS, "importance", *TIME_FIELDS, "metadata")
#: The event time, or else the creation time. It serves `since` and `until`.
MOMENT = "moment"

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Operator(Enum):
    IN = auto()
    GT = auto()
    GTE = auto()
    LT = auto()
    LTE = auto()
    EXISTS = auto()


@dataclass(frozen=True)
class Condition:
    field: str
    operator: Operator
    #: Any number for IN, one for a range, and none for EXISTS.
    values: tuple[Any, ...] = ()
    path: tuple[str, ...] = ()


@dataclass(frozen=True)
class AllOf:
    members: tuple["Filter", ...]


@dataclass(frozen=True)
class AnyOf:
    members: tuple["Filter", ...]


@dataclass(frozen=True)
class NoneOf:
    members: tuple["Filter", ...]


Filter = Condition | AllOf | AnyOf | NoneOf


def condition(field: str, path: tuple[str, ...], operator: str, operand: Any) -> Filter:
    """Check one test as a caller wrote it, and put it in terms of the operators above."""
    if field not in FIELDS:
        raise _bad(f"cannot filter on {field!r}; the fields are {', '.join(FIELDS)}")
    if (field == "metadata") != bool(path):
        raise _bad("a condition on metadata needs a path, and no other field takes one")
    if operator == "EXISTS":
        if not isinstance(operand, bool):
            raise _bad(f"exists on {field} takes true or false")
        present = Condition(field, Operator.EXISTS, path=path)
        return present if operand else NoneOf((present,))
    if operator in ("EQ", "NE", "IN"):
        if operator == "IN" and not isinstance(operand, list):
            raise _bad(f"in on {field} takes a list")
        operands = operand if operator == "IN" else [operand]
        equal = Condition(field, Operator.IN, tuple(_value(field, o) for o in operands), path)
        return NoneOf((equal,)) if operator == "NE" else equal
    if operator not in Operator.__members__:
        raise _bad(f"the condition on {field} has no known operator")
    if not (isinstance(operand, str) or _is_number(operand)):
        raise _bad(f"a range on {field} takes a number or a string")
    return Condition(field, Operator[operator], (_value(field, operand),), path)


def _value(field: str, operand: Any) -> Any:
    if field == "metadata":
        return operand
    if field == "importance":
        if not _is_number(operand) or abs(operand) > 1e308:
            raise _bad("importance is compared with numbers")
        return float(operand)
    if not isinstance(operand, str):
        raise _bad(f"{field} is compared with strings; use exists to ask whether it is set")
    try:
        if field in TEXT_FIELDS:
            operand.encode()
            return records.check_name(f"a value of {field}", operand, limit=4096)
        return (datetime.fromisoformat(operand) - _EPOCH) // timedelta(microseconds=1)
    except UnicodeError:
        raise _bad(f"a value of {field} is not valid Unicode") from None
    except (TypeError, ValueError) as error:
        if field in TEXT_FIELDS:
            raise
        raise _bad(f"{field} takes a time with its zone, as in 2026-01-31T09:00:00Z") from error


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _bad(message: str) -> Exception:
    return Reason.INVALID_ARGUMENT.error(f"bad filter: {message}")
