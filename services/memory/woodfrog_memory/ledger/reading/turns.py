"""The end of a conversation."""

from woodfrog_memory.ledger import schema
from woodfrog_memory.ledger.reading.reads import View

_memory = schema.memories.c


def latest(view: View, thread: str, count: int) -> list[int]:
    """The keys of a thread's last turns in scope, newest first. A system prompt is not a turn."""
    if view.copy:
        return view.copy.latest_turns(thread, count)
    is_turn = _memory.role.is_distinct_from("system")
    query = view.matching(_memory.key).where(_memory.thread == thread, is_turn)
    return list(view.run(query.order_by(_memory.key.desc()).limit(count)).scalars())
