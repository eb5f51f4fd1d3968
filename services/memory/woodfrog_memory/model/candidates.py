"""What a search knows about the memories that it may return, before it reads them whole."""

from collections.abc import Sequence
from typing import NamedTuple

#: Keys with their scores, best first.
Ranked = Sequence[tuple[int, float]]


class Facts(NamedTuple):
    """The fields of a candidate that ranking uses."""

    key: int
    version: int
    #: Its event time, or else its creation time.
    moment: int
    importance: float | None
    thread: str | None
