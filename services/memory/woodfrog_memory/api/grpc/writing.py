"""The RPCs that change memories."""

import asyncio
from collections import Counter
from collections.abc import Callable
from typing import Any

import sqlalchemy as sa

from woodfrog import namespaces
from woodfrog.errors import Reason
from woodfrog.serving.server import Call
from woodfrog.v1 import memory_pb2 as pb
from woodfrog_memory.api.grpc import decode, encode
from woodfrog_memory.app import confinement
from woodfrog_memory.app.service import Service
from woodfrog_memory.ledger.writing import writes
from woodfrog_memory.ledger.writing.receipts import Receipt, Request
from woodfrog_memory.model.deadlines import Deadline
from woodfrog_memory.model.records import Outcome

Write = Callable[[sa.Connection], Receipt]


class WriteHandlers:
    _service: Service

    async def add_memory(self, request: pb.AddMemoryRequest, call: Call) -> pb.AddMemoryResponse:
        writer, caller = self._service.writer, Deadline.leaving_time_to_answer(call.remaining())
        namespace = confinement.namespace(call, request.memory.namespace)
        with writer.admit(request.ByteSize()):
            asked, draft = (
                decode.write_request(request, namespace),
                decode.draft(request.memory, namespace),
            )
            rules = (
                decode.on_conflict(request.on_conflict),
                decode.refuse(request.refuse_duplicates),
            )
            receipt = await writer.add(asked, draft, *rules, caller)
        return pb.AddMemoryResponse(
            **await self._effect(asked, receipt, caller),
            similar=[
                pb.Similar(memory=encode.memory(record), score=score)
                for record, score in receipt.similar
            ],
            similar_unchecked=receipt.similar_unchecked,
        )

    async def batch_add_memories(
        self, request: pb.BatchAddMemoriesRequest, call: Call
    ) -> pb.BatchAddMemoriesResponse:
        service, caller = self._service, Deadline.leaving_time_to_answer(call.remaining())
        namespace = confinement.namespace(call, request.namespace)
        decode.batch_size(len(request.memories))
        on_conflict, refuse = (
            decode.on_conflict(request.on_conflict),
            decode.refuse(request.refuse_duplicates),
        )
        if refuse == "near":
            raise Reason.INVALID_ARGUMENT.error("a batch can only refuse exact duplicates")

        def drafts() -> list[writes.Draft]:
            made = []
            for item, memory in enumerate(request.memories):
                with writes.naming_item(item):
                    own = (
                        confinement.namespace(call, memory.namespace)
                        if memory.namespace
                        else namespace
                    )
                    made.append(decode.draft(memory, own, keep_times=request.keep_times))
                    service.spaces.live(made[-1].content.space)
            return made

        with service.writer.admit(request.ByteSize()):
            # A full batch takes long enough to check that searches would feel it.
            asked, items = decode.write_request(request, namespace), await asyncio.to_thread(drafts)
            receipt = await service.writer.commit(
                asked,
                lambda c: writes.add(c, items, on_conflict, refuse_exact=bool(refuse), batch=True),
                {item.namespace for item in items},
            )
        patience = caller.shrink(service.settings.batch_deadline) if request.wait else 0
        counts = Counter(outcome for _, outcome in receipt.written)
        return pb.BatchAddMemoriesResponse(
            results=await asyncio.to_thread(encode.results, receipt.written),
            created_count=counts[Outcome.CREATED],
            updated_count=counts[Outcome.UPDATED],
            unchanged_count=counts[Outcome.UNCHANGED],
            indexed=await service.writer.indexed(asked, receipt, patience),
        )

    async def update_memory(
        self, request: pb.UpdateMemoryRequest, call: Call
    ) -> pb.UpdateMemoryResponse:
        namespace = confinement.namespace(call, request.memory.namespace)
        target, changes = (
            decode.target(request, namespace, request.memory.id),
            decode.changes(request),
        )
        if "space" in changes:
            self._service.spaces.live(changes["space"])
        effect = await self._revise(
            request, call, namespace, lambda c: writes.update(c, target, changes)
        )
        return pb.UpdateMemoryResponse(**effect)

    async def undelete_memory(
        self, request: pb.UndeleteMemoryRequest, call: Call
    ) -> pb.UndeleteMemoryResponse:
        target = _target(request, call)
        effect = await self._revise(
            request, call, target.namespace, lambda c: writes.undelete(c, target)
        )
        return pb.UndeleteMemoryResponse(**effect)

    async def rollback_memory(
        self, request: pb.RollbackMemoryRequest, call: Call
    ) -> pb.RollbackMemoryResponse:
        target = _target(request, call)
        if request.version < 1:
            raise Reason.INVALID_ARGUMENT.error("a rollback needs the version to go back to")
        effect = await self._revise(
            request, call, target.namespace, lambda c: writes.roll_back(c, target, request.version)
        )
        return pb.RollbackMemoryResponse(**effect)

    async def delete_memory(
        self, request: pb.DeleteMemoryRequest, call: Call
    ) -> pb.DeleteMemoryResponse:
        target = _target(request, call)
        _, receipt = await self._commit(
            request,
            target.namespace,
            lambda c: writes.delete(c, [target], allow_missing=request.allow_missing),
        )
        deleted = [encode.memory(record) for record, _ in receipt.written]
        return pb.DeleteMemoryResponse(
            memory=deleted[0] if deleted else None, deleted_count=len(deleted)
        )

    async def batch_delete_memories(
        self, request: pb.BatchDeleteMemoriesRequest, call: Call
    ) -> pb.BatchDeleteMemoriesResponse:
        namespace = confinement.namespace(call, request.namespace)
        decode.batch_size(len(request.targets))
        targets = []
        for item, each in enumerate(request.targets):
            with writes.naming_item(item):
                targets.append(decode.target(each, namespace, each.id))
        _, receipt = await self._commit(
            request,
            namespace,
            lambda c: writes.delete(c, targets, allow_missing=request.allow_missing, batch=True),
        )
        deleted = [encode.memory(record) for record, _ in receipt.written]
        return pb.BatchDeleteMemoriesResponse(memories=deleted, deleted_count=len(deleted))

    async def erase_memory(
        self, request: pb.EraseMemoryRequest, call: Call
    ) -> pb.EraseMemoryResponse:
        target = _target(request, call)
        return pb.EraseMemoryResponse(
            **await self._erase(request, call, target.namespace, lambda c: writes.erase(c, target))
        )

    async def erase_namespace(
        self, request: pb.EraseNamespaceRequest, call: Call
    ) -> pb.EraseNamespaceResponse:
        if not (request.namespace and request.HasField("expected_count")):
            raise Reason.INVALID_ARGUMENT.error(
                "erasing a namespace needs its name and its expected count"
            )
        namespace = confinement.namespace(call, request.namespace)
        effect = await self._erase(
            request,
            call,
            namespace,
            lambda c: writes.erase_namespace(c, namespace, request.expected_count),
        )
        return pb.EraseNamespaceResponse(**effect)

    async def _commit(self, request: Any, namespace: str, write: Write) -> tuple[Request, Receipt]:
        with self._service.writer.admit(request.ByteSize()):
            asked = decode.write_request(request, namespace)
            return asked, await self._service.writer.commit(asked, write)

    async def _revise(
        self, request: Any, call: Call, namespace: str, write: Write
    ) -> dict[str, Any]:
        caller = Deadline.leaving_time_to_answer(call.remaining())
        return await self._effect(*await self._commit(request, namespace, write), caller)

    async def _effect(self, asked: Request, receipt: Receipt, caller: Deadline) -> dict[str, Any]:
        ((record, outcome),) = receipt.written
        patience = caller.shrink(self._service.settings.query_deadline)
        indexed = await self._service.writer.indexed(asked, receipt, patience)
        return {
            "memory": encode.memory(record),
            "outcome": encode.OUTCOMES[outcome],
            "indexed": indexed,
        }

    async def _erase(
        self, request: Any, call: Call, namespace: str, write: Write
    ) -> dict[str, Any]:
        caller = Deadline.leaving_time_to_answer(call.remaining())
        asked, receipt = await self._commit(request, namespace, write)
        patience = caller.shrink(self._service.settings.batch_deadline)
        wait = not (asked.validate_only or namespaces.within(namespace, namespaces.CANARY))
        scrubbed = wait and await self._service.upkeep.scrubbed(patience)
        return {"erased_count": receipt.erased_count, "scrubbed": scrubbed}


def _target(request: Any, call: Call) -> writes.Target:
    return decode.target(request, confinement.namespace(call, request.namespace), request.id)
