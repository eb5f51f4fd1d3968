"""A proposal says that one memory may replace another. It ends nothing until it is accepted.

It is a list of ids in the newer memory's metadata, so history, export, backup and erasure cover it.
"""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from woodfrog_memory.model import filters, validity
from woodfrog_memory.model.records import Content, Record

KEY = "proposes_to_replace"
#: The memories that hold a proposal.
ANY = filters.Condition("metadata", filters.Operator.EXISTS, path=(KEY,))


class Proposal(NamedTuple):
    old: Record
    new: Record


def against(memory_id: str) -> filters.Filter:
    """The memories that propose to replace this one."""
    return filters.Condition("metadata", filters.Operator.CONTAINS, (memory_id,), (KEY,))


def ids(content: Content) -> list[str]:
    """The ids that it proposes to replace. A caller may have put anything under the key."""
    found = json.loads(content.metadata_json).get(KEY)
    named = (each for each in found if isinstance(each, str)) if isinstance(found, list) else ()
    return list(dict.fromkeys(each for each in named if "\0" not in each))


def with_ids(content: Content, proposed: Sequence[str]) -> Content:
    metadata = json.loads(content.metadata_json)
    if proposed:
        metadata[KEY] = list(dict.fromkeys(proposed))
    elif metadata.pop(KEY, None) is None:
        return content
    return replace(content, metadata_json=json.dumps(metadata, ensure_ascii=False))


def is_open(old: Record, new: Record, now: int) -> bool:
    """Whether there is anything to decide: the old one still holds, and did not begin later."""
    holds = validity.is_current(old, now) and not (old.content.superseded_by or old.record_kind)
    return holds and old.id != new.id and validity.start(old) <= validity.start(new)
