"""Records and errors as JSON, for `--json` and for the HTTP API."""

import dataclasses
import json
import re
from datetime import datetime
from typing import Any

from woodfrog.errors import WoodfrogError

#: Control characters above ASCII's, Unicode's direction and line-break marks, and lone surrogates.
UNSAFE = r"\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff"
_UNSAFE = re.compile(f"[{UNSAFE}]")


def to_json(value: object, indent: int | None = None) -> str:
    text = json.dumps(value, default=_plain, ensure_ascii=False, indent=indent)
    return _UNSAFE.sub(lambda m: f"\\u{ord(m[0]):04x}", text)


def _plain(value: object) -> object:
    if isinstance(value, datetime):
        return value.isoformat()
    if dataclasses.is_dataclass(value):
        return vars(value)
    raise TypeError(f"{type(value).__name__} has no JSON form")


def error_json(error: WoodfrogError) -> dict[str, Any]:
    fields = {
        "reason": error.reason,
        "message": error.message,
        "retry_after": error.retry_after,
        "details": error.details,
    }
    if existing := getattr(error, "existing", None):
        fields["existing"] = existing
    return fields
