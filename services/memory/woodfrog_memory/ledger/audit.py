"""Checks the ledger against its own invariants, and the keyword index against the ledger.

Checking only reads, from one snapshot, so it holds up no writer and works on a full disk.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace

import sqlalchemy as sa

from woodfrog.errors import WoodfrogError
from woodfrog_memory.ledger import schema, store
from woodfrog_memory.ledger.database import WHOLE_STORE, Database
from woodfrog_memory.ledger.lookup import attributes, keywords
from woodfrog_memory.ledger.rows import to_content
from woodfrog_memory.model import records
from woodfrog_memory.model.checks import Check

LEDGER, KEYWORDS = "ledger", "keyword index"

# Guessed. A text can be 1 MiB.
_CHUNK = 200
_LAST_KEY = (1 << (63 - keywords.LENGTH_BITS)) - 1
# Keeps the sum of a term's postings within SQLite's integers.
_PRIME = 2_147_483_647

_MISSING, _EXTRA, _DIFFERENT = "missing_count", "extra_count", "different_count"
#: A count of Check, what is wrong, and in how many rows.
_Finding = tuple[str, str, int]

_memory, _vector, _waiting = schema.memories.c, schema.vectors.c, schema.backlog.c
_generation, _revision = schema.generations.c, schema.revisions.c


def check_ledger(database: Database) -> Check:
    """Nothing repairs the ledger, so `error` says which rules are broken."""
    return _checked(database, LEDGER, _compare_ledger)


def check_keywords(database: Database, repair: bool) -> Check:
    found = _checked(database, KEYWORDS, _compare_keywords)
    if found.ok or not repair:
        return found
    try:
        with database.writing(WHOLE_STORE) as connection:
            keywords.rebuild(connection)
    except (WoodfrogError, sa.exc.DBAPIError, UnicodeError) as error:
        return replace(found, error=f"it could not be rebuilt: {_cause(error)}")
    if _checked(database, KEYWORDS, _compare_keywords).ok:
        return replace(found, repaired=True)
    return replace(found, error="it still differs after it was rebuilt")


def _checked(database: Database, part: str, compare: Callable[[sa.Connection], Check]) -> Check:
    try:
        with database.reading() as connection:
            return compare(connection)
    except (WoodfrogError, sa.exc.DBAPIError, UnicodeError) as error:
        return Check(part, error=f"it could not be read: {_cause(error)}")


def _cause(error: Exception) -> str:
    """Without the data that drivers quote."""
    if isinstance(error, sa.exc.DBAPIError):
        return str(error.orig).partition("\n")[0].partition(" with text ")[0]
    return "a text is not UTF-8" if isinstance(error, UnicodeError) else str(error)


def _compare_ledger(connection: sa.Connection) -> Check:
    if connection.dialect.name == "sqlite":
        verdicts = connection.exec_driver_sql("PRAGMA integrity_check(5)").scalars()
        # Later SQLites look into FTS5 here too. That is the keyword index, which can be repaired.
        if damage := [line for line in verdicts if line != "ok" and "fts5" not in line.lower()]:
            return Check(
                LEDGER, error=f"its file is damaged: {' '.join('; '.join(damage).split())}"
            )
    counts: Counter[str] = Counter()
    broken: Counter[str] = Counter()
    for kind, what, count in (*_row_findings(connection), *_link_findings(connection)):
        counts[kind] += count
        broken[what] += count
    return Check(
        LEDGER,
        checked_count=_count(connection, schema.memories),
        missing_count=counts[_MISSING],
        extra_count=counts[_EXTRA],
        different_count=counts[_DIFFERENT],
        error="; ".join(f"{what}: {count}" for what, count in broken.items() if count),
    )


def _row_findings(connection: sa.Connection) -> Iterator[_Finding]:
    """What is derived from each memory's own fields."""
    wrong: Counter[str] = Counter()
    entry, after = schema.attributes.c, 0
    query = sa.select(schema.memories).order_by(_memory.key).limit(_CHUNK)
    while rows := connection.execute(query.where(_memory.key > after)).all():
        stored = defaultdict(set)
        in_range = sa.select(schema.attributes).where(
            entry.memory_key.between(rows[0].key, after := rows[-1].key)
        )
        for key, value, namespace_key in connection.execute(in_range):
            stored[key].add((namespace_key, value))
        for row in rows:
            if records.text_hash(row.text) != row.text_hash:
                wrong["texts that do not match their hash"] += 1
            if row.moment != (row.create_time if row.event_time is None else row.event_time):
                wrong["memories filed under the wrong time"] += 1
            try:
                entries = attributes.entries(to_content(row))
            except (ValueError, TypeError, AttributeError):
                wrong["memories whose tags or metadata cannot be read"] += 1
                continue
            if stored[row.key] != {(row.namespace_key, value) for value in entries}:
                wrong["memories that filters would misjudge"] += 1
    return ((_DIFFERENT, what, count) for what, count in wrong.items())


