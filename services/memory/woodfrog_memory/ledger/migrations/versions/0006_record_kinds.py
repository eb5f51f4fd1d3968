"""Lets a namespace have a row for each kind of record: memories, entities and relations."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.add_column("namespaces", sa.Column("record_kind", NAME, nullable=False, server_default=""))
    op.drop_index("namespaces_by_name", "namespaces")
    op.create_index("namespaces_by_name", "namespaces", ["name", "record_kind"], unique=True)
