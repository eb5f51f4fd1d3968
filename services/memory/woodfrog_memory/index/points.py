"""A point is one window of one text. This is how texts become points, and hits become texts."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

Vector = npt.NDArray[np.float32]

# The longest text is 2^20 bytes, so it has no more windows than that.
_WINDOW_BITS = 20
# Guessed: the most points asked for at once, when long texts keep filling the reply.
_MOST_POINTS = 4096


class Point(NamedTuple):
    id: int
    namespace_key: int
    #: Of unit length, and exactly representable as float16.
    vector: Vector


@dataclass(frozen=True)
class Query:
    vector: Vector
    #: Never empty.
    namespace_keys: Sequence[int]
    #: Of points.
    limit: int
    #: Only the windows of these vector keys. Never empty.
    among: Sequence[int] | None = None
    #: None of the windows of these vector keys.
    excluding: Sequence[int] = ()
    #: Compare with every point in scope.
    exact: bool = False


def point_id(key: int, window: int = 0) -> int:
    return key << _WINDOW_BITS | window


def key_of(point: int) -> int:
    return point >> _WINDOW_BITS


def split(point: int) -> tuple[int, int]:
    """Its vector key, and the number of its window."""
    return divmod(point, 1 << _WINDOW_BITS)


def later_window_of(point: int) -> int | None:
    """The vector key of a point that is not its text's first window.

    A first window is found by its id. So only these need a payload index from key to point, and a
    store of short texts pays nothing for it.
    """
    return None if point == point_id(key_of(point)) else key_of(point)


def of_text(key: int, namespace_key: int, windows: Iterable[Vector]) -> list[Point]:
    return [Point(point_id(key, n), namespace_key, vector) for n, vector in enumerate(windows)]


def best_texts(
    nearest: Callable[[Query], list[tuple[int, float]]],
    vector: Vector,
    namespace_keys: Sequence[int],
    limit: int,
    among: Sequence[int] | None,
) -> list[tuple[int, float]]:
    """Up to `limit` distinct vector keys, best first, each with its best window's cosine."""
    if limit <= 0 or not namespace_keys or (among is not None and not among):
        return []
    wanted = limit if among is None else min(limit, len(among))
    query = Query(vector, namespace_keys, limit, among, exact=among is not None)
    best: dict[int, float] = {}
    while True:
        hits, before = nearest(query), len(best)
        for point, score in hits:
            # Rounding to float16 can take a cosine just past 1.
            best.setdefault(key_of(point), min(score, 1.0))
        short = len(hits) < query.limit or len(best) == before
        if len(best) >= wanted or (short and query.exact):
            return sorted(best.items(), key=lambda hit: (-hit[1], hit[0]))[:limit]
        # A graph search may stop early, so only an exact search can show that there are no more.
        query = replace(
            query,
            excluding=list(best),
            exact=query.exact or short,
            limit=query.limit if short else max(limit, min(4 * query.limit, _MOST_POINTS)),
        )
