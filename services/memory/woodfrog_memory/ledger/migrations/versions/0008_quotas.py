"""Adds the tables for quotas. They start empty: a quota is counted when it is first needed."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

INT = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
REAL: sa.Double[float] = sa.Double().with_variant(sa.REAL(), "sqlite")
NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "quota_use",
        sa.Column("prefix", NAME, primary_key=True),
        sa.Column("memories", INT, nullable=False),
        sa.Column("bytes", INT, nullable=False),
        sa.Column("counting", NAME, nullable=True),
        sqlite_strict=True,
        sqlite_with_rowid=False,
    )
    op.create_table(
        "quota_pace",
        sa.Column("prefix", NAME, primary_key=True),
        sa.Column("owed", REAL, nullable=False),
        sa.Column("time", REAL, nullable=False),
        sqlite_strict=True,
    )
