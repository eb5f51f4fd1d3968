"""Gives each member of an array in metadata a filter entry, which `$contains` needs."""

import sqlalchemy as sa
from alembic import op

from woodfrog.fields import Content
from woodfrog_memory.ledger.lookup import attributes

revision = "0003"
down_revision = "0002"

WITH_ARRAYS = sa.text(
    "SELECT key, namespace_key, metadata_json FROM memories"
    " WHERE key > :after AND metadata_json LIKE '%[%' ORDER BY key LIMIT 200"
)
ADD = sa.text(
    "INSERT INTO attributes (memory_key, entry, namespace_key) VALUES (:key, :entry, :namespace)"
    " ON CONFLICT DO NOTHING"
)


def upgrade() -> None:
    connection, after = op.get_bind(), 0
    while rows := connection.execute(WITH_ARRAYS, {"after": after}).all():
        entries = [
            {"key": key, "entry": entry, "namespace": namespace}
            for key, namespace, metadata in rows
            for entry in attributes.entries(Content(metadata_json=metadata))
        ]
        connection.execute(ADD, entries)
        after = rows[-1].key
