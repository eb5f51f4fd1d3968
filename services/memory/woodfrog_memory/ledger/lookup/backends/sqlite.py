"""The keyword index in SQLite: an FTS5 table, whose row ids are the postings.

Each token is a namespace's key, an underscore and a term. So a lookup reads only that namespace.
"""

import bisect
import json
from collections.abc import Iterable, Iterator, Sequence

import sqlalchemy as sa

from woodfrog_memory.ledger.lookup.keyword_table import LENGTH_BITS, MAX_LENGTH, Entry


class SqliteKeywords:
    def __init__(self, connection: sa.Connection) -> None:
        self._run = connection.exec_driver_sql

    def insert(self, entries: Sequence[Entry]) -> None:
        self._run(
            "INSERT INTO keywords (rowid, tokens) VALUES (?, ?)",
            [(e.posting, f" {e.namespace_key}_".join(["", *e.terms])) for e in entries],
        )

    def delete(self, keys: Sequence[int]) -> list[int]:
        postings = (
            self._run(
                "SELECT keywords.rowid FROM json_each(?) CROSS JOIN keywords ON keywords.rowid "
                f"BETWEEN value << {LENGTH_BITS} AND value << {LENGTH_BITS} | {MAX_LENGTH}",
                (json.dumps(keys),),
            )
            .scalars()
            .all()
        )
        if postings:
            self._run("DELETE FROM keywords WHERE rowid = ?", [(p,) for p in postings])
        return list(postings)

    def lookup(self, namespace_keys: Sequence[int], wanted: Sequence[str]) -> Sequence[str | None]:
        return (
            self._run(
                "SELECT (SELECT group_concat(doc) FROM json_each(?) AS namespace"
                " CROSS JOIN keyword_terms ON term = namespace.value || '_' || wanted.value)"
                " FROM json_each(?) AS wanted",
                (json.dumps(namespace_keys), json.dumps(wanted, ensure_ascii=False)),
            )
            .scalars()
            .all()
        )

    def document_counts(
        self, namespace_keys: Sequence[int], wanted: Sequence[str]
    ) -> Sequence[int]:
        found = self._run(
            "SELECT (SELECT coalesce(sum(doc), 0) FROM json_each(?) AS namespace"
            " CROSS JOIN keyword_counts ON term = namespace.value || '_' || wanted.value)"
            " FROM json_each(?) AS wanted",
            (json.dumps(namespace_keys), json.dumps(wanted, ensure_ascii=False)),
        )
        return found.scalars().all()

    def known(self, namespace_keys: Sequence[int], ascending: Sequence[str]) -> set[str]:
        # Each lookup gives the next term that exists, which rules out all those before it.
        found = set()
        for key in namespace_keys:
            prefix, at = f"{key}_", 0
            while at < len(ascending):
                token = self._run(
                    "SELECT term FROM keyword_terms WHERE term >= ? LIMIT 1",
                    (prefix + ascending[at],),
                ).scalar()
                if token is None or not token.startswith(prefix):
                    break
                term = token.removeprefix(prefix)
                at = bisect.bisect_right(ascending, term, at + 1)
                if ascending[at - 1] == term:
                    found.add(term)
        return found

    def occurrences(
        self, keys: Sequence[int], wanted: Sequence[str]
    ) -> Iterable[tuple[str, int, int]]:
        found = self._run(
            "SELECT entry.id, c0 || ' ' FROM json_each(?) CROSS JOIN keywords_content AS entry ON"
            f" entry.id BETWEEN value << {LENGTH_BITS} AND value << {LENGTH_BITS} | {MAX_LENGTH}",
            (json.dumps(keys),),
        ).all()
        # No term holds an underscore or a space, so this matches whole terms only.
        return [(t, posting, tokens.count(f"_{t} ")) for t in wanted for posting, tokens in found]

    def contents(self, first: int, last: int) -> Iterator[tuple[int, Entry]]:
        for posting, text in self._run(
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

    def clear(self) -> None:
        # Deleting row by row would consult the inverted index, which may be what is damaged.
        self._run("DELETE FROM keywords_content")
        self._run("INSERT INTO keywords (keywords) VALUES ('rebuild')")
