"""Adding the messages of a conversation, each of them once."""

import json
from dataclasses import dataclass, replace
from functools import partial

from woodfrog import limits, messages
from woodfrog.errors import Reason
from woodfrog.messages import Skipped, Turn
from woodfrog_memory.app.add import BatchAdded
from woodfrog_memory.app.caller import Caller
from woodfrog_memory.app.parts.writer import WriteOptions
from woodfrog_memory.app.service import Service
from woodfrog_memory.ledger.writing import threads
from woodfrog_memory.ledger.writing.receipts import Write
from woodfrog_memory.model import changes, content, records
from woodfrog_memory.model.records import Content, Outcome, Record


@dataclass(frozen=True, kw_only=True)
class MessagesRequest:
    namespace: str
    messages_json: str
    #: The thread, and the other fields that every new memory gets.
    shared: Content
    #: All of the messages are new, so none is compared with the thread.
    append: bool
    wait: bool
    extract: bool


@dataclass(frozen=True)
class MessagesAdded(BatchAdded):
    skipped: list[Skipped]
    #: How many were queued for extraction.
    queued_count: int


async def add_messages(
    service: Service, caller: Caller, options: WriteOptions, request: MessagesRequest
) -> MessagesAdded:
    namespace = caller.namespace(request.namespace)
    shared = replace(request.shared, thread=request.shared.thread or messages.DEFAULT_THREAD)
    service.spaces.live(shared.space)  # refuses an unknown space
    if request.extract:
        service.extractor.require()

    def read() -> tuple[list[Turn], list[Skipped], list[threads.Message]]:
        content.check(replace(shared, text="-"))
        turns, skipped = messages.read(_parse(request.messages_json))
        _check_count(len(turns))
        return turns, skipped, [_message(turn, shared) for turn in turns]

    with service.writer.admit(caller, namespace, options) as admitted:
        turns, skipped, sent = await service.database.compute_for(caller.tenant(namespace), read)
        write: Write = partial(
            threads.add,
            namespace=namespace,
            thread=shared.thread,
            messages=sent,
            append=request.append,
        )
        write = service.extractor.after(write) if request.extract else write
        receipt = await service.writer.commit(caller, admitted, write, [namespace])
    if receipt.queued_count:
        service.extractor.wake()
    results = []
    for turn, (record, outcome) in zip(turns, receipt.written, strict=True):
        if outcome is Outcome.UNCHANGED and (removed := _removed(record)):
            skipped.append(Skipped(turn.item, removed, f"it was {removed}, as {record.id!r}"))
        else:
            results.append((record, outcome))
    seconds = caller.deadline.shrink(service.settings.batch_deadline) if request.wait else 0
    indexed = await service.writer.indexed(options, replace(receipt, written=results), seconds)
    skipped.sort(key=lambda each: each.item)
    return MessagesAdded(results, indexed, skipped, receipt.queued_count)


def _parse(text: str) -> list[object]:
    try:
        parsed = json.loads(text)
    except (ValueError, RecursionError):
        parsed = None
    if not isinstance(parsed, list):
        raise Reason.INVALID_ARGUMENT.error("the messages are not a JSON array")
    _check_count(len(parsed))
    return parsed


def _check_count(count: int) -> None:
    limits.enforce("the request", count, limits.BATCH_ITEMS, "messages (the last few are enough)")


def _message(turn: Turn, shared: Content) -> threads.Message:
    time = round(turn.event_time.timestamp() * records.MICROS) if turn.event_time else None
    own = replace(shared, text=turn.text, role=turn.role, author=turn.author)
    with changes.naming_item(turn.item):
        content.check(replace(own, metadata_json="{}"))
    # A tool's name may come from its call, which a later window no longer includes.
    speaker = "" if turn.role == "tool" else turn.author
    digest = threads.digest(own.thread, own.role, speaker, own.text.strip(), turn.call_ids, time)
    return threads.Message(digest, own if time is None else replace(own, event_time=time))


def _removed(record: Record) -> str:
    if not record.content.space:
        return "erased"
    return "" if record.visible(records.now()) else "deleted"
