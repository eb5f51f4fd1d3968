"""Which model each space is bound to, and which it is moving to.

A generation is one space's vectors under one model. The live generation answers searches.
"""

from collections.abc import Collection
from dataclasses import dataclass

import sqlalchemy as sa

from woodfrog_memory.ledger import schema
from woodfrog_memory.ledger.database import WHOLE_STORE, Database
from woodfrog_memory.ledger.embeddings import backlog
from woodfrog_memory.model import records

_table = schema.generations


@dataclass(frozen=True)
class Model:
    name: str
    fingerprint: str
    dimension: int
    #: Its vector of a fixed text, as float32. A provider can change a model and keep its name.
    probe: bytes


@dataclass(frozen=True)
class Generation:
    key: int
    space: str
    live: bool
    #: None until an embedder first answers.
    model: Model | None


def read(connection: sa.Connection) -> list[Generation]:
    return [
        Generation(key, space, bool(live), Model(*model) if model[1] else None)
        for key, space, live, *model in connection.execute(_READ)
    ]


def create_spaces(connection: sa.Connection, spaces: list[str]) -> None:
    for space in set(spaces) - {generation.space for generation in read(connection)}:
        connection.execute(_table.insert().values(space=space, live=1))


def ensure_spaces(database: Database, spaces: Collection[str]) -> None:
    """Create those that are missing. If none is, it writes nothing, so it works on a full disk."""
    with database.reading() as connection:
        missing = set(spaces) - {generation.space for generation in read(connection)}
    if missing:
        with database.writing(WHOLE_STORE) as connection:
            create_spaces(connection, list(missing))


def bind(connection: sa.Connection, generation: int, model: Model) -> None:
    """Bind a generation to its first model. If another replica was quicker, that one stands."""
    unbound = (_table.c.key == generation) & _table.c.fingerprint.is_(None)
    connection.execute(_table.update().where(unbound).values(_columns(model)))


def begin_move(connection: sa.Connection, space: str, model: Model) -> None:
    """Start a generation for `model`, in place of any other move. Needs the whole store."""
    cancel_move(connection, space)
    insert = _table.insert().values(space=space, live=0, **_columns(model))
    generation = connection.execute(insert.returning(_table.c.key)).scalar_one()
    backlog.enqueue_space(connection, generation, space, records.now())


def cancel_move(connection: sa.Connection, space: str) -> bool:
    moving = [g for g in read(connection) if g.space == space and not g.live]
    for generation in moving:
        _drop(connection, generation.key)
    return bool(moving)


def finish_move(connection: sa.Connection, generation: Generation) -> None:
    """Make a generation the live one, and drop its predecessor. Needs the whole store."""
    current = read(connection)
    if generation not in current:  # another replica finished or cancelled the move
        return
    for other in current:
        if other.space == generation.space and other.live:
            _drop(connection, other.key)
    connection.execute(_table.update().where(_table.c.key == generation.key).values(live=1))


def finish_move_if_embedded(connection: sa.Connection, generation: Generation) -> bool:
    """Like `finish_move`, but it does nothing, and returns False, while any text is waiting."""
    complete = not backlog.any_pending(connection, generation.key)
    if complete:
        finish_move(connection, generation)
    return complete


def _drop(connection: sa.Connection, generation: int) -> None:
    # Its index is discarded whole, so these removals are not written to the change log.
    for table in (schema.vectors, schema.backlog):
        connection.execute(table.delete().where(table.c.generation == generation))
    connection.execute(_table.delete().where(_table.c.key == generation))


def _columns(model: Model) -> dict[str, object]:
    return {
        "model": model.name,
        "fingerprint": model.fingerprint,
        "dimension": model.dimension,
        "probe": model.probe,
    }


_READ = sa.select(_table).order_by(_table.c.key)
