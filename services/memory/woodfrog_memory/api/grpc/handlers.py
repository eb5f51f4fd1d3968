"""The RPCs that read, search and administer. With those that write, they are MemoryService."""

from contextlib import suppress
from dataclasses import asdict

from woodfrog.errors import Reason, WoodfrogError
from woodfrog.serving.server import Call
from woodfrog.settings.memory import DEFAULT_SPACE
from woodfrog.v1 import memory_pb2 as pb
from woodfrog_memory.api.grpc import decode, encode
from woodfrog_memory.api.grpc.writing import WriteHandlers
from woodfrog_memory.app import confinement, paging
from woodfrog_memory.app.service import Service
from woodfrog_memory.ledger.reading import reads
from woodfrog_memory.model import records
from woodfrog_memory.model.deadlines import Deadline
from woodfrog_memory.search import duplicates


class Handlers(WriteHandlers):
    def __init__(self, service: Service) -> None:
        self._service, self._read = service, service.database.read
        self._tokens = paging.PageTokens(service.store)

    async def get_memory(self, request: pb.GetMemoryRequest, call: Call) -> pb.GetMemoryResponse:
        name = confinement.namespace(call, request.namespace), records.check_id(request.id)
        record = await self._read(reads.get, *name, request.show_deleted)
        return pb.GetMemoryResponse(memory=encode.memory(record))

    async def list_memories(
        self, request: pb.ListMemoriesRequest, call: Call
    ) -> pb.ListMemoriesResponse:
        scope, size = _scope(request, call), paging.size(request.page_size)
        after = self._tokens.open(request) or (0, 0)
        page, end = await self._read(
            lambda c: reads.View(c, scope).page(after, size, request.show_deleted)
        )
        return pb.ListMemoriesResponse(
            memories=map(encode.memory, page), next_page_token=self._tokens.seal(request, end)
        )

    async def count_memories(
        self, request: pb.CountMemoriesRequest, call: Call
    ) -> pb.CountMemoriesResponse:
        scope = _scope(request, call)
        return pb.CountMemoriesResponse(
            count=await self._read(lambda c: reads.View(c, scope).count())
        )

    async def list_namespaces(
        self, request: pb.ListNamespacesRequest, call: Call
    ) -> pb.ListNamespacesResponse:
        prefix, size = confinement.prefix(call, request.prefix), paging.size(request.page_size)
        found = await self._read(
            reads.namespace_counts, prefix, self._tokens.open(request) or "", size + 1
        )
        return pb.ListNamespacesResponse(
            namespaces=[pb.Namespace(name=name, count=count) for name, count in found[:size]],
            next_page_token=self._tokens.seal(
                request, found[size - 1][0] if found[size:] else None
            ),
        )

    async def list_revisions(
        self, request: pb.ListRevisionsRequest, call: Call
    ) -> pb.ListRevisionsResponse:
        name = confinement.namespace(call, request.namespace), records.check_id(request.id)
        page, more = await self._read(
            reads.history, *name, self._tokens.open(request), paging.size(request.page_size)
        )
        return pb.ListRevisionsResponse(
            revisions=map(encode.memory, page),
            next_page_token=self._tokens.seal(request, page[-1].version if more else None),
        )

    async def search_memories(
        self, request: pb.SearchMemoriesRequest, call: Call
    ) -> pb.SearchMemoriesResponse:
        query = decode.query(request, confinement.namespace(call, request.namespace))
        caller = Deadline.leaving_time_to_answer(call.remaining())
        return encode.answer(await self._service.searcher.search(query, caller))

    async def list_duplicates(
        self, request: pb.ListDuplicatesRequest, call: Call
    ) -> pb.ListDuplicatesResponse:
        scope = reads.Scope(
            confinement.namespace(call, request.namespace), space=request.space or DEFAULT_SPACE
        )
        threshold = request.threshold if request.HasField("threshold") else None
        if threshold is not None and not 0 <= threshold <= 1:
            raise Reason.INVALID_ARGUMENT.error("the threshold must be from 0 to 1")
        generation = self._service.spaces.live(str(scope.space)).generation
        thresholds = duplicates.Thresholds(
            generation.model.name if generation.model else "",
            self._service.settings.duplicate_thresholds,
        )
        limit = paging.size(request.limit, "the list of pairs")
        report = await self._service.database.read_slowly(
            duplicates.report, scope, generation.key, thresholds, threshold, limit
        )
        return encode.duplicate_report(report)

    async def get_status(
        self, request: pb.MemoryServiceGetStatusRequest, call: Call
    ) -> pb.MemoryServiceGetStatusResponse:
        prefix, backup = call.grant.prefix, None
        with suppress(WoodfrogError):  # the ledger is away, which the rest of the status says
            backup = None if prefix else await self._service.backups.status()
        return encode.status(await self._service.monitor.status(prefix), backup)

    async def backup(self, request: pb.BackupRequest, call: Call) -> pb.BackupResponse:
        report = await self._service.backups.run_once(request.target)
        tables = [pb.TableReport(**asdict(table)) for table in report.tables]
        return pb.BackupResponse(target=report.target, tables=tables)

    async def verify(self, request: pb.VerifyRequest, call: Call) -> pb.VerifyResponse:
        checks = await self._service.verify(request.repair)
        return pb.VerifyResponse(
            ok=all(check.ok for check in checks),
            checks=[pb.Check(**asdict(check)) for check in checks],
        )

    async def reindex(self, request: pb.ReindexRequest, call: Call) -> pb.ReindexResponse:
        service, space = self._service, request.space or DEFAULT_SPACE
        if request.cancel:
            await service.spaces.cancel_reindex(space)
        else:
            await service.spaces.reindex(space, request.embedder)
        states = {
            state.generation.space: state for state in (await service.monitor.status()).spaces
        }
        return pb.ReindexResponse(space=encode.space(states[space]))


def _scope(request: pb.ListMemoriesRequest | pb.CountMemoriesRequest, call: Call) -> reads.Scope:
    namespace = confinement.namespace(call, request.namespace)
    return reads.Scope(namespace, request.include_children, filter=decode.filter_(request.filter))
