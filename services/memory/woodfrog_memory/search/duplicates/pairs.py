"""The report of all near-duplicate pairs in a namespace. It compares exactly, without the index."""

from dataclasses import dataclass

import numpy as np

from woodfrog import limits
from woodfrog_memory.ledger.embeddings.vectors import Windows
from woodfrog_memory.ledger.reading import candidates, distinctions, reads
from woodfrog_memory.ledger.reading.reads import View
from woodfrog_memory.model import abandonment
from woodfrog_memory.model.records import Record
from woodfrog_memory.search.duplicates.thresholds import Thresholds, reaches

#: The report counts the pairs at each of these thresholds, to help in choosing one.
SWEEP = (0.80, 0.85, 0.88, 0.90, 0.92, 0.94, 0.95, 0.96, 0.97, 0.98, 0.99)
#: Every pair is compared, which takes about a minute at this size.
MOST_MEMORIES = 100_000
_MEMORIES_PER_READ, _ROWS_PER_PRODUCT = 2000, 256


@dataclass(frozen=True)
class Report:
    #: The earlier memory, the later one, and their similarity.
    pairs: list[tuple[Record, Record, float]]
    pair_count: int
    sweep: dict[float, int]
    checked_count: int
    unchecked_count: int


def report(
    view: View, generation: int, thresholds: Thresholds, threshold: float | None, limit: int
) -> Report:
    """Pair each memory with its closest earlier one. `threshold` overrides `thresholds`."""
    limits.enforce("the namespace", total := view.count(), MOST_MEMORIES, "memories to compare")
    keys, needed, centres = [], [], []
    for types in candidates.types_in_scope(view, _MEMORIES_PER_READ):
        stored = candidates.centres(view, generation, types)
        for key, kind in types.items():
            if key in stored:
                keys.append(key)
                needed.append(thresholds.of(kind) if threshold is None else threshold)
                centres.append(stored[key])
    row_of = {key: row for row, key in enumerate(keys)}
    apart: dict[int, list[int]] = {}
    for pair in distinctions.pairs(view):
        if all(key in row_of for key in pair):
            apart.setdefault(row_of[max(pair)], []).append(row_of[min(pair)])
    closest, scores = _closest_earlier(np.array(centres, np.float32), apart)
    later = [
        int(at) for at in np.argsort(-scores, kind="stable") if reaches(scores[at], needed[at])
    ]
    pairs, room = [], reads.PAGE_BYTES
    for at in later[:limit]:
        first, second = keys[closest[at]], keys[at]
        found = candidates.records(view, (first, second))
        pairs.append((found[first], found[second], min(1.0, float(scores[at]))))
        if (room := room - sum(map(reads.size_of, found.values()))) < 0:
            break
    sweep = {level: int((scores >= level).sum()) for level in SWEEP}
    return Report(pairs, len(later), sweep, len(keys), total - len(keys))


def _closest_earlier(matrix: Windows, apart: dict[int, list[int]]) -> tuple[list[int], Windows]:
    """For each row, the number of the most similar row above it, and their cosine.

    `apart` has the rows that a row must not be paired with.
    """
    closest: list[int] = []
    scores = np.empty(len(matrix), np.float32)
    for start in range(0, len(matrix), _ROWS_PER_PRODUCT):
        abandonment.check()
        block = matrix[start : start + _ROWS_PER_PRODUCT]
        cosines = block @ matrix[: start + len(block)].T
        cosines[:, start:][np.triu_indices(len(block))] = -np.inf
        for row in range(len(block)):
            if others := apart.get(start + row):
                cosines[row, others] = -np.inf
        closest += cosines.argmax(axis=1).tolist()
        scores[start : start + len(block)] = cosines.max(axis=1)
    return closest, scores
