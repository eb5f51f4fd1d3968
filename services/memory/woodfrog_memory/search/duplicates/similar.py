"""The stored memories that resemble a text that is about to be added."""

from woodfrog_memory.ledger.embeddings import coverage, vectors
from woodfrog_memory.ledger.embeddings.vectors import Windows
from woodfrog_memory.ledger.reading import candidates, snapshots
from woodfrog_memory.ledger.reading.reads import Scope, View
from woodfrog_memory.model.records import Record
from woodfrog_memory.search.duplicates.thresholds import reaches
from woodfrog_memory.search.legs import vector
from woodfrog_memory.search.legs.confirmation import Leg
from woodfrog_memory.search.sources import VectorSource

_MOST_SIMILAR = 5


async def find(
    source: VectorSource, scope: Scope, windows: Windows, threshold: float
) -> tuple[list[tuple[Record, float]], bool]:
    """The similar memories, closest first, and whether every memory in scope was compared."""
    centre = vectors.centre(windows)

    def survey(view: View) -> tuple[View, bool]:
        return view, not coverage.of(view, source.generation, source.index_position).pending

    def compare(view: View, leg: Leg) -> list[tuple[Record, float]]:
        if leg.error:
            raise leg.error
        # The index scores a text by its closest window, but a duplicate must match as a whole.
        centres = candidates.centres(view, source.generation, [key for key, _ in leg.ranked])
        scores = {key: min(1.0, float(other @ centre)) for key, other in centres.items()}
        close = [key for key, score in scores.items() if reaches(score, threshold)]
        close = sorted(close, key=lambda key: -scores[key])[:_MOST_SIMILAR]
        found = candidates.records(view, close) if close else {}
        return [(found[key], scores[key]) for key in close]

    view, complete = await snapshots.read(source.database, scope, survey)
    return await vector.find(source, view, centre, 2 * _MOST_SIMILAR, compare), complete
