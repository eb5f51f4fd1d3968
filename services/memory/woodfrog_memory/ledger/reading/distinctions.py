"""The pairs of memories that someone has said are not duplicates.

One of the two lists the other's id in its metadata, so history, export and backup cover it.
"""

import json

from woodfrog_memory.ledger import schema
from woodfrog_memory.ledger.reading.reads import View

KEY = "distinct_from"

_memory = schema.memories.c


def pairs(view: View) -> list[tuple[int, int]]:
    """The keys of each such pair in a scope of one namespace."""
    mentions = _memory.metadata_json.contains(KEY, autoescape=True)
    named: list[tuple[int, str]] = []
    for key, metadata in view.run(
        view.matching(_memory.key, _memory.metadata_json).where(mentions)
    ):
        # A caller may have put anything under the key.
        if isinstance(ids := json.loads(metadata).get(KEY), list):
            named += [(key, id) for id in ids if isinstance(id, str)]
    everyone = view.run(view.matching(_memory.id, _memory.key)) if named else ()
    keys = {row.id: row.key for row in everyone}
    return [(key, keys[id]) for key, id in named if id in keys]
