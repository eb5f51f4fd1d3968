"""Adds the fields `author` and `role`."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    for name in ("author", "role"):
        for table in ("memories", "revisions"):
            op.add_column(table, sa.Column(name, NAME))
        where = sa.text(f"{name} IS NOT NULL")
        op.create_index(
            f"memories_by_{name}",
            "memories",
            ["namespace_key", name],
            sqlite_where=where,
            postgresql_where=where,
        )
