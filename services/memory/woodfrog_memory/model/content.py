"""The rules for the fields that a caller sets. Each rule follows the table in `woodfrog.fields`."""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from woodfrog import fields, limits
from woodfrog.errors import Reason
from woodfrog.fields import Content, Field, Kind
from woodfrog_memory.model import records, strict_json

#: `json_digest`, or a cache of it.
JsonDigest = Callable[[str], bytes]

_ATTRIBUTES = [field.attribute for field in fields.CONTENT]
_DEFAULTS = {field.attribute: field.empty for field in fields.CONTENT if field.empty}
_LISTS = [field.attribute for field in fields.CONTENT if field.kind is Kind.NAMES]
_invalid = Reason.INVALID_ARGUMENT.error


def from_values(given: Mapping[str, Any]) -> Content:
    """Content as a caller sent it, with defaults for what is empty and no repeats in a list."""
    values = dict(given)
    for name, default in _DEFAULTS.items():
        values[name] = values.get(name) or default
    for name in _LISTS:
        values[name] = tuple(dict.fromkeys(values.get(name, ())))
    return Content(**values)


def pick(content: Content, mask: Sequence[str]) -> dict[str, Any]:
    """The values of the fields that an update's mask names."""
    if not mask:
        raise _invalid("an update needs a mask that names the fields to set")
    names = _ATTRIBUTES if list(mask) == ["*"] else mask
    for name in names:
        if name not in _ATTRIBUTES:
            raise _invalid(f"cannot update {name!r}; the fields are {', '.join(_ATTRIBUTES)}")
    return {name: getattr(content, name) for name in names}


def check(content: Content) -> Content:
    """Return content that may be stored, and refuse any other."""
    for field, name in zip(fields.CONTENT, _ATTRIBUTES, strict=True):
        value = getattr(content, name)
        if value or field.kind is Kind.TEXT:
            _check(field, value)
    return content


def json_digest(text: str) -> bytes:
    """The same for two JSON texts that differ only in spacing and in the order of keys."""
    # JSON is compared as text and not as Python values, because in Python 1 == 1.0 == True.
    return records.text_hash(json.dumps(json.loads(text), sort_keys=True))


def same(first: Content, second: Content, digest: JsonDigest = json_digest) -> bool:
    """Whether the two are equal, apart from the spacing and the order of keys in JSON."""
    for field in fields.CONTENT:
        one, other = getattr(first, field.attribute), getattr(second, field.attribute)
        if one != other and (field.kind is not Kind.JSON or digest(one) != digest(other)):
            return False
    return True


def _check(field: Field, value: Any) -> None:
    what = f"the {field.name}"
    if field.limit is None:
        return
    if field.kind is Kind.TEXT:
        limits.enforce(what, len(value.encode()), field.limit)
        if not value.strip():
            raise _invalid(f"{what} is empty")
    elif field.kind is Kind.NAME:
        records.check_name(what, value, field.limit)
        if field.choices and value not in field.choices:
            raise _invalid(f"{what} is not one of {', '.join(field.choices)}")
    elif field.kind is Kind.NAMES:
        limits.enforce("the memory", len(value), limits.TAGS, field.name)
        one = f"{'an' if field.singular[0] in 'aeiou' else 'a'} {field.singular}"
        for name in value:
            if not records.check_name(one, name, field.limit):
                raise _invalid(f"{one} is empty")
    elif field.kind is Kind.NUMBER and not math.isfinite(value):
        raise _invalid(f"{what} is not a finite number")
    elif field.kind is Kind.JSON and not isinstance(strict_json.parse(what, value), dict):
        raise _invalid(f"{what} is not a JSON object")
