"""Matches a tag, type or author whatever its case, which a model seldom remembers.

The service compares them exactly. So a recall asks for the usual spellings, and for any others that
occur on the memories closest to its query.
"""

import unicodedata

from woodfrog import records
from woodfrog.mcp import budget

#: How many of the closest memories are looked at.
CLOSEST = 100
_NAMES_CHARACTERS = 100


def of(name: str, field: str, closest: records.Found) -> list[str]:
    bare = name.strip()
    usual = {name, bare, bare.lower(), bare.upper(), bare.title(), bare.capitalize()}
    return sorted(usual | {each for each in _used(field, closest) if _fold(each) == _fold(name)})


def hint(fields: list[str], closest: records.Found) -> str:
    """What to tell a model whose tag or type matched nothing. It is empty if there is nothing."""
    lists = []
    for field in fields:
        used = _used(field, closest)
        if names := budget.leading(used, _NAMES_CHARACTERS):
            more = ", and more" if len(names) < len(used) else ""
            lists.append(f"{field}: {', '.join(names)}{more}")
    return f"Nothing matched. The closest memories have {'; '.join(lists)}." if lists else ""


def _used(field: str, found: records.Found) -> list[str]:
    """The values of `tags`, `type` or `author`, those of the best hit first."""
    memories = [hit.memory for hit in found.hits]
    values = (each.tags if field == "tags" else [getattr(each, field)] for each in memories)
    return list(dict.fromkeys(name for names in values for name in names if name))


def _fold(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()
