"""The keyword index: which memories of a namespace hold a term, and how often.

The database only keeps posting lists. Scoring is search/bm25.py, on the statistics of the searched
namespaces alone, so SQLite and PostgreSQL rank alike and no tenant sways another's ranking.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import numpy.typing as npt
import sqlalchemy as sa

from woodfrog_memory.ledger import schema
from woodfrog_memory.text import terms

#: A posting is a memory's key with its length in the low bits, so scoring needs no other lookup.
LENGTH_BITS = 12
MAX_LENGTH = (1 << LENGTH_BITS) - 1
_CHUNK = 2000

#: One number for each occurrence of a term.
Postings = npt.NDArray[np.int64]


@dataclass(frozen=True)
class Entry:
    """One memory's part of the index."""

    memory_key: int
    namespace_key: int
    terms: Sequence[str]

    @property
    def posting(self) -> int:
        return self.memory_key << LENGTH_BITS | min(len(self.terms), MAX_LENGTH)


class _Table(Protocol):
    """What differs between databases. Lists of postings travel as comma-separated text."""

    def insert(self, connection: sa.Connection, entries: Sequence[Entry]) -> None: ...
    def delete(self, connection: sa.Connection, keys: Sequence[int]) -> list[int]:
        """Remove these memories, and return their postings."""

    def lookup(
        self, connection: sa.Connection, namespace_keys: Sequence[int], wanted: Sequence[str]
    ) -> Sequence[str | None]: ...
    def holders(
        self, connection: sa.Connection, namespace_keys: Sequence[int], wanted: Sequence[str]
    ) -> Sequence[int]: ...
    def occurrences(
        self, connection: sa.Connection, keys: Sequence[int], wanted: Sequence[str]
    ) -> Iterable[tuple[str, int, int]]:
        """Of these terms in these memories: the term, the posting and how often it occurs."""

    def contents(
        self, connection: sa.Connection, first: int, last: int
    ) -> Iterator[tuple[int, Entry]]:
        """The stored postings and entries of a range of memory keys."""

    def clear(self, connection: sa.Connection) -> None: ...


class _Fts5:
    """Each token starts with its namespace's key, so a lookup reads that namespace's list alone."""

    def insert(self, connection: sa.Connection, entries: Sequence[Entry]) -> None:
        connection.exec_driver_sql(
            "INSERT INTO keywords (rowid, tokens) VALUES (?, ?)",
            [(e.posting, f" {e.namespace_key}_".join(["", *e.terms])) for e in entries],
        )

    def delete(self, connection: sa.Connection, keys: Sequence[int]) -> list[int]:
        postings = (
            connection.exec_driver_sql(
                "SELECT keywords.rowid FROM json_each(?) CROSS JOIN keywords ON keywords.rowid "
                f"BETWEEN value << {LENGTH_BITS} AND value << {LENGTH_BITS} | {MAX_LENGTH}",
                (json.dumps(keys),),
            )
            .scalars()
            .all()
        )
        if postings:
            connection.exec_driver_sql(
                "DELETE FROM keywords WHERE rowid = ?", [(p,) for p in postings]
            )
        return list(postings)

    def lookup(
        self, connection: sa.Connection, namespace_keys: Sequence[int], wanted: Sequence[str]
    ) -> Sequence[str | None]:
        return (
            connection.exec_driver_sql(
                "SELECT (SELECT group_concat(doc) FROM json_each(?) AS namespace"
                " CROSS JOIN keyword_terms ON term = namespace.value || '_' || wanted.value)"
                " FROM json_each(?) AS wanted",
                (json.dumps(namespace_keys), json.dumps(wanted, ensure_ascii=False)),
            )
            .scalars()
            .all()
        )

    def holders(
        self, connection: sa.Connection, namespace_keys: Sequence[int], wanted: Sequence[str]
    ) -> Sequence[int]:
        found = connection.exec_driver_sql(
            "SELECT (SELECT coalesce(sum(doc), 0) FROM json_each(?) AS namespace"
            " CROSS JOIN keyword_counts ON term = namespace.value || '_' || wanted.value)"
            " FROM json_each(?) AS wanted",
            (json.dumps(namespace_keys), json.dumps(wanted, ensure_ascii=False)),
        )
        return found.scalars().all()

    def occurrences(
        self, connection: sa.Connection, keys: Sequence[int], wanted: Sequence[str]
    ) -> Iterable[tuple[str, int, int]]:
        found = connection.exec_driver_sql(
            "SELECT entry.id, c0 || ' ' FROM json_each(?) CROSS JOIN keywords_content AS entry ON"
            f" entry.id BETWEEN value << {LENGTH_BITS} AND value << {LENGTH_BITS} | {MAX_LENGTH}",
            (json.dumps(keys),),
        ).all()
        # No term holds an underscore or a space, so this matches whole terms only.
        return [(t, posting, tokens.count(f"_{t} ")) for t in wanted for posting, tokens in found]

    def contents(
        self, connection: sa.Connection, first: int, last: int
    ) -> Iterator[tuple[int, Entry]]:
        for posting, text in connection.exec_driver_sql(
            "SELECT rowid, tokens FROM keywords WHERE rowid BETWEEN ? AND ?",
            (first << LENGTH_BITS, last << LENGTH_BITS | MAX_LENGTH),
        ):
            prefix = text.partition("_")[0]
            found = text.split(f"{prefix}_")[1:]
            yield (
                posting,
                Entry(
                    posting >> LENGTH_BITS, int(prefix) if prefix.strip().isdigit() else 0, found
                ),
            )

    def clear(self, connection: sa.Connection) -> None:
        # Deleting row by row would consult the inverted index, which may be what is damaged.
        connection.exec_driver_sql("DELETE FROM keywords_content")
        connection.exec_driver_sql("INSERT INTO keywords (keywords) VALUES ('rebuild')")


