"""Adds the queue of fact extraction."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

INT = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "extractions",
        sa.Column("memory_key", INT, primary_key=True, autoincrement=False),
        sa.Column("namespace_key", INT, nullable=False),
        sa.Column("task", NAME, nullable=False),
        sa.Column("state", NAME, nullable=False),
        sa.Column("since", INT, nullable=False),
        sa.Column("characters_done", INT, nullable=False),
        sa.Column("attempts", INT, nullable=False),
        sa.Column("error", sa.Text(), nullable=False),
        sa.Column("claim", NAME),
        sa.Column("not_before", INT, nullable=False),
        sqlite_strict=True,
    )
    where = sa.text("state <> 'done'")
    op.create_index(
        "extractions_unfinished",
        "extractions",
        ["namespace_key", "memory_key"],
        sqlite_where=where,
        postgresql_where=where,
    )
