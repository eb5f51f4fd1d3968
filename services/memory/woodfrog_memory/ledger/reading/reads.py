"""Reading memories. A View applies one scope to whatever is read through it."""

import copy
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from woodfrog import namespaces
from woodfrog.errors import Reason
from woodfrog_memory.ledger import rows, schema
from woodfrog_memory.ledger.reading import predicates
from woodfrog_memory.ledger.sql import among_parameter
from woodfrog_memory.model import records
from woodfrog_memory.model.filters import Filter
from woodfrog_memory.model.records import Record

# A page stops growing here, which keeps it within gRPC's default receive limit of 4 MiB.
PAGE_BYTES = 2 << 20

_memory, _namespaces, _totals = schema.memories.c, schema.namespaces, schema.keyword_totals

Statement = sa.Select[*tuple[Any, ...]]


@dataclass(frozen=True)
class Scope:
    #: Empty, with `children`: every namespace of users.
    namespace: str
    children: bool = False
    #: None: every space.
    space: str | None = None
    filter: Filter | None = None


def visible(memory: sa.ColumnCollection[str, Any]) -> sa.ColumnElement[bool]:
    """Neither deleted nor expired at the parameter :now."""
    unexpired = sa.or_(memory.expire_time.is_(None), memory.expire_time > sa.bindparam("now"))
    return sa.and_(memory.delete_time.is_(None), unexpired)


def in_tree(prefix: str) -> sa.ColumnElement[bool]:
    """The namespaces at or below `prefix`. The empty prefix leaves out the canary's."""
    name = _namespaces.c.name
    if not prefix:
        return ~in_tree(namespaces.CANARY)
    # "0" is the character after "/".
    return sa.or_(name == prefix, sa.and_(name >= prefix + "/", name < prefix + "0"))


IN_NAMESPACES = among_parameter(_memory.namespace_key, "namespaces")
#: For rows that are fetched by key. The `+ 0` keeps SQLite from scanning the namespace instead.
IN_NAMESPACES_CHECK = among_parameter(_memory.namespace_key + 0, "namespaces")
IN_SPACE = _memory.space == sa.bindparam("space")


class View:
    """A scope, as one snapshot of the ledger has it."""

    def __init__(self, connection: sa.Connection, scope: Scope) -> None:
        self.connection, self.scope = connection, scope
        if scope.children:
            found = connection.execute(_TOTALS.where(in_tree(scope.namespace))).all()
        else:
            found = connection.execute(_TOTALS_OF_ONE, {"name": scope.namespace}).all()
        self.namespace_keys = [row.key for row in found]
        #: BM25's statistics: undeleted memories of these namespaces, and their terms.
        self.documents: int = sum(row.documents or 0 for row in found)
        self.length: int = sum(row.length or 0 for row in found)
        self._parameters = {
            "namespaces": self.namespace_keys,
            "space": scope.space,
            "now": records.now(),
        }

    def later(self, connection: sa.Connection) -> "View":
        """The same namespaces and statistics, in a later snapshot."""
        view = copy.copy(self)
        view.connection = connection
        return view

    def run(self, statement: Statement, **parameters: Any) -> sa.CursorResult[*tuple[Any, ...]]:
        """Run a statement that may use the parameters :namespaces, :space and :now."""
        return self.connection.execute(statement, self._parameters | parameters)

    def filtered(self, statement: Statement, *, finding: bool) -> Statement:
        if self.scope.filter is None:
            return statement
        return statement.where(predicates.to_sql(self.scope.filter, finding=finding))

    def matching(self, *columns: sa.ColumnElement[Any]) -> Statement:
        """Select from every visible memory in scope."""
        query = (
            sa.select(*columns).select_from(schema.memories).where(IN_NAMESPACES, visible(_memory))
        )
        return self.filtered(query.where(IN_SPACE) if self.scope.space else query, finding=True)

    def count(self) -> int:
        count: int = self.run(self.matching(sa.func.count())).scalar_one()
        return count

    def holds_any(self) -> bool:
        return self.run(self.matching(_memory.key).limit(1)).first() is not None

    def keys(self, limit: int | None = None) -> list[int]:
        return list(self.run(self.matching(_memory.key).limit(limit)).scalars())

    def page(
        self, after: tuple[int, int], size: int, show_deleted: bool
    ) -> tuple[list[Record], tuple[int, int] | None]:
        """The memories after a position, a namespace at a time, and the position after those."""
        query = rows.CURRENT.where(
            _memory.namespace_key == sa.bindparam("one"), _memory.key > sa.bindparam("after")
        )
        query = query if show_deleted else query.where(visible(_memory))
        query = (
            self.filtered(query, finding=True)
            .order_by(_memory.key)
            .limit(sa.bindparam("most", type_=sa.Integer))
        )
        owners: dict[str, int] = {}

        def following() -> Iterator[Record]:
            for key in sorted(key for key in self.namespace_keys if key >= after[0]):
                start = after[1] if key == after[0] else 0
                with self.run(
                    query, namespaces=[key], one=key, after=start, most=size + 1
                ) as found:
                    for row in found:
                        owners[row.name] = key
                        yield rows.to_record(row)

        page, more = _paged(following(), size)
        return page, (owners[page[-1].namespace], page[-1].key) if more else None