class _PostingTable:
    """PostgreSQL's own text search has no document frequencies, so it gets a plain table."""

    def insert(self, connection: sa.Connection, entries: Sequence[Entry]) -> None:
        # As arrays in one statement: a batch has tens of thousands of rows.
        rows = [
            (entry.posting, term, entry.namespace_key, count)
            for entry in entries
            for term, count in (Counter(entry.terms) or {"": 0}).items()
        ]
        connection.exec_driver_sql(
            "INSERT INTO keywords (posting, term, namespace_key, occurrences) "
            "SELECT * FROM unnest(%b::bigint[], %b::text[], %b::bigint[], %b::int[])",
            tuple(map(list, zip(*rows, strict=True))),
        )

    def delete(self, connection: sa.Connection, keys: Sequence[int]) -> list[int]:
        deleted = connection.exec_driver_sql(
            f"DELETE FROM keywords WHERE posting >> {LENGTH_BITS} = ANY(%s::bigint[])"
            " RETURNING posting",
            (list(keys),),
        )
        return list(set(deleted.scalars()))

    def lookup(
        self, connection: sa.Connection, namespace_keys: Sequence[int], wanted: Sequence[str]
    ) -> Sequence[str | None]:
        return (
            connection.exec_driver_sql(
                "SELECT (SELECT rtrim(string_agg(repeat(posting || ',', occurrences), ''), ',')"
                " FROM keywords WHERE namespace_key = ANY(%s::bigint[])"
                ' AND term = wanted COLLATE "C") FROM unnest(%s::text[]) AS wanted',
                (list(namespace_keys), list(wanted)),
            )
            .scalars()
            .all()
        )

    def holders(
        self, connection: sa.Connection, namespace_keys: Sequence[int], wanted: Sequence[str]
    ) -> Sequence[int]:
        found = connection.exec_driver_sql(
            "SELECT (SELECT count(*) FROM keywords WHERE namespace_key = ANY(%s::bigint[])"
            ' AND term = wanted COLLATE "C") FROM unnest(%s::text[]) AS wanted',
            (list(namespace_keys), list(wanted)),
        )
        return found.scalars().all()

    def occurrences(
        self, connection: sa.Connection, keys: Sequence[int], wanted: Sequence[str]
    ) -> Iterable[tuple[str, int, int]]:
        found = connection.exec_driver_sql(
            "SELECT term, posting, occurrences FROM keywords"
            f" WHERE posting >> {LENGTH_BITS} = ANY(%s::bigint[]) AND term || '' = ANY(%s::text[])",
            (list(keys), list(wanted)),
        )
        return [(term, posting, count) for term, posting, count in found]

    def contents(
        self, connection: sa.Connection, first: int, last: int
    ) -> Iterator[tuple[int, Entry]]:
        for posting, namespace_key, text in connection.exec_driver_sql(
            "SELECT posting, namespace_key, string_agg(repeat(term || ' ', occurrences), '')"
            f" FROM keywords WHERE posting >> {LENGTH_BITS} BETWEEN %s AND %s"
            " GROUP BY posting, namespace_key",
            (first, last),
        ):
            yield posting, Entry(posting >> LENGTH_BITS, namespace_key, text.split())

    def clear(self, connection: sa.Connection) -> None:
        connection.exec_driver_sql("DELETE FROM keywords")