def _link_findings(connection: sa.Connection) -> Iterator[_Finding]:
    """What ties the tables together."""
    memories, vectors, backlog = schema.memories, schema.vectors, schema.backlog
    owed = (_generation.space == _memory.space) & _memory.delete_time.is_(None)
    of_vector, of_waiting = (
        sa.and_(
            row.memory_key == _memory.key,
            row.generation == _generation.key,
            row.namespace_key == _memory.namespace_key,
        )
        for row in (_vector, _waiting)
    )
    pairs = memories.join(schema.generations, owed)
    embedded = sa.exists().where(of_vector)
    queued = sa.exists().where(of_waiting, _waiting.text_hash == _memory.text_hash)
    named = sa.exists().where(schema.namespaces.c.key == _memory.namespace_key)
    in_space = sa.exists().where(_generation.space == _memory.space, _generation.live == 1)
    succeeded = sa.exists().where(
        _memory.key == _revision.memory_key, _memory.version > _revision.version
    )
    described = sa.exists().where(_memory.key == schema.attributes.c.memory_key)
    sized = vectors.join(schema.generations, _generation.key == _vector.generation)
    misshapen = sa.func.length(_vector.data) != 2 * _vector.windows * _generation.dimension
    rules: list[tuple[str, str, sa.FromClause, sa.ColumnElement[bool]]] = [
        (_MISSING, "memories without a namespace", memories, ~named),
        (_MISSING, "memories without a space", memories, ~in_space),
        (_MISSING, "memories neither embedded nor waiting to be", pairs, ~embedded & ~queued),
        (_EXTRA, "memories both embedded and waiting to be", pairs, embedded & queued),
        (_EXTRA, "vectors of no memory", vectors, ~sa.exists().where(owed, of_vector)),
        (_EXTRA, "backlog entries of no memory", backlog, ~sa.exists().where(owed, of_waiting)),
        (_EXTRA, "revisions of no memory", schema.revisions, ~succeeded),
        (_EXTRA, "filter entries of no memory", schema.attributes, ~described),
        (_DIFFERENT, "vectors of the wrong size", sized, misshapen),
    ]
    for kind, what, rows, condition in rules:
        yield kind, what, _count(connection, rows, condition)

    found, number = store.read(connection), schema.changes.c.number
    kept = _count(
        connection, schema.changes, number.between(found.pruned_change + 1, found.last_change)
    )
    yield _MISSING, "gaps in the change log", found.last_change - found.pruned_change - kept
    beyond = _count(connection, schema.changes, number > found.last_change)
    yield _EXTRA, "changes past the end of the log", beyond


def _count(connection: sa.Connection, rows: sa.FromClause, *where: sa.ColumnElement[bool]) -> int:
    return connection.execute(
        sa.select(sa.func.count()).select_from(rows).where(*where)
    ).scalar_one()


def _compare_keywords(connection: sa.Connection) -> Check:
    table, first = keywords.table(connection), 0
    checked = missing = extra = different = checksum = 0
    documents: Counter[int] = Counter()
    lengths: Counter[int] = Counter()
    for entries in keywords.expected(connection):
        stored = defaultdict(list)
        for posting, held in table.contents(first, entries[-1].memory_key):
            stored[held.memory_key].append(_comparable(posting, held))
        first = entries[-1].memory_key + 1
        for entry in entries:
            found = stored.pop(entry.memory_key, None)
            missing += found is None
            different += found not in (None, [_comparable(entry.posting, entry)])
            documents[entry.namespace_key] += 1
            lengths[entry.namespace_key] += entry.posting & keywords.MAX_LENGTH
            tokens = (hash(f"{entry.namespace_key}_{term}") for term in entry.terms)
            checksum += sum(tokens) * (entry.posting % _PRIME + 1)
        checked += len(entries)
        extra += len(stored)
    extra += sum(1 for _ in table.contents(first, _LAST_KEY))

    totals = connection.execute(sa.select(schema.keyword_totals))
    expected_totals = {key: (count, lengths[key]) for key, count in documents.items()}
    problems = []
    if {key: (n, length) for key, n, length in totals if n or length} != expected_totals:
        problems.append("its ranking statistics are wrong")
    alike = not (missing or extra or different)
    if alike and connection.dialect.name == "sqlite" and _fts5_checksum(connection) != checksum:
        problems.append("its inverted index does not match its entries")
    return Check(KEYWORDS, checked, missing, extra, different, "; ".join(problems))


def _comparable(posting: int, entry: keywords.Entry) -> tuple[int, int, list[str]]:
    # In FTS5 only the terms carry the namespace.
    return posting, entry.namespace_key if entry.terms else 0, sorted(entry.terms)


def _fts5_checksum(connection: sa.Connection) -> int:
    """Look every term up as a search would. FTS5's own check would take the writers' lock."""
    sums = connection.exec_driver_sql(
        f"SELECT term, (SELECT sum(doc % {_PRIME} + 1) FROM keyword_terms WHERE term = every.term)"
        " FROM (SELECT DISTINCT term FROM keyword_terms) AS every"
    )
    return sum(hash(term) * (total or 0) for term, total in sums)
