"""Getting, listing and counting memories, their revisions and their namespaces."""

from dataclasses import dataclass

from woodfrog_memory.app.caller import Caller
from woodfrog_memory.app.paging import Page, Pager, PageRequest
from woodfrog_memory.app.service import Service
from woodfrog_memory.ledger.reading import listings, reads
from woodfrog_memory.model import filters, records
from woodfrog_memory.model.records import Record


@dataclass(frozen=True)
class Selection:
    """Which memories a caller wants listed or counted."""

    namespace: str = ""
    include_children: bool = False
    filter: filters.Unchecked | None = None


async def get(
    service: Service, caller: Caller, namespace: str, memory_id: str, *, show_deleted: bool
) -> Record:
    name = caller.namespace(namespace), records.check_id(memory_id)
    return await service.database.read(reads.get, *name, show_deleted)


async def list_memories(
    service: Service, caller: Caller, selection: Selection, page: PageRequest, *, show_deleted: bool
) -> Page[Record]:
    scope, pager = _scope(caller, selection), Pager(service.store, page)
    found, end = await service.database.read(
        listings.memories, scope, pager.start or (0, 0), pager.size, show_deleted
    )
    return pager.page(found, end)


async def count(service: Service, caller: Caller, selection: Selection) -> int:
    return await service.database.read(reads.count, _scope(caller, selection))


async def list_namespaces(
    service: Service, caller: Caller, prefix: str, page: PageRequest
) -> Page[tuple[str, int]]:
    """The name of each namespace that holds memories, and how many it holds."""
    prefix, pager = caller.prefix(prefix), Pager(service.store, page)
    found = await service.database.read(
        reads.namespace_counts, prefix, pager.start or "", pager.size + 1
    )
    shown = found[: pager.size]
    return pager.page(shown, shown[-1][0] if len(found) > pager.size else None)


async def list_revisions(
    service: Service, caller: Caller, namespace: str, memory_id: str, page: PageRequest
) -> Page[Record]:
    name = caller.namespace(namespace), records.check_id(memory_id)
    pager = Pager(service.store, page)
    found, more = await service.database.read(listings.history, *name, pager.start, pager.size)
    return pager.page(found, found[-1].version if more else None)


def _scope(caller: Caller, selection: Selection) -> reads.Scope:
    namespace = caller.namespace(selection.namespace)
    return reads.Scope(
        namespace, selection.include_children, filter=filters.check(selection.filter)
    )
