"""What the reader of each format yields."""

from dataclasses import dataclass
from typing import Any

from woodfrog import limits

#: No row that is longer could be sent, so none is held in memory.
LONGEST = limits.MESSAGE_BYTES


@dataclass(frozen=True)
class Row:
    """Fields as the file has them. Lines count from 1."""

    line: int
    fields: dict[str, Any]


@dataclass(frozen=True)
class BadRow:
    line: int
    problem: str
