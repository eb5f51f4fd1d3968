"""The stored memories that resemble a text that is about to be added, or that it may replace."""

from functools import partial

from woodfrog_memory.ledger.copies.cache import Copies
from woodfrog_memory.ledger.embeddings import coverage, vectors
from woodfrog_memory.ledger.embeddings.vectors import Windows
from woodfrog_memory.ledger.reading import candidates, snapshots
from woodfrog_memory.ledger.reading.reads import Scope, View
from woodfrog_memory.model.records import Record
from woodfrog_memory.search.duplicates import replaceable
from woodfrog_memory.search.duplicates.thresholds import reaches
from woodfrog_memory.search.legs import vector
from woodfrog_memory.search.legs.confirmation import Leg
from woodfrog_memory.search.sources import VectorSource

#: Memories with their similarity to a text.
Similar = list[tuple[Record, float]]

_MOST_SIMILAR = 5
# Guessed: a longer text holds several facts, and is seldom replaced as a whole.
_FACT_BYTES = 400


async def find(
    source: VectorSource,
    scope: Scope,
    text: str,
    windows: Windows,
    threshold: float,
    copies: Copies | None = None,
) -> tuple[Similar, bool]:
    """The similar memories, closest first, and whether every memory in scope was compared.

    Near-duplicates, which reach the threshold, are never left out for the others.
    """
    centre = vectors.centre(windows)
    compare = partial(_compare, source.generation, text, centre, threshold)

    def survey(view: View) -> tuple[View, Similar | None, bool]:
        if copies and source.index_position is not None:
            copies.attach(view, source.generation)
        complete = not coverage.of(view, source.generation, source.index_position).pending
        if view.copy is None:
            return view, None, complete
        return view, compare(view, vector.scan(view.copy, centre, replaceable.CANDIDATES)), complete

    view, found, complete = await snapshots.read(source.database, scope, survey)
    if found is None:
        found = await vector.find(source, view, centre, replaceable.CANDIDATES, compare)
    return found, complete


async def prepare(source: VectorSource, scope: Scope, copies: Copies) -> bool:
    """Bring the scope's copy up to date, and say whether it has one."""

    def attach(view: View) -> bool:
        copies.attach(view, source.generation)
        return view.copy is not None

    return await snapshots.read(source.database, scope, attach)


def _compare(
    generation: int, text: str, centre: Windows, threshold: float, view: View, leg: Leg
) -> Similar:
    if error := vector.model_change(view, generation, leg) or leg.error:
        raise error
    # The index scores a text by its closest window, but a duplicate must match as a whole.
    centres = candidates.centres(view, generation, [key for key, _ in leg.ranked])
    scores = {key: min(1.0, float(other @ centre)) for key, other in centres.items()}
    ranked = sorted(scores, key=lambda key: -scores[key])
    chosen = [key for key in ranked if reaches(scores[key], threshold)]
    is_fact = len(text.encode()) <= _FACT_BYTES
    facts = [key for key in ranked if is_fact and leg.facts[key].length <= _FACT_BYTES]
    wanted = {*chosen[:_MOST_SIMILAR], *facts}
    found = candidates.records(view, list(wanted)) if wanted else {}
    nearest = {key: (found[key].content.text, scores[key]) for key in facts}
    chosen += [key for key in replaceable.among(text, nearest) if key not in chosen]
    close = [key for key in ranked if key in chosen[:_MOST_SIMILAR]]
    return [(found[key], scores[key]) for key in close]
