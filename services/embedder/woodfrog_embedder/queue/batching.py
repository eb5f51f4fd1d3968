"""Which work goes next, and how much of it. Batches form with no timer, from whatever waits."""

from collections.abc import Iterable, Sequence
from enum import IntEnum

# Fewer tokens do not repay reading the weights; with more, activations leave the cache. Measured
# to matter little, on e5-small-v2.
_SHARE_TOKENS = (48, 256)


class Lane(IntEnum):
    """A queue. A lower number interrupts a higher one."""

    QUERY = 0
    RERANK = 1
    URGENT = 2
    BACKGROUND = 3

    @property
    def label(self) -> str:
        return self.name.lower()


def next_lane(waiting: Iterable[Lane], interrupting: Lane | None) -> Lane | None:
    """The lane whose batch is opened next, when idle or during a batch of `interrupting`.

    It is the *least* urgent one allowed. An open batch gives way to one more urgent batch before
    it begins and again before each layer. So a query runs first and waits for one layer at most,
    and still no stream of queries can starve the background.
    """
    return max((w for w in waiting if interrupting is None or w < interrupting), default=None)


def batch_size(lengths: Iterable[int], budget: int, *, padded: bool) -> int:
    """How many of the waiting windows fit the token budget. The first always does."""
    count = total = longest = 0
    for length in lengths:
        total, longest = total + length, max(longest, length)
        if count and (longest * (count + 1) if padded else total) > budget:
            break
        count += 1
    return count


def shares(lengths: Sequence[int], threads: int, *, padded: bool = False) -> list[list[int]]:
    """A batch's windows, by index, in groups for threads to take in turn.

    The groups shrink towards the end, so that the threads finish together.
    """
    least, most = _SHARE_TOKENS
    order = sorted(range(len(lengths)), key=lambda at: -lengths[at])
    left, groups = sum(lengths), []
    while order:
        budget = min(max(left // (2 * threads), least), most)
        size = batch_size((lengths[at] for at in order), budget, padded=padded)
        groups.append(order[:size])
        left -= sum(lengths[at] for at in order[:size])
        del order[:size]
    return groups
