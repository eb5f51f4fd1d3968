"""How much each signal counts. `python -m benchmarks.fit` measures this table."""

from collections.abc import Sequence

#: Each signal's weight among short texts, and among long ones. A signal that is not listed here
#: scales its own values.
WEIGHTS: dict[str, tuple[float, float]] = {
    "keyword": (1.57, 1.5),
    "vector": (1.0, 0.87),
    "nearby_words": (0.82, 0.04),
    "neighbours": (0.43, 0.29),
    "answer": (0.49, 0.0),
    "speaker": (0.79, 0.29),
    "statement": (0.65, 0.09),
    "personal": (0.24, 0.62),
    "dated": (0.85, 0.82),
    "brevity": (0.0, 1.33),
    # Not fitted: it gave a better recall than 0.67 on the tuning conversations.
    "rerank": (2.0, 2.0),
}

# Measured: when only one leg has found anything, its signals count this many times as much.
_ALONE = 1.7
_FROM_A_LEG = frozenset({"keyword", "vector", "nearby_words", "neighbours", "answer"})
# Guessed. A text is long from this many bytes, which is more than a paragraph.
_LONG = 1500
# Guessed. In a chat with an assistant, about every other message is long.
_SHARE_IN_A_LONG_CHAT = 0.4


def longness(lengths: Sequence[int]) -> float:
    """From 0, if a search's best matches are all short, to 1, if many of them are long."""
    share = sum(length >= _LONG for length in lengths) / max(len(lengths), 1)
    return min(1.0, share / _SHARE_IN_A_LONG_CHAT)


def blend(long: float, *, one_leg: bool = False) -> dict[str, float]:
    """The weights for a search of this `longness`."""
    return {
        name: (a + long * (b - a)) * (_ALONE if one_leg and name in _FROM_A_LEG else 1)
        for name, (a, b) in WEIGHTS.items()
    }
