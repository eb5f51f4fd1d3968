"""Decides which of the messages that a caller sends are ones that the thread already holds.

Two messages with the same words may be one message sent twice, or two messages. Only their
neighbours tell which. So the sent messages are laid along the stored ones, at the offset where
they agree convincingly. If there is no such offset, they are all new: doubt keeps a message.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

import numpy as np

#: For each place among the sent messages that was matched, its place among the stored ones.
Pairs = dict[int, int]

# Guessed. This many different messages do not agree by chance, even far back in the thread.
_CONVINCING, _CERTAIN = 3, 4
# Only so many offsets, those with the most agreement, are looked at.
_OFFSETS = 8


def match(
    sent: Sequence[str],
    stored: Sequence[str],
    *,
    long: Collection[str] = (),
    gaps: Collection[str] = (),
) -> Pairs:
    """Both lists hold digests, oldest first.

    `long` are those too long to be said twice by chance. `gaps` are those of which the thread has
    lost a copy, so that their places prove nothing.
    """
    sent_at = [at for at, digest in enumerate(sent) if digest not in gaps]
    stored_at = [at for at, digest in enumerate(stored) if digest not in gaps]
    found = _anchor([sent[at] for at in sent_at], [stored[at] for at in stored_at], long)
    pairs = {sent_at[one]: stored_at[other] for one, other in found.items()}
    return _with_strays(pairs, sent, stored) if pairs else {}


def _anchor(sent: Sequence[str], stored: Sequence[str], long: Collection[str]) -> Pairs:
    """The matches that their order proves."""
    numbers = {digest: number for number, digest in enumerate(sent)}
    equal = np.equal.outer([numbers[d] for d in sent], [numbers.get(d, -1) for d in stored])
    last = len(stored) - 1

    def certain(pairs: Pairs) -> bool:
        different = {sent[at] for at in pairs}
        return len(different) >= _CERTAIN or sum(each in long for each in different) >= 2

    def convincing(pairs: Pairs) -> bool:
        at_an_end = pairs.get(0) == 0 or last in pairs.values()
        return len({sent[at] for at in pairs}) >= (2 if at_an_end else _CONVINCING)

    # The usual case: the sent messages begin with the thread's last ones.
    sizes = range(min(len(sent), len(stored)), 0, -1)
    size = next((n for n in sizes if sent[0] == stored[-n] and sent[:n] == stored[-n:]), 0)
    best = {at: len(stored) - size + at for at in range(size)}
    if size in (len(sent), len(stored)):
        return best
    for pairs in _offsets(equal):
        rivals = not best or last in pairs.values()
        if len(pairs) > len(best) and (certain(pairs) or (rivals and convincing(pairs))):
            best = pairs
            break
    # A history whose older part was sent after its newer part lies in the thread in two pieces.
    equal[list(best), :] = equal[:, list(best.values())] = False
    return best | next(filter(certain, _offsets(equal)), {})


def _offsets(equal: np.ndarray) -> Iterator[Pairs]:
    """What agrees at each offset: the most agreement first, and then the latest in the thread."""
    ones, others = np.nonzero(equal)
    offsets = others - ones + len(equal)
    counts = np.bincount(offsets)
    for offset in np.argsort(counts, kind="stable")[::-1][:_OFFSETS]:
        here = offsets == offset
        yield dict(zip(ones[here].tolist(), others[here].tolist(), strict=True))


def _with_strays(pairs: Pairs, sent: Sequence[str], stored: Sequence[str]) -> Pairs:
    """Also match the messages that an edit, an insertion or a removal has put out of step."""
    start, newest, used = min(pairs.values()), max(pairs), set(pairs.values())
    for at, digest in enumerate(sent):
        beside = pairs.get(at - 1, len(stored)) + 1
        if at not in pairs and beside not in used and digest in stored[beside : beside + 1]:
            pairs[at] = beside
            used.add(beside)
    later: defaultdict[str, list[int]] = defaultdict(list)
    earlier: defaultdict[str, list[int]] = defaultdict(list)
    for at, digest in enumerate(stored):
        if at not in used:
            (later if at > start else earlier)[digest].append(at)
    for at, digest in enumerate(sent):
        if at not in pairs and later[digest]:
            pairs[at] = later[digest].pop(0)
        elif at not in pairs and at < newest and earlier[digest]:
            # It comes before a message that is old, so it is old too.
            pairs[at] = earlier[digest].pop()
    return pairs
