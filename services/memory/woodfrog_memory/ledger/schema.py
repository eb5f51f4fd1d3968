"""The ledger's tables. A change here needs a migration; a test compares the two.

Times are microseconds since the Unix epoch. A key is never used twice within an epoch.
"""

from typing import Any

import sqlalchemy as sa


class AnyText(sa.TypeDecorator[str]):
    """Text that may hold NUL, which PostgreSQL can only keep as bytes."""

    impl = sa.Text
    cache_ok = True

    def load_dialect_impl(self, dialect: sa.Dialect) -> sa.types.TypeEngine[Any]:
        return sa.LargeBinary() if dialect.name == "postgresql" else sa.Text()

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> Any:
        return value.encode() if value is not None and dialect.name == "postgresql" else value

    def process_result_value(self, value: Any, dialect: sa.Dialect) -> str | None:
        return value.decode() if isinstance(value, bytes) else value


# SQLite's strict tables know only INTEGER, REAL, TEXT and BLOB. Text sorts by bytes in both.
Int = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
Real: sa.Double[float] = sa.Double().with_variant(sa.REAL(), "sqlite")
Name = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
Bytes = sa.LargeBinary()

metadata = sa.MetaData()


def _table(name: str, *items: sa.schema.SchemaItem, **options: Any) -> sa.Table:
    return sa.Table(name, metadata, *items, sqlite_strict=True, **options)


def _column(name: str, kind: sa.types.TypeEngine[Any], *, null: bool = False) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=null)


def _primary(name: str, kind: sa.types.TypeEngine[Any], *, serial: bool = False) -> sa.Column[Any]:
    return sa.Column(name, kind, primary_key=True, autoincrement=serial)


def _partial(name: str, *columns: str, where: str) -> sa.Index:
    return sa.Index(name, *columns, sqlite_where=sa.text(where), postgresql_where=sa.text(where))


def _version_columns() -> list[sa.Column[Any]]:
    """What one version of a memory holds. An empty type, source or thread is NULL."""
    return [
        _column("space", Name),
        _column("type", Name, null=True),
        _column("source", Name, null=True),
        _column("thread", Name, null=True),
        _column("importance", Real, null=True),
        _column("event_time", Int, null=True),
        _column("expire_time", Int, null=True),
        _column("create_time", Int),
        _column("update_time", Int),
        _column("delete_time", Int, null=True),
        # The large ones come last, so that reading the others leaves their pages alone.
        _column("tags_json", sa.Text()),
        _column("metadata_json", sa.Text()),
        _column("text", AnyText()),
    ]


#: One row.
store = _table(
    "store",
    _primary("id", Name),
    # A restore starts a new epoch: keys and change numbers mean nothing across epochs.
    _column("epoch", Name),
    # Seals page tokens.
    _column("secret", Bytes),
    # Names the text analysis that built the keyword index. Another one means "rebuild".
    _column("analyzer", Name),
    _column("last_change", Int),
    _column("pruned_change", Int),
    # How many erasures there have been, and how many have left this database's files.
    _column("erasures", Int),
    _column("scrubbed_erasures", Int),
)

namespaces = _table(
    "namespaces",
    _primary("key", Int, serial=True),
    _column("name", Name),
    sa.Index("namespaces_by_name", "name", unique=True),
    sqlite_autoincrement=True,
)

#: The current version of each memory, deleted ones included.
memories = _table(
    "memories",
    _primary("key", Int, serial=True),
    _column("namespace_key", Int),
    _column("id", Name),
    _column("version", Int),
    _column("text_hash", Bytes),
    # event_time, or else create_time.
    _column("moment", Int),
    *_version_columns(),
    sa.Index("memories_by_id", "namespace_key", "id", unique=True),
    sa.Index("memories_in_order", "namespace_key", "key"),
    sa.Index("memories_by_text", "namespace_key", "text_hash"),
    _partial("memories_by_thread", "namespace_key", "thread", "key", where="thread IS NOT NULL"),
    *(
        sa.Index(f"memories_by_{name}", "namespace_key", name)
        for name in ("moment", "create_time", "update_time")
    ),
    *(
        _partial(f"memories_by_{name}", "namespace_key", name, where=f"{name} IS NOT NULL")
        for name in ("type", "source", "importance", "event_time")
    ),
    *(
        _partial(f"memories_by_{name}", name, where=f"{name} IS NOT NULL")
        for name in ("expire_time", "delete_time")
    ),
    sqlite_autoincrement=True,
)

