"""Erasing: removing memories for good, with their history and every copy in the data folder."""

from dataclasses import dataclass
from functools import partial

from woodfrog import namespaces
from woodfrog.errors import Reason
from woodfrog_memory.app.caller import Caller
from woodfrog_memory.app.parts.writer import WriteOptions
from woodfrog_memory.app.service import Service
from woodfrog_memory.ledger.writing import writes
from woodfrog_memory.ledger.writing.receipts import Write
from woodfrog_memory.model.changes import Target


@dataclass(frozen=True)
class Erased:
    erased_count: int
    #: Whether their bytes have left the data folder. If not, that goes on in the background.
    scrubbed: bool


async def erase(service: Service, caller: Caller, options: WriteOptions, target: Target) -> Erased:
    target = caller.target(target)
    write = partial(writes.erase, target=target)
    return await _erase(service, caller, options, target.namespace, write)


async def erase_namespace(
    service: Service,
    caller: Caller,
    options: WriteOptions,
    namespace: str,
    expected_count: int | None,
) -> Erased:
    """Erase a namespace's memories, but only if the caller knows how many it holds."""
    if not namespace or expected_count is None:
        raise Reason.INVALID_ARGUMENT.error(
            "erasing a namespace needs its name and its expected count"
        )
    namespace = caller.namespace(namespace)
    write = partial(writes.erase_namespace, namespace=namespace, expected_count=expected_count)
    return await _erase(service, caller, options, namespace, write)


async def _erase(
    service: Service, caller: Caller, options: WriteOptions, namespace: str, write: Write
) -> Erased:
    receipt = await service.writer.write(namespace, options, write)
    # Neither a validation nor the canary's erasures start a scrub, so there is none to wait for.
    if options.validate_only or namespaces.within(namespace, namespaces.CANARY):
        return Erased(receipt.erased_count, scrubbed=False)
    seconds = caller.deadline.shrink(service.settings.batch_deadline)
    return Erased(receipt.erased_count, await service.scrubber.scrubbed(seconds))
