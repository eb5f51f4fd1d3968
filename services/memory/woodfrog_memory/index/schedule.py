"""When a working index is worth building again."""

from typing import Literal

BuildReason = Literal["missing", "damaged", "behind", "erasure", "growth", "repair"]

#: Measured: comparing with this many points takes about a millisecond, so fewer need no graph.
GRAPH_POINTS = 8000
#: Guessed: an import has ended once nothing was written for this long.
QUIET_SECONDS = 3.0


def outgrown(texts: int, untidy: int, quiet_for: float) -> bool:
    """Whether so many points (`untidy`) lie outside the search graph that it should be rebuilt.

    While writes go on, each build waits for the index to double, so that all the builds of an
    import cost a small multiple of the last. Once writes stop, far fewer points are enough.
    """
    if quiet_for >= QUIET_SECONDS and max(texts, untidy) >= GRAPH_POINTS:
        return untidy >= max(GRAPH_POINTS // 2, texts // 50)
    return untidy >= max(3 * GRAPH_POINTS, texts // 2)


def pause_after_failure(took: float, interval: float) -> float:
    """A build that keeps failing late must not keep the machine busy. The bounds are guessed."""
    return max(interval, min(4 * took, 300.0))
