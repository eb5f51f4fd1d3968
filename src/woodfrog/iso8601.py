"""Reads an ISO 8601 date or time, and nothing that merely resembles one.

`datetime.fromisoformat` takes any character between the date and the time. It so reads the Unix
milliseconds 1701011200000 as a day in 1701, and the offset in 2019-03-01+02:00 as two o'clock.
"""

import re
from datetime import datetime

_SHAPE = re.compile(
    r"""
    \d{4} -? ( \d\d -? \d\d | W\d\d (-?\d)? )
    (   [T\ _]  \d\d ( :?\d\d ( :?\d\d ([.,]\d+)? )? )?
        \ ? ( Z | [+-] \d\d ( :?[0-5]\d (:?[\d.]+)? )? )?
    )?
    """,
    re.VERBOSE | re.ASCII,
)


def parse(text: str) -> datetime:
    """It has no time zone if the text has no offset. Anything else is a ValueError."""
    if not _SHAPE.fullmatch(text := text.upper()):
        raise ValueError("write a time such as 2025-03-01T14:30:00Z")
    return datetime.fromisoformat(text)
