"""The stated limits. Past one comes a quick refusal that names it."""

from woodfrog.errors import Reason

TEXT_BYTES = 1 << 20
METADATA_BYTES = 64 << 10
METADATA_DEPTH = 32
QUERY_BYTES = 16 << 10
BATCH_ITEMS = 1000
PAGE_ITEMS = 1000
MESSAGE_BYTES = 16 << 20
FILTER_CONDITIONS = 100
#: An id, namespace, type, tag, thread, space or request id.
NAME_BYTES = 512
SOURCE_BYTES = 2048
TAGS = 100
#: An entity's name, type, aliases and description together.
ENTITY_BYTES = 8 << 10
WALK_DEPTH = 20


def enforce(what: str, actual: int, limit: int, unit: str = "bytes") -> None:
    """Refuse `what` if it is larger than its limit."""
    if actual > limit:
        raise Reason.LIMIT_EXCEEDED.error(
            f"{what} has {actual:,} {unit}; the limit is {limit:,}", limit=limit
        )
