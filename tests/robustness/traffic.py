"""Concurrent clients that write, update, delete and search, and record what they saw."""

import itertools
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from tests.robustness.model import Read, Version, Write
from woodfrog import Client
from woodfrog.errors import NotFoundError, OverloadedError, UnavailableError

#: Easily confused, and all with the same ids and words, so that a leak would show.
NAMESPACES = ("a", "a/b", "a_b")
IDS = [f"m{number}" for number in range(20)]
WORDS = ("alder", "birch", "cedar", "hazel", "larch", "maple", "rowan", "willow")
CLIENTS = 4
# Shorter than many freezes, so that writes time out and take effect later.
_TIMEOUT = 1.5


def version_of(memory):
    text = None if memory.delete_time else memory.text
    return Version(memory.namespace, memory.id, memory.version, text)


def read(client, namespace, word=None):
    start = time.monotonic()
    if word is None:
        found = tuple(map(version_of, client.list(namespace=namespace)))
        return Read(namespace, start, time.monotonic(), found)
    answer = client.search(word, namespace=namespace, limit=100, on_degraded="allow_empty")
    assert answer.degraded == bool(answer.reasons), answer
    found = tuple(version_of(hit.memory) for hit in answer.hits)
    return Read(namespace, start, time.monotonic(), found, word, answer.degraded, answer.pending)


class Traffic:
    """It runs for the length of a `with`. Clients share all memories, and use any replica."""

    def __init__(self, targets, seed):
        self.writes, self.reads, self.failures = [], [], Counter()
        self._clients = [Client(target, timeout=_TIMEOUT) for target in targets]
        self._seed, self._serial, self._done = seed, itertools.count(), threading.Event()
        self._pool = ThreadPoolExecutor(CLIENTS)

    def __enter__(self):
        self._running = [self._pool.submit(self._run, number) for number in range(CLIENTS)]
        return self

    def __exit__(self, *_):
        self._done.set()
        self._pool.shutdown()
        for client in self._clients:
            client.close()
        self._raise_surprises()

    def is_whole_since(self, moment):
        """Whether a write and an undegraded search have both succeeded since."""
        self._raise_surprises()
        return any(w.number and w.start > moment for w in self.writes[-50:]) and any(
            r.word and not r.degraded and r.start > moment for r in self.reads[-50:]
        )

    def _raise_surprises(self):
        for running in self._running:
            if running.done():
                running.result()

    def _run(self, number):
        chance = random.Random(f"{self._seed}:{number}")
        while not self._done.wait(chance.uniform(0, 0.04)):
            client, namespace = chance.choice(self._clients), chance.choice(NAMESPACES)
            (action,) = chance.choices(
                ("add", "batch", "update", "delete", "search", "list"), (3, 1, 2, 2, 6, 1)
            )
            if action not in ("search", "list"):
                self._write(action, namespace, chance)
                continue
            try:
                word = chance.choice(WORDS) if action == "search" else None
                self.reads.append(read(client, namespace, word))
            except (UnavailableError, OverloadedError) as error:
                self.failures[error.reason] += 1

    def _write(self, action, namespace, chance):
        texts = {
            id_: None if action == "delete" else self._new_text(chance)
            for id_ in chance.sample(IDS, 4 if action == "batch" else 1)
        }
        common = {"namespace": namespace, "request_id": f"request-{next(self._serial)}"}
        start, numbers = time.monotonic(), {}
        # Some callers give up at once. The others repeat the request, on any replica.
        for _ in range(chance.choice((1, 4))):
            try:
                memories = _send(chance.choice(self._clients), action, texts, common)
            except NotFoundError:
                break
            except (UnavailableError, OverloadedError) as error:
                self.failures[error.reason] += 1
            else:
                numbers = {memory.id: memory.version for memory in memories}
                assert numbers.keys() == texts.keys()
                break
        end = time.monotonic()
        for id_, text in texts.items():
            self.writes.append(Write((namespace, id_), text, start, end, numbers.get(id_)))

    def _new_text(self, chance):
        return " ".join([*chance.sample(WORDS, 2), f"note{next(self._serial)}"])


def _send(client, action, texts, common):
    if action == "batch":
        items = [{"id": id_, "text": text} for id_, text in texts.items()]
        return [each.memory for each in client.add_many(items, overwrite=True, **common).results]
    ((id_, text),) = texts.items()
    if action == "add":
        return [client.add(text, id=id_, overwrite=True, **common).memory]
    if action == "update":
        return [client.update(id_, text=text, **common).memory]
    return client.delete(id_, **common).memories
