"""The keyword index in PostgreSQL: a plain table, with a row for each term of each memory.

PostgreSQL's own text search does not count the documents that contain a term, which BM25 needs.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import sqlalchemy as sa

from woodfrog_memory.ledger.lookup.keyword_table import LENGTH_BITS, Entry


class PostgresKeywords:
    def __init__(self, connection: sa.Connection) -> None:
        self._run = connection.exec_driver_sql

    def insert(self, entries: Sequence[Entry]) -> None:
        # A batch has tens of thousands of rows, so they are sent as arrays in one statement.
        rows = [
            (entry.posting, term, entry.namespace_key, count)
            for entry in entries
            for term, count in (Counter(entry.terms) or {"": 0}).items()
        ]
        self._run(
            "INSERT INTO keywords (posting, term, namespace_key, occurrences) "
            "SELECT * FROM unnest(%b::bigint[], %b::text[], %b::bigint[], %b::int[])",
            tuple(map(list, zip(*rows, strict=True))),
        )

    def delete(self, keys: Sequence[int]) -> list[int]:
        deleted = self._run(
            f"DELETE FROM keywords WHERE posting >> {LENGTH_BITS} = ANY(%s::bigint[])"
            " RETURNING posting",
            (list(keys),),
        )
        return list(set(deleted.scalars()))

    def lookup(self, namespace_keys: Sequence[int], wanted: Sequence[str]) -> Sequence[str | None]:
        return (
            self._run(
                "SELECT (SELECT rtrim(string_agg(repeat(posting || ',', occurrences), ''), ',')"
                " FROM keywords WHERE namespace_key = ANY(%s::bigint[])"
                ' AND term = wanted COLLATE "C") FROM unnest(%s::text[]) AS wanted',
                (list(namespace_keys), list(wanted)),
            )
            .scalars()
            .all()
        )

    def document_counts(
        self, namespace_keys: Sequence[int], wanted: Sequence[str]
    ) -> Sequence[int]:
        found = self._run(
            "SELECT (SELECT count(*) FROM keywords WHERE namespace_key = ANY(%s::bigint[])"
            ' AND term = wanted COLLATE "C") FROM unnest(%s::text[]) AS wanted',
            (list(namespace_keys), list(wanted)),
        )
        return found.scalars().all()

    def known(self, namespace_keys: Sequence[int], ascending: Sequence[str]) -> set[str]:
        found = self._run(
            "SELECT wanted FROM unnest(%s::text[]) AS wanted, LATERAL (SELECT FROM keywords"
            ' WHERE namespace_key = ANY(%s::bigint[]) AND term = wanted COLLATE "C"'
            " LIMIT 1) AS one",
            (list(ascending), list(namespace_keys)),
        )
        return set(found.scalars())

    def occurrences(
        self, keys: Sequence[int], wanted: Sequence[str]
    ) -> Iterable[tuple[str, int, int]]:
        found = self._run(
            "SELECT term, posting, occurrences FROM keywords"
            f" WHERE posting >> {LENGTH_BITS} = ANY(%s::bigint[]) AND term || '' = ANY(%s::text[])",
            (list(keys), list(wanted)),
        )
        return [(term, posting, count) for term, posting, count in found]

    def contents(self, first: int, last: int) -> Iterator[tuple[int, Entry]]:
        for posting, namespace_key, text in self._run(
            "SELECT posting, namespace_key, string_agg(repeat(term || ' ', occurrences), '')"
            f" FROM keywords WHERE posting >> {LENGTH_BITS} BETWEEN %s AND %s"
            " GROUP BY posting, namespace_key",
            (first, last),
        ):
            yield posting, Entry(posting >> LENGTH_BITS, namespace_key, text.split())

    def clear(self) -> None:
        self._run("DELETE FROM keywords")