#: Every earlier version.
revisions = _table(
    "revisions", _primary("memory_key", Int), _primary("version", Int), *_version_columns()
)

#: The last version of each erased id, under a hash of its namespace and id.
tombstones = _table(
    "tombstones", _primary("digest", Bytes), _column("version", Int), sqlite_with_rowid=False
)

#: Tags and metadata values, in the sortable form of attributes.py.
attributes = _table(
    "attributes",
    _primary("memory_key", Int),
    _primary("entry", Bytes),
    _column("namespace_key", Int),
    sa.Index("attributes_by_entry", "namespace_key", "entry"),
    sqlite_with_rowid=False,
)

#: Saved replies. They hold ids and versions, and never text.
requests = _table(
    "requests",
    _primary("namespace", Name),
    _primary("request_id", Name),
    _column("payload_digest", Bytes),
    _column("time", Int),
    _column("reply_json", sa.Text()),
    sa.Index("requests_by_time", "time"),
)

#: A space's vectors under one model. A space has one live generation, and one more in a reindex.
generations = _table(
    "generations",
    _primary("key", Int, serial=True),
    _column("space", Name),
    _column("live", Int),
    # These four are NULL until an embedder first answers.
    _column("model", Name, null=True),
    _column("fingerprint", Name, null=True),
    _column("dimension", Int, null=True),
    _column("probe", Bytes, null=True),
    sa.Index("generations_by_space", "space", "live", unique=True),
    sqlite_autoincrement=True,
)

#: Rows never change: a new text gets a new key. So an index entry is current if its key is here.
vectors = _table(
    "vectors",
    _primary("key", Int, serial=True),
    _column("generation", Int),
    _column("memory_key", Int),
    _column("namespace_key", Int),
    _column("windows", Int),
    # One unit vector a window, as little-endian float16.
    _column("data", Bytes),
    sa.Index("vectors_by_memory", "memory_key", "generation", unique=True),
    sa.Index("vectors_by_generation", "generation", "key"),
    sqlite_autoincrement=True,
)

#: Memories that lack a vector. Each undeleted memory is here or in `vectors`, for each generation.
backlog = _table(
    "backlog",
    _primary("memory_key", Int),
    _primary("generation", Int),
    _column("namespace_key", Int),
    _column("text_hash", Bytes),
    _column("characters", Int),
    _column("since", Int),
    _column("state", Name),
    _column("strikes", Int),
    # The attempt in flight or unsettled: the embedder's incarnation, and whether it went alone.
    _column("sent_to", Name, null=True),
    _column("sent_alone", Int),
    # The end of a claim, or of a rejected text's pause.
    _column("not_before", Int),
    sa.Index("backlog_in_order", "generation", "state", "memory_key"),
    sa.Index("backlog_by_namespace", "generation", "state", "namespace_key", "since"),
    _partial("backlog_sent", "generation", "not_before", where="sent_to IS NOT NULL"),
    sqlite_with_rowid=False,
)

#: What vector indexes follow. Numbers have no gaps, and rise in order of commit.
changes = _table(
    "changes",
    _primary("number", Int),
    _column("generation", Int),
    _column("vector_key", Int),
    _column("namespace_key", Int),
    _column("windows", Int),
    _column("added", Int),
    _column("time", Int),
)

#: BM25's statistics. With the dialect's own keyword table, it is derived from `memories`.
keyword_totals = _table(
    "keyword_totals",
    _primary("namespace_key", Int),
    _column("documents", Int),
    _column("length", Int),
)

#: The latest backup run to each target.
backup_runs = _table(
    "backup_runs",
    _primary("target", Name),
    _column("state", Name),
    _column("start_time", Int),
    _column("error", sa.Text()),
    _column("last_success_time", Int, null=True),
)
