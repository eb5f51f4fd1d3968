"""Decodes the requests of the calls about conversations, and encodes their replies."""

from woodfrog.v1 import memory_pb2 as pb
from woodfrog_memory.api.grpc import decode, encode
from woodfrog_memory.app.messages import MessagesAdded, MessagesRequest
from woodfrog_memory.model.records import Outcome

_SHARED = ("thread", "tags", "metadata_json", "source", "event_time", "expire_time", "space")


def messages_request(request: pb.AddMessagesRequest) -> MessagesRequest:
    given = {field.name: value for field, value in request.ListFields() if field.name in _SHARED}
    return MessagesRequest(
        namespace=request.namespace,
        messages_json=request.messages_json,
        shared=decode.content(pb.Memory(**given)),
        append=request.append,
        wait=request.wait or not request.HasField("wait"),
    )


def messages_added(added: MessagesAdded) -> pb.AddMessagesResponse:
    return pb.AddMessagesResponse(
        results=encode.batch_added(added).results,
        created_count=added.count(Outcome.CREATED),
        updated_count=added.count(Outcome.UPDATED),
        unchanged_count=added.count(Outcome.UNCHANGED),
        indexed=added.indexed,
        skipped=[pb.Skipped(**each._asdict()) for each in added.skipped],
    )
