"""Lists, accepts and dismisses proposals. `model/proposals.py` says what one is."""

from collections.abc import Sequence
from dataclasses import replace

import sqlalchemy as sa

from woodfrog.errors import Reason
from woodfrog_memory.ledger import rows
from woodfrog_memory.ledger.reading import listings, reads
from woodfrog_memory.ledger.writing import writes
from woodfrog_memory.ledger.writing.receipts import Receipt
from woodfrog_memory.model import proposals, records
from woodfrog_memory.model.changes import Target
from woodfrog_memory.model.proposals import Proposal
from woodfrog_memory.model.records import Outcome, Record

#: Where a page ended: the key of a new memory, and how many of its ids were looked at.
Position = tuple[int, int]
# Guessed. Each id that is looked up counts as this much of a page, which bounds a page's work.
_LOOKUP_BYTES = 1000


def page(
    view: reads.View, after: Position | None, size: int
) -> tuple[list[Proposal], Position | None]:
    """Open proposals, newest first. The view's filter must be `proposals.ANY`."""
    key, done = after or (0, 0)
    holders, more = listings.newest_memories(view, (0, key and key + 1), size + 1, False)
    found: list[Proposal] = []
    room, now = reads.PAGE_BYTES, records.now()
    for new in holders:
        named = proposals.ids(new.content)
        for at in range(done if new.key == key else 0, len(named)):
            if len(found) == size or room < 0:
                return found, (new.key, at)
            name = new.namespace, named[at]
            old = rows.by_name(view.connection, [name]).get(name)
            room -= _LOOKUP_BYTES
            if old and proposals.is_open(old, new, now):
                found.append(Proposal(old, new))
                room -= reads.size_of(old) + reads.size_of(new)
    return found, (holders[-1].key, len(named)) if more else None


def accept(connection: sa.Connection, target: Target, by: str) -> Receipt:
    dismiss(connection, target, by)
    receipt = writes.supersede(connection, target, by)
    return replace(receipt, written=[(new, Outcome.UPDATED) for new, _ in receipt.written])


def dismiss(connection: sa.Connection, target: Target, by: str) -> Receipt:
    new = reads.get(connection, target.namespace, by, show_deleted=False)
    if target.id not in (named := proposals.ids(new.content)):
        raise Reason.NOT_FOUND.error(
            f"there is no proposal that {by!r} replace {target.id!r} in {target.namespace!r}; "
            "it may have been accepted or dismissed already"
        )
    return set_ids(connection, new, [each for each in named if each != target.id])


def set_ids(connection: sa.Connection, new: Record, ids: Sequence[str]) -> Receipt:
    changes = {"metadata_json": proposals.with_ids(new.content, ids).metadata_json}
    return writes.update(connection, Target(new.namespace, new.id), changes)
