"""Erasing: removing memories for good, with their history and every copy in the data folder."""

from dataclasses import dataclass
from functools import partial

from woodfrog import namespaces
from woodfrog.errors import Reason
from woodfrog_memory.app.caller import Caller
from woodfrog_memory.app.parts.writer import WriteOptions
from woodfrog_memory.app.service import Service
from woodfrog_memory.ledger.database import WHOLE_STORE
from woodfrog_memory.ledger.writing import erasure, writes
from woodfrog_memory.ledger.writing.receipts import Write
from woodfrog_memory.model.changes import Target


@dataclass(frozen=True)
class Erased:
    erased_count: int
    #: Whether their bytes have left the data folder. If not, that goes on in the background.
    scrubbed: bool
    #: Memories left in the namespaces below an erased one, deleted and expired ones included.
    remaining_below: int


async def erase(service: Service, caller: Caller, options: WriteOptions, target: Target) -> Erased:
    target = caller.removing().target(target)
    write = partial(writes.erase, target=target)
    return await _erase(service, caller, options, target.namespace, write, children=False)


async def erase_namespace(
    service: Service,
    caller: Caller,
    options: WriteOptions,
    namespace: str,
    expected_count: int | None,
    *,
    include_children: bool,
) -> Erased:
    """Erase a namespace's memories, but only if the caller knows how many it holds."""
    if not namespace or expected_count is None:
        raise Reason.INVALID_ARGUMENT.error(
            "erasing a namespace needs its name and its expected count"
        )
    # A token that may use it may use all below it.
    namespace = caller.removing().namespace(namespace)
    below = 0
    if not include_children:
        below = await service.database.read_for(
            caller.tenant(namespace), erasure.stored_below, namespace
        )
    write = partial(
        writes.erase_namespace,
        namespace=namespace,
        expected_count=expected_count,
        children=include_children,
        remaining_below=below,
    )
    return await _erase(service, caller, options, namespace, write, children=include_children)


async def _erase(
    service: Service,
    caller: Caller,
    options: WriteOptions,
    namespace: str,
    write: Write,
    *,
    children: bool,
) -> Erased:
    # A child can be created at any moment, so the children cannot be locked by name.
    locks = WHOLE_STORE if children else [namespace]
    with service.writer.admit(caller, namespace, options) as request:
        receipt = await service.writer.commit(caller, request, write, locks)
    scrubbed = False
    # Neither a validation nor the canary's erasures start a scrub, so there is none to wait for.
    if not (options.validate_only or namespaces.within(namespace, namespaces.CANARY)):
        seconds = caller.deadline.shrink(service.settings.batch_deadline)
        scrubbed = await service.scrubber.scrubbed(namespace, children=children, timeout=seconds)
    return Erased(receipt.erased_count, scrubbed, receipt.remaining_below)
