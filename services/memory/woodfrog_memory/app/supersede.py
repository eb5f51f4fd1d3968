"""Saying that one stored memory replaces another, and reading the chain that this makes."""

from dataclasses import dataclass
from functools import partial

from woodfrog_memory.app import paging
from woodfrog_memory.app.caller import Caller
from woodfrog_memory.app.parts.writer import WriteOptions
from woodfrog_memory.app.service import Service
from woodfrog_memory.ledger.reading import timelines
from woodfrog_memory.ledger.writing import writes
from woodfrog_memory.model import records
from woodfrog_memory.model.changes import Target
from woodfrog_memory.model.records import Outcome, Record


@dataclass(frozen=True)
class Superseded:
    successor: Record
    #: Unchanged: it had replaced the target already.
    outcome: Outcome
    ended: list[Record]


async def supersede(
    service: Service, caller: Caller, options: WriteOptions, target: Target, by: str
) -> Superseded:
    target = caller.target(target)
    write = partial(writes.supersede, target=target, by=records.check_id(by))
    receipt = await service.writer.write(caller, target.namespace, options, write)
    ((successor, outcome),) = receipt.written
    return Superseded(successor, outcome, receipt.superseded)


async def timeline(
    service: Service,
    caller: Caller,
    namespace: str,
    memory_id: str,
    *,
    limit: int,
    show_deleted: bool,
) -> tuple[list[Record], bool]:
    """A memory's chain, oldest first, and whether it was cut."""
    name = caller.namespace(namespace), records.check_id(memory_id)
    limit = paging.size(limit, "the timeline")
    return await service.database.read_for(
        caller.tenant(name[0]), timelines.around, *name, limit, show_deleted
    )
