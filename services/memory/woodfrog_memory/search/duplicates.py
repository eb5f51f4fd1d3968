"""Near-duplicates. Similarity only advises: nothing here changes a memory."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import sqlalchemy as sa

from woodfrog import limits
from woodfrog_memory.index.follower import Follower
from woodfrog_memory.ledger import rows, schema
from woodfrog_memory.ledger.embeddings import coverage, vectors
from woodfrog_memory.ledger.embeddings.vectors import Windows
from woodfrog_memory.ledger.reading import reads
from woodfrog_memory.ledger.reading.reads import Scope, View
from woodfrog_memory.model.records import Record
from woodfrog_memory.search import legs

# A threshold belongs to one model. The method and the figures are in docs/guide/writes.md.
_TYPES = ("directive", "insight", "event", "identity")
_MEASURED = {
    "intfloat/e5-small-v2": (0.92, 0.93, 0.95, 0.96),
    "sentence-transformers/all-MiniLM-L6-v2": (0.68, 0.84, 0.86, 0.89),
}
# Guessed, for any other model: it errs towards silence.
_UNMEASURED = (0.96, 0.96, 0.96, 0.96)

SWEEP = (0.80, 0.85, 0.88, 0.90, 0.92, 0.94, 0.95, 0.96, 0.97, 0.98, 0.99)
#: Every pair is compared, which takes about a minute at this size.
MOST_MEMORIES = 100_000
_MOST_SIMILAR, _BLOCK = 5, 256
# Stored vectors are float16, so a text and its twin may score a hair under 1.
_ROUNDING = 1e-4


@dataclass(frozen=True)
class Thresholds:
    model: str
    configured: Mapping[str, float]

    def of(self, kind: str) -> float:
        bars = _MEASURED.get(self.model, _UNMEASURED)
        default = bars[_TYPES.index(kind)] if kind in _TYPES else max(bars)
        return self.configured.get(kind) or self.configured.get("*") or default


@dataclass(frozen=True)
class Report:
    pairs: list[tuple[Record, Record, float]]
    pair_count: int
    sweep: dict[float, int]
    checked_count: int
    unchecked_count: int


def near(
    connection: sa.Connection,
    scope: Scope,
    index: Follower,
    generation: int,
    windows: Windows,
    threshold: float,
) -> tuple[list[tuple[Record, float]], bool]:
    """The memories that resemble a text, closest first, and whether all in scope were compared."""
    view, centre = View(connection, scope), vectors.centre(windows)
    complete = not coverage.of(view, generation, index.position).pending
    found = legs.vector_leg(view, index, generation, centre, 2 * _MOST_SIMILAR, {})
    # The index knows each text's closest window. A duplicate must match as a whole.
    stored = vectors.of_memories(connection, generation, [key for key, _ in found])
    scores = {
        key: min(1.0, float(vectors.centre(each.windows) @ centre)) for key, each in stored.items()
    }
    close = sorted(
        (key for key in scores if scores[key] >= threshold - _ROUNDING),
        key=lambda key: -scores[key],
    )
    close = close[:_MOST_SIMILAR]
    found_records = rows.by_key(connection, close)
    return [(found_records[key], scores[key]) for key in close], complete


def report(
    connection: sa.Connection,
    scope: Scope,
    generation: int,
    thresholds: Thresholds,
    threshold: float | None,
    limit: int,
) -> Report:
    """Pair each memory with its closest earlier one, by exact comparison."""
    view = View(connection, scope)
    limits.enforce("the namespace", total := view.count(), MOST_MEMORIES, "memories to compare")
    keys, bars, centres = [], [], []
    memory = schema.memories.c
    for chunk in view.run(view.matching(memory.key, memory.type).order_by(memory.key)).partitions(
        2000
    ):
        stored = vectors.of_memories(connection, generation, [key for key, _ in chunk])
        for key, kind in chunk:
            if key in stored:
                keys.append(key)
                bars.append(thresholds.of(kind or "") if threshold is None else threshold)
                centres.append(vectors.centre(stored[key].windows))
    closest, scores = _closest_earlier(np.array(centres, np.float32))
    later = [
        int(at) for at in np.argsort(-scores, kind="stable") if scores[at] >= bars[at] - _ROUNDING
    ]
    pairs, room = [], reads.PAGE_BYTES
    for at in later[:limit]:
        first, second = keys[closest[at]], keys[at]
        found = rows.by_key(connection, (first, second))
        pairs.append((found[first], found[second], min(1.0, float(scores[at]))))
        if (room := room - sum(map(reads.size_of, found.values()))) < 0:
            break
    sweep = {bar: int((scores >= bar).sum()) for bar in SWEEP}
    return Report(pairs, len(later), sweep, len(keys), total - len(keys))


def _closest_earlier(matrix: Windows) -> tuple[list[int], Windows]:
    closest: list[int] = []
    scores = np.empty(len(matrix), np.float32)
    for start in range(0, len(matrix), _BLOCK):
        block = matrix[start : start + _BLOCK]
        cosines = block @ matrix[: start + len(block)].T
        cosines[:, start:][np.triu_indices(len(block))] = -np.inf
        closest += cosines.argmax(axis=1).tolist()
        scores[start : start + len(block)] = cosines.max(axis=1)
    return closest, scores
