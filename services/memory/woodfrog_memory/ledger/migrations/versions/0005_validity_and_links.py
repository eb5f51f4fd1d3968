"""Adds the fields `valid_until`, `superseded_by`, `entities` and `derived_from`.

No row is rewritten: both databases keep a new column's default in the table's definition.
"""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

INT = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    for table in ("memories", "revisions"):
        op.add_column(table, sa.Column("valid_until", INT))
        op.add_column(table, sa.Column("superseded_by", NAME))
        for name in ("entities_json", "derived_from_json"):
            op.add_column(table, sa.Column(name, sa.Text(), nullable=False, server_default="[]"))
    for name in ("valid_until", "superseded_by"):
        where = sa.text(f"{name} IS NOT NULL")
        op.create_index(
            f"memories_by_{name}",
            "memories",
            ["namespace_key", name],
            sqlite_where=where,
            postgresql_where=where,
        )