def table(connection: sa.Connection) -> _Table:
    return _Fts5() if connection.dialect.name == "sqlite" else _PostingTable()


def add(connection: sa.Connection, entries: Sequence[Entry]) -> None:
    if entries:
        table(connection).insert(connection, entries)
        _adjust_totals(connection, [(entry.namespace_key, entry.posting) for entry in entries], +1)


def remove(connection: sa.Connection, namespace_keys: dict[int, int]) -> None:
    """Remove memories, given as memory key to namespace key. Those without an entry are skipped."""
    if namespace_keys:
        postings = table(connection).delete(connection, list(namespace_keys))
        _adjust_totals(connection, [(namespace_keys[p >> LENGTH_BITS], p) for p in postings], -1)


def lookup(
    connection: sa.Connection, namespace_keys: Sequence[int], wanted: Sequence[str]
) -> list[Postings]:
    """The postings of each term."""
    found = table(connection).lookup(connection, namespace_keys, wanted)
    return [np.fromstring(text or "", dtype=np.int64, sep=",") for text in found]


def holders(
    connection: sa.Connection, namespace_keys: Sequence[int], wanted: Sequence[str]
) -> Sequence[int]:
    """How many memories hold each term. It costs far less than their postings."""
    return table(connection).holders(connection, namespace_keys, wanted)


def lookup_among(
    connection: sa.Connection, memory_keys: Sequence[int], wanted: Sequence[str]
) -> list[Postings]:
    """The postings of each term, in these memories alone."""
    found: dict[str, list[int]] = {term: [] for term in wanted}
    for term, posting, count in table(connection).occurrences(connection, memory_keys, wanted):
        found[term] += [posting] * count
    return [np.array(postings, dtype=np.int64) for postings in found.values()]


def expected(connection: sa.Connection) -> Iterator[list[Entry]]:
    """What the index should hold, in chunks, in order of memory key."""
    memories, after = schema.memories.c, 0
    query = sa.select(memories.key, memories.namespace_key, memories.text).order_by(memories.key)
    query = query.where(memories.delete_time.is_(None)).limit(_CHUNK)
    while rows := connection.execute(query.where(memories.key > after)).all():
        yield [Entry(key, namespace, terms.of_document(text)) for key, namespace, text in rows]
        after = rows[-1].key


def rebuild(connection: sa.Connection) -> None:
    table(connection).clear(connection)
    connection.execute(schema.keyword_totals.delete())
    for entries in expected(connection):
        add(connection, entries)
    connection.execute(schema.store.update().values(analyzer=terms.ANALYZER))


def scrub(connection: sa.Connection) -> None:
    """FTS5 keeps deleted terms until their segments merge, so merge them all."""
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("INSERT INTO keywords (keywords) VALUES ('optimize')")


def _adjust_totals(connection: sa.Connection, postings: list[tuple[int, int]], sign: int) -> None:
    lengths: dict[int, list[int]] = defaultdict(list)
    for namespace_key, posting in postings:
        lengths[namespace_key].append(posting & MAX_LENGTH)
    if lengths:
        connection.execute(
            _ADJUST,
            [
                {"key": key, "documents": sign * len(each), "length": sign * sum(each)}
                for key, each in lengths.items()
            ],
        )


_ADJUST = sa.text(
    "INSERT INTO keyword_totals (namespace_key, documents, length)"
    " VALUES (:key, :documents, :length) ON CONFLICT (namespace_key)"
    " DO UPDATE SET documents = keyword_totals.documents + excluded.documents,"
    " length = keyword_totals.length + excluded.length"
)
