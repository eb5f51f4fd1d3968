"""Adds to a thread the messages that it does not hold yet.

A message's id is a digest of what was said, and a number that counts the times it was said in the
thread. So a message is recognised by its id alone: after it was updated, deleted or imported into
another store, and, by its tombstone, after it was erased.
"""

import hashlib
import json
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import sqlalchemy as sa

from woodfrog_memory.ledger import rows, schema
from woodfrog_memory.ledger.sql import among_parameter
from woodfrog_memory.ledger.writing import versions, writes
from woodfrog_memory.ledger.writing.receipts import Receipt
from woodfrog_memory.model import overlap
from woodfrog_memory.model.changes import Draft
from woodfrog_memory.model.records import Content, Outcome, Record

# The sent messages are compared with this many of the thread's latest: twice the largest request.
_HORIZON = 2000
# Guessed: nobody says two messages of this many characters again word for word.
_LONG = 80
# The most ids that one query asks about.
_MOST_TRIED = 10_000
_ID = re.compile(r"([0-9a-f]{12})-[0-9]+")

_memory, _namespace = schema.memories.c, schema.namespaces.c


class Message(NamedTuple):
    digest: str
    content: Content


@dataclass
class _Copies:
    """The times that one message was said in a thread."""

    count: int = 0
    #: The id and the last version of each copy that was erased.
    erased: list[tuple[str, int]] = field(default_factory=list)


def digest(*parts: object) -> str:
    return hashlib.blake2b(json.dumps(parts).encode(), digest_size=6).hexdigest()


def add(
    connection: sa.Connection,
    namespace: str,
    thread: str,
    messages: Sequence[Message],
    *,
    append: bool,
) -> Receipt:
    """The receipt has a record for each message. That of an erased one has no content.

    The caller holds the namespace's lock, so callers that send the same history take turns.
    """
    copies = _copies(connection, namespace, {message.digest for message in messages})
    known = {} if append else _recognise(connection, namespace, thread, messages, copies)
    ids, drafts, gone = [], [], {}
    for at, message in enumerate(messages):
        its = copies[message.digest]
        if at in known:
            ids.append(known[at])
        elif its.erased and not append:
            memory_id, version = its.erased.pop()
            gone[memory_id] = version
            ids.append(memory_id)
        elif its.count and message.content.role == "system" and not append:
            ids.append(f"{message.digest}-{its.count}")
        else:
            its.count += 1
            ids.append(f"{message.digest}-{its.count}")
            drafts.append(Draft(namespace, ids[-1], message.content))
    new = {each[0].id: each for each in writes.add(connection, drafts).written} if drafts else {}
    stored = rows.by_name(connection, [(namespace, each) for each in ids])

    def old(memory_id: str) -> tuple[Record, Outcome]:
        nothing = Record(namespace, memory_id, gone.get(memory_id, 0), Content(space=""))
        return stored.get((namespace, memory_id), nothing), Outcome.UNCHANGED

    return Receipt([new.pop(each) if each in new else old(each) for each in ids])


def _recognise(
    connection: sa.Connection,
    namespace: str,
    thread: str,
    messages: Sequence[Message],
    copies: dict[str, _Copies],
) -> dict[int, str]:
    """By their places, the ids of the messages that the thread holds."""
    # An agent puts its system prompt before every window, so where that stands says nothing.
    places = [at for at, message in enumerate(messages) if message.content.role != "system"]
    latest = connection.scalars(_LATEST, {"namespace": namespace, "thread": thread}).all()
    stored = [found for each in reversed(latest) if (found := _ID.fullmatch(each))]
    pairs = overlap.match(
        [messages[at].digest for at in places],
        [found[1] for found in stored],
        long={each.digest for each in messages if len(each.content.text) >= _LONG},
        gaps={digest for digest, its in copies.items() if its.erased},
    )
    return {places[one]: stored[other][0] for one, other in pairs.items()}


def _copies(
    connection: sa.Connection, namespace: str, digests: Collection[str]
) -> dict[str, _Copies]:
    """Tombstones cannot be listed, so this tries ever more numbers, until one is free."""
    found = {each: _Copies() for each in digests}
    numbers = range(1, 3)
    while digests:
        ids = {f"{each}-{number}": (each, number) for each in digests for number in numbers}
        held = set(connection.scalars(_HELD, {"namespace": namespace, "ids": list(ids)}))
        erased = versions.last_erased(connection, [(namespace, i) for i in ids if i not in held])
        for memory_id, (each, number) in ids.items():
            if version := erased.get((namespace, memory_id)):
                found[each].erased.append((memory_id, version))
            if version or memory_id in held:
                found[each].count = number
        digests = [each for each in digests if found[each].count == numbers[-1]]
        numbers = range(
            numbers.stop, numbers.stop + min(numbers.stop, _MOST_TRIED // (len(digests) + 1))
        )
    return found


_IDS = sa.select(_memory.id).where(
    _memory.namespace_key
    == sa.select(_namespace.key)
    .where(_namespace.name == sa.bindparam("namespace"), _namespace.record_kind == "")
    .scalar_subquery()
)
_HELD = _IDS.where(among_parameter(_memory.id, "ids"))
_LATEST = (
    _IDS.where(_memory.thread == sa.bindparam("thread"), _memory.role != "system")
    .order_by(_memory.key.desc())
    .limit(_HORIZON)
)
