"""Changing stored memories: update, delete, undelete and rollback. Each can be undone."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from woodfrog.errors import Reason
from woodfrog_memory.app.caller import Caller
from woodfrog_memory.app.parts.writer import WriteOptions
from woodfrog_memory.app.service import Service
from woodfrog_memory.ledger.writing import writes
from woodfrog_memory.ledger.writing.receipts import Write
from woodfrog_memory.model import changes, content, records
from woodfrog_memory.model.changes import Target
from woodfrog_memory.model.records import Content, Outcome, Record


@dataclass(frozen=True)
class Written:
    record: Record
    outcome: Outcome
    #: Whether it is searchable by meaning now.
    indexed: bool
    created_entities: list[Record] = field(default_factory=list, kw_only=True)


async def update(
    service: Service,
    caller: Caller,
    options: WriteOptions,
    target: Target,
    new: Content,
    mask: Sequence[str],
) -> Written:
    """Set the fields that `mask` names to their values in `new`. The mask ["*"] names them all."""
    target, values = caller.target(target), content.pick(new, mask)
    if "space" in values:
        service.spaces.live(values["space"])  # refuses an unknown space
    write = partial(writes.update, target=target, changes=values)
    return await _revise(service, caller, options, target, write)


async def undelete(
    service: Service, caller: Caller, options: WriteOptions, target: Target
) -> Written:
    target = caller.target(target)
    return await _revise(service, caller, options, target, partial(writes.undelete, target=target))


async def roll_back(
    service: Service, caller: Caller, options: WriteOptions, target: Target, version: int
) -> Written:
    target = caller.target(target)
    if version < 1:
        raise Reason.INVALID_ARGUMENT.error("a rollback needs the version to go back to")
    write = partial(writes.roll_back, target=target, version=version)
    return await _revise(service, caller, options, target, write)


async def delete(
    service: Service, caller: Caller, options: WriteOptions, target: Target, *, allow_missing: bool
) -> Record | None:
    """Returns the deleted memory, or None if there was none and `allow_missing` is set."""
    target = caller.removing().target(target)
    write = partial(writes.delete, targets=[target], allow_missing=allow_missing)
    receipt = await service.writer.write(caller, target.namespace, options, write)
    return receipt.written[0][0] if receipt.written else None


async def delete_many(
    service: Service,
    caller: Caller,
    options: WriteOptions,
    namespace: str,
    targets: Sequence[Target],
    *,
    allow_missing: bool,
) -> list[Record]:
    """Delete all of the targets or none. They are all looked up in `namespace`."""
    namespace = caller.removing().namespace(namespace)
    changes.check_batch_size(len(targets))
    checked = []
    for item, target in enumerate(targets):
        with changes.naming_item(item):
            checked.append(replace(target, namespace=namespace, id=records.check_id(target.id)))
    write = partial(writes.delete, targets=checked, allow_missing=allow_missing, batch=True)
    receipt = await service.writer.write(caller, namespace, options, write)
    return [record for record, _ in receipt.written]


async def _revise(
    service: Service, caller: Caller, options: WriteOptions, target: Target, write: Write
) -> Written:
    receipt = await service.writer.write(caller, target.namespace, options, write)
    ((record, outcome),) = receipt.written
    seconds = caller.deadline.shrink(service.settings.query_deadline)
    indexed = await service.writer.indexed(options, receipt, seconds)
    return Written(record, outcome, indexed, created_entities=receipt.created_entities)
