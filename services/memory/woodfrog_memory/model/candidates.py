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
    author: str | None
    role: str | None
    #: Of its text, in bytes.
    length: int
    #: The first bytes of its text.
    opening: bytes


class Link(NamedTuple):
    """Two memories that are near each other in a thread."""

    key: int
    neighbour: int
    #: From the memory to its neighbour. -1 is the one just before it.
    distance: int
