"""The vector leg: the memories in scope that are closest to a vector."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from woodfrog.errors import Reason, WoodfrogError
from woodfrog_memory.ledger.copies.in_scope import InScope
from woodfrog_memory.ledger.embeddings.vectors import Windows
from woodfrog_memory.ledger.reading import candidates, snapshots
from woodfrog_memory.ledger.reading.reads import View
from woodfrog_memory.model.candidates import Ranked
from woodfrog_memory.search.legs import confirmation
from woodfrog_memory.search.legs.confirmation import Leg
from woodfrog_memory.search.sources import VectorSource

T = TypeVar("T")


@dataclass(frozen=True)
class _Try:
    """One question to the index."""

    count: int
    #: On the last try, the vector keys of all that is in scope.
    among: Sequence[int] | None = None
    #: Vector keys to pass over. The index is asked for that many more.
    ended: frozenset[int] = frozenset()


def scan(copy: InScope, vector: Windows, depth: int) -> Leg:
    """The leg of a small scope, which compares the vector with every memory in its copy."""
    ranked = copy.nearest(vector, depth)
    return Leg(ranked, copy.by_key([key for key, _ in ranked]))


async def find(
    source: VectorSource,
    scope: View,
    vector: Windows,
    depth: int,
    then: Callable[[View, Leg], T],
    among: Sequence[int] | None = None,
) -> T:
    """Find the closest `depth` memories, and return what `then` makes of them.

    It alternates between the index and the ledger, and holds no snapshot while the index works.
    `then` runs in the snapshot that confirmed the leg, which saves most searches a transaction.
    `among` has the vector keys of all that is in scope, if they are few and already known.
    """
    first, second = confirmation.try_sizes(depth)

    def check(view: View, asked: _Try, found: Ranked) -> T | _Try:
        found = [match for match in found if match[0] not in asked.ended][: asked.count]
        passed = candidates.by_vector(view, [key for key, _ in found])
        if asked.among is not None or confirmation.is_enough(found, passed, asked.count, depth):
            return then(view, confirmation.leg_of(found, passed, depth))
        if asked == _Try(first):
            ended = frozenset(candidates.ended_vectors(view, source.generation))
            if not ended.isdisjoint(key for key, _ in found):
                return _Try(first, ended=ended)
        if asked.count == first:
            return _Try(second, ended=asked.ended)
        if every := candidates.vectors_in_scope(view, source.generation):
            return _Try(depth, every)
        return then(view, Leg())

    if not scope.namespace_keys:
        return await snapshots.read(source.database, scope, then, Leg())
    outcome: T | _Try = _Try(first) if among is None else _Try(depth, among)
    while isinstance(asked := outcome, _Try):
        count = asked.count + len(asked.ended)
        try:
            found = await source.nearest(vector, scope.namespace_keys, count, asked.among)
        except WoodfrogError as error:
            return await snapshots.read(source.database, scope, then, Leg(error=error))
        outcome = await snapshots.read(source.database, scope, check, asked, found)
    return asked


def model_change(view: View, generation: int, leg: Leg) -> WoodfrogError | None:
    """The error to report if a leg is empty because the space has moved to another model."""
    if leg.ranked or candidates.generation_exists(view, generation):
        return None
    return Reason.INDEX_UNAVAILABLE.error("the space has just moved to another model")
