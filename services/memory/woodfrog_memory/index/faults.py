"""What a fault of the index means: for callers, and for the build that had it."""

from woodfrog.errors import Reason, WoodfrogError
from woodfrog_memory.index.schedule import BuildReason
from woodfrog_memory.index.source import LedgerError
from woodfrog_memory.index.vector_index import DamagedError, FaultError
from woodfrog_memory.ledger.embeddings.vectors import LogGapError

#: After one of these a build is never opened again, and a new one takes its place.
BEYOND_REPAIR = (DamagedError, LogGapError)


def reason_to_rebuild(error: Exception) -> BuildReason:
    return "behind" if isinstance(error, LogGapError) else "damaged"


def describe(error: Exception) -> str:
    """Words that are safe to show. Of an unexpected exception, only the type is."""
    known = isinstance(error, FaultError | LogGapError | LedgerError | OSError)
    return str(error) if known else f"it raised {type(error).__name__}"


def not_removed(error: Exception) -> WoodfrogError:
    return Reason.INDEX_UNAVAILABLE.error(f"old index data could not be removed: {describe(error)}")


def unavailable(error: Exception, retry_after: float | None = None) -> WoodfrogError:
    return Reason.INDEX_UNAVAILABLE.error(
        f"the vector index is unavailable: {describe(error)}", retry_after=retry_after
    )
