"""Names for doomed namespaces. One holds memories that were erased, until their rows are removed.

No caller can name one, because it has control characters. And it lies under the canary's
namespace, which every listing and count leaves out.
"""

import sqlalchemy as sa

from woodfrog import namespaces
from woodfrog_memory.ledger import schema

_MARK, _AFTER_MARK = "\1", "\2"
_PREFIX = f"{namespaces.CANARY}/{_MARK}"

_name = schema.namespaces.c.name

ANY = sa.and_(_name > _PREFIX, _name < f"{namespaces.CANARY}/{_AFTER_MARK}")


def name_for(suffix: sa.ColumnElement[str]) -> sa.ColumnElement[str]:
    """The doomed name for a row of `namespaces`. The suffix must make it unique."""
    return sa.literal(_PREFIX) + _name + _MARK + suffix


def original(name: str) -> str:
    """The name that a namespace's memories had, whether it is doomed or not."""
    return name.split(_MARK)[1] if name.startswith(_PREFIX) else name


def once_named(name: str, *, children: bool = False) -> sa.ColumnElement[bool]:
    """The doomed namespaces whose memories were in this namespace, or with `children` below it."""
    start = _PREFIX + name
    exactly = sa.and_(_name > start + _MARK, _name < start + _AFTER_MARK)
    # "0" is the character after "/".
    return (
        sa.or_(exactly, sa.and_(_name > start + "/", _name < start + "0")) if children else exactly
    )