def existing(
    found: Record | None, namespace: str, memory_id: str, now: int, *, show_deleted: bool
) -> Record:
    if found is None:
        raise Reason.NOT_FOUND.error(f"there is no memory {memory_id!r} in {namespace!r}")
    if not (show_deleted or found.visible(now)):
        gone = "has expired" if found.expired(now) else "is deleted"
        raise Reason.NOT_FOUND.error(
            f"the memory {memory_id!r} in {namespace!r} {gone}; undelete brings it back"
        )
    return found


def get(connection: sa.Connection, namespace: str, memory_id: str, show_deleted: bool) -> Record:
    found = rows.by_name(connection, [(namespace, memory_id)]).get((namespace, memory_id))
    return existing(found, namespace, memory_id, records.now(), show_deleted=show_deleted)


def history(
    connection: sa.Connection, namespace: str, memory_id: str, before: int | None, size: int
) -> tuple[list[Record], bool]:
    """Versions below `before`, newest first, and whether there are more."""
    current = get(connection, namespace, memory_id, show_deleted=True)
    version = schema.revisions.c.version
    query = rows.EARLIER.where(_memory.key == current.key, version < (before or current.version))

    def newest_first() -> Iterator[Record]:
        if before is None:
            yield current
        with connection.execute(query.order_by(version.desc()).limit(size + 1)) as found:
            yield from map(rows.to_record, found)

    return _paged(newest_first(), size)


def same_text(connection: sa.Connection, namespace: str, but_id: str, text: str) -> list[Record]:
    """The first few other memories of a namespace with exactly this text."""
    wanted = {
        "namespace": namespace,
        "id": but_id,
        "hash": records.text_hash(text),
        "now": records.now(),
    }
    return list(map(rows.to_record, connection.execute(_SAME_TEXT, wanted)))


def still_current(
    connection: sa.Connection, scored: list[tuple[Record, float]]
) -> list[tuple[Record, float]]:
    """Those of these records, read earlier, that have not changed or gone since."""
    current = rows.by_key(connection, [record.key for record, _ in scored]) if scored else {}
    return [(record, score) for record, score in scored if current.get(record.key) == record]


def namespace_counts(
    connection: sa.Connection, prefix: str, after: str, limit: int
) -> list[tuple[str, int]]:
    name = _namespaces.c.name
    query = _COUNTS.where(in_tree(prefix), name > after, _COUNT > 0).order_by(name).limit(limit)
    return [(name, count) for name, count in connection.execute(query, {"now": records.now()})]


def total_count(connection: sa.Connection, prefix: str) -> int:
    counts = _COUNTS.where(in_tree(prefix)).subquery()
    return int(
        connection.scalar(sa.select(sa.func.sum(counts.c.count)), {"now": records.now()}) or 0
    )


def size_of(record: Record) -> int:
    """No less than the bytes that it takes in a reply."""
    content = record.content
    parts = (content.text, content.metadata_json, content.source, content.thread, content.type)
    return 100 + len("".join((*parts, *content.tags, record.id, record.namespace)).encode())


def _paged(found: Iterable[Record], size: int) -> tuple[list[Record], bool]:
    page: list[Record] = []
    room = PAGE_BYTES
    for record in found:
        if len(page) == size or room < 0:
            return page, True
        page.append(record)
        room -= size_of(record)
    return page, False


_WITH_TOTALS = _namespaces.outerjoin(_totals, _totals.c.namespace_key == _namespaces.c.key)
_TOTALS = sa.select(_namespaces.c.key, _totals.c.documents, _totals.c.length).select_from(
    _WITH_TOTALS
)
_TOTALS_OF_ONE = _TOTALS.where(_namespaces.c.name == sa.bindparam("name"))
# The totals count undeleted memories. Few are expired and not yet swept, so nothing is scanned.
_EXPIRED = (
    sa.select(_memory.namespace_key, sa.func.count().label("expired"))
    .where(_memory.expire_time <= sa.bindparam("now"), _memory.delete_time.is_(None))
    .group_by(_memory.namespace_key + 0, _memory.namespace_key)
    .subquery()
)
_COUNT = _totals.c.documents - sa.func.coalesce(_EXPIRED.c.expired, 0)
_COUNTS = sa.select(_namespaces.c.name, _COUNT.label("count")).select_from(
    _WITH_TOTALS.outerjoin(_EXPIRED, _EXPIRED.c.namespace_key == _namespaces.c.key)
)
_SAME_TEXT = rows.CURRENT.where(
    _namespaces.c.name == sa.bindparam("namespace"),
    _memory.text_hash == sa.bindparam("hash"),
    _memory.id != sa.bindparam("id"),
    visible(_memory),
).limit(5)
