"""Fits a memory, or its versions, into a number of characters, and says how to get the rest."""

import bisect
from typing import Any, Literal, cast

from pydantic_core import to_json

from woodfrog import records
from woodfrog.mcp.budget import size
from woodfrog.mcp.results import History, Memory, whole

#: The fields that can be too long for one answer.
Long = Literal["text", "metadata", "tags", "entities", "source", "thread", "type", "author"]

_DROPPABLE = ("metadata", "tags", "entities", "source", "thread", "type", "author")
# Guessed: room for the id, the times and a few sentences.
_SMALLEST_REVISION = 600
# The most that each kind of notice takes, with its key and the counts that go with it.
_NOTICE = 330


def one(memory: records.Memory, field: Long, offset: int, budget: int) -> Memory:
    """The memory with its text from `offset` on, or with that much of another field as its text."""
    full = whole(memory)
    if field != "text":
        value = cast(dict[str, Any], full).get(field, "")
        text = value if isinstance(value, str) else to_json(value).decode()
        full = Memory(id=memory.id, version=memory.version, field=field, text=text)
    length = len(full["text"])
    full["text"] = full["text"][offset:]
    if offset and offset >= length:
        full["notice"] = f"There is nothing at this offset: it has {length} characters."
    if size(full) <= budget:
        return full

    part, notices = _shrunk(full, budget - _NOTICE), []
    again = f"get with version={memory.version}"
    if "truncated" in part:
        part["next_offset"] = end = offset + len(part["text"])
        notices.append(
            f"The {field} is cut at {end} of {length} characters: "
            f"{again}, field={field}, offset={end} goes on."
        )
    if "omitted_fields" in part:
        notices.append(f"To read one of the omitted_fields, {again} and that field.")
    return {"notice": " ".join(notices), **part} if notices else part


def history(revisions: list[records.Memory], limit: int, budget: int) -> History:
    """The first `limit` revisions. Long ones are shortened first, and then the oldest go."""
    wanted, room = [whole(memory) for memory in revisions[:limit]], budget - _NOTICE
    shown = wanted
    if size(wanted) > room:
        needs = [min(size(each), _SMALLEST_REVISION + size(each["id"])) + 1 for each in wanted]
        count = max(1, sum(sum(needs[: at + 1]) <= room for at in range(len(needs))))
        while size(shown := _shared(wanted[:count], room)) > room and count > 1:
            count -= 1

    answer, notices = History(revisions=shown), []
    if any("truncated" in each or "omitted_fields" in each for each in shown):
        notices.append("Some versions are shortened to fit; get with a version returns it in full.")
    if omitted := len(wanted) - len(shown):
        answer["omitted"] = omitted
    if len(shown) < len(revisions):
        oldest = shown[-1]["version"]
        notices.append(f"Older versions were left out; before_version={oldest} lists them.")
    return {"notice": " ".join(notices), **answer} if notices else answer


def _shared(memories: list[Memory], room: int) -> list[Memory]:
    """Each gets an equal share, and what a small one leaves over goes to the larger."""
    shrunk = list(memories)
    order = sorted(range(len(memories)), key=lambda at: size(memories[at]))
    room -= len(memories) + 1  # the brackets and commas
    for done, at in enumerate(order):
        shrunk[at] = _shrunk(memories[at], room // (len(order) - done))
        room -= size(shrunk[at])
    return shrunk


def _shrunk(memory: Memory, room: int) -> Memory:
    """Its largest fields go until the text has half of the room, and then the text is cut."""
    fields, text = dict(memory), memory["text"]
    claim = min(size(text), room // 2)
    for name in sorted(fields.keys() & _DROPPABLE, key=lambda name: (-size(fields[name]), name)):
        # Naming a short field as omitted would save nothing.
        if size(fields | {"text": ""}) + claim <= room or size(fields[name]) < 30:
            break
        del fields[name]
        cast(list[str], fields.setdefault("omitted_fields", [])).append(name)
    if size(fields) > room and len(text) > 1:
        fields["truncated"] = True
        # At least one character, so that reading on always gets somewhere.
        lengths = range(2, min(len(text), room))
        fit = bisect.bisect_right(lengths, room, key=lambda n: size(fields | {"text": text[:n]}))
        fields["text"] = text[: fit + 1]
    return cast(Memory, fields)
