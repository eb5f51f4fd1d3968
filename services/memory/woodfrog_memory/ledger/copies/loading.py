"""Makes a copy from the ledger. It reads only the memories that an earlier copy lacks."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from woodfrog_memory.ledger import schema
from woodfrog_memory.ledger.copies.copy import Copy, Item
from woodfrog_memory.ledger.embeddings.vectors import Windows
from woodfrog_memory.ledger.reading import candidates, reads
from woodfrog_memory.ledger.reading.reads import View

# Memories are read in batches, so that a namespace of huge ones is given up early.
_PER_READ = 64
# Measured: the Python objects of one memory, apart from its strings and vectors.
_OVERHEAD_BYTES = 1500

_memory, _vector = schema.memories.c, schema.vectors.c


def load(view: View, generation: int, earlier: Copy | None, most_bytes: int) -> Copy | None:
    """The view's namespaces as they are in its snapshot, or None if they are too large."""
    identities: list[Any] = sorted(map(tuple, view.run(_IDENTITIES, generation=generation).all()))
    found: dict[int, tuple[Item, Windows | None]] = {}
    if earlier:
        if identities == [item.identity for item in earlier.items]:
            return earlier
        current = set(identities)
        found = {
            item.facts.key: (item, earlier.windows(row))
            for row, item in enumerate(earlier.items)
            if item.identity in current
        }
    size = sum(item.size for item, _ in found.values())
    missing = [identity for identity in identities if identity[0] not in found]
    for start in range(0, len(missing), _PER_READ):
        for item, windows in _read(view, generation, missing[start : start + _PER_READ]):
            found[item.facts.key] = item, windows
            size += item.size
        if size > most_bytes:
            return None
    ordered = [found[identity[0]] for identity in identities]
    return Copy([item for item, _ in ordered], [windows for _, windows in ordered])


def _read(
    view: View, generation: int, identities: Sequence[Any]
) -> list[tuple[Item, Windows | None]]:
    keys = [identity[0] for identity in identities]
    records, vectors = candidates.records(view, keys), candidates.windows(view, generation, keys)
    found = []
    for key, identity in zip(keys, identities, strict=True):
        record, windows = records[key], vectors.get(key)
        size = _OVERHEAD_BYTES + reads.size_of(record) + (0 if windows is None else windows.nbytes)
        found.append((Item(identity, record, candidates.facts_of(record), size), windows))
    return found


_ITS_VECTORS = sa.select(_vector.key).where(
    _vector.memory_key == _memory.key, _vector.generation + 0 == sa.bindparam("generation")
)
_IDENTITIES = sa.select(
    _memory.key, _memory.version, _memory.update_time, _ITS_VECTORS.scalar_subquery()
).where(reads.IN_NAMESPACES, _memory.delete_time.is_(None))
