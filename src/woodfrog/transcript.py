"""A thread that an agent library reads back as it wrote it. It is a stored format.

Each item is one memory, with the text that `add_messages` would give it, so a search finds it. The
item itself is JSON text in the memory's metadata, under a key that names its library. Where it
holds the memory's text, it has a marker instead. So a long message is not held to the limit on
metadata, and an update of the memory changes the message.
"""

import itertools
import json
import warnings
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from woodfrog import adapting, frame, limits, messages, namespaces
from woodfrog.client import Client
from woodfrog.errors import NotFoundError, Reason
from woodfrog.fields import ROLES
from woodfrog.records import Memory

Item = dict[str, Any]

_THE_TEXT = {"$woodfrog": "text"}
# An item with no text, such as a step of reasoning, is a memory that never held: `list` shows it,
# and no search finds it.
_NEVER = datetime.fromtimestamp(0, UTC)
_NO_TEXT = {"text": "(no text)", "event_time": _NEVER, "valid_until": _NEVER}
# Small, since a page holds whole texts.
_PAGE = 100


class Transcript:
    def __init__(self, client: Client, thread: str, namespace: str, key: str) -> None:
        if not thread:
            raise Reason.INVALID_ARGUMENT.error("the thread's name is empty")
        self._client, self._namespace = adapting.blocking(client), namespaces.check(namespace)
        self._thread, self._key = thread, key

    def append(self, items: Sequence[Mapping[str, Any]]) -> None:
        """Store all of them, or none."""
        memories = [self._memory(item) for item in items]
        self._client.add_many(memories, namespace=self._namespace, wait=True)

    def read(self, limit: int | None = None) -> list[Item]:
        """The last `limit` items, oldest first."""
        return [self._item(memory) for memory in reversed(self._latest(limit))]

    def pop(self) -> Item | None:
        while latest := self._latest(1):
            try:
                deleted = self._client.delete(latest[0].id, namespace=self._namespace)
            except NotFoundError:  # another caller took it
                continue
            return self._item(deleted.memories[0])
        return None

    def clear(self) -> None:
        adapting.delete_all(self._client, [each.id for each in self._latest()], self._namespace)

    def _latest(self, limit: int | None = None) -> list[Memory]:
        if limit is not None and limit <= 0:
            return []
        memories = self._client.list(
            namespace=self._namespace,
            filter={"thread": self._thread, "role": {"$in": ROLES}},
            newest_first=True,
            page_size=min(limit or _PAGE, _PAGE),
        )
        return list(itertools.islice(memories, limit))

    def _memory(self, item: Mapping[str, Any]) -> dict[str, Any]:
        turns, skipped = messages.read([messages.plain(item)])
        if too_long := [each for each in skipped if each.reason == "too_long"]:
            raise Reason.LIMIT_EXCEEDED.error(f"a message is too long: {too_long[0].message}")
        text = "\n".join(turn.text for turn in turns)
        said = {"text": text, "role": turns[-1].role, "author": turns[-1].author} if turns else {}
        kept = {self._key: _packed(item, text)}
        if len(json.dumps(kept, ensure_ascii=False).encode()) > limits.METADATA_BYTES:
            without = _without_media(item)
            if without != item:
                warnings.warn("a message's images and files are too large to keep", stacklevel=2)
                kept = {self._key: _packed(without, text)}
        return {"thread": self._thread, "metadata": kept, "role": "assistant"} | (said or _NO_TEXT)

    def _item(self, memory: Memory) -> Item:
        if packed := memory.metadata.get(self._key):
            item: Item = json.loads(
                packed, object_hook=lambda each: memory.text if each == _THE_TEXT else each
            )
            return item
        # It was stored in some other way. Without its call, a model would refuse a tool's result.
        if memory.role == "tool":
            return {"role": "assistant", "content": f"[a tool returned {memory.text}]"}
        return {"role": memory.role, "content": memory.text}


def _packed(item: Mapping[str, Any], text: str) -> str:
    def pack(string: str) -> object:
        # A copy of recalled context would outlive the erasure of the memories in it.
        own = frame.remove(string)
        own = own if len(own) == len(string) else own.strip()
        return _THE_TEXT if text and own == text else own

    said = {key: _map_strings(item[key], pack) for key in ("content", "output") if key in item}
    return json.dumps({**item, **said}, ensure_ascii=False, separators=(",", ":"))


def _map_strings(value: Any, change: Callable[[str], object]) -> Any:
    if isinstance(value, Mapping):
        return {k: v if k == "type" else _map_strings(v, change) for k, v in value.items()}
    if isinstance(value, list | tuple):
        return [_map_strings(each, change) for each in value]
    return change(value) if isinstance(value, str) else value


def _without_media(item: Mapping[str, Any]) -> Item:
    def kept(blocks: list[Any]) -> list[Any] | str:
        rest = [b for b in blocks if not (isinstance(b, dict) and b.get("type") in messages.MEDIA)]
        return rest if rest or not blocks else "(an image or a file, which was not kept)"

    lists = [key for key in ("content", "output") if isinstance(item.get(key), list)]
    return {**item, **{key: kept(item[key]) for key in lists}}
