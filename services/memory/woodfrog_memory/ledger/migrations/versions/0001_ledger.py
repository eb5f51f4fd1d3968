"""The first format. A released migration never changes, so it does not import the schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

INT = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
REAL: sa.Double[float] = sa.Double().with_variant(sa.REAL(), "sqlite")
NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
BYTES = sa.LargeBinary()
ANY_TEXT = sa.Text().with_variant(sa.LargeBinary(), "postgresql")

KEYWORDS = {
    "sqlite": (
        "CREATE VIRTUAL TABLE keywords USING fts5(tokens, columnsize = 0,"
        " tokenize = \"ascii tokenchars '_+#'\")",
        "CREATE VIRTUAL TABLE keyword_terms USING fts5vocab(keywords, instance)",
        "CREATE VIRTUAL TABLE keyword_counts USING fts5vocab(keywords, row)",
    ),
    "postgresql": (
        'CREATE TABLE keywords (namespace_key bigint, term text COLLATE "C", posting bigint,'
        " occurrences integer NOT NULL,"
        " PRIMARY KEY (namespace_key, term, posting) INCLUDE (occurrences))",
        "CREATE INDEX keywords_by_memory ON keywords ((posting >> 12))",
    ),
}


def _partial(name: str, table: str, columns: list[str], where: str) -> None:
    op.create_index(
        name, table, columns, sqlite_where=sa.text(where), postgresql_where=sa.text(where)
    )


def upgrade() -> None:
    op.create_table(
        "store",
        sa.Column("id", NAME, primary_key=True, autoincrement=False),
        sa.Column("epoch", NAME, nullable=False),
        sa.Column("secret", BYTES, nullable=False),
        sa.Column("analyzer", NAME, nullable=False),
        sa.Column("last_change", INT, nullable=False),
        sa.Column("pruned_change", INT, nullable=False),
        sa.Column("erasures", INT, nullable=False),
        sa.Column("scrubbed_erasures", INT, nullable=False),
        sqlite_strict=True,
    )
    op.create_table(
        "namespaces",
        sa.Column("key", INT, primary_key=True, autoincrement=True),
        sa.Column("name", NAME, nullable=False),
        sqlite_strict=True,
        sqlite_autoincrement=True,
    )
    op.create_index("namespaces_by_name", "namespaces", ["name"], unique=True)
    op.create_table(
        "memories",
        sa.Column("key", INT, primary_key=True, autoincrement=True),
        sa.Column("namespace_key", INT, nullable=False),
        sa.Column("id", NAME, nullable=False),
        sa.Column("version", INT, nullable=False),
        sa.Column("text_hash", BYTES, nullable=False),
        sa.Column("moment", INT, nullable=False),
        sa.Column("space", NAME, nullable=False),
        sa.Column("type", NAME),
        sa.Column("source", NAME),
        sa.Column("thread", NAME),
        sa.Column("importance", REAL),
        sa.Column("event_time", INT),
        sa.Column("expire_time", INT),
        sa.Column("create_time", INT, nullable=False),
        sa.Column("update_time", INT, nullable=False),
        sa.Column("delete_time", INT),
        sa.Column("tags_json", sa.Text(), nullable=False),
        sa.Column("metadata_json", sa.Text(), nullable=False),
        sa.Column("text", ANY_TEXT, nullable=False),
        sqlite_strict=True,
        sqlite_autoincrement=True,
    )
    op.create_index("memories_by_create_time", "memories", ["namespace_key", "create_time"])
    _partial("memories_by_delete_time", "memories", ["delete_time"], "delete_time IS NOT NULL")
    _partial(
        "memories_by_event_time",
        "memories",
        ["namespace_key", "event_time"],
        "event_time IS NOT NULL",
    )
    _partial("memories_by_expire_time", "memories", ["expire_time"], "expire_time IS NOT NULL")
    op.create_index("memories_by_id", "memories", ["namespace_key", "id"], unique=True)
    _partial(
        "memories_by_importance",
        "memories",
        ["namespace_key", "importance"],
        "importance IS NOT NULL",
    )
    op.create_index("memories_by_moment", "memories", ["namespace_key", "moment"])
    _partial("memories_by_source", "memories", ["namespace_key", "source"], "source IS NOT NULL")
    op.create_index("memories_by_text", "memories", ["namespace_key", "text_hash"])
    _partial(
        "memories_by_thread", "memories", ["namespace_key", "thread", "key"], "thread IS NOT NULL"
    )
    _partial("memories_by_type", "memories", ["namespace_key", "type"], "type IS NOT NULL")
    op.create_index("memories_by_update_time", "memories", ["namespace_key", "update_time"])
    op.create_index("memories_in_order", "memories", ["namespace_key", "key"])
    op.create_table(
        "revisions",
        sa.Column("memory_key", INT, primary_key=True, autoincrement=False),
        sa.Column("version", INT, primary_key=True, autoincrement=False),
        sa.Column("space", NAME, nullable=False),
        sa.Column("type", NAME),
        sa.Column("source", NAME),
        sa.Column("thread", NAME),
        sa.Column("importance", REAL),
        sa.Column("event_time", INT),
        sa.Column("expire_time", INT),
        sa.Column("create_time", INT, nullable=False),
        sa.Column("update_time", INT, nullable=False),
        sa.Column("delete_time", INT),
        sa.Column("tags_json", sa.Text(), nullable=False),
        sa.Column("metadata_json", sa.Text(), nullable=False),
        sa.Column("text", ANY_TEXT, nullable=False),
        sqlite_strict=True,
    )
    op.create_table(
        "tombstones",
        sa.Column("digest", BYTES, primary_key=True, autoincrement=False),
        sa.Column("version", INT, nullable=False),
        sqlite_strict=True,
        sqlite_with_rowid=False,
    )
    op.create_table(
        "attributes",
        sa.Column("memory_key", INT, primary_key=True, autoincrement=False),
        sa.Column("entry", BYTES, primary_key=True, autoincrement=False),
        sa.Column("namespace_key", INT, nullable=False),
        sqlite_strict=True,
        sqlite_with_rowid=False,
    )
    op.create_index("attributes_by_entry", "attributes", ["namespace_key", "entry"])
    op.create_table(
        "requests",
        sa.Column("namespace", NAME, primary_key=True, autoincrement=False),
        sa.Column("request_id", NAME, primary_key=True, autoincrement=False),
        sa.Column("payload_digest", BYTES, nullable=False),
        sa.Column("time", INT, nullable=False),
        sa.Column("reply_json", sa.Text(), nullable=False),
        sqlite_strict=True,
    )
    op.create_index("requests_by_time", "requests", ["time"])
    op.create_table(
        "generations",
        sa.Column("key", INT, primary_key=True, autoincrement=True),
        sa.Column("space", NAME, nullable=False),
        sa.Column("live", INT, nullable=False),
        sa.Column("model", NAME),
        sa.Column("fingerprint", NAME),
        sa.Column("dimension", INT),
        sa.Column("probe", BYTES),
        sqlite_strict=True,
        sqlite_autoincrement=True,
    )
    op.create_index("generations_by_space", "generations", ["space", "live"], unique=True)
    op.create_table(
        "vectors",
        sa.Column("key", INT, primary_key=True, autoincrement=True),
        sa.Column("generation", INT, nullable=False),
        sa.Column("memory_key", INT, nullable=False),
        sa.Column("namespace_key", INT, nullable=False),
        sa.Column("windows", INT, nullable=False),
        sa.Column("data", BYTES, nullable=False),
        sqlite_strict=True,
        sqlite_autoincrement=True,
    )
    op.create_index("vectors_by_generation", "vectors", ["generation", "key"])
    op.create_index("vectors_by_memory", "vectors", ["memory_key", "generation"], unique=True)
    op.create_table(
        "backlog",
        sa.Column("memory_key", INT, primary_key=True, autoincrement=False),
        sa.Column("generation", INT, primary_key=True, autoincrement=False),
        sa.Column("namespace_key", INT, nullable=False),
        sa.Column("text_hash", BYTES, nullable=False),
        sa.Column("characters", INT, nullable=False),
        sa.Column("since", INT, nullable=False),
        sa.Column("state", NAME, nullable=False),
        sa.Column("strikes", INT, nullable=False),
        sa.Column("sent_to", NAME),
        sa.Column("sent_alone", INT, nullable=False),
        sa.Column("not_before", INT, nullable=False),
        sqlite_strict=True,
        sqlite_with_rowid=False,
    )
    op.create_index(
        "backlog_by_namespace", "backlog", ["generation", "state", "namespace_key", "since"]
    )
    op.create_index("backlog_in_order", "backlog", ["generation", "state", "memory_key"])
    _partial("backlog_sent", "backlog", ["generation", "not_before"], "sent_to IS NOT NULL")
    op.create_table(
        "changes",
        sa.Column("number", INT, primary_key=True, autoincrement=False),
        sa.Column("generation", INT, nullable=False),
        sa.Column("vector_key", INT, nullable=False),
        sa.Column("namespace_key", INT, nullable=False),
        sa.Column("windows", INT, nullable=False),
        sa.Column("added", INT, nullable=False),
        sa.Column("time", INT, nullable=False),
        sqlite_strict=True,
    )
    op.create_table(
        "keyword_totals",
        sa.Column("namespace_key", INT, primary_key=True, autoincrement=False),
        sa.Column("documents", INT, nullable=False),
        sa.Column("length", INT, nullable=False),
        sqlite_strict=True,
    )
    op.create_table(
        "backup_runs",
        sa.Column("target", NAME, primary_key=True, autoincrement=False),
        sa.Column("state", NAME, nullable=False),
        sa.Column("start_time", INT, nullable=False),
        sa.Column("error", sa.Text(), nullable=False),
        sa.Column("last_success_time", INT),
        sqlite_strict=True,
    )
    for statement in KEYWORDS[op.get_bind().dialect.name]:
        op.execute(statement)
