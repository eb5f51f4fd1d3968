"""Keeps the copies of the small namespaces that are being searched, within a budget of bytes."""

import threading
import time
from dataclasses import dataclass

from woodfrog_memory.ledger.copies import loading
from woodfrog_memory.ledger.copies.copy import Copy
from woodfrog_memory.ledger.losses import commits
from woodfrog_memory.ledger.reading.reads import View

# Estimated: with more memories, checking a copy after a write takes longer than embedding a query.
_MOST_MEMORIES = 2000
# Guessed. The number of terms is known beforehand, and rules out most scopes that are too large.
_MOST_BYTES, _MOST_TERMS = 16 << 20, 1_000_000
# Guessed. A copy that is unused for this long is dropped.
_IDLE_SECONDS = 300
# Estimated: loading this many memories takes about as long as a search. More are loaded only at
# their second search, so that a namespace which is searched now and then never pays for a copy.
_AT_ONCE = 200
_ENTRY_BYTES = 1000


@dataclass(frozen=True)
class _Entry:
    used: float
    #: The ledger's newest commit when the copy was last checked. None: no load has been tried.
    head: commits.Head | None = None
    #: None after a load: these namespaces cannot have one.
    copy: Copy | None = None

    @property
    def size(self) -> int:
        return _ENTRY_BYTES + (self.copy.size if self.copy else 0)


class Copies:
    """Any thread may call it. The ledger must have a witness, which numbers its commits.

    A copy in use is never pushed out for another. If more namespaces were busy than fit, each would
    be loaded again at every search, which is slower than having no copy.
    """

    def __init__(self, budget: int) -> None:
        self._budget, self._lock = budget, threading.Lock()
        # By generation and namespace keys.
        self._entries: dict[tuple[int, ...], _Entry] = {}
        #: About how many bytes the copies take.
        self.size = 0

    def attach(self, view: View, generation: int) -> None:
        """Have a view answer from a copy, if its namespaces are small and there is room."""
        if not 0 < view.documents <= _MOST_MEMORIES or view.length > _MOST_TERMS:
            return
        name = (generation, *view.namespace_keys)
        entry = self._entries.get(name)
        if entry and entry.head and not entry.copy:
            return
        room = min(_MOST_BYTES, self._budget - self.size + (entry.size if entry else 0))
        if room <= _ENTRY_BYTES:
            return
        if not entry and view.documents > _AT_ONCE:
            self._keep(name, _Entry(time.monotonic()))
            return
        head, copy = commits.head(view.connection, 0), entry.copy if entry else None
        if not entry or entry.head != head:
            same_epoch = entry and entry.head and entry.head.epoch == head.epoch
            earlier = copy if copy and same_epoch else Copy.empty()
            copy = loading.load(view, generation, earlier, room - _ENTRY_BYTES)
        self._keep(name, _Entry(time.monotonic(), head, copy))
        if copy:
            view.answer_from(copy)

    def drop_idle(self) -> None:
        """This also gives namespaces that were too large another try."""
        oldest = time.monotonic() - _IDLE_SECONDS
        with self._lock:
            self._entries = {name: e for name, e in self._entries.items() if e.used > oldest}
            self.size = sum(entry.size for entry in self._entries.values())

    def _keep(self, name: tuple[int, ...], entry: _Entry) -> None:
        with self._lock:
            replaced = self._entries.get(name)
            self.size += entry.size - (replaced.size if replaced else 0)
            self._entries[name] = entry
